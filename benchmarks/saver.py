"""TriMemorySaver against LangGraph's saver for the same database: size, and the time of a turn.

The graph is a plain `MessagesState` graph with one node, and all history is kept. The savers take their turns
in rotation, so that noise hits them alike. Every commit is synced to disk, by each of them.
"""

import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from random import Random
from statistics import median

import click
import psycopg
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from rich.progress import track

from benchmarks import report
from langgraph_trimemory import TriMemorySaver
from tests.postgres import Server, find_programs

_letters = Random(0)
WORDS = ["".join(_letters.choices("etaoinshrdlucmfwyp", k=_letters.randint(2, 9))) for _ in range(5000)]
AROUND = 50  # turns, whose median is the time at the last of them
COLD = 30  # turns, each after opening the database, whose median is the time at the first of them
# With --metadata, each reply has these, as a provider's does.
METADATA = {
    "response_metadata": {"model_name": "a-model-2027-01-01", "model_provider": "some", "finish_reason": "stop"},
    "usage_metadata": {
        "input_tokens": 1200,
        "output_tokens": 120,
        "total_tokens": 1320,
        "input_token_details": {"cache_read": 1024},
    },
}


class DoesNothing(BaseCheckpointSaver):
    """Hands back the very objects that it was last given: the time that LangGraph takes by itself."""

    def __init__(self) -> None:
        super().__init__()
        self.latest = {}

    def get_tuple(self, config):
        return self.latest.get(config["configurable"]["thread_id"])

    def put(self, config, checkpoint, metadata, new_versions):
        thread_id = config["configurable"]["thread_id"]
        saved = {"configurable": {"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": checkpoint["id"]}}
        self.latest[thread_id] = CheckpointTuple(saved, checkpoint, metadata, None, [])
        return saved

    def put_writes(self, config, writes, task_id, task_path=""):
        pass


def prose(seed: object, characters: int) -> str:
    return " ".join(Random(str(seed)).choices(WORDS, k=characters // 4))[:characters]


def turn_of(saver: BaseCheckpointSaver, metadata: bool = False) -> Callable[[str, int], float]:
    """A function that runs one turn of 700 characters, and returns its milliseconds."""

    def answer(state):
        text = prose(state["messages"][-1].content, 500)
        return {"messages": [AIMessage(text, **METADATA) if metadata else AIMessage(text)]}

    graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile(checkpointer=saver)

    def turn(thread_id: str, number: int) -> float:
        question = HumanMessage(prose((thread_id, number), 200))
        start = time.perf_counter()
        result = graph.invoke({"messages": [question]}, {"configurable": {"thread_id": thread_id}})
        elapsed = time.perf_counter() - start
        assert len(result["messages"]) == 2 * number + 2
        return 1000 * elapsed

    return turn


def size(url: str) -> float:
    """Megabytes in the tables and their indexes, once the write-ahead log is folded in."""
    if "://" in url:
        with psycopg.connect(url) as connection:
            sql = "SELECT SUM(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
            return float(connection.execute(sql).fetchone()[0]) / 1e6
    with closing(sqlite3.connect(url)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return Path(url).stat().st_size / 1e6


@contextmanager
def databases(kind: str) -> Iterator[list[str]]:
    if kind == "sqlite":
        with tempfile.TemporaryDirectory() as folder:
            yield [f"{folder}/ours.db", f"{folder}/peer.db"]
    elif programs := find_programs():
        with Server(programs, durable=True) as server:
            yield [server.create_database(), server.create_database()]
    else:
        raise click.ClickException("PostgreSQL's programs (initdb, pg_ctl) are not installed.")


def measure(kind: str, turns: int, metadata: bool) -> tuple[list[list[float]], list[list[float]]]:
    peer = SqliteSaver if kind == "sqlite" else PostgresSaver
    with databases(kind) as urls, ExitStack() as stack:

        def reopen() -> list[Callable[[str, int], float]]:
            stack.close()
            pairs = zip((TriMemorySaver, peer), urls, strict=True)
            savers = [stack.enter_context(saver.from_conn_string(url)) for saver, url in pairs]
            for saver in savers:
                saver.setup()
            return [turn_of(saver, metadata) for saver in savers]

        def cold_turns(thread_id: str, first: int) -> list[list[float]]:
            found = []
            for number in range(first, first + COLD):
                order = -1 if number % 2 else 1  # whichever goes first also pays for the closing of both
                found.append([turn(thread_id, number) for turn in reopen()[::order]][::order])
            return found

        runners, times, sizes = [*reopen(), turn_of(DoesNothing(), metadata)], [], []
        for number in track(range(turns), kind, transient=True):
            times.append([turn("long", number) for turn in runners])
            if (number + 1) % 100 == 0:
                sizes.append([number + 1, *map(size, urls)])
        short = [[turn(f"short {n}", number) for turn in runners] for n in range(30) for number in range(10)]
        cold, taken = {turns: cold_turns("long", turns)}, 0
        for count in (count for count in (100, 300) if count < turns):
            for turn in reopen():
                for number in range(taken, count):
                    turn("medium", number)
            cold[count], taken = cold_turns("medium", count), count + COLD

    rows = [
        [f"Size at {count:,} turns", f"{ours:.2f} MB", f"{theirs:,.0f} MB", f"{theirs / ours:.0f}", ""]
        for count, ours, theirs in sizes
        if count in (100, 300, turns)
    ]
    spans = {f"Turn at {count:,} turns": times[count - AROUND : count] for count in (300, turns) if count <= turns}
    spans |= {f"Cold turn at {count:,} turns": span for count, span in sorted(cold.items())}
    spans["Turn in a 10-turn thread"] = short
    for name, span in spans.items():
        ours, theirs, *floor = map(median, zip(*span, strict=True))
        rows.append(
            [name, f"{ours:.1f} ms", f"{theirs:.1f} ms", f"{theirs / ours:.2f}", *(f"{f:.1f} ms" for f in floor)]
        )
    report.print_table(kind, ["", "TriMemorySaver", peer.__name__, "Ratio", "A saver that does nothing"], rows)
    return sizes, times


@click.command(help=__doc__)
@click.option("--turns", default=1000, show_default=True, type=click.IntRange(100))
@click.option(
    "--database", "kinds", multiple=True, default=["sqlite", "postgres"], type=click.Choice(["sqlite", "postgres"])
)
@click.option("--metadata", is_flag=True, help="Give each reply a provider's metadata and usage.")
@report.plot_option
def main(turns: int, kinds: tuple[str, ...], metadata: bool, plot: Path | None) -> None:
    report.print_machine()
    results = {kind: measure(kind, turns, metadata) for kind in kinds}
    if plot:
        with report.figure(plot, 2) as (by_size, by_time):
            for kind, (sizes, times) in results.items():
                for column, name in enumerate([f"TriMemorySaver, {kind}", f"{kind.title()}Saver"]):
                    style = {"color": f"C{column}", "linestyle": "-" if kind == "sqlite" else "--", "label": name}
                    by_size.plot([row[0] for row in sizes], [row[1 + column] for row in sizes], **style)
                    ends = range(AROUND, turns + 1, AROUND)
                    by_time.plot(ends, [median(t[column] for t in times[end - AROUND : end]) for end in ends], **style)
            by_size.set(xlabel="turns", ylabel="MB stored", yscale="log")
            by_time.set(xlabel="turns", ylabel="ms a turn", ylim=0)
            by_time.legend(frameon=False)


if __name__ == "__main__":
    main()
