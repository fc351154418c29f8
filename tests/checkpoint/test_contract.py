import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import psycopg
import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.types import Command
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from langgraph_trimemory import TriMemoryError, TriMemorySaver, TriMemoryStore
from tests.graphs import echo_graph, say, texts, thread


def put(saver, config, values, versions=None, **metadata):
    versions = versions or dict.fromkeys(values, 1)
    checkpoint = {**empty_checkpoint(), "channel_values": values, "channel_versions": versions}
    return saver.put(config, checkpoint, metadata, versions)


async def test_langgraphs_conformance_suite(saver):
    @checkpointer_test(name="TriMemorySaver")
    async def provide():
        yield saver

    results = (await validate(provide)).results.values()
    assert [failure for result in results for failure in result.failures] == []
    assert sum(result.detected for result in results) == 8
    assert sum(result.tests_passed for result in results) == 81


async def test_one_saver_serves_sync_and_async_graphs(saver):
    graph = echo_graph(saver)
    await graph.ainvoke({"messages": [("user", "pause")]}, thread())
    graph.invoke(Command(resume="yes"), thread())
    assert texts(graph) == ["pause", "re: yes"]
    assert [state async for state in graph.aget_state_history(thread())] == list(graph.get_state_history(thread()))


@pytest.mark.parametrize("version", [2, "00000000000000000000000000000002.0.5"])
def test_forks_that_share_a_version_keep_their_own_values(saver, version):
    root = put(saver, thread(), {"x": ["a"]})
    forks = [put(saver, root, {"x": ["a", name]}, {"x": version}) for name in "bc"]
    assert [saver.get(fork)["channel_values"]["x"] for fork in forks] == [["a", "b"], ["a", "c"]]
    assert saver.get_next_version(version, None) > version


def test_writes_may_come_before_their_checkpoint_and_are_ordered_by_path(saver):
    checkpoint = empty_checkpoint()
    config = thread(checkpoint_id=checkpoint["id"])
    with ThreadPoolExecutor(3) as pool:
        tasks = [("1", "c"), ("2", "b"), ("3", "a")]
        list(pool.map(lambda task: saver.put_writes(config, [("x", task[1]), ("x", 0)], *task), tasks))
    saver.prune(["t"])
    saver.put(thread(), checkpoint, {}, {})
    assert [value for _, _, value in saver.get_tuple(config).pending_writes] == ["a", 0, "b", 0, "c", 0]


def test_a_regular_write_keeps_its_first_value_and_a_special_one_its_last(saver):
    config = put(saver, thread(), {})
    for value in ("first", "last"):
        saver.put_writes(config, [("x", value), ("__interrupt__", value)], "task")
    assert saver.get_tuple(config).pending_writes == [("task", "__interrupt__", "last"), ("task", "x", "first")]


def test_a_missing_namespace_is_the_root_to_get_and_any_to_list(saver):
    put(saver, thread(checkpoint_ns=""), {"x": "root"})
    put(saver, thread(checkpoint_ns="child:1"), {"x": "child"})
    assert saver.get(thread())["channel_values"] == {"x": "root"}
    assert len(list(saver.list(thread()))) == len(list(saver.list(None))) == 2


@pytest.mark.parametrize("name", [7, uuid4(), "nul\x00 '; -- %s ?", "退款"])
def test_any_thread_id_serves(saver, name):
    graph = echo_graph(saver)
    say(graph, "hi", thread(name))
    assert texts(graph, thread(str(name))) == ["hi", "re: hi"]
    saver.delete_thread(name)
    assert texts(graph, thread(name)) == []


def test_the_saver_can_be_used_inside_its_own_list(saver):
    say(echo_graph(saver), "hi")
    for saved in saver.list(thread()):
        other = threading.Thread(target=put, args=(saver, thread("other"), {"x": saved.metadata["step"]}))
        other.start()
        other.join()
    assert [saved.checkpoint["channel_values"]["x"] for saved in saver.list(thread("other"))] == [-1, 0, 1]


def test_list_pages_through_a_long_history(saver, monkeypatch):
    monkeypatch.setattr("langgraph_trimemory.checkpoint.saver._LISTED", 3)
    for step in range(10):
        put(saver, thread(step % 2), {}, step=step, odd=step % 2)
    assert [saved.metadata["step"] for saved in saver.list(None)] == list(range(9, -1, -1))
    assert [saved.metadata["step"] for saved in saver.list(None, filter={"odd": 0}, limit=4)] == [8, 6, 4, 2]


def test_mistakes_are_named(saver):
    with pytest.raises(TriMemoryError, match="thread_id"):
        saver.get_tuple({"configurable": {}})
    with pytest.raises(TriMemoryError, match="must be a list"):
        saver.prune("t")
    with pytest.raises(TriMemoryError, match="'keep_none'"):
        saver.prune(["t"], strategy="keep_none")


async def test_the_habits_of_langgraphs_savers(database_url):
    with TriMemorySaver.from_conn_string(database_url) as saver:
        saver.setup()
        say(echo_graph(saver), "one")
    async with TriMemorySaver.from_conn_string(database_url) as saver:
        await saver.setup()
        assert texts(echo_graph(saver)) == ["one", "re: one"]
    with pytest.raises(TriMemoryError, match="closed"):
        saver.get(thread())


def shares(connection):
    with TriMemorySaver(connection) as saver, TriMemoryStore(connection) as store:
        say(echo_graph(saver), "hi")
        store.put(("a",), "k", {"n": 1})
    return texts(echo_graph(TriMemorySaver(connection))), TriMemoryStore(connection).get(("a",), "k").value


def test_an_applications_sqlite_connection_is_used_and_left_open(tmp_path):
    connection = sqlite3.connect(tmp_path / "app.db", check_same_thread=False)
    connection.row_factory = sqlite3.Row
    assert shares(connection) == (["hi", "re: hi"], {"n": 1})
    connection.close()


@pytest.mark.parametrize("options", [{}, {"autocommit": True, "row_factory": dict_row, "prepare_threshold": 0}])
def test_an_applications_psycopg_pool_or_connection_is_used_and_left_open(postgres_url, options):
    with ConnectionPool(postgres_url, kwargs=options, min_size=1, open=True) as pool:
        assert shares(pool) == (["hi", "re: hi"], {"n": 1})
    with psycopg.connect(postgres_url, **options) as connection:
        assert shares(connection) == (["hi", "re: hi"] * 2, {"n": 1})


async def test_an_async_pool_serves(postgres_url):
    async with AsyncConnectionPool(postgres_url, min_size=1, open=False) as pool, TriMemorySaver(pool) as saver:
        result = await echo_graph(saver).ainvoke({"messages": [("user", "hi")]}, thread())
    assert result["messages"][-1].content == "re: hi"
