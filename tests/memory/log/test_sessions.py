import json
import math
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.graph import MessagesState

from langgraph_trimemory import TriMemory, TriMemoryError
from tests.graphs import one_node, say, thread
from tests.seeds import seeds


def chat(*texts, ids=False):
    """User and assistant in turn. A text that starts in upper case is the assistant's."""
    return [(AIMessage if text[0].isupper() else HumanMessage)(text, id=text[:2] if ids else None) for text in texts]


def send(memory, messages, user_id=None):
    """A call that ends without a reply."""
    memory._backend.log.align("t", messages, user_id=user_id)
    memory._backend.failures.record_once("t", KeyboardInterrupt(), messages, user_id)


def logged(memory, **options):
    return [entry.message.text for entry in memory.sessions.entries("t", **options)]


async def test_messages_come_back_in_order_and_as_they_were(memory):
    call = {"name": "f", "args": {"n": math.inf, "text": "nul\x00"}, "id": "1"}
    messages = [
        HumanMessage([{"type": "text", "text": "\ud800 '); --"}, {"type": "image", "url": "file.png"}], id="a"),
        AIMessage("", tool_calls=[call]),
        ToolMessage("done", tool_call_id="1", artifact=b"\x00"),
    ]
    await memory.sessions.aappend(
        "t", [SystemMessage("unlogged"), *messages], user_id="u", run_id="r", turn=4, metadata={"k": 1}
    )
    assert await memory.sessions.aload("t") == messages
    assert {(e.user_id, e.run_id, e.turn, e.metadata["k"]) for e in memory.sessions.entries("t")} == {("u", "r", 4, 1)}


@pytest.mark.parametrize(
    "change",
    [
        {"usage_metadata": {"total_cost": 0}},
        {"tool_calls": [{"name": "f", "args": {}, "id": "1", "index": 0}]},
    ],
)
def test_a_message_that_was_changed_without_validation_comes_back_as_it_was(memory, database_url, change):
    odd = AIMessage("Hello", id="1").model_copy(update=change)
    say(one_node(MessagesState, lambda state: {"messages": [odd]}, memory.checkpointer), "hi", thread("g", user_id="u"))
    memory.sessions.append("t", [odd], user_id="u")
    memory.sessions.record_error("t", KeyError("x"), [odd])
    with TriMemory(database_url) as reopened:
        reopened.sessions.append("t", chat("again"))
        assert reopened.sessions.load("t")[0] == reopened.sessions.errors("t")[0].messages[0] == odd
        assert reopened.checkpointer.get(thread("g"))["channel_values"]["messages"][-1].text == "Hello"
        assert "Hello" in json.dumps(reopened.export("u"))


def test_people_can_query_the_log(memory):
    memory.sessions.append("t", chat("hi"))
    with memory._db.read() as tx:
        assert json.loads(tx.one("SELECT message FROM agent_memory_messages")[0])["data"]["content"] == "hi"


@pytest.mark.parametrize("bad", [42, HumanMessage("x", additional_kwargs={"o": object()})])
def test_an_append_is_all_or_nothing(memory, bad):
    with pytest.raises(TriMemoryError):
        memory.sessions.append("t", [HumanMessage("fine"), bad])
    assert memory.sessions.load("t") == []


def test_concurrent_batches_stay_together(memory, database_url):
    def append(name):
        with TriMemory(database_url) as own:
            for batch in range(5):
                own.sessions.append("t", chat(*(f"{name}.{batch}:{n}" for n in range(3))))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(4)))
    texts = logged(memory)
    assert len(set(texts)) == 60
    assert texts == [f"{text.partition(':')[0]}:{n}" for text in texts[::3] for n in range(3)]


def test_a_failed_run_of_any_graph_is_recorded_and_cleared_with_the_log(memory):
    def fail(state):
        raise KeyError("nul\x00")

    with pytest.raises(KeyError):
        say(one_node(MessagesState, fail, memory.checkpointer), "hi", thread(user_id="u"))
    [failed] = memory.sessions.errors("t")
    assert (failed.error.name, failed.user_id, [m.text for m in failed.messages]) == ("KeyError", "u", ["hi"])
    assert "in fail" in failed.error.stack
    memory.sessions.append("t", chat("hi"))
    memory.sessions.clear("t")
    assert memory.sessions.errors("t") == memory.sessions.load("t") == []


@pytest.mark.parametrize(
    ("calls", "live", "rows"),
    [
        (["a1 B1 a2", "a1 B1 a2"], "a1 B1 a2", 3),  # a retry
        (["a1 B1 a2 B2", "a2 B2 a3"], "a1 B1 a2 B2 a3", 5),  # a trim
        (["a1 B1", "a2"], "a1 B1 a2", 3),  # the newest message alone
        (["a1 B1 a2 B2", "a1 B1 a3"], "a1 B1 a3", 5),  # a fork
        (["a1 B1 a2 B2", "a1 B1 a3", "a1 B1 a2 B2 a4"], "a1 B1 a2 B2 a4", 6),  # and back
        (["a1 B1 a2 B2 a3 B3", "summary a3 B3 a4"], "a1 B1 a2 B2 a3 B3 a4", 7),
    ],
)
@pytest.mark.parametrize("ids", [False, True])
def test_alignment(scratch, calls, live, rows, ids):
    for call in calls:
        send(scratch, chat(*call.split(), ids=ids))
    assert (logged(scratch), len(logged(scratch, forks=True))) == (live.split(), rows)


def test_an_edited_text_leaves_the_live_branch(scratch):
    for first in ("a1", "a1 edited"):
        scratch._backend.log.align("t", chat(first, "B1", "a2", ids=True), user_id=None)
    assert logged(scratch) == ["a1 edited", "B1", "a2"]


@pytest.mark.parametrize("seed", seeds(3))
def test_the_live_branch_follows_a_history_that_is_trimmed_and_forked(memory, database_url, seed):
    random, history = Random(seed), []
    with TriMemory(database_url) as other:
        for step in range(40):
            if len(history) > 6 and random.random() < 0.2:
                del history[-random.randint(1, 3) :]
            history.append((AIMessage if len(history) % 2 else HumanMessage)(random.choice("xy"), id=str(step)))
            send(random.choice([memory, other]), history[-random.randint(5, 50) :], "u")
            assert logged(memory) == [message.text for message in history]
