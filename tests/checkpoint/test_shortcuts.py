"""What makes the saver quick changes no result: messages built without validation, and commits that are shared."""

import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from langgraph_trimemory import TriMemorySaver
from langgraph_trimemory.checkpoint import blobs, messages, threads
from tests.checkpoint.test_contract import put
from tests.graphs import thread

CALL = {"name": "f", "args": {"x": 1}, "id": "c", "type": "tool_call"}
RAW_CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
USAGE = {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}
# What a node may set a field to, valid or not.
EDITS = {
    "content": ["", "other", 7, None, ["a", {"type": "text", "text": "b"}], [1], b"x"],
    "id": [None, 7, "", "other"],
    "name": ["ana", 1],
    "type": ["human", "ai", ["x"]],
    "additional_kwargs": [{"a": 1}, {"a": True}, {1: 2}, {"tool_calls": [RAW_CALL]}, {"tool_calls": 1}, {"a": {1}}],
    "response_metadata": [{"model": "m", "n": 1.0}, None],
    "tool_calls": [
        [CALL],
        [CALL | {"type": "x"}],
        [CALL | {"id": None}],
        [CALL | {"id": ""}],
        [dict(reversed(CALL.items()))],
        [{}],
        [1],
    ],
    "invalid_tool_calls": [[{"name": "f", "args": "{", "id": "c"}]],
    "usage_metadata": [
        *[USAGE, dict(reversed(USAGE.items())), USAGE | {"input_tokens": "1"}, USAGE | {"input_tokens": 1.0}, {}],
        *[USAGE | {"input_token_details": each} for each in ({"cache_read": 1, "audio": 0}, {"audio": 0, "new": 1})],
    ],
    "tool_call_id": [7, "other"],
    "status": ["error", "odd"],
    "artifact": ["text", {"a": 1}, np.arange(2)],
    "extra": [1],
}


def new_message(random, name):
    text = f"text {name}"
    kind, more = random.choice(
        [(HumanMessage, {}), (SystemMessage, {}), (ChatMessage, {"role": "r"}), (ToolMessage, {"tool_call_id": "c"})]
        + [(AIMessage, {})] * 4
    )
    return kind(text, id=str(name), **more)


def edit(random, message):
    name = random.choice([name for name in EDITS if name in type(message).model_fields or name == "extra"])
    setattr(message, name, random.choice(EDITS[name]))


def described(message):
    return repr((type(message), vars(message), message.model_extra, sorted(message.model_fields_set - {"extra"})))


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_a_message_is_loaded_as_the_serializer_loads_it(monkeypatch):
    monkeypatch.setattr(messages, "_left_alone", {})
    random, serde = Random(0), JsonPlusSerializer()
    for name in range(3000):
        message = new_message(random, name)
        for _ in range(random.randrange(3)):
            edit(random, message)
        typed = serde.dumps_typed(message)
        assert described(messages.load(serde, typed)) == described(serde.loads_typed(typed))
    assert set(messages._left_alone.values()) == {True, False}


def test_a_usual_reply_is_validated_only_once(monkeypatch):
    serde = JsonPlusSerializer()
    first, second = (AIMessage(text, tool_calls=[CALL], usage_metadata=USAGE) for text in ("one", "two"))
    messages.load(serde, serde.dumps_typed(first))
    monkeypatch.delattr(blobs, "load")
    assert messages.load(serde, serde.dumps_typed(second)) == second


def test_a_serializer_of_the_applications_sees_every_message(tmp_path):
    class Shouting(JsonPlusSerializer):
        def loads_typed(self, data):
            value = super().loads_typed(data)
            return HumanMessage(value.content.upper(), id=value.id) if isinstance(value, HumanMessage) else value

    with TriMemorySaver(tmp_path / "a.db") as saver:
        config = put(saver, thread(), {"x": [HumanMessage("a"), HumanMessage("b")]})
    for serde, expected in [(Shouting(), ["A", "B"]), (JsonPlusSerializer(), ["a", "b"])]:
        with TriMemorySaver(tmp_path / "a.db", serde=serde) as saver:
            assert [each.content for each in saver.get(config)["channel_values"]["x"]] == expected
    assert not messages.is_standard(JsonPlusSerializer(__unpack_ext_hook__=lambda code, data: data))


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_any_edit_to_a_long_list_that_was_just_read_is_saved(tmp_path):
    random, serde = Random(0), JsonPlusSerializer()
    with TriMemorySaver(tmp_path / "a.db") as saver:
        config = put(saver, thread(), {"x": [new_message(random, name) for name in range(60)]})
        for step in range(200):
            if step % 20 == 0:
                saver._threads.cache.clear()
            held = saver.get(config)["channel_values"]["x"]
            action = random.choice(["edit", "edit", "reach in", "remove", "swap", "keep"])
            at = random.randrange(1, len(held))
            if action == "edit":
                edit(random, held[at])
            elif action == "reach in":
                held[at].additional_kwargs[str(step)] = random.choice([1, True, 1.0])
            elif action == "remove":
                del held[at]
            elif action == "swap":
                held[at], held[at - 1] = held[at - 1], held[at]
            if len(held) < 62:
                held.append(new_message(random, f"step {step}"))
            expected = serde.loads_typed(serde.dumps_typed(held))
            config = put(saver, config, {"x": held}, {"x": step + 2})
            assert list(map(described, saver.get(config)["channel_values"]["x"])) == list(map(described, expected))


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def write_while_a_commit_is_held_up(saver, config, writes):
    """The outcome of each of these `put_writes`, which all wait for an earlier one, and the number of commits."""
    insert_if, commits, go_on = saver._db.insert_if, [], threading.Event()

    def held_up(*arguments):
        commits.append(arguments)
        assert go_on.wait(30)
        return insert_if(*arguments)

    saver._db.insert_if = held_up
    with ThreadPoolExecutor(1 + len(writes)) as pool:
        calls = [pool.submit(saver.put_writes, config, [("x", "first")], "first")]
        wait_until(lambda: commits)
        [queue] = saver._threads._queues.values()
        for task, channel, value in writes:
            calls.append(pool.submit(saver.put_writes, config, [(channel, value)], task))
            wait_until(lambda: len(queue.waiting) == len(calls) - 1)
        assert not any(call.done() for call in calls)
        go_on.set()
    return [type(call.exception()) if call.exception() else None for call in calls[1:]], len(commits)


def stored_writes(url, config):
    with TriMemorySaver(url) as cold:
        return {task: value for task, _, value in cold.get_tuple(config).pending_writes}


def test_writes_that_wait_share_one_commit(saver, database_url):
    config = put(saver, thread(), {"x": 0})
    writes = [("a", "x", "same"), ("b", "x", "same"), ("c", "x", ["other"])]
    assert write_while_a_commit_is_held_up(saver, config, writes) == ([None] * 3, 2)
    assert stored_writes(database_url, config) == {"first": "first", "a": "same", "b": "same", "c": ["other"]}


def test_a_write_that_fails_fails_alone(saver, database_url):
    config = put(saver, thread(), {"x": 0})
    writes = [("a", "x", "one"), ("b", "x", object()), ("c", "x", "one")]
    assert write_while_a_commit_is_held_up(saver, config, writes)[0] == [None, TypeError, None]
    assert stored_writes(database_url, config) == {"first": "first", "a": "one", "c": "one"}


def test_two_writes_of_one_task_take_turns(saver, database_url):
    config = put(saver, thread(), {"x": 0})
    writes = [("a", "__resume__", "same"), ("a", "__resume__", "same")]
    assert write_while_a_commit_is_held_up(saver, config, writes) == ([None, None], 3)
    assert stored_writes(database_url, config) == {"first": "first", "a": "same"}


@pytest.mark.parametrize("is_enabled", [True, False])
def test_reading_a_long_thread_leaves_the_garbage_collector_as_it_was(saver, is_enabled):
    config = put(saver, thread(), {"messages": [HumanMessage(str(n)) for n in range(300)]})
    (gc.enable if is_enabled else gc.disable)()
    try:
        assert len(saver.get_tuple(config).checkpoint["channel_values"]["messages"]) == 300
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()


def test_a_tasks_writes_wait_for_the_commit_of_the_next_checkpoint(saver, database_url, monkeypatch):
    monkeypatch.setattr(threads, "_COMMIT_DELAY", 30)  # so that a slow machine changes nothing
    config = put(saver, thread(), {"x": 0})
    commits, insert_if = [], saver._db.insert_if
    saver._db.insert_if = lambda *statement: commits.append(statement) or insert_if(*statement)
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(saver.put_writes, config, [("x", 1)], "task", "~__pregel_pull, node")
        wait_until(lambda: any(queue.waiting for queue in saver._threads._queues.values()))
        put(saver, config, {"x": 1})
        writing.result()
    assert len(commits) == 1
    assert stored_writes(database_url, config) == {"task": 1}


def test_a_tasks_writes_are_saved_though_no_checkpoint_follows(saver, database_url):
    config = put(saver, thread(), {"x": 0})
    saver.put_writes(config, [("x", 1)], "task", "~__pregel_pull, node")
    assert stored_writes(database_url, config) == {"task": 1}
