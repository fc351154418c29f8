from contextlib import nullcontext
from dataclasses import dataclass

import pytest
from langchain.agents.middleware import ModelRetryMiddleware, after_model, before_model
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import MessagesState

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryError
from langgraph_trimemory.support import SupportAgent
from tests.databases import dump
from tests.graphs import one_node, thread
from tests.memory.control.talk import DOOR, Scripted, agent, ana, asked, exported, tell

QUESTION = "What is the door code, and how did the panic session go?"


def test_a_scope_reads_itself_and_the_unscoped(memory):
    tell(memory, "Call me Ana. I live in Lisbon. Stop mentioning football", "plain")
    for text in ("Call me Zanzibar.", "I have a zanzibar panic disorder.", "Stop mentioning zanzibar trips", DOOR):
        tell(memory, text, "couch", memory_scope="therapy")
    memory.episodes.add("ana", topic="session", summary="A panic session about zanzibar", scope="therapy")
    tell(memory, "The office door code is quokka", "desk", memory_scope="work")

    for scope in (None, "work"):
        prompt = asked(memory, QUESTION, memory_scope=scope)
        assert ["zanzibar" in prompt.lower(), "Lisbon" in prompt, "quokka" in prompt] == [False, True, bool(scope)]
        assert "zanzibar" not in str(memory.search("ana", QUESTION, scope=scope))
    prompt = asked(memory, QUESTION, memory_scope="therapy")
    for text in (
        DOOR,
        "name: Zanzibar",
        "A panic session about",
        "panic disorder",
        "Lisbon",
        "football, zanzibar trips",
    ):
        assert text in prompt
    assert "quokka" not in prompt
    assert memory.scopes("ana") == ["therapy", "work"]
    assert memory.search("ana", "door code", scope="therapy")[0].scope == "therapy"
    assert memory.profile.get("ana")["name"].value == "Ana"
    assert memory.episodes.latest("ana") is None

    assert memory.export("ana")["scopes"]["therapy"]["profile"]["name"]["history"][0]["value"] == "Zanzibar"
    assert memory.forget("ana").removed["profile"] == 4
    assert "ana" not in dump(memory).lower()


def test_a_scopes_index_starts_from_the_unscoped_one_and_stays_apart(tmp_path):
    with TriMemory(tmp_path / "a.db") as memory:
        memory.sessions.append("t", [DOOR], user_id="ana", scope="a.b/c")
        memory.sessions.append("t", [f"Garden bed {n} needs water" for n in range(70)], user_id="ana")
        assert memory.search("ana", "door code zanzibar") == []
        memory.sessions.append("t", [f"Shelf {n} holds jars" for n in range(70)], user_id="ana", scope="a.b/c")
    for _ in range(2):
        with TriMemory(tmp_path / "a.db") as memory:
            assert [hit.text for hit in memory.search("ana", "door code zanzibar", scope="a.b/c")] == [DOOR]
            assert memory.search("ana", "garden bed 7", scope="a.b/c")
            assert memory.search("ana", "jars shelf zanzibar") == []


def test_a_thread_that_changes_scope_does_not_repeat_what_the_last_one_recalled(scratch):
    tell(scratch, DOOR, "couch", memory_scope="therapy")
    assert "zanzibar" in tell(scratch, "What is the door code?", memory_scope="therapy")
    assert "zanzibar" not in tell(scratch, "Say that again?")


def test_what_a_run_stores_by_itself_is_in_its_scope(scratch):
    @dataclass
    class Context:
        user_id: str
        memory_scope: str

    graph = SupportAgent(scratch).graph
    for text in ("Call me Zanzibar. Refund ORD-1001", "yes"):
        graph.invoke({"messages": [text]}, thread(), context=Context("u_001", "shop"))
    assert {entry.scope for entry in scratch.sessions.entries("t")} == {"shop"}
    assert (scratch.profile.get("u_001"), scratch.episodes.latest("u_001")) == ({}, None)
    assert scratch.episodes.latest("u_001", scope="shop").outcome == "refunded"


@pytest.mark.parametrize("wrapper", [False, True])
def test_incognito_stores_nothing_and_recalls_only_its_own_messages(scratch, wrapper):
    tell(scratch, "Call me Quokka. The shed code is quokka", "earlier")
    before, llm = dump(scratch), Scripted(script=[("search_memory", {"query": "code"}), "Noted.", lambda _: 1 / 0])
    graph = agent(scratch, llm, scratch.tools(), wrapper=wrapper, checkpointer=None)
    history = graph.invoke({"messages": [f"Call me Zanzibar. {DOOR}"]}, ana(incognito=True))["messages"]
    with pytest.raises(ZeroDivisionError):
        graph.invoke({"messages": [*history, "And the shed code?"]}, thread("x", user_id="ben", incognito=True))
    assert "quokka" not in "".join(llm.prompts).lower()
    assert dump(scratch) == before

    graph.invoke({"messages": [*history, "Back on the record"]}, ana())
    assert [message.text for message in scratch.sessions.load("t")] == ["Back on the record", "Noted."]
    assert "zanzibar" not in exported(scratch)


@after_model
def refusing(state, runtime):
    return {"messages": [AIMessage("Not about zanzibar.", id=state["messages"][-1].id)]}


@before_model(can_jump_to=["end"])
def blocking(state, runtime):
    return {"messages": [AIMessage("Not about zanzibar.")], "jump_to": "end"}


@pytest.mark.parametrize("ending", ["failure", "refusal", "block", "fallback"])
def test_an_incognito_turn_with_no_reply_of_its_own_is_not_stored_later(scratch, ending):
    middleware = {"refusal": [refusing], "block": [blocking], "fallback": [ModelRetryMiddleware(max_retries=0)]}
    script = [lambda _: 1 / 0] if ending in ("failure", "fallback") else []
    graph = agent(scratch, Scripted(script=script), middleware=middleware.get(ending, []))
    with pytest.raises(ZeroDivisionError) if ending == "failure" else nullcontext():
        graph.invoke({"messages": [DOOR]}, ana(incognito=True))

    tell(scratch, "Back on the record")
    with pytest.raises(ZeroDivisionError):
        one_node(MessagesState, lambda state: 1 / 0, scratch.checkpointer).invoke({"messages": ["Fail"]}, ana())
    assert [message.text for message in scratch.sessions.load("t")] == ["Back on the record", "Noted."]
    [error] = scratch.sessions.errors("t")
    assert [message.text for message in error.messages] == ["Back on the record", "Noted.", "Fail"]


def test_incognito_recalls_from_a_long_call(scratch):
    history = [DOOR, *(HumanMessage(f"Garden bed {n} needs water") for n in range(100)), "What is the door code?"]
    TriMemoryChatModel(spy := Spy(), token_budget=300, memory=scratch).invoke(history, ana(incognito=True))
    assert ("zanzibar" in spy.text, scratch.users()) == (True, [])


def test_an_unclear_incognito_is_refused(scratch):
    with pytest.raises(TriMemoryError, match="True or False"):
        TriMemoryChatModel(Spy(), memory=scratch).invoke(DOOR, ana(incognito="false"))
