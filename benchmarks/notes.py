"""Precision and recall of the notes, and whether a rule of work reaches its request, on model-written messages.

Nothing is trained or tested on them. `held_out_cases.yaml` is in trades and styles that the training text lacks.
"""

from collections.abc import Iterable
from pathlib import Path
from statistics import mean

import click
import yaml
from langchain_core.messages import AIMessage, HumanMessage

from benchmarks import report
from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel

KINDS = ["instruction", "fact", "preference"]
BUDGET = 1024


def read(name: str) -> dict:
    return yaml.safe_load(Path(__file__).with_name(name).read_bytes())


def precision_and_recall(groups: Iterable[dict]) -> list[list[str]]:
    """Return a row for each kind. A group has the messages of each label, and its `rules` are instructions."""
    found = []  # each message's label, and the kinds of note that it gave
    with TriMemory(":memory:") as memory:
        for label, texts in (item for group in groups for item in group.items()):
            for text in texts:
                memory.sessions.append(text, [("user", text)], user_id=text)
                kinds = {note.kind for note in memory.notes.list(text)}
                found.append(("instruction" if label == "rules" else label, kinds))
    rows = []
    for name, among in [*((kind, {kind}) for kind in KINDS), ("any kind", set(KINDS))]:
        right = sum(label in among and bool(noted & among) for label, noted in found)
        given, wanted = sum(bool(noted & among) for _, noted in found), sum(label in among for label, _ in found)
        rows.append([name, f"{right / given:.2f} ({right}/{given})", f"{right / wanted:.2f} ({right}/{wanted})"])
    return rows


def rules_reached(trades: list[dict[str, str]], filler: list[str]) -> float:
    """Return the share of requests whose prompt has their rule. A user has the rules of two trades among the filler."""
    hits = []
    for first, second in zip(trades[::2], trades[1::2], strict=False):
        rules, said = first | second, list(filler)
        for number, rule in enumerate(rules):
            said.insert(number * len(filler) // len(rules), rule)
        history = [message for text in said for message in (HumanMessage(text), AIMessage("Noted."))]
        with TriMemory(":memory:") as memory:
            memory.sessions.append("earlier", history, user_id="u")
            memory.catch_up()
            model = TriMemoryChatModel(spy := Spy(), memory=memory, token_budget=BUDGET, record=False)
            for rule, request in rules.items():
                model.invoke(request, {"configurable": {"thread_id": "new", "user_id": "u"}})
                hits.append(max(rule.split(". "), key=len) in spy.text)  # of several sentences, the rule is the longest
    return mean(hits)


@click.command(help=__doc__)
def main() -> None:
    everyday, held_out = read("note_cases.yaml"), read("held_out_cases.yaml").values()
    header = ["", "Precision", "Recall"]
    report.print_table("Everyday messages", header, precision_and_recall([everyday]))
    report.print_table("Trades and styles that were held out", header, precision_and_recall(held_out))
    filler = everyday["none"] + [text for group in held_out for text in group["none"]]
    reached = rules_reached([group["rules"] for group in held_out if "rules" in group], filler)
    click.echo(f"\nRules of work that reach their request among {len(filler)} other turns: {reached:.2f}")


if __name__ == "__main__":
    main()
