"""Precision and recall of the notes, on model-written messages that nothing is trained or tested on."""

from pathlib import Path

import click
import yaml

from benchmarks import report
from langgraph_trimemory import TriMemory


@click.command(help=__doc__)
def main() -> None:
    cases = yaml.safe_load(Path(__file__).with_name("note_cases.yaml").read_bytes())
    found = []  # each message's label, and the kinds of note that it gave
    with TriMemory(":memory:") as memory:
        for label, texts in cases.items():
            for text in texts:
                memory.sessions.append(text, [("user", text)], user_id=text)
                found.append((label, {note.kind for note in memory.notes.list(text)}))
    kinds, rows = [label for label in cases if label != "none"], []
    for name, among in [*((kind, {kind}) for kind in kinds), ("any kind", set(kinds))]:
        right = sum(label in among and bool(noted & among) for label, noted in found)
        given, wanted = sum(bool(noted & among) for _, noted in found), sum(label in among for label, _ in found)
        rows.append([name, f"{right / given:.2f} ({right}/{given})", f"{right / wanted:.2f} ({right}/{wanted})"])
    report.print_table(f"{len(found)} messages", ["", "Precision", "Recall"], rows)


if __name__ == "__main__":
    main()
