"""`trimemory policies`."""

import logging
from pathlib import Path

import click

from langgraph_trimemory.cli.options import database_option, json_option, open_memory, yes_option
from langgraph_trimemory.cli.terminal import counted, print_json, print_records, printable

_LISTED = ("doc_id", "title", "status", "authority", "effective_date", "expires")


@click.group()
def policies() -> None:
    """Add, list, query and delete the policy documents."""


@policies.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--authority", "authorities", multiple=True, help="Rank the authorities: repeat it, highest first.")
@database_option
@json_option
def add(file: Path, authorities: tuple[str, ...], database: str, as_json: bool) -> None:
    """Add all the documents of a JSON, JSON Lines or YAML file, or none."""
    from langgraph_trimemory.memory.policies.documents import fold
    from langgraph_trimemory.memory.policies.refund_rules import doubts_about

    logging.disable(logging.WARNING)  # the doubts are printed below, once
    try:
        with open_memory(":memory:", create=True) as trial:  # a bad file must not leave a new database behind
            trial.policies.add_file(file, authorities or None)
        with open_memory(database, create=True) as memory:
            added = memory.policies.add_file(file, authorities or None)
            ranked = set(map(fold, memory.policies.authorities()))
            known = {fold(each.doc_id) for each in memory.policies.documents()}
    finally:
        logging.disable(logging.NOTSET)
    if as_json:
        print_json([document.model_dump() for document in added])
    else:
        click.echo(f"Added {counted(len(added), 'document')}.")
    if unranked := sorted({each.authority for each in added if fold(each.authority) not in ranked}):
        click.echo(f"Not ranked, and so equal and last: {printable(', '.join(unranked))}. See --authority.", err=True)
    for each in added:
        for doubt in doubts_about(each):
            click.echo(printable(doubt), err=True)
        for link in (*each.supersedes, *each.amends):
            if fold(link) not in known:
                notice = f"{each.doc_id} links to {link!r}, which is no document's id. Add it, or correct the link."
                click.echo(printable(notice), err=True)


@policies.command()
@click.argument("doc_id")
@yes_option
@database_option
@json_option
def delete(doc_id: str, yes: bool, database: str, as_json: bool) -> None:
    """Delete one document. Whatever it superseded or amended holds again."""
    with open_memory(database) as memory:
        if not yes:
            click.confirm(f"Delete the policy {printable(doc_id)}?", abort=True, err=True)
        deleted = memory.policies.delete(doc_id)
    if as_json:
        print_json(deleted.model_dump())
    else:
        click.echo(f"Deleted {printable(deleted.doc_id)}.")


@policies.command("list")
@database_option
@json_option
def list_(database: str, as_json: bool) -> None:
    """List the documents."""
    with open_memory(database) as memory:
        documents = memory.policies.documents()
    print_records(
        "Policies", [each.model_dump(include=None if as_json else set(_LISTED)) for each in documents], as_json
    )


@policies.command()
@click.argument("query")
@click.option("--as-of", metavar="DATE", help="[default: today]")
@click.option("--scope", multiple=True)
@database_option
@json_option
def resolve(query: str, as_of: str | None, scope: tuple[str, ...], database: str, as_json: bool) -> None:
    """Show what is in force about QUERY, and why the rest is not."""
    with open_memory(database) as memory:
        packet = memory.policies.resolve(query, as_of, scope)
    if as_json:
        print_json(packet.model_dump())
    else:
        click.echo(printable(packet.render(query, 4000)) or "No policy bears on that.")
