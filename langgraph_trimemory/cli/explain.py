"""`trimemory explain`."""

from pathlib import Path

import click

from langgraph_trimemory.cli.options import database_option, json_option, open_memory, write_file
from langgraph_trimemory.cli.page import page
from langgraph_trimemory.cli.terminal import counted, print_json, print_table, printable, shortened
from langgraph_trimemory.cli.views import print_gates

_SHOWN = 10


@click.command()
@click.argument("user")
@click.argument("question")
@click.option("--thread", help="The thread that the question would come next in.  [default: the latest]")
@click.option("--new-thread", is_flag=True, help="Ask it in a new thread, whose window is empty.")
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
    budget: int,
    why: str | None,
    file: Path | None,
    database: str,
    as_json: bool,
) -> None:
    """Show what QUESTION would recall for USER, and each token's gate weights. Nothing is logged."""
    from langgraph_trimemory.chat.caller import Caller
    from langgraph_trimemory.chat.explanation import explanation
    from langgraph_trimemory.memory.control.snapshot import snapshot_with_notes
    from langgraph_trimemory.memory.control.usage import chosen_thread, thread_usage
    from langgraph_trimemory.memory.memory import backend_of

    if not question.strip():
        raise click.BadParameter("it is empty.", param_hint="QUESTION")
    if thread and new_thread:
        raise click.UsageError("Give --thread or --new-thread, not both.")
    with open_memory(database, user_id=user) as memory:
        thread = chosen_thread(thread_usage(backend_of(memory), user), thread)
        found = explanation(backend_of(memory), Caller(user, None if new_thread else thread), question, budget, why)
        if file:
            write_file(file, page(found, snapshot_with_notes(backend_of(memory), user, thread)))
    if as_json:
        print_json({name: part for name, part in found.items() if name != "timeline"})
        return
    print_gates("The gate", "token", [*((each["token"], each) for each in found["tokens"]), ("(mean)", found["gate"])])
    recalled, window = found["recalled"], sum(each["place"] == "window" for each in found["timeline"])
    rows = [
        [
            f"{each['score']:.2f}",
            each["created_at"][:10],
            each["thread_id"],
            each["speaker"],
            each["note"],
            shortened(each["text"], 300),
        ]
        for each in recalled[:_SHOWN]
    ]
    if recalled:
        title = f"Recalled: the best {len(rows)} of {len(recalled)}. The window holds {counted(window, 'message')}."
        print_table(title, ["score", "date", "thread", "from", "note", "text"], rows)
    else:
        hint = " To see the search, add --new-thread." * bool(window)
        click.echo(f"\nNothing was recalled. The window holds {counted(window, 'message')}.{hint}")
    if why is not None:
        reasons = [[each["id"], shortened(each["text"], 100), each["reason"]] for each in found["why"]]
        print_table("Why", ["id", "text", "reason"], reasons)
    if file:
        click.echo(f"\nWrote {printable(file)}")
