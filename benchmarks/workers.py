"""Turns a second with 1, 2 and 4 worker processes on one PostgreSQL server, with recall on.

A worker takes whichever message is next, so a user's turns go to any of them. Each user has an earlier thread, with a
fact that their last question asks for. The model is a stand-in. The server runs on the same machine, and syncs
every commit.
"""

import multiprocessing
import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

import click
import psycopg
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph

from benchmarks import report
from benchmarks.generated import line
from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel
from tests.postgres import PgBouncer, Server, find_pgbouncer, find_programs

EARLIER = 60  # messages in each user's earlier thread
QUESTION = "What is the code of my locker?"
PATIENCE = 120  # seconds, after which a silent worker is taken for dead


class Turn(NamedTuple):
    user: int
    seconds: float
    cpu_seconds: float
    prompt: str


def code_of(user: int) -> str:
    return f"QX{7000 + user}"


def sentence(*seed: object) -> str:
    """Each ends in a number of its own, so that no cache of encodings has seen it."""
    random = Random(str(seed))
    return f"{line(random).capitalize()}, item {random.randrange(10**6)}."


def work(url: str, model_seconds: float, inbox: multiprocessing.Queue, outbox: multiprocessing.Queue) -> None:
    with TriMemory(url) as memory:
        spy = Spy()
        model = TriMemoryChatModel(spy, token_budget=2048, memory=memory)

        def answer(state: MessagesState) -> dict:
            spy.reply = sentence("reply", state["messages"][-1].content)
            time.sleep(model_seconds)
            return {"messages": [model.invoke(state["messages"])]}

        builder = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer")
        graph = builder.compile(checkpointer=memory.checkpointer)
        own = {"configurable": {"thread_id": f"warm {os.getpid()}", "user_id": f"warm {os.getpid()}"}}
        for number in range(3):  # loads the encoder
            graph.invoke({"messages": [HumanMessage(sentence(number))]}, own)
        outbox.put("ready")
        while True:
            user, thread_id, text = inbox.get()
            start, start_cpu = time.perf_counter(), time.process_time()
            config = {"configurable": {"thread_id": thread_id, "user_id": f"user {user}"}}
            graph.invoke({"messages": [HumanMessage(text)]}, config)
            outbox.put(Turn(user, time.perf_counter() - start, time.process_time() - start_cpu, spy.text))


def fill(url: str, users: int) -> None:
    with TriMemory(url) as memory:
        for user in range(users):
            earlier = [(AIMessage if n % 2 else HumanMessage)(sentence(user, n)) for n in range(EARLIER)]
            earlier[10] = HumanMessage(f"The code of my locker is {code_of(user)}.")
            memory.sessions.append(f"earlier {user}", earlier, user_id=f"user {user}")
            memory.search(f"user {user}", QUESTION)  # builds the index


@contextmanager
def workers(url: str, count: int, model_seconds: float) -> Iterator[list[multiprocessing.Queue]]:
    """The queue of their messages and that of their answers, once they are all ready."""
    context = multiprocessing.get_context("spawn")
    inbox, outbox = context.Queue(), context.Queue()
    arguments = (url, model_seconds, inbox, outbox)
    processes = [context.Process(target=work, args=arguments, daemon=True) for _ in range(count)]
    for process in processes:
        process.start()
    try:
        for _ in processes:
            outbox.get(timeout=PATIENCE)
        yield [inbox, outbox]
    finally:
        for process in processes:
            process.terminate()
            process.join()


def server_cpu(url: str) -> dict[int, float]:
    """The seconds that each of the server's processes has run."""
    with psycopg.connect(url) as connection:
        rows = connection.execute("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()").fetchall()
    seconds = {}
    for (pid,) in rows:
        try:
            seconds[pid] = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
        except (FileNotFoundError, ProcessLookupError):  # it has just ended
            continue
    return seconds


def converse(inbox: multiprocessing.Queue, outbox: multiprocessing.Queue, users: int, turns: int) -> list[Turn]:
    """Each user sends their next message once the last is answered."""
    scripts = [[*(sentence("new", user, n) for n in range(turns - 1)), QUESTION] for user in range(users)]
    for user, script in enumerate(scripts):
        inbox.put((user, f"today {user}", script.pop(0)))
    done = []
    for _ in range(users * turns):
        turn = outbox.get(timeout=PATIENCE)
        done.append(turn)
        if script := scripts[turn.user]:
            inbox.put((turn.user, f"today {turn.user}", script.pop(0)))
        if set(re.findall(r"QX\d+", turn.prompt)) - {code_of(turn.user)}:
            raise click.ClickException(f"User {turn.user}'s prompt holds another user's fact.")
    return done


def measure(url: str, direct: str, count: int, users: int, turns: int, model_seconds: float) -> list[float]:
    """Turns a second, the facts recalled, and a turn's milliseconds: in all, in its worker and in the server."""
    with workers(url, count, model_seconds) as (inbox, outbox):
        before, start = server_cpu(direct), time.perf_counter()
        done = converse(inbox, outbox, users, turns)
        elapsed = time.perf_counter() - start
        on_server = sum(seconds - before.get(pid, 0) for pid, seconds in server_cpu(direct).items())
    in_workers = sum(turn.cpu_seconds for turn in done)
    typical = median(turn.seconds for turn in done)
    recalled = sum(turn.prompt.endswith(QUESTION) and code_of(turn.user) in turn.prompt for turn in done)
    return [len(done) / elapsed, recalled, 1000 * typical, 1000 * in_workers / len(done), 1000 * on_server / len(done)]


@click.command(help=__doc__)
@click.option("--workers", "counts", multiple=True, default=[1, 2, 4], show_default=True, type=click.IntRange(1))
@click.option("--users", default=24, show_default=True, type=click.IntRange(1, 2000))
@click.option("--turns", default=10, show_default=True, type=click.IntRange(1), help="Of each user.")
@click.option("--model-ms", default=0, show_default=True, type=click.IntRange(0), help="How long the model takes.")
@click.option("--pgbouncer", "pooled", is_flag=True, help="Connect through PgBouncer, in transaction mode.")
def main(counts: tuple[int, ...], users: int, turns: int, model_ms: int, pooled: bool) -> None:
    programs, pooler = find_programs(), find_pgbouncer()
    if programs is None or (pooled and pooler is None):
        raise click.ClickException("This needs PostgreSQL's programs (initdb, pg_ctl), and --pgbouncer needs that too.")
    if not Path("/proc/self/schedstat").exists():
        raise click.ClickException("This reads the server's CPU time from Linux's /proc.")
    report.print_machine()
    results = []
    with Server(programs, durable=True) as server:
        fill(server.url("template1"), users)  # each new database starts as a copy of it
        for count in counts:
            with ExitStack() as stack:
                url = direct = server.create_database()
                if pooled:
                    url = stack.enter_context(PgBouncer(pooler, server, sessions=10)).url(direct)
                results.append(measure(url, direct, count, users, turns, model_ms / 1000))
    rows = [
        [
            count,
            f"{rate:.1f}",
            f"{rate / results[0][0]:.2f}",
            *(f"{each:.1f} ms" for each in times),
            f"{facts} of {users}",
        ]
        for count, (rate, facts, *times) in zip(counts, results, strict=True)
    ]
    header = ["Workers", "Turns a second", "/ the first", "A turn", "Its worker's CPU", "The server's CPU", "Recalled"]
    report.print_table(f"{users} users, {turns} turns each, and a model that takes {model_ms} ms", header, rows)


if __name__ == "__main__":
    main()
