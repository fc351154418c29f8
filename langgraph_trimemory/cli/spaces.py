"""`trimemory spaces`: who belongs to each space."""

import click

from langgraph_trimemory.cli.options import database_option, json_option, open_memory
from langgraph_trimemory.cli.terminal import print_json, print_table, printable


@click.group()
def spaces() -> None:
    """List the spaces, and change their members."""


@spaces.command("list")
@database_option
@json_option
def list_(database: str, as_json: bool) -> None:
    """List the spaces with their members."""
    with open_memory(database) as memory:
        members = {name: memory.spaces.members(name) for name in memory.spaces.list()}
    if as_json:
        print_json(members)
    else:
        print_table("Spaces", ["space", "members"], [[name, ", ".join(users)] for name, users in members.items()])


@spaces.command()
@click.argument("space")
@click.argument("user")
@database_option
def join(space: str, user: str, database: str) -> None:
    """Make USER a member of SPACE, who can read all that it holds."""
    with open_memory(database, create=True) as memory:
        memory.spaces.join(space, user)
    click.echo(printable(f"{user} is a member of {space}."))


@spaces.command()
@click.argument("space")
@click.argument("user")
@database_option
def leave(space: str, user: str, database: str) -> None:
    """Take USER out of SPACE. What they have said there stays."""
    with open_memory(database) as memory:
        if user not in memory.spaces.members(space):
            raise click.ClickException(printable(f"{user} is no member of {space}. See `trimemory spaces list`."))
        memory.spaces.leave(space, user)
    click.echo(printable(f"{user} has left {space}."))
