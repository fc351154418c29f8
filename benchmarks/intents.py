"""How well SupportAgent, with no model, tells what a first message asks for.

Give it the CSV files of Bitext's customer support set and of Banking77. `shoppers.csv`, beside this file, has short,
misspelt messages that are model-written and model-labelled. The score is the mean of the classes' recalls. Messages go
through the whole agent, each on a thread of its own.
"""

import csv
from collections import defaultdict
from pathlib import Path
from statistics import mean

import click
from rich.progress import track

from benchmarks import report
from langgraph_trimemory import TriMemory
from langgraph_trimemory.support import SupportAgent

EXPECTED = {
    "get_refund": {"refund_request"},
    "request_refund": {"refund_request", "refund_policy"},  # Banking77 files questions on the policy here too
    "check_refund_policy": {"refund_policy"},
    "track_refund": {"refund_status"},
    "Refund_not_showing_up": {"refund_status"},
    "get_invoice": {"invoice"},
    "check_invoice": {"invoice"},
    "track_order": {"order_status"},
    "delivery_period": {"order_status"},
    "cancel_order": {"order_cancel"},
    "contact_human_agent": {"human"},
    "contact_customer_service": {"human"},
}
# Any other text must start none of these.
ABOUT_MONEY = {"refund_request", "refund_policy", "refund_status", "invoice"}


def read(path: Path) -> list[tuple[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    columns = [
        next((name for name in names if rows and name in rows[0]), None)
        for names in (("text", "utterance", "instruction"), ("intent", "label", "category"))
    ]
    if None in columns:
        raise click.ClickException(f"{path} needs a column of texts and a column of intents.")
    return [(row[columns[0]], row[columns[1]]) for row in rows]


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(files: tuple[Path, ...]) -> None:
    rows = []
    for path in files:
        marks, routed = defaultdict(list), []
        with TriMemory(":memory:") as memory:
            agent = SupportAgent(memory)
            for number, (text, label) in enumerate(track(read(path), path.name, transient=True)):
                intent = agent.chat(text, user_id=f"user {number}", thread_id=str(number)).intent
                if label in EXPECTED:
                    marks[min(EXPECTED[label], key=lambda name: name != "refund_request")].append(
                        intent in EXPECTED[label]
                    )
                else:
                    marks["unrelated"].append(intent not in ABOUT_MONEY)
                    routed.append(intent not in ("other", "unclear"))
        classes = ", ".join(f"{name} {mean(hits):.2f}" for name, hits in sorted(marks.items()))
        rows.append(
            [
                path.name,
                f"{mean(map(mean, marks.values())):.3f}",
                f"{1 - mean(marks['unrelated']):.1%}",
                f"{mean(routed):.1%}",
                classes,
            ]
        )
    report.print_table(
        "Intents", ["File", "Score", "Unrelated, to refunds or invoices", "To any workflow", "Recall by class"], rows
    )


if __name__ == "__main__":
    main()
