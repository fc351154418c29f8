"""What was said incognito is never stored, whatever form a client sends it in later."""

import json
from contextlib import nullcontext

import pytest
from langchain.agents.middleware import ModelRetryMiddleware, after_model, before_model
from langchain_core.messages import AIMessage, HumanMessage, convert_to_openai_messages
from langgraph.graph import MessagesState

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryError
from tests.databases import count, dump
from tests.graphs import one_node, thread
from tests.memory.control.talk import DOOR, Scripted, agent, ana, asked, exported, tell

SECRET, ECHO = "I have diabetes.", "With diabetes, eat regularly."


class Client:
    """Keeps its history as dicts, as a web page does."""

    def __init__(self, memory):
        self.memory, self.history = memory, []

    def say(self, text, reply="Noted.", config=None, **more):
        self.history.append({"role": "user", "content": text})
        TriMemoryChatModel(spy := Spy(reply=reply), memory=self.memory).invoke(self.history, config or ana(**more))
        self.history.append({"role": "assistant", "content": reply})
        return spy.text


def logged(memory, name="t"):
    return [entry.message.text for entry in memory.sessions.entries(name, forks=True)]


@pytest.mark.parametrize("later", ["t", "another thread"])
def test_a_history_of_dicts_keeps_its_incognito_turn_out_of_the_database(memory, later):
    client = Client(memory)
    client.say("Hello", "Hi.")
    client.say(SECRET, ECHO, incognito=True)
    assert SECRET in client.say("I live in Oslo.", name=later)
    client.say("Thanks", "Welcome.", name=later)
    assert logged(memory, later) == ["Hello", "Hi.", "I live in Oslo.", "Noted.", "Thanks", "Welcome."]
    assert [note.text for note in memory.notes.list("ana")] == ["I live in Oslo."]
    assert "diabetes" not in dump(memory) + exported(memory) + asked(memory, "What should I eat?")


@pytest.mark.parametrize(
    "history",
    [
        [("user", " I have  diabetes.\n"), ("ai", "Reworded: diabetes needs care.")],
        [{"role": "user", "content": [{"type": "text", "text": SECRET}]}, ("ai", ECHO)],
        [("ai", ECHO)],
        [SECRET],
        [("system", "Be kind."), SECRET, ("ai", ECHO)],
    ],
    ids=["respaced", "blocks", "trimmed to the reply", "without its reply", "after a system message"],
)
def test_however_the_client_has_kept_the_turn(scratch, history):
    Client(scratch).say(SECRET, ECHO, incognito=True)
    TriMemoryChatModel(Spy(), memory=scratch).invoke([*history, "Hello"], ana())
    assert logged(scratch) == ["Hello", "Noted."]


def test_earlier_turns_that_only_an_incognito_call_has_seen_are_withheld_too(scratch):
    client = Client(scratch)
    client.history = [("user", SECRET), ("ai", ECHO)]
    client.say("And lunch?", incognito=True)
    client.say("Hello")
    assert logged(scratch) == ["Hello", "Noted."]


def test_the_same_words_can_be_said_on_the_record_before_and_after(scratch):
    client = Client(scratch)
    client.say("yes", "First.")
    client.say(SECRET, ECHO, incognito=True)
    client.say("yes", "Check your insulin.", incognito=True)
    client.say("Hello", "Hi.")
    client.say("yes", "Second.")
    client.say(SECRET, "On the record.")
    client.say("Bye")
    assert logged(scratch) == [
        "yes",
        "First.",
        "Hello",
        "Hi.",
        "yes",
        "Second.",
        SECRET,
        "On the record.",
        "Bye",
        "Noted.",
    ]
    assert [note.text for note in scratch.notes.list("ana")] == [SECRET]


def test_a_tool_loop_that_began_incognito_stays_so(scratch):
    model = TriMemoryChatModel(Scripted(script=[("look_up", {"what": "diabetes"}), ECHO]), memory=scratch)
    history = [HumanMessage("Hello"), Client(scratch).say("Hello") and AIMessage("Noted."), HumanMessage(SECRET)]
    call = model.invoke(history, ana(incognito=True))
    result = {"role": "tool", "tool_call_id": call.tool_calls[0]["id"], "content": "diabetes: a long story"}
    history = [*convert_to_openai_messages([*history, call]), result]
    history.append(convert_to_openai_messages(model.invoke(history, ana())))
    model.invoke([*history, "Bye"], ana())
    assert logged(scratch) == ["Hello", "Noted.", "Bye", "Noted."]


def test_a_recorded_error_leaves_the_turn_out(scratch):
    client = Client(scratch)
    client.say(SECRET, ECHO, incognito=True)
    failing = TriMemoryChatModel(Scripted(script=[lambda _: 1 / 0]), memory=scratch)
    for runnable, given in [
        (failing, [*client.history, "Fail"]),
        (one_node(MessagesState, lambda state: 1 / 0, scratch.checkpointer), {"messages": [*client.history, "Fail"]}),
    ]:
        with pytest.raises(ZeroDivisionError):
            runnable.invoke(given, ana())
    assert [[message.text for message in error.messages] for error in scratch.sessions.errors("t")] == [["Fail"]] * 2


def test_a_turn_that_was_blocked_before_the_model_is_known_as_text(scratch):
    agent(scratch, Scripted(), middleware=[blocking]).invoke({"messages": [SECRET]}, ana(incognito=True))
    TriMemoryChatModel(Spy(), memory=scratch).invoke([SECRET, ("ai", "Not that."), "Hello"], ana("later"))
    assert logged(scratch, "later") == ["Hello", "Noted."]


def test_a_threads_fingerprints_pass_to_its_user_and_go_with_them(memory):
    client = Client(memory)
    client.say(SECRET, ECHO, thread("t", incognito=True))
    client.say("Hello")
    client.say("Again", name="other")
    assert "diabetes" not in dump(memory)
    memory.forget("ana")
    assert [count(memory, f"trimemory_incognito_{name}") for name in ("keys", "fingerprints")] == [0, 0]


def test_fingerprints_are_keyed_for_each_user_and_survive_a_restore(scratch, encrypting):
    client = Client(scratch)
    client.say(SECRET, ECHO, incognito=True)
    Client(scratch).say(SECRET, ECHO, thread("b", user_id="ben", incognito=True))
    assert count(scratch, "trimemory_incognito_fingerprints") == 4
    TriMemoryChatModel(Spy(), memory=scratch).invoke([*client.history, "Hello"], thread("c", user_id="cy"))
    assert SECRET in logged(scratch, "c")

    export = json.loads(json.dumps(scratch.export("ana")))
    with TriMemory(":memory:", serde=encrypting) as client.memory:
        client.memory.restore(export)
        client.say("Hello")
        assert logged(client.memory) == ["Hello", "Noted."]
        assert export["incognito_keys"][0]["secret"] not in dump(client.memory)


@pytest.mark.parametrize("wrapper", [False, True])
def test_incognito_stores_only_fingerprints_and_recalls_only_its_own_messages(scratch, wrapper):
    tell(scratch, "Call me Quokka. The shed code is quokka", "earlier")
    before, llm = dump(scratch), Scripted(script=[("search_memory", {"query": "code"}), "Noted.", lambda _: 1 / 0])
    graph = agent(scratch, llm, scratch.tools(), wrapper=wrapper, checkpointer=None)
    history = graph.invoke({"messages": [f"Call me Zanzibar. {DOOR}"]}, ana(incognito=True))["messages"]
    with pytest.raises(ZeroDivisionError):
        graph.invoke({"messages": [*history, "And the shed code?"]}, thread("x", user_id="ben", incognito=True))
    assert "quokka" not in "".join(llm.prompts).lower()
    with scratch._db.write() as tx:  # the objects' own marks are enough, too
        tx.execute("DELETE FROM trimemory_incognito_keys")
        tx.execute("DELETE FROM trimemory_incognito_fingerprints")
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
