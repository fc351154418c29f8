"""What is read is what was written, in value and in type, from a warm cache or a cold one."""

import dataclasses
import hashlib
import sqlite3
from datetime import UTC, datetime
from decimal import Decimal
from enum import StrEnum

import numpy as np
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from langgraph_trimemory import TriMemoryError, TriMemorySaver
from langgraph_trimemory.checkpoint import blobs
from langgraph_trimemory.lru import Lru
from tests.checkpoint.test_contract import put
from tests.databases import count, dump
from tests.graphs import echo_graph, say, texts, thread


class Colour(StrEnum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: int


LOOKALIKES = [
    *["red", Colour.RED, 1, 1.0, True, 0.0, -0.0, float("nan"), None, "nul\x00", "", b"\x01", bytearray(b"\x01")],
    *[np.array([1], "u1"), np.array([[1]], "u1"), (1, 2), {1}, {"a": 1, "b": 2}, {"b": 2, "a": 1}, {1: "a"}],
    *[Decimal(1), datetime(2026, 1, 1, tzinfo=UTC), Point(1), [], {}, [[]]],
]
LOOKALIKES += [HumanMessage("x", id="1", additional_kwargs={"v": value}) for value in LOOKALIKES]
LOOKALIKES += [AIMessage("x", id="1"), HumanMessage("x", id="1", extra=1), ToolMessage("x", tool_call_id="1")]
SHAPES = [
    ["start", *(value for value in LOOKALIKES if type(value) is not bytearray)],
    list(range(1000)),
    [str(n) for n in range(300)],
    {str(n): [n] for n in range(40)},
    {"messages": ["a", "a"], "inner": {"deep": {"deeper": {"list": ["b"]}}}, "text": "long " * 400},
]


def test_warm_and_cold_reads_equal_the_serializers(saver, database_url):
    configs = [put(saver, thread(), {"x": value}) for value in (*LOOKALIKES, *SHAPES)]
    expected = [repr(saver.serde.loads_typed(saver.serde.dumps_typed(v))) for v in (*LOOKALIKES, *SHAPES)]
    with TriMemorySaver(database_url) as cold:
        for reader in (saver, cold, cold):
            assert [repr(reader.get(config)["channel_values"]["x"]) for config in configs] == expected


def test_an_edit_in_place_is_saved_and_changes_no_earlier_checkpoint(saver):
    message = AIMessage("old", id="1", additional_kwargs={"tags": ["a"]})
    first = put(saver, thread(), {"x": [message]})
    message.additional_kwargs["tags"].append("b")
    second = put(saver, first, {"x": [message]}, {"x": 2})
    saver.get(first)["channel_values"]["x"][0].additional_kwargs["tags"].append("by a reader")
    read = [saver.get(config)["channel_values"]["x"][0] for config in (first, second)]
    assert [each.additional_kwargs["tags"] for each in read] == [["a"], ["a", "b"]]


def test_equal_items_are_separate_objects(saver):
    config = put(saver, thread(), {"x": [{"n": []}, {"n": []}]})
    saver._threads.cache.clear()
    for _ in ("cold", "warm"):
        one, other = saver.get(config)["channel_values"]["x"]
        assert one == other
        assert one["n"] is not other["n"]


def test_a_lone_surrogate_is_lost_but_fails_no_turn(saver):
    graph = echo_graph(saver)
    say(graph, "a\ud800b")
    assert texts(graph) == ["a?b", "re: a?b"]


def test_storage_grows_in_line_whatever_lies_between_the_messages():
    def stored(turns):
        with TriMemorySaver(":memory:") as saver:
            messages, config = [], thread()
            for turn in range(turns):
                messages.append(HumanMessage(f"message {turn}", id=str(turn)))
                config = put(saver, config, {"x": messages, "turn": turn}, dict.fromkeys(("x", "turn"), turn + 1))
            with saver._db.read() as tx:
                return tx.one("PRAGMA page_count")[0]

    empty = stored(0)
    assert stored(800) - empty < 4.4 * (stored(200) - empty)


def test_another_process_may_write_prune_and_delete(saver, database_url):
    with TriMemorySaver(database_url) as other:
        ours, theirs = echo_graph(saver), echo_graph(other)
        say(ours, "1")
        say(theirs, "2")
        other.prune(["t"])
        say(ours, "1")
        assert texts(theirs) == ["1", "re: 1", "2", "re: 2", "1", "re: 1"]
        other.delete_thread("t")
        say(theirs, "3")
        say(ours, "1")
        assert texts(ours) == texts(theirs) == ["3", "re: 3", "1", "re: 1"]


def test_a_rollback_leaves_nothing_in_the_cache(tmp_path):
    connection = sqlite3.connect(tmp_path / "app.db", check_same_thread=False)
    saver = TriMemorySaver(connection)
    root = put(saver, thread(), {"x": ["kept"]})
    connection.execute("BEGIN")
    put(saver, root, {"x": ["undone"]})
    connection.rollback()
    with TriMemorySaver(tmp_path / "app.db") as other:
        theirs = put(other, root, {"x": ["another's"]})
        assert saver.get(theirs)["channel_values"] == {"x": ["another's"]}
        assert other.get(put(saver, root, {"x": ["undone"]}))["channel_values"] == {"x": ["undone"]}
    connection.close()


def test_a_value_that_cannot_be_serialized_changes_nothing(saver):
    root = put(saver, thread(), {"x": ["a"]})
    with pytest.raises(TypeError):
        put(saver, root, {"x": ["a", "b"], "y": object()})
    assert saver.get(put(saver, root, {"x": ["a", "b"]}))["channel_values"] == {"x": ["a", "b"]}


def test_the_cache_is_bounded(saver):
    saver._threads.cache = Lru(20_000)
    for name in range(10):
        put(saver, thread(name), {"x": ["word " * 1000]})
    assert 0 < saver._threads.cache.weight <= 20_000
    assert saver.get(thread(0))["channel_values"] == {"x": ["word " * 1000]}


def test_the_cache_does_not_bypass_an_allowlist(database_url):
    with TriMemorySaver(database_url, serde=JsonPlusSerializer(allowed_msgpack_modules=None)) as strict:
        allowing = strict.with_allowlist([(__name__, "Point")])
        assert allowing is strict.with_allowlist([(__name__, "Point")])
        config = put(allowing, thread(), {"x": [Point(1)]})
        for _ in ("cold", "warm"):
            assert strict.get(config)["channel_values"] == {"x": [{"x": 1}]}
            assert allowing.get(config)["channel_values"] == {"x": [Point(1)]}


def test_encrypted_state_is_stored_once_and_cannot_be_read_or_guessed(database_url, encrypting):
    for name in ("a", "a", "b"):
        with TriMemorySaver(database_url, serde=encrypting) as saver:
            config = put(saver, thread(name), {"x": ["zanzibar", Point(1)]}, note="zanzibar")
            assert saver.get(config)["channel_values"] == {"x": ["zanzibar", Point(1)]}
    with TriMemorySaver(database_url) as keyless:
        assert count(keyless, "trimemory_items") == 4
        assert "zanzibar" not in dump(keyless)
        with keyless._db.read() as tx:
            rows = tx.all("SELECT digest, data FROM trimemory_items")
        assert {blobs.unpack(data)[0] for _, data in rows} == {"msgpack+aes"}
        guess = hashlib.blake2b(b"msgpack\x00\xa8zanzibar", digest_size=16).digest()
        assert len({guess, *(digest for digest, _ in rows)}) == 5
        keyless.prune(["a"])
    wrong = EncryptedSerializer.from_pycryptodome_aes(key=b"another 16 bytes")
    with TriMemorySaver(database_url, serde=wrong) as saver, pytest.raises(TriMemoryError, match="key"):
        saver.get(thread("a"))
