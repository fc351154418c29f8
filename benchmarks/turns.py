"""What a turn of `create_agent` costs beside release 0.2.0: its statements, and its time behind a backlog."""

import time
from random import Random
from statistics import median

import click
from langchain.agents import create_agent

from benchmarks import generated, release, report
from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryMiddleware

BACKLOG = 10_000  # messages
TURNS = 10


def lines(count: int, seed: int) -> list[tuple[str, str]]:
    """Return distinct messages, so that no cache of encodings helps."""
    random = Random(seed)
    return [("ai" if n % 2 else "user", f"{generated.line(random)}, number {seed}.{n}") for n in range(count)]


def turn(memory: TriMemory, number: int) -> float:
    """Return the seconds of one turn, with our checkpointer and a model that takes no time."""
    agent = create_agent(Spy(), middleware=[TriMemoryMiddleware(memory=memory)], checkpointer=memory.checkpointer)
    question = f"What did my cousin say about the garden, around {number}?"
    start = time.perf_counter()
    agent.invoke({"messages": [question]}, {"configurable": {"thread_id": "now", "user_id": "ana"}})
    return time.perf_counter() - start


def behind_backlog(url: str) -> dict[str, float]:
    """Return the seconds of a usual turn, of the first after a large `append`, and of the next few."""
    with TriMemory(url) as memory:
        memory.sessions.append("earlier", lines(300, 0), user_id="ana")
        usual = median([turn(memory, number) for number in range(2 * TURNS)][TURNS:])
        memory.sessions.append("imported", lines(BACKLOG, 1), user_id="ana")
        first, following = turn(memory, 100), []
        for number in range(TURNS):
            time.sleep(0.5)  # in which the background works, as it would while a model answers
            following.append(turn(memory, 200 + number))
    return {"usual": usual, "first": first, "median": median(following), "worst": max(following)}


def statements(path: str) -> list[int]:
    """Return the statements of a warm turn on SQLite, without BEGIN and COMMIT, and its write transactions."""
    with TriMemory(path) as memory:
        memory.sessions.append("earlier", lines(300, 0), user_id="ana")
        for number in range(4):
            turn(memory, number)
        run: list[str] = []
        memory._db._driver._db.conn.set_trace_callback(run.append)
        turn(memory, 4)
    return [sum(not sql.startswith(("BEGIN", "COMMIT")) for sql in run), run.count("BEGIN IMMEDIATE")]


@click.command(help=__doc__)
@click.option("--postgres", is_flag=True, help="On a PostgreSQL server of its own, in place of SQLite.")
def main(postgres: bool) -> None:
    from benchmarks.scale import databases

    report.print_machine()
    times, counts = [], []
    with release.checked_out("0.2.0") as old, databases(postgres) as urls:
        for name, package in {"Now": release.ROOT, "0.2.0": old}.items():
            seconds = release.run(package, "benchmarks.turns.behind_backlog", next(urls))
            times.append(
                [name, *(f"{1000 * each:,.0f} ms ({each / seconds['usual']:.1f}×)" for each in seconds.values())]
            )
            if not postgres:
                counts.append([name, *release.run(package, "benchmarks.turns.statements", next(urls))])
    header = ["", "A usual turn", "The first", f"Median of the next {TURNS}", "Their worst"]
    report.print_table(f"While {BACKLOG:,} messages wait", header, times)
    if counts:
        report.print_table("A warm turn", ["", "Statements", "Write transactions"], counts)


if __name__ == "__main__":
    main()
