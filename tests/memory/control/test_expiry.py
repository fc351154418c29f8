from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from langchain_core.messages import HumanMessage
from langgraph.graph import MessagesState

from benchmarks.expiry import conversation, fill
from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryError
from langgraph_trimemory.db import Database
from langgraph_trimemory.db.escaping import EscapingTransaction
from langgraph_trimemory.memory.control import expiry
from tests.databases import dump
from tests.graphs import echo_graph, one_node, say, texts, thread
from tests.memory.control.talk import DOOR, agent, ana, asked, exported, tell
from tests.support.desk import USER, Desk

EXPIRED = "[This message has expired.]"
NOW = timedelta(0)


def said(text, days_ago):
    date = datetime.now(UTC) - timedelta(days=days_ago)
    return HumanMessage(text, response_metadata={"created_at": date.isoformat()})


def test_what_is_older_goes_with_what_came_of_it(memory, monkeypatch):
    monkeypatch.setattr(expiry, "_BATCH", 2)
    graph = agent(memory, Spy())
    for text, age in [("Call me Zanzibar.", 200), (DOOR, 100), ("I live in Zanzibar.", 95), ("My door is green", 80)]:
        graph.invoke({"messages": [said(text, age)]}, ana())
    memory.sessions.append("b", [said("My hamster is Quokka", 100)], user_id="ben")
    memory.sessions.append("nobody's", [said("My hamster is Quokka", 100)])
    assert memory.notes.list("ana")

    before = dump(memory)
    counted = memory.expire(timedelta(days=90), user_id="ana", dry_run=True)
    assert dump(memory) == before
    receipt = memory.expire(older_than=timedelta(days=90), user_id="ana")
    assert (receipt.removed, receipt.removed["messages"], receipt.removed["profile"]) == (counted.removed, 3, 1)
    assert "zanzibar" not in tell(memory, "What is the door code?").lower() + exported(memory)
    assert texts(graph)[:7:2] == [EXPIRED, EXPIRED, EXPIRED, "My door is green"]
    assert "Quokka" in asked(memory, "My hamster?", "ben")

    assert memory.expire(timedelta(days=90)).removed["messages"] == 2
    assert "Quokka" not in dump(memory)
    assert not any(memory.expire(timedelta(days=90)).removed.values())


def test_a_thread_that_has_expired_whole_has_no_log_and_goes_on(scratch):
    model, history = TriMemoryChatModel(spy := Spy(), memory=scratch), [DOOR]
    history.append(model.invoke(history, ana("stateless")))
    tell(scratch, DOOR)
    say(echo_graph(scratch.checkpointer), DOOR, ana("never logged"))
    scratch.expire(NOW)
    assert scratch.sessions.load("t") == []
    model.invoke([*history, "Hello"], ana("stateless"))
    assert "zanzibar" not in tell(scratch, "Hello") + spy.text + exported(scratch)
    for name in ("t", "stateless"):
        assert [message.text for message in scratch.sessions.load(name)] == ["Hello", "Noted."]


def test_open_cases_and_what_the_application_set_stay(scratch):
    desk = Desk(scratch)
    desk.sell()
    desk.say("Refund ORD-1001, zanzibar", "yes", thread="done")
    desk.say("Refund ORD-2001", "yes", thread="waits for a person")
    desk.say("Invoice for ORD-1002", thread="waits for the customer")
    say(echo_graph(scratch.checkpointer), "pause", thread("interrupted", user_id=USER))
    scratch.sessions.append("notes", ["I live in Zanzibar."], user_id=USER)
    scratch.notes.update(USER, scratch.notes.list(USER)[-1].id, "I live in Lima.")
    scratch.notes.add(USER, "Give prices in euros.", kind="instruction")
    scratch.profile.set(USER, "plan", "gold")
    scratch.episodes.add(USER, topic="signup", summary="Joined")

    assert scratch.expire(NOW).kept["threads"].count == 4  # a case that waits has a thread of its own
    assert "zanzibar" not in exported(scratch, USER)
    assert [note.text for note in scratch.notes.list(USER)] == ["I live in Lima.", "Give prices in euros."]
    assert (list(scratch.profile.get(USER)), scratch.episodes.latest(USER).topic) == (["plan"], "signup")
    assert desk.agent.resolve(desk.agent.pending()[0].case_id, approved=True, by="sam") == "refunded"
    assert texts(echo_graph(scratch.checkpointer), thread("interrupted")) == ["pause"]


@pytest.mark.parametrize("age", [90, timedelta(days=-1), None])
def test_an_age_is_a_timedelta(scratch, age):
    with pytest.raises(TriMemoryError, match="timedelta"):
        scratch.expire(age)


@pytest.mark.parametrize("form", ["message", "dict"])
def test_what_expires_in_a_thread_goes_from_its_copies(memory, form):
    graph, old = agent(memory, Spy()), said(DOOR, 100)
    as_dict = {"role": "user", "content": DOOR, "response_metadata": old.response_metadata}
    graph.invoke({"messages": [old if form == "message" else as_dict]}, ana())
    for name in ("copy", "another"):
        memory.checkpointer.copy_thread("t", name)
    assert memory.expire(timedelta(days=90)).removed["messages"] == 1
    assert texts(graph, ana("copy")) == texts(graph, ana("another")) == [EXPIRED, "Noted."]
    assert "zanzibar" not in exported(memory)


@pytest.fixture
def work(monkeypatch):
    """Counts the statements that are run, and the values that they send and read."""
    counts = Counter()

    def count_calls(holder, name):
        run = getattr(holder, name)

        def counted(self, sql, params=()):
            result = run(self, sql, params)
            counts.update(statements=1, sent=len(params), rows=len(result) if isinstance(result, list) else 0)
            return result

        monkeypatch.setattr(holder, name, counted)

    for holder, name in [(EscapingTransaction, "all"), (EscapingTransaction, "execute"), (Database, "query")]:
        count_calls(holder, name)
    return counts


def in_copies_of_one_thread(memory, count):
    graph = echo_graph(memory.checkpointer)
    say(graph, "Hello", ana())
    for number in range(count // 4):
        memory.checkpointer.copy_thread("t", f"copy {number}")
        memory.sessions.append(f"copy {number}", conversation(4 * number, 4), user_id="ana")


@pytest.mark.parametrize(
    "store",
    [
        pytest.param(lambda memory, count: fill(memory, count, count, False), id="one appended thread"),
        pytest.param(lambda memory, count: fill(memory, count, count, True), id="one checkpointed thread"),
        pytest.param(lambda memory, count: fill(memory, count, 4, False), id="appended threads of four"),
        pytest.param(lambda memory, count: fill(memory, count, 4, True), id="checkpointed threads of four"),
        pytest.param(in_copies_of_one_thread, id="copies of one thread"),
    ],
)
def test_five_times_the_messages_take_five_times_the_work(store, work, monkeypatch):
    monkeypatch.setattr(expiry, "_BATCH", 10)
    monkeypatch.setattr(expiry, "_MOST_BATCHES", 4)

    def work_to_expire(count):
        with TriMemory(":memory:") as memory:
            store(memory, count)
            work.clear()
            assert memory.expire(NOW).removed["messages"] == count
            return work.copy()

    few, many = work_to_expire(80), work_to_expire(400)
    for kind in ("statements", "sent", "rows"):
        assert 0 < many[kind] < 5.5 * few[kind], kind


def test_many_messages_leave_the_texts_that_quote_them(scratch):
    class State(MessagesState):
        report: dict

    messages = conversation(0, 300)
    report = {"text": f"Asked: {messages[298].text} Then: {messages[7].text} Garden bed 7 is dry."}
    graph = one_node(State, lambda state: {"report": report}, scratch.checkpointer)
    graph.invoke({"messages": messages}, ana())
    scratch.expire(NOW)
    assert graph.get_state(ana()).values["report"] == {"text": f"Asked: {EXPIRED} Then: {EXPIRED} Garden bed 7 is dry."}
