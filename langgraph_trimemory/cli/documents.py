"""`trimemory documents`."""

from pathlib import Path

import click

from langgraph_trimemory.cli.options import as_owner, database_option, json_option, open_memory, space_option
from langgraph_trimemory.cli.terminal import console, counted, print_json, print_records, printable


@click.group()
def documents() -> None:
    """Add and list a user's or a space's documents. `trimemory delete` removes one."""


@documents.command()
@click.argument("user", callback=as_owner)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--title", help="[default: its own, or the file's name]")
@click.option("--id", "id_", help="A document with this id is replaced.  [default: a hash of it]")
@click.option("--scope", help="Add it to this scope.")
@space_option
@database_option
@json_option
def add(
    user: str, file: Path, title: str | None, id_: str | None, scope: str | None, database: str, as_json: bool
) -> None:
    """Add a text, Markdown, HTML or PDF file to USER's documents."""
    from langgraph_trimemory.memory.documents import read_source

    if not Path(database).exists() and "://" not in database:  # a bad file must not leave a new database behind
        read_source(file)
    with open_memory(database, create=True) as memory, console(stderr=True).status("Reading"):
        added = memory.documents.add(user, file, title=title, id=id_, scope=scope)
        memory.catch_up(user)
    if as_json:
        print_json(added.model_dump())
    else:
        size = counted(added.pages, "page") if added.pages else counted(added.characters, "character")
        click.echo(printable(f"Added {added.title} ({size}) as {added.id}."))


@documents.command("list")
@click.argument("user", callback=as_owner)
@space_option
@database_option
@json_option
def list_(user: str, database: str, as_json: bool) -> None:
    """List USER's documents, with the attachments of their messages."""
    with open_memory(database, user_id=user) as memory:
        listed = memory.documents.list(user)
    print_records("Documents", [dict(each) for each in listed], as_json)
