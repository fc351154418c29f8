"""Precision and recall of the profile's rules, on model-labelled messages that were written apart from them."""

from pathlib import Path

import click
import yaml

from benchmarks import report
from langgraph_trimemory import TriMemory


def outcomes() -> list[tuple[str, str, str]]:
    """Each message, what it should write, and what it wrote."""
    cases = yaml.safe_load(Path(__file__).with_name("profile_cases.yaml").read_bytes())
    found = []
    with TriMemory(":memory:") as memory:
        for label, text in ((label, text) for label, texts in cases.items() for text in texts):
            facts = memory.profile.observe(text, text)
            written = [f"{f.key}={','.join(f.value) if isinstance(f.value, list) else f.value}" for f in facts]
            found.append((text, label, " ".join(written) or "nothing"))
    return found


@click.command(help=__doc__)
def main() -> None:
    found = outcomes()
    right = sum(label == written != "nothing" for _, label, written in found)
    writes, wanted = (sum(row[column] != "nothing" for row in found) for column in (2, 1))
    report.print_table("Mistakes", ["Message", "Should write", "Wrote"], [row for row in found if row[1] != row[2]])
    click.echo(
        f"\n{len(found)} messages. Precision {right / writes:.2f} ({right}/{writes}), recall "
        f"{right / wanted:.2f} ({right}/{wanted})."
    )


if __name__ == "__main__":
    main()
