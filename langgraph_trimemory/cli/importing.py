"""The command that brings a past over from somewhere else."""

from typing import TYPE_CHECKING

import click
from rich.progress import Progress, TaskID

from langgraph_trimemory.cli.options import embeddings, json_option, serializer
from langgraph_trimemory.cli.terminal import console, counted, print_json, printable

if TYPE_CHECKING:
    from langgraph_trimemory.importing import ImportReport

_PRODUCTS = {"chatgpt": "ChatGPT", "claude": "Claude", "mem0": "Mem0", "trimemory": "a TriMemory export"}
_NOUNS = {"profile": "profile fact", "answered": "support answer"}  # for the kinds that are not named by a plural
_SHOWN = 20  # of the things that were skipped


@click.command("import")
@click.argument("source")
@click.argument("target")
@click.option("--user", help="Whose the export is.")
@json_option
def import_(source: str, target: str, user: str | None, as_json: bool) -> None:
    """Bring over a chat export, or a database of LangGraph's own savers or stores.

    SOURCE is an export of ChatGPT, Claude, Mem0 or `trimemory export`, as a zip, a folder or a JSON file, or else a
    database. A database is a SQLite file or a postgresql:// URL, and so is TARGET. SOURCE is only read, and a second
    run adds only what is new.
    """
    from langgraph_trimemory.importing.databases import open_target
    from langgraph_trimemory.importing.run import checked_source
    from langgraph_trimemory.memory import TriMemory

    serde = serializer()
    with Progress(console=console(stderr=True)) as bars:
        tasks: dict[str, TaskID] = {}

        def show(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step)
            bars.update(tasks[step], completed=done, total=total)

        with (
            checked_source(source, user, show) as import_into,
            open_target(target) as db,
            TriMemory(db, serde=serde, embeddings=embeddings()) as memory,
        ):
            report = import_into(memory)
    if as_json:
        print_json(_for_scripts(report))
    else:
        _print(report)


def _for_scripts(report: "ImportReport") -> dict[str, object]:
    if report.added.keys() == {"checkpoints", "items"} and not report.skipped:
        return dict(report.added)  # a database with no users has only ever given these two
    return {"source": report.source, **report.added, "left_out": report.left_out, "skipped": report.skipped}


def _print(report: "ImportReport") -> None:
    added = dict(report.added)
    if report.source == "langgraph":
        checkpoints, items = added.pop("checkpoints"), added.pop("items")
        click.echo(f"Imported {counted(checkpoints, 'checkpoint')} and {counted(items, 'store item')}.")
        if added:
            click.echo(f"New to their users' memory: {_listed(added)}.")
    else:
        click.echo(f"Imported {_listed(added)} from {_PRODUCTS[report.source]}.")
    for reason, count in report.left_out.items():
        click.echo(f"Left out {reason}: {count:,}.")
    if report.skipped:
        click.echo(f"Skipped {len(report.skipped):,}:", err=True)
    for fault in report.skipped[:_SHOWN]:
        click.echo(f"  {printable(fault)}", err=True)
    if len(report.skipped) > _SHOWN:
        click.echo("  --json lists the others.", err=True)


def _listed(counts: dict[str, int]) -> str:
    parts = []
    for kind, count in counts.items():
        noun = _NOUNS.get(kind, kind.removesuffix("s").replace("_", " "))
        parts.append(counted(count, noun))
    return " and ".join([", ".join(parts[:-1]), parts[-1]]) if len(parts) > 1 else "".join(parts)
