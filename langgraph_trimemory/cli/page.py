"""An explanation as one HTML page. Every value is escaped, and the page may load and run nothing."""

from collections.abc import Iterator, Mapping
from html import escape
from importlib.resources import files
from itertools import groupby
from string import Template
from typing import Any

from langgraph_trimemory.cli.terminal import printable, shortened
from langgraph_trimemory.cli.views import PATH_NAMES, View, layer_views

_FOLDED = 4  # a longer run of messages that are not in the prompt is folded away


def page(found: Mapping[str, Any], layers: Mapping[str, Any]) -> str:
    template = Template((files(__package__) / "page.html").read_text(encoding="utf-8"))
    best = [
        [f"{each['score']:.2f}", each["created_at"][:10], each["speaker"], shortened(each["text"], 400)]
        for each in found["recalled"][:5]
    ]
    return template.substitute(
        question=_text(found["question"]),
        user=_text(found["user_id"]),
        tokens="".join(map(_token, found["tokens"])),
        legend=" ".join(
            f'<span class="key {path}">{name} {found["gate"][path]:.2f}</span>' for path, name in PATH_NAMES.items()
        ),
        best=_table(View("Best matches", ["score", "date", "from", "text"], best)),
        strip="".join(f'<i class="{each["place"] or ""}"></i>' for each in found["timeline"]),
        timeline="\n".join(_timeline(found)),
        layers="\n".join(map(_table, layer_views(layers))),
    )


def _text(value: object) -> str:
    return escape(printable("" if value is None else value))


def _token(token: Mapping[str, Any]) -> str:
    weights = ", ".join(f"{name} {token[path]:.2f}" for path, name in PATH_NAMES.items())
    bars = "".join(f'<i class="{path}" style="flex:{token[path]:.3f}"></i>' for path in PATH_NAMES)
    strongest = max(PATH_NAMES, key=token.__getitem__)
    return f'<span class="token {strongest}" title="{weights}">{_text(token["token"])}<b>{bars}</b></span>'


def _timeline(found: Mapping[str, Any]) -> Iterator[str]:
    scores = {(each["thread_id"], each["id"]): f" {each['score']:.2f}" for each in found["recalled"]}
    for thread_id, messages in groupby(found["timeline"], lambda each: each["thread_id"]):
        yield f"<h3>Thread {_text(thread_id)}</h3>"
        for place, run in groupby(messages, lambda each: each["place"] or ""):
            rows = [
                f'<div class="message {place}"><small>{_text(each["created_at"][:10])} {_text(each["speaker"])}</small>'
                f'<p dir="auto">{_text(shortened(each["text"], 2000))}</p>'
                f"<small>{place}{scores.get((thread_id, each['id']), '')}</small></div>"
                for each in run
            ]
            folds = not place and len(rows) > _FOLDED
            yield (
                f"<details><summary>{len(rows)} messages not in the prompt</summary>{''.join(rows)}</details>"
                if folds
                else "".join(rows)
            )


def _table(view: View) -> str:
    head = "".join(f"<th>{_text(column)}</th>" for column in view.columns)
    rows = "".join(f"<tr>{''.join(f'<td>{_text(cell)}</td>' for cell in row)}</tr>" for row in view.rows)
    return f"<h2>{_text(view.title)}</h2>" + (
        f"<table><tr>{head}</tr>{rows}</table>" if rows else "<small>None.</small>"
    )
