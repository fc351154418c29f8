"""Crowds, crashes and bad targets, with real processes and real files."""

import multiprocessing
import os
import pwd
import resource
import signal
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from random import Random

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from langgraph_trimemory import TriMemoryError, TriMemorySaver, TriMemoryStore
from tests.graphs import echo_graph, say, texts, thread
from tests.processes import context, in_process


def open_and_write(url, name, barrier):
    barrier.wait()
    with TriMemorySaver(url) as saver, TriMemoryStore(url) as store:
        for turn in range(5):
            say(echo_graph(saver), str(turn), thread(name))
            store.put(("shared",), f"{name}.{turn}", {})


def test_eight_processes_open_a_new_database_and_write_at_once(database_url):
    barrier = context.Barrier(8)
    workers = [context.Process(target=open_and_write, args=(database_url, n, barrier)) for n in range(8)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 8
    with TriMemorySaver(database_url) as saver, TriMemoryStore(database_url) as store:
        assert [len(texts(echo_graph(saver), thread(n))) for n in range(8)] == [10] * 8
        assert len(store.search(("shared",), limit=100)) == 40


def write_forever(url, life, pipe):
    graph = echo_graph(TriMemorySaver(url))
    for turn in range(10**6):
        say(graph, f"{life}.{turn}")
        pipe.send(f"re: {life}.{turn}")


def test_no_acknowledged_turn_is_lost_to_kill_9(database_url):
    random, acknowledged = Random(0), []
    for life in range(20):
        ours, theirs = multiprocessing.Pipe(duplex=False)
        worker = context.Process(target=write_forever, args=(database_url, life, theirs))
        worker.start()
        theirs.close()
        acknowledged.append(ours.recv())
        time.sleep(random.random() / 30)
        os.kill(worker.pid, signal.SIGKILL)
        worker.join()
        with closing(ours), suppress(EOFError):
            while True:
                acknowledged.append(ours.recv())
    with TriMemorySaver(database_url) as saver:
        assert [text for text in texts(echo_graph(saver)) if text in acknowledged] == acknowledged


def fill_the_disk(path):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with TriMemorySaver(path) as saver:
        graph = echo_graph(saver)
        say(graph, "before")
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
        with pytest.raises(TriMemoryError, match=r"disk (is|may be) full"):
            graph.invoke({"messages": [("user", "x" * (2 << 20))]}, thread(), durability="exit")
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        say(graph, "after")
        return texts(graph)


def test_a_full_disk_is_named_and_changes_nothing(tmp_path):
    assert in_process(fill_the_disk, tmp_path / "a.db") == ["before", "re: before", "after", "re: after"]


def write_without_rights(path):
    with TriMemorySaver(":memory:") as scratch:  # imports what the next user may not be able to read
        say(echo_graph(scratch), "hi")
    if os.geteuid() == 0:  # root may write anything
        os.setuid(pwd.getpwnam("nobody").pw_uid)
    with TriMemorySaver(path) as saver:
        with pytest.raises(TriMemoryError, match="read-only"):
            say(echo_graph(saver), "more")
        return texts(echo_graph(saver))


def test_a_read_only_file_is_named_and_still_read():
    with tempfile.TemporaryDirectory() as folder:  # other users cannot enter pytest's folders
        path = Path(folder, "a.db")
        with TriMemorySaver(path) as saver:
            say(echo_graph(saver), "hi")
        path.parent.chmod(0o777)
        path.chmod(0o444)
        before = path.read_bytes()
        assert in_process(write_without_rights, path) == ["hi", "re: hi"]
        assert path.read_bytes() == before


@pytest.mark.parametrize("content", [b"x", b"name,amount\r\n" * 500])
def test_a_file_that_is_not_a_database_is_left_alone(tmp_path, content):
    path = tmp_path / "orders.csv"
    path.write_bytes(content)
    with pytest.raises(TriMemoryError, match="not a database"):
        TriMemorySaver(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [content]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ana:hunter2@127.0.0.1:{port}/missing",
        "postgresql://ana:hunter2@oops@127.0.0.1:{port}/db",
        "postgresql://ana:hunter2/x@127.0.0.1:{port}/db",
        "postgresql:/ana:hunter2@127.0.0.1:{port}/db",
        "mysql://ana:hunter2@127.0.0.1:{port}/db",
        "host=127.0.0.1 port={port} password=hunter2 nonsense",
    ],
)
def test_a_wrong_url_never_shows_its_password(url, postgres_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TriMemoryError, match="URL") as caught:
        TriMemorySaver(url.format(port=postgres_server.port))
    assert "hunter2" not in f"{caught.value} {caught.value.__cause__} {caught.value.__context__}"
    assert list(tmp_path.iterdir()) == []


def test_a_newer_schema_is_refused_untouched(saver, database_url):
    with saver._db.write() as tx:
        tx.execute("INSERT INTO trimemory_migrations VALUES (999)")
    with pytest.raises(TriMemoryError, match=r"version 999.*Upgrade"):
        TriMemoryStore(database_url)


def test_langgraphs_own_tables_get_a_warning(tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "a.db")) as theirs:
        theirs.setup()
    with pytest.warns(UserWarning, match="trimemory import"):
        TriMemorySaver(tmp_path / "a.db").close()


def test_a_dropped_connection_costs_at_most_the_call_in_flight(postgres_server, postgres_url):
    def drop():
        name = postgres_url.rpartition("/")[2]
        postgres_server.execute(
            f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
        )

    def drop_in_flight():
        with saver._db.write():
            drop()
            saver.delete_thread("t")

    with TriMemorySaver(postgres_url) as saver:
        graph = echo_graph(saver)
        say(graph, "1")
        drop()
        say(graph, "2")
        with pytest.raises(TriMemoryError, match="try again"):
            drop_in_flight()
        say(graph, "3")
        assert texts(graph)[::2] == ["1", "2", "3"]
