"""The four layers and the gate's weights, as tables. The terminal and the page show the same ones."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from rich.text import Text

from langgraph_trimemory.cli.terminal import print_table, printable, shortened

PATH_NAMES = {"kv": "window", "trn": "resonance", "ret": "archive"}
_COLOURS = {"kv": "cyan", "trn": "magenta", "ret": "yellow"}
_BAR = 20  # characters


class View(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[object]]


def layer_views(layers: Mapping[str, Any]) -> list[View]:
    short = layers["short_term"]
    recent: list[list[object]] = [[each["role"], shortened(each["text"], 300)] for each in short["messages"]]
    recent += [
        ["open task", f"{each['workflow']}: {each['question']['text']}"] for each in short["open"] if each["question"]
    ]
    facts = [
        [key, _spell(fact["value"]), f"{fact['confidence']:.2f}", fact["updated_at"][:10], fact["source"]]
        for key, fact in sorted(layers["long_term"].items())
    ]
    episodes = [
        [each["created_at"][:10], each["topic"], each["outcome"], each["summary"], ", ".join(each["policies"])]
        for each in layers["episodic"]
    ]
    notes = [[each["id"], each["created_at"][:10], each["kind"], _marked(each)] for each in layers["notes"]]
    procedures = [[each["name"], each["version"], " → ".join(each["steps"])] for each in layers["procedural"]]
    thread = "" if short["thread_id"] is None else f" (thread {short['thread_id']})"
    return [
        View(f"Short-term memory{thread}", ["from", "text"], recent),
        View("Long-term memory", ["key", "value", "confidence", "updated", "source"], facts),
        View("Notes", ["id", "date", "kind", "text"], notes),
        View("Episodic memory", ["date", "topic", "outcome", "summary", "policies"], episodes),
        View("Procedural memory", ["workflow", "version", "steps"], procedures),
    ]


def print_layers(layers: Mapping[str, Any]) -> None:
    for view in layer_views(layers):
        print_table(*view)


def print_gates(title: str, label: str, gates: list[tuple[str, Mapping[str, float]]]) -> None:
    rows = []
    for name, gate in gates:
        bar = Text.assemble(*(("█" * round(_BAR * gate[path]), colour) for path, colour in _COLOURS.items()))
        weights = (Text(f"{gate[path]:.2f}", colour) for path, colour in _COLOURS.items())
        rows.append([Text(printable(name)), *weights, bar])
    print_table(title, [label, *PATH_NAMES.values(), ""], rows)


def _marked(note: Mapping[str, Any]) -> str:
    """Return a note's text, with its status if it no longer holds."""
    text: str = note["text"]
    return text if note["status"] == "current" else f"{text} [{note['status']}]"


def _spell(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
