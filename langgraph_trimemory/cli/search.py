"""`trimemory search`."""

import click

from langgraph_trimemory.cli.options import as_owner, database_option, json_option, open_memory, space_option
from langgraph_trimemory.cli.terminal import print_json, print_table, shortened


@click.command()
@click.argument("user", callback=as_owner)
@click.argument("query")
@space_option
@click.option("--limit", default=10, show_default=True, type=click.IntRange(1), help="The most hits.")
@click.option("--thread", help="Search this thread alone.")
@click.option("--scope", help="Search this scope.")
@click.option("--since", metavar="DATE", help="From this day or moment on.")
@click.option("--until", metavar="DATE", help="Up to this day or moment.")
@database_option
@json_option
def search(
    user: str,
    query: str,
    limit: int,
    thread: str | None,
    scope: str | None,
    since: str | None,
    until: str | None,
    database: str,
    as_json: bool,
) -> None:
    """Find what bears on QUERY among USER's messages and documents, best first."""
    from langgraph_trimemory.memory.control.export import jsonable
    from langgraph_trimemory.memory.log.documents import cited

    with open_memory(database, user_id=user) as memory:
        hits = memory.search(user, query, limit=limit, scope=scope, thread_id=thread, since=since, until=until)
    if as_json:
        print_json(jsonable(hits))
    elif hits:
        rows = []
        for hit in hits:
            source = (hit.member or hit.role) if hit.title is None else cited(hit.title, hit.page, hit.member)
            if hit.space:
                source += f" in {hit.space}"
            text = shortened(hit.text, 300)
            rows.append([hit.id, f"{hit.score:.2f}", hit.created_at.date(), hit.thread_id, source, text])
        print_table("Hits", ["id", "score", "date", "thread", "from", "text"], rows)
    else:
        click.echo("Nothing bears on that.")
