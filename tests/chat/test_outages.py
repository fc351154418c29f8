"""With on_error="continue", no failure of the memory fails a turn, and the next healthy one logs what was missed."""

import os
import sqlite3
import threading
from contextlib import ExitStack, closing, contextmanager

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import after_model
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately
from langgraph.checkpoint.memory import InMemorySaver

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryError, TriMemoryMiddleware
from langgraph_trimemory.chat import BudgetError
from langgraph_trimemory.memory import OwnershipError
from tests.chat.test_prompt import small_talk
from tests.databases import dump
from tests.graphs import thread
from tests.memory.control.talk import DOOR, Scripted, ana, delete_hit

ALLERGY = "I'm allergic to peanuts."
TIMEOUT = 3  # seconds. Long enough for a healthy turn on a busy machine


@pytest.fixture
def stored(tmp_path):
    with TriMemory(tmp_path / "a.db") as memory:
        memory.warm_up()
        yield memory


@contextmanager
def locked(memory):
    with closing(sqlite3.connect(memory._db.name)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def full(memory):
    """SQLite's own limit on pages gives the error of a full disk. No message fits in the pages that there are."""
    with memory._db.write() as tx:
        tx.execute("CREATE TABLE room (data)")
        tx.execute(
            "CREATE TRIGGER filling BEFORE INSERT ON agent_memory_messages "
            "BEGIN INSERT INTO room VALUES (zeroblob(1000000)); END"
        )
    memory._db.query("PRAGMA max_page_count = 1")
    yield
    memory._db.query("PRAGMA max_page_count = 1000000")


@contextmanager
def stopped(server):
    server.stop("immediate")
    try:
        yield
    finally:
        server.start()


@contextmanager
def without_encoder():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRIMEMORY_ENCODER", os.devnull)
        yield


@pytest.fixture(params=["locked file", "full disk", "stopped PostgreSQL", "no encoder"])
def outage(request):
    """A memory, what makes it fail, and some words of the cause."""
    if request.param == "stopped PostgreSQL":
        with TriMemory(request.getfixturevalue("postgres_url")) as memory:
            memory.warm_up()
            yield memory, stopped(request.getfixturevalue("postgres_server")), "Error"
        return
    memory = request.getfixturevalue("stored")
    yield {
        "locked file": (memory, locked(memory), "Error"),
        "full disk": (memory, full(memory), "The disk is full"),
        "no encoder": (memory, without_encoder(), "Cannot load the encoder"),
    }[request.param]


def tolerant(memory, llm=None, timeout=None, **options):
    return TriMemoryChatModel(llm or Spy(), memory=memory, on_error="continue", memory_timeout=timeout, **options)


def degraded(reply):
    return reply.response_metadata["trimemory"].get("degraded")


def logged(memory, name="t"):
    return [entry.message.text for entry in memory.sessions.entries(name, forks=True)]


def test_the_turn_goes_on_within_its_budget_and_the_next_one_logs_it(outage, caplog):
    memory, failure, cause = outage
    history = [HumanMessage(DOOR), *small_talk(41)[1:], AIMessage("Indeed."), HumanMessage("Hello")]
    history.append(tolerant(memory, token_budget=300).invoke(history, ana()))
    assert degraded(history[-1]) is None
    with failure:
        history.append(HumanMessage(ALLERGY))
        timeout = None if "encoder" in cause else TIMEOUT  # looking for one imports torch
        history.append(tolerant(memory, spy := Spy(reply="No nuts."), timeout, token_budget=300).invoke(history, ana()))
    assert (history[-1].text, spy.prompt[-1].text, spy.prompt[-3].text) == ("No nuts.", ALLERGY, "Hello")
    assert count_tokens_approximately(spy.prompt) <= 300
    assert (cause in degraded(history[-1]), caplog.text.count("goes on without its memory")) == (True, 1)

    assert degraded(tolerant(memory).invoke([*history, "Thanks"], ana())) is None
    assert logged(memory) == [*(message.text for message in history), "Thanks", "Noted."]
    assert ALLERGY in [note.text for note in memory.notes.list("ana")]


def test_what_was_deleted_is_not_shown(outage):
    memory, failure, _ = outage
    history = [HumanMessage(DOOR), tolerant(memory).invoke(DOOR, ana()), HumanMessage("What was the code?")]
    delete_hit(memory, DOOR)
    with failure:
        tolerant(memory, spy := Spy(), TIMEOUT).invoke(history, ana())
    assert ("zanzibar" in spy.text, "was deleted" in spy.text) == (False, True)


def test_a_file_that_can_still_be_read_tells_of_another_workers_deletion_and_of_the_owner(stored):
    with TriMemory(stored._db.name) as other:
        history = [HumanMessage(DOOR), tolerant(other).invoke(DOOR, ana()), HumanMessage("What was the code?")]
        delete_hit(other, DOOR)
    with locked(stored):
        assert degraded(tolerant(stored, spy := Spy(), 1).invoke(history, ana()))
        with pytest.raises(OwnershipError):
            tolerant(stored, timeout=TIMEOUT).invoke("Hello", thread("t", user_id="eve"))
    assert "zanzibar" not in spy.text


@pytest.mark.parametrize("then", ["the same thread", "another thread", "catch_up"])
def test_a_client_that_sends_only_its_newest_message_loses_nothing(stored, then):
    with full(stored):
        for text in ("Call me Ana.", ALLERGY):
            tolerant(stored).invoke(text, ana())
    if then == "catch_up":
        stored.catch_up()
    else:
        tolerant(stored, spy := Spy()).invoke("Suggest a snack", ana("t" if then == "the same thread" else "u"))
        assert ALLERGY in spy.text
    assert logged(stored)[:4] == ["Call me Ana.", "Noted.", ALLERGY, "Noted."]
    assert stored.profile.get("ana")["name"].value == "Ana"


def test_a_missed_turn_neither_repeats_nor_abandons_what_another_worker_has_logged(stored):
    with locked(stored):
        reply = tolerant(stored, timeout=0.2).invoke(ALLERGY, ana())
    with TriMemory(stored._db.name) as other:
        tolerant(other).invoke([ALLERGY, reply, "Thanks"], ana())
    stored.catch_up()
    assert [message.text for message in stored.sessions.load("t")] == logged(stored)
    assert logged(stored) == [ALLERGY, "Noted.", "Thanks", "Noted."]


@pytest.mark.parametrize("by", ["this worker", "another"])
def test_a_missed_turn_does_not_bring_an_erased_user_back(stored, by):
    if by == "another":
        tolerant(stored).invoke("Hello", ana())
    with full(stored):
        tolerant(stored).invoke(DOOR, ana())
    with TriMemory(stored._db.name) as other:
        (other if by == "another" else stored).forget("ana")
    stored.catch_up()
    assert (stored.users(), "zanzibar" in dump(stored)) == ([], False)


@pytest.mark.parametrize("named", [{"user_id": "ana", "thread_id": "t"}, {"user_id": "ana"}, {"thread_id": "t"}])
def test_an_incognito_call_stays_so(stored, named):
    tolerant(stored).invoke("Hello", ana())
    with locked(stored):
        tolerant(stored, timeout=0.2).invoke([DOOR, "Is it safe?"], {"configurable": {**named, "incognito": True}})
    tolerant(stored).invoke([DOOR, "Is it safe?", ("ai", "Noted."), "Thanks"], ana("later"))
    assert logged(stored, "later") == ["Thanks", "Noted."]


def test_a_missed_turn_in_words_that_were_once_incognito_is_logged(stored):
    tolerant(stored).invoke("Yes", ana("private", incognito=True))
    with full(stored):
        reply = tolerant(stored, Spy(reply="Booked.")).invoke("Yes", ana())
    tolerant(stored).invoke(["Yes", reply, "Thanks"], ana())
    assert logged(stored) == ["Yes", "Booked.", "Thanks", "Noted."]


def test_a_missed_turn_does_not_come_back_to_a_thread_that_was_cleared(stored):
    with full(stored):
        tolerant(stored).invoke(DOOR, ana())
    stored.sessions.clear("t")
    stored.catch_up()
    assert "zanzibar" not in dump(stored)


async def test_a_reply_that_cannot_be_logged_is_still_given_and_is_logged_later(stored):
    failure = full(stored)
    llm = Scripted(script=[lambda _: failure.__enter__() or "Paid for."])
    reply = await tolerant(stored, llm).ainvoke("Hello", ana())
    failure.__exit__(None, None, None)
    await stored.acatch_up()
    assert (reply.text, "disk is full" in degraded(reply), logged(stored)) == (
        "Paid for.",
        True,
        ["Hello", "Paid for."],
    )


def test_a_turn_that_gave_up_waiting_for_the_lock_writes_nothing_once_it_gets_it(postgres_url):
    with TriMemory(postgres_url) as memory, TriMemory(postgres_url) as other:
        tolerant(memory).invoke("Hello", ana())
        with other._backend.owners.writing("ana"):
            assert "memory_timeout" in degraded(tolerant(memory, timeout=1).invoke("Hello", ana()))
            other.sessions.append("t", ["A later turn", ("ai", "Yes.")])
        for late in [each for each in threading.enumerate() if each.name == "trimemory.timed"]:
            late.join(60)
        assert [message.text for message in memory.sessions.load("t")] == ["Hello", "Noted.", "A later turn", "Yes."]


def test_an_agent_finishes_its_tool_loop_and_a_stream_reports_the_cause(stored):
    def look_up(what: str) -> str:
        """Look something up."""
        return "It is sunny."

    middleware = [TriMemoryMiddleware(memory=stored, on_error="continue", memory_timeout=0.2)]
    llm = Scripted(script=[("look_up", {"what": "weather"}), "Sunny."])
    with locked(stored):
        agent = create_agent(llm, [look_up], middleware=middleware, checkpointer=InMemorySaver())
        assert degraded(agent.invoke({"messages": ["Weather?"]}, ana())["messages"][-1])
        assert degraded(next(iter(list(tolerant(stored, timeout=0.2).stream("Hello", ana("s"))))))
    healthy = create_agent(llm, middleware=[TriMemoryMiddleware(memory=stored)], checkpointer=agent.checkpointer)
    healthy.invoke({"messages": ["Thanks"]}, ana())
    assert logged(stored) == ["Weather?", "", "It is sunny.", "Sunny.", "Thanks", "Noted."]


def test_a_redacted_reply_that_cannot_be_withdrawn_is_withdrawn_by_the_next_turn(stored):
    with ExitStack() as outage:

        @after_model
        def redacting(state, runtime):
            outage.enter_context(locked(stored))
            return {"messages": [AIMessage("[redacted]", id=state["messages"][-1].id)]}

        middleware = TriMemoryMiddleware(memory=stored, on_error="continue", memory_timeout=TIMEOUT)
        agent = create_agent(Scripted(reply=DOOR), middleware=[redacting, middleware])
        history = agent.invoke({"messages": ["Hello"]}, ana())["messages"]
    tolerant(stored).invoke([*history, "Thanks"], ana())
    assert (history[-1].text, "zanzibar" in dump(stored)) == ("[redacted]", False)


def tolerant_agent(memory, llm, kind, tools=(), middleware=(), timeout=None):
    if kind == "wrapper":
        return create_agent(tolerant(memory, llm, timeout), tools, middleware=middleware)
    ours = TriMemoryMiddleware(memory=memory, on_error="continue", memory_timeout=timeout)
    return create_agent(llm, tools, middleware=[*middleware, ours])


@pytest.mark.parametrize("kind", ["wrapper", "middleware"])
async def test_the_memorys_tools_tell_the_model_of_an_outage(stored, kind):
    llm = Scripted(script=[("save_memory", {"text": "Ana keeps bees."}), "I could not save that."])
    with locked(stored):
        agent = tolerant_agent(stored, llm, kind, stored.tools(), timeout=0.1)
        result = (await agent.ainvoke({"messages": ["Note my bees"]}, ana()))["messages"][-2]
    assert (result.status, "memory is unavailable" in llm.text) == ("error", True)

    llm.script = [("forget_memory", {"id": "note:999"}), ("save_memory", {"text": "Ana keeps bees."}), "Saved."]
    await tolerant_agent(stored, llm, kind, stored.tools()).ainvoke({"messages": ["Once more"]}, ana())
    assert ("Nothing with the id" in llm.text, "Saved as" in llm.text) == (True, True)


def test_the_memorys_tools_raise_unless_the_model_was_told_to_continue(stored):
    llm = Scripted(script=[("search_memory", {"query": "bees"})])
    stored.close()
    with pytest.raises(TriMemoryError, match="closed"):
        create_agent(llm, stored.tools()).invoke({"messages": ["Bees?"]}, ana())


@pytest.mark.parametrize("kind", ["wrapper", "middleware"])
def test_an_agents_missed_reply_is_logged_as_it_was_shown(stored, kind):
    @after_model
    def redacting(state, runtime):
        return {"messages": [AIMessage("[redacted]", id=state["messages"][-1].id)]}

    with full(stored):
        tolerant_agent(stored, Scripted(reply=DOOR), kind, middleware=[redacting]).invoke({"messages": ["Hi"]}, ana())
    stored.catch_up()
    assert (logged(stored), "zanzibar" in dump(stored)) == (["Hi", "[redacted]"], False)


def test_a_thread_that_is_known_to_be_anothers_is_refused_with_no_database(stored):
    tolerant(stored).invoke(DOOR, ana())
    stored.close()
    assert degraded(tolerant(stored).invoke([DOOR, "Again?"], ana()))
    with pytest.raises(OwnershipError):
        tolerant(stored).invoke([DOOR, "Again?"], thread("t", user_id="eve"))


def test_a_missed_turn_keeps_all_its_messages_and_words_that_were_said_before(stored):
    tolerant(stored).invoke("Yes", ana())
    tolerant(stored).invoke("Book it", ana())
    with full(stored):
        tolerant(stored).invoke("Yes", ana())
        tolerant(stored).invoke([ALLERGY, "Any tips?"], ana())
    stored.catch_up()
    assert logged(stored)[4:] == ["Yes", "Noted.", ALLERGY, "Any tips?", "Noted."]


@pytest.mark.parametrize("then", ["close", "export", "delete", "delete_thread"])
def test_a_missed_turn_is_there_to_be_kept_exported_and_deleted(stored, then):
    with full(stored):
        tolerant(stored).invoke([HumanMessage(DOOR, id="t")], ana())
    if then == "close":
        stored.close()
        with TriMemory(stored._db.name) as later:
            assert logged(later) == [DOOR, "Noted."]
    elif then == "export":
        assert DOOR in str(stored.export("ana"))
    else:
        getattr(stored, then)("ana", "t")
        stored.catch_up()
        assert "zanzibar" not in dump(stored)


def test_a_user_who_is_erased_while_the_model_answers_a_degraded_turn_stays_erased(stored):
    tolerant(stored).invoke("Hello", ana())
    with ExitStack() as outage:
        outage.enter_context(locked(stored))
        llm = Scripted(script=[lambda _: outage.close() or str(stored.forget("ana").user_id)])
        tolerant(stored, llm, 0.1).invoke(DOOR, ana())
    stored.catch_up()
    assert (stored.users(), "zanzibar" in dump(stored)) == ([], False)


def test_the_models_own_error_and_bad_arguments_still_raise(stored):
    with locked(stored):
        with pytest.raises(ZeroDivisionError):
            tolerant(stored, Scripted(script=[lambda _: 1 / 0]), 0.2).invoke("Hello", ana())
        with pytest.raises(BudgetError):
            tolerant(stored, timeout=0.2, token_budget=20).invoke("word " * 200, ana())
        with pytest.raises(TriMemoryError, match="timezone"):
            tolerant(stored, timeout=0.2).invoke("Hello", ana(timezone="Mars"))


def test_by_default_a_failure_raises_and_so_does_a_timeout(stored):
    with full(stored), pytest.raises(TriMemoryError, match="disk is full"):
        TriMemoryChatModel(Spy(), memory=stored).invoke("Hello", ana())
    with locked(stored), pytest.raises(TriMemoryError):
        TriMemoryChatModel(Spy(), memory=stored, memory_timeout=0.2).invoke("Hello", ana())
    stored.catch_up()
    assert logged(stored) == []


@pytest.mark.parametrize("options", [{"on_error": "ignore"}, {"memory_timeout": 0}, {"memory_timeout": "2"}])
def test_unclear_settings_are_refused(options):
    for make in (lambda: TriMemoryChatModel(Spy(), **options), lambda: TriMemoryMiddleware(**options)):
        with pytest.raises(TriMemoryError, match=next(iter(options))):
            make()
