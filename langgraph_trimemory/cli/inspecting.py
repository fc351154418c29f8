"""The commands that only read: users, threads, show and export."""

import json
from pathlib import Path

import click

from langgraph_trimemory.cli.options import (
    as_owner,
    database_option,
    json_option,
    open_memory,
    space_option,
    write_file,
)
from langgraph_trimemory.cli.terminal import print_json, print_records, print_table, shortened
from langgraph_trimemory.cli.views import print_layers

_TOTALS = ("messages", "errors", "checkpoints", "bytes")


@click.command()
@database_option
@json_option
def users(database: str, as_json: bool) -> None:
    """List the users."""
    from langgraph_trimemory.memory.control.usage import thread_usage
    from langgraph_trimemory.memory.memory import backend_of

    with open_memory(database) as memory:
        totals = {user: dict.fromkeys(("threads", *_TOTALS), 0) for user in memory.users()}
        for thread in thread_usage(backend_of(memory), None):
            for name in totals.get(thread["user_id"], ()):
                totals[thread["user_id"]][name] += thread.get(name, 1)
    print_records("Users", [{"user_id": user, **figures} for user, figures in totals.items()], as_json)


@click.command()
@click.argument("user", required=False, callback=as_owner)
@space_option
@database_option
@json_option
def threads(user: str | None, database: str, as_json: bool) -> None:
    """List the threads, or those of USER."""
    from langgraph_trimemory.memory.control.usage import thread_usage
    from langgraph_trimemory.memory.identity import owner_name
    from langgraph_trimemory.memory.memory import backend_of

    with open_memory(database, user_id=user) as memory:
        usage = thread_usage(backend_of(memory), user)
    for thread in usage:
        thread["user_id"] = thread["user_id"] and owner_name(thread["user_id"])
    print_records("Threads", usage, as_json)


@click.command()
@click.argument("user", callback=as_owner)
@space_option
@click.option("--thread", help="The thread whose short-term memory to show.  [default: the latest]")
@click.option("--scope", help="Show the profile and the episodes as this scope sees them.")
@database_option
@json_option
def show(user: str, thread: str | None, scope: str | None, database: str, as_json: bool) -> None:
    """Show USER's four layers, errors and storage."""
    from langgraph_trimemory.memory.control.export import jsonable
    from langgraph_trimemory.memory.control.usage import chosen_thread, thread_usage
    from langgraph_trimemory.memory.memory import backend_of
    from langgraph_trimemory.memory.snapshot import snapshot_with_notes

    with open_memory(database, user_id=user) as memory:
        storage = thread_usage(backend_of(memory), user)
        layers = snapshot_with_notes(backend_of(memory), user, chosen_thread(storage, thread), scope or None)
        failed = [run for each in storage if each["errors"] for run in memory.sessions.errors(each["thread_id"])]
    if as_json:
        print_json({**layers, "errors": jsonable(failed), "storage": storage})
        return
    print_layers(layers)
    rows = [
        [f"{run.created_at:%Y-%m-%d %H:%M}", run.session_id, run.error.name, shortened(run.error.message, 200)]
        for run in failed
    ]
    print_table("Errors", ["when", "thread", "error", "message"], rows)
    print_records("Storage", [{name: each[name] for name in ("thread_id", *_TOTALS)} for each in storage], False)


@click.command()
@click.argument("user", callback=as_owner)
@space_option
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
@database_option
@click.option("--json", is_flag=True, hidden=True, expose_value=False)  # it is JSON in any case
def export(user: str, output: Path | None, database: str) -> None:
    """Print all that is stored of USER, as JSON."""
    with open_memory(database, user_id=user) as memory:
        exported = memory.export(user)
    if output:
        write_file(output, json.dumps(exported, indent=2))
    else:
        print_json(exported)
