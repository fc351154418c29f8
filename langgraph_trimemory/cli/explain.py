"""`trimemory explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from langgraph_trimemory.cli.options import (
    as_owner,
    database_option,
    json_option,
    open_memory,
    space_option,
    write_file,
)
from langgraph_trimemory.cli.page import page
from langgraph_trimemory.cli.terminal import counted, print_json, print_table, printable, shortened
from langgraph_trimemory.cli.views import print_gates

if TYPE_CHECKING:
    from langgraph_trimemory.chat import Excerpt, Explanation

_SHOWN = 10


@click.command()
@click.argument("user", callback=as_owner)
@click.argument("question")
@space_option
@click.option("--thread", help="The thread that the question would come next in.  [default: the latest]")
@click.option("--new-thread", is_flag=True, help="Ask it in a new thread, whose window is empty.")
@click.option("--scope", help="Ask it in this memory scope.")
@click.option("--budget", default=2048, show_default=True, type=click.IntRange(1), help="The prompt's tokens.")
@click.option("--why", metavar="ID_OR_WORDS", help="Say why this message was recalled, or was not.")
@click.option("--html", "file", type=click.Path(dir_okay=False, path_type=Path), help="Also write a page to this file.")
@database_option
@json_option
def explain(
    user: str,
    question: str,
    thread: str | None,
    new_thread: bool,
    scope: str | None,
    budget: int,
    why: str | None,
    file: Path | None,
    database: str,
    as_json: bool,
) -> None:
    """Show what QUESTION would recall for USER, and each token's gate weights. Nothing is logged."""
    from langgraph_trimemory.chat import Inspector
    from langgraph_trimemory.memory.control.usage import chosen_thread, thread_usage
    from langgraph_trimemory.memory.memory import backend_of
    from langgraph_trimemory.memory.snapshot import snapshot_with_notes

    if not question.strip():
        raise click.BadParameter("it is empty.", param_hint="QUESTION")
    if thread and new_thread:
        raise click.UsageError("Give --thread or --new-thread, not both.")
    with open_memory(database, user_id=user) as memory:
        thread = chosen_thread(thread_usage(backend_of(memory), user), thread)
        asked_in = None if new_thread else thread
        found = Inspector(memory).explain(user, question, thread_id=asked_in, scope=scope, token_budget=budget, why=why)
        if file:
            write_file(file, page(memory, found, snapshot_with_notes(backend_of(memory), user, thread)))
    if as_json:
        print_json(_as_json(found))
        return
    _print(found)
    if file:
        click.echo(f"\nWrote {printable(file)}")


def _print(found: "Explanation") -> None:
    print_gates("The gate", "token", [*found.tokens, ("(mean)", found.gate)])
    window = f"The window holds {counted(len(found.window), 'message')}."
    rows = []
    for quote in found.recalled[:_SHOWN]:
        day = quote.created_at and quote.created_at.date()
        rows.append([f"{quote.score:.2f}", day, quote.thread_id, quote.speaker, quote.note, shortened(quote.text, 300)])
    if rows:
        title = f"Recalled: the best {len(rows)} of {len(found.recalled)}. {window}"
        print_table(title, ["score", "date", "thread", "from", "note", "text"], rows)
    else:
        hint = " To see the search, add --new-thread." if found.window else ""
        click.echo(f"\nNothing was recalled. {window}{hint}")
    if found.why:
        reasons = [[message.id, shortened(message.text, 100), reason] for message, reason in found.why]
        print_table("Why", ["id", "text", "reason"], reasons)


def _as_json(found: "Explanation") -> dict[str, Any]:
    value = {
        "user_id": found.user_id,
        "thread_id": found.thread_id,
        "question": found.question,
        "gate": found.gate,
        "tokens": [{"token": token, **gate} for token, gate in found.tokens],
        "recalled": [_described(quote) for quote in found.recalled],
    }
    if found.why:
        value["why"] = [{**_described(message), "reason": reason} for message, reason in found.why]
    return value


def _described(excerpt: "Excerpt") -> dict[str, Any]:
    return {**dict(excerpt), "created_at": excerpt.created_at and excerpt.created_at.isoformat()}
