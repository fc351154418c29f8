"""`trimemory reflect`."""

import click

from langgraph_trimemory.cli.options import database_option, json_option, load_model, open_memory
from langgraph_trimemory.cli.terminal import counted, print_json


@click.command()
@click.argument("user")
@click.option("--model", required=True, metavar="PROVIDER:NAME", help="A LangChain chat model with structured output.")
@database_option
@json_option
def reflect(user: str, model: str, database: str, as_json: bool) -> None:
    """Have a model read USER's new messages, and add, merge and end notes."""
    llm = load_model(model)
    with open_memory(database, user_id=user) as memory:
        counts = memory.reflect(user, llm)
    if as_json:
        print_json(counts)
    else:
        changes = ", ".join(f"{counts[name]:,} {name}" for name in ("added", "merged", "ended", "dropped"))
        click.echo(f"Read {counted(counts['messages'], 'message')}. Notes: {changes}.")
