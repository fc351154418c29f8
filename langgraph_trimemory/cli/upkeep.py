"""`trimemory prune`."""

import click
from rich.progress import track

from langgraph_trimemory.cli.options import database_option, json_option, open_memory, yes_option
from langgraph_trimemory.cli.terminal import console, counted, print_json
from langgraph_trimemory.errors import InvalidInputError


@click.command()
@click.argument("threads", nargs=-1)
@click.option("--user", help="Prune this user's threads.")
@click.option("--all", "everything", is_flag=True, help="Prune every thread.")
@yes_option
@database_option
@json_option
def prune(
    threads: tuple[str, ...], user: str | None, everything: bool, yes: bool, database: str, as_json: bool
) -> None:
    """Keep only the latest checkpoint of THREADS. The session log, and so recall, stays whole."""
    from langgraph_trimemory.memory.control.usage import thread_usage
    from langgraph_trimemory.memory.memory import backend_of

    if sum(map(bool, (threads, user, everything))) != 1:
        raise click.UsageError("Give THREADS, or --user, or --all.")
    with open_memory(database, user_id=user) as memory:
        before = {each["thread_id"]: each["checkpoints"] for each in thread_usage(backend_of(memory), user)}
        if unknown := [name for name in threads if name not in before]:
            raise InvalidInputError(f"There is no thread {unknown[0]!r}. `trimemory threads` lists them.")
        chosen = set(threads or before)
        if not yes:
            click.confirm(f"Delete the earlier checkpoints of {counted(len(chosen), 'thread')}?", abort=True, err=True)
        for name in track(sorted(chosen), "Pruning", console=console(stderr=True), transient=True):
            memory.checkpointer.prune([name])
        after = {each["thread_id"]: each["checkpoints"] for each in thread_usage(backend_of(memory), user)}
    removed = sum(before[name] - after.get(name, 0) for name in chosen)
    if as_json:
        print_json({"threads": len(chosen), "checkpoints": removed})
    else:
        click.echo(f"Removed {counted(removed, 'checkpoint')} from {counted(len(chosen), 'thread')}.")
