"""The commands that keep running: `trimemory console` and `trimemory mcp`."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click
from click.core import ParameterSource

from langgraph_trimemory.cli.options import database_option, open_memory
from langgraph_trimemory.errors import TriMemoryError

_EXTRAS = {"console": "'python-multipart>=0.0.20' 'starlette>=1.7' 'uvicorn>=0.35'", "mcp": "'mcp>=2.4,<3'"}


@click.command()
@click.option("--port", default=8765, show_default=True, type=click.IntRange(0, 65535), help="0 takes any free one.")
@click.option("--demo", is_flag=True, help="Start on sample data. Nothing is saved.")
@database_option
def console(port: int, demo: bool, database: str) -> None:
    """Serve a web page on the database, to debug recall and decide approvals.

    It listens on this machine alone. Whoever has the address that it prints can read and erase every user's memory.
    """
    with _needing_extra("console"):
        import python_multipart  # noqa: F401  # Starlette would miss it only at the first form

        from langgraph_trimemory.serve.console.server import Console, listen
    from langgraph_trimemory.memory.memory import backend_of
    from langgraph_trimemory.serve.console.sample import add_sample

    if demo and click.get_current_context().get_parameter_source("database") is ParameterSource.COMMANDLINE:
        raise click.UsageError("Give --demo or --db, not both.")
    with listen(port) as listener, open_memory(":memory:" if demo else database, create=demo) as memory:
        if demo:
            click.echo("Making the sample data…", err=True)
            add_sample(memory)
        server = Console(memory, "Sample data" if demo else backend_of(memory).db.name, listener)
        click.echo(f"The console is at {server.url}")
        click.echo("Keep that address to yourself. Press Ctrl-C to stop.", err=True)
        with suppress(KeyboardInterrupt):
            server.run()


@click.command()
@click.option("--user", required=True, help="Whose memory it is.")
@click.option("--scope", help="Write to this memory scope, and read it with the unscoped.")
@database_option
def mcp(user: str, scope: str | None, database: str) -> None:
    """Serve a user's memory to an MCP client, over standard input and output."""
    with _needing_extra("mcp"):
        from langgraph_trimemory.serve.mcp_server import McpServer

    for option, value in (("--user", user), ("--scope", scope)):
        if value == "":
            raise click.BadParameter("it is empty.", param_hint=option)
    with open_memory(database, create=True) as memory, suppress(KeyboardInterrupt):
        asyncio.run(McpServer(memory, user, scope).run())


@contextmanager
def _needing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise TriMemoryError(
            f"{error.name} is missing. `trimemory {extra}` needs the extra [{extra}], which is: "
            f"pip install {_EXTRAS[extra]}"
        ) from error
