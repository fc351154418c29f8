"""The CPU time of `memory.expire` for ten times the messages, beside release 0.2.0. Linear work gives a ratio of 10.

All messages are one user's, and all expire. An appended thread has only a log. A checkpointed one was written by a
graph, which also keeps a copy of the latest question in its state.
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

import click
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph

from benchmarks import release, report
from langgraph_trimemory import TriMemory
from tests.postgres import Server, find_programs

USER = "ana"
LONGEST_RUN = 20  # messages; a run for each turn of a long thread would take minutes


class State(MessagesState):
    question: str


def conversation(first: int, count: int) -> list[BaseMessage]:
    """Return questions and answers in turn. No two are the same."""
    messages = []
    for number in range(first, first + count, 2):
        messages.append(HumanMessage(f"How much water does garden bed {number} need?", id=f"question {number}"))
        messages.append(AIMessage(f"Garden bed {number} needs two cans a week.", id=f"answer {number}"))
    return messages


def fill(memory: TriMemory, count: int, thread_length: int, checkpointed: bool) -> None:
    """Store `count` messages, in threads of the given length."""

    def keep_question(state: State) -> dict[str, str]:
        return {"question": state["messages"][-2].content}

    graph = StateGraph(State).add_node(keep_question).add_edge(START, "keep_question").compile(memory.checkpointer)
    run_length = min(thread_length, LONGEST_RUN)
    for first in range(0, count, run_length):
        thread_id = f"thread {first // thread_length}"
        messages = conversation(first, run_length)
        memory.sessions.append(thread_id, messages, user_id=USER)
        if checkpointed:
            config = {"configurable": {"thread_id": thread_id, "user_id": USER}}
            graph.invoke({"messages": messages}, config, durability="exit")


def cpu_seconds(url: str, count: int, thread_length: int, checkpointed: bool) -> float:
    """Fill an empty database, and return what this process spends to expire all of it."""
    with TriMemory(url) as memory:
        fill(memory, count, thread_length, checkpointed)
    with TriMemory(url) as memory:
        start = time.process_time()
        receipt = memory.expire(timedelta(0))
        seconds = time.process_time() - start
    if receipt.removed["messages"] != count:
        raise click.ClickException(f"{receipt.removed['messages']} of {count} messages expired.")
    return seconds


def measure(urls: list[str], counts: list[int], thread_length: int | None, checkpointed: bool) -> list[float]:
    """Return the CPU seconds for each count, each in its own database. With no length there is one thread."""
    with TriMemory(":memory:") as memory:  # so that no import is measured
        fill(memory, 4, 4, checkpointed)
        memory.expire(timedelta(0))
    seconds = []
    for url, count in zip(urls, counts, strict=True):
        seconds.append(cpu_seconds(url, count, thread_length or count, checkpointed))
    return seconds


@contextmanager
def empty_databases(server: Server | None) -> Iterator[list[str]]:
    """Yield the URLs of two databases on the server, or with none, the paths of two SQLite files."""
    if server:
        yield [server.create_database(), server.create_database()]
        return
    with tempfile.TemporaryDirectory() as folder:
        yield [f"{folder}/few.db", f"{folder}/many.db"]


def row_of(package: Path, server: Server | None, counts: list[int], *layout: object) -> list[str]:
    """Return the cells of one package: its seconds for both counts, and their ratio."""
    with empty_databases(server) as urls:
        few, many = release.run(package, "benchmarks.expiry.measure", urls, counts, *layout)
    return [f"{few:.2f} s", f"{many:.2f} s", f"{many / few:.1f}×"]


@click.command(help=__doc__)
@click.option("--hundreds", default=5, show_default=True, help="The smaller number of messages, in hundreds.")
@click.option("--postgres", is_flag=True, help="Use a throw-away PostgreSQL server, whose own CPU is not counted.")
def main(hundreds: int, postgres: bool) -> None:
    report.print_machine()
    counts = [100 * hundreds, 1000 * hundreds]
    rows = []
    with ExitStack() as stack:
        old = stack.enter_context(release.checked_out("0.2.0"))
        server = stack.enter_context(Server(find_programs())) if postgres else None
        for threads, length in [("One thread", None), ("Threads of four", 4)]:
            for kind, checkpointed in [("appended", False), ("checkpointed", True)]:
                row = [f"{threads}, {kind}"]
                for package in (old, release.ROOT):
                    row += row_of(package, server, counts, length, checkpointed)
                rows.append(row)
    few, many = (f"{count:,}" for count in counts)
    header = ["Messages", f"0.2.0: {few}", many, "Ratio", f"Now: {few}", many, "Ratio"]
    report.print_table(f"CPU time of `expire` on {'PostgreSQL' if postgres else 'SQLite'}", header, rows)


if __name__ == "__main__":
    main()
