"""The commands that remove what is remembered: delete, expire and forget."""

import re
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from langgraph_trimemory.cli.options import (
    as_owner,
    check_user,
    database_option,
    json_option,
    open_memory,
    space_option,
    yes_option,
)
from langgraph_trimemory.cli.terminal import console, counted, print_json, print_table, printable

if TYPE_CHECKING:
    from langgraph_trimemory.memory import Receipt

_AGE = re.compile(r"(\d{1,6})\s*(?:(h)(?:ours?)?|(d)(?:ays?)?|(w)(?:eeks?)?|(y)(?:ears?)?)?", re.IGNORECASE)
_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "y": 365 * 24}


@click.command()
@click.argument("user", callback=as_owner)
@click.argument("id_", metavar="ID")
@space_option
@yes_option
@database_option
@json_option
def delete(user: str, id_: str, yes: bool, database: str, as_json: bool) -> None:
    """Delete one message, note, episode or document of USER's, and print a receipt. `search` and `show` give ids."""
    with open_memory(database, user_id=user) as memory:
        if not yes:
            click.confirm(f"Delete {printable(id_)} for good?", abort=True, err=True)
        _print(memory.delete(user, id_), "Deleted", as_json)


def _read_age(context: click.Context, parameter: click.Parameter, value: str) -> timedelta:
    age = _AGE.fullmatch(value.strip())
    if age is None:
        raise click.BadParameter(f"{printable(value)!r} is no age. Write it as 12h, 90d, 6w or 2y.")
    unit = next(filter(None, age.groups()[1:]), "d")
    return timedelta(hours=int(age[1]) * _HOURS[unit.lower()])


@click.command()
@click.option(
    "--older-than", required=True, metavar="AGE", callback=_read_age, help="Such as 12h, 90d, 6w or 2y. 90 is 90 days."
)
@click.option("--user", metavar="USER", callback=as_owner, help="This user's alone.")
@space_option
@click.option("--dry-run", is_flag=True, help="Only count what would go.")
@yes_option
@database_option
@json_option
def expire(older_than: timedelta, user: str | None, dry_run: bool, yes: bool, database: str, as_json: bool) -> None:
    """Delete the messages of a given age, with what came of them, and print a receipt."""
    from langgraph_trimemory.memory.identity import owner_name

    with open_memory(database, user_id=user) as memory:
        if not yes and not dry_run:
            whose = printable(owner_name(user)) if user else "every user"
            click.confirm(f"Delete the old messages of {whose}? --dry-run counts them.", abort=True, err=True)
        with console(stderr=True).status("Counting" if dry_run else "Deleting"):
            receipt = memory.expire(older_than, user_id=user, dry_run=dry_run)
    _print(receipt, "Would be deleted" if dry_run else "Deleted", as_json)


@click.command()
@click.argument("user", callback=as_owner)
@space_option
@yes_option
@database_option
@json_option
def forget(user: str, yes: bool, database: str, as_json: bool) -> None:
    """Erase USER for good, and print a receipt."""
    from langgraph_trimemory.memory.control.erasure import is_unfinished
    from langgraph_trimemory.memory.identity import owner_name
    from langgraph_trimemory.memory.memory import backend_of

    with open_memory(database) as memory:
        if not is_unfinished(backend_of(memory)):
            check_user(memory, user)
        if not yes:
            name, theirs = printable(owner_name(user)), counted(len(memory.threads(user)), "thread")
            click.confirm(f"Erase {name} and their {theirs}? This cannot be undone.", abort=True, err=True)
        with console(stderr=True).status("Erasing"):
            receipt = memory.forget(user)
    _print(receipt, "Erased", as_json)


def _print(receipt: "Receipt", title: str, as_json: bool) -> None:
    if as_json:
        print_json(receipt.model_dump())
        return
    print_table(title, ["what", "count"], receipt.removed.items())
    if receipt.kept:
        rows = ([name, kept.count, kept.reason] for name, kept in receipt.kept.items())
        print_table("Kept", ["what", "count", "why"], rows)
