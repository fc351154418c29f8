"""The command that brings a past over from somewhere else."""

import click
from rich.progress import Progress

from langgraph_trimemory.cli.options import json_option, serializer
from langgraph_trimemory.cli.terminal import console, counted, print_json


@click.command("import")
@click.argument("source")
@click.argument("target")
@json_option
def import_(source: str, target: str, as_json: bool) -> None:
    """Copy a database of LangGraph's own savers or stores.

    SOURCE and TARGET are SQLite files or postgresql:// URLs. SOURCE is only read, and a second run is harmless.
    """
    from langgraph_trimemory.importing import import_database

    with Progress(console=console(stderr=True)) as progress:
        task = progress.add_task("Importing", total=None)
        imported = import_database(
            source,
            target,
            serde=serializer(),
            progress=lambda done, total: progress.update(task, completed=done, total=total),
        )
    if as_json:
        print_json(imported._asdict())
    else:
        click.echo(
            f"Imported {counted(imported.checkpoints, 'checkpoint')} and {counted(imported.items, 'store item')}."
        )
