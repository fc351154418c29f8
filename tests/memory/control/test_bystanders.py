"""A removal takes what it is meant to, and nothing that only stands near it or looks like it."""

from datetime import timedelta

import pytest
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    SummarizationMiddleware,
    after_agent,
    before_model,
)
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.graph import MessagesState
from langgraph.types import Command

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemoryChatModel
from langgraph_trimemory.memory import values
from tests.graphs import one_node, texts
from tests.memory.control.talk import DOOR, Scripted, agent, ana, delete_hit, exported, tell

APPROVE = Command(resume={"decisions": [{"type": "approve"}]})


def calling(*calls):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": id_} for id_, name, args in calls])


@pytest.fixture
def wipe():
    """A tool that does most harm with no arguments."""

    def wipe(folder: str = "everything") -> str:
        """Empty a folder."""
        wipe.folders.append(folder)
        return f"Emptied {folder}"

    wipe.folders = []
    return wipe


@pytest.mark.parametrize("removal", ["delete", "expire"])
@pytest.mark.parametrize("pause", ["approval", "breakpoint"])
def test_a_call_that_has_lost_its_arguments_never_runs(scratch, wipe, pause, removal):
    llm = Scripted(script=[("wipe", {"folder": "zanzibar"})])
    if pause == "approval":
        graph = agent(scratch, llm, [wipe], [HumanInTheLoopMiddleware({"wipe": True})])
    else:
        graph = agent(scratch, llm, [wipe], interrupt_before=["tools"])
    graph.invoke({"messages": ["Tidy up"]}, ana())
    if removal == "delete":
        scratch.delete("ana", scratch.sessions.entries("t")[-1].message_id)
    else:
        scratch.expire(timedelta(0))
    *_, result, reply = graph.invoke(APPROVE if pause == "approval" else None, ana())["messages"]
    assert wipe.folders == (["zanzibar"] if (pause, removal) == ("approval", "expire") else [])
    assert (result.type, reply.text) == ("tool", "Noted.")


def test_forgetting_leaves_the_other_work_of_its_turn(scratch, wipe):
    tell(scratch, DOOR, "earlier")
    forget = ("1", "forget_memory", {"id": scratch.search("ana", DOOR)[0].id})
    script = [("wipe", {"folder": "drafts"}), calling(forget, ("2", "wipe", {"folder": "spam"})), "Done."]
    graph = agent(scratch, llm := Scripted(script=script), [wipe, *scratch.tools()])
    graph.invoke({"messages": ["Forget zanzibar, and tidy up"]}, ana())
    graph.invoke({"messages": ["Thanks"]}, ana())
    assert "zanzibar" not in exported(scratch) + llm.prompts[-1]
    for kept in ("Emptied drafts", "Emptied spam", "{'folder': 'drafts'}", "{'folder': 'spam'}"):
        assert kept in llm.prompts[-1]
    assert [message.text for message in scratch.sessions.load("t")] == texts(graph)


@pytest.mark.parametrize("beside", [False, True])
def test_a_search_goes_without_the_call_beside_it_or_one_with_its_id(scratch, wipe, beside):
    tell(scratch, DOOR, "earlier")
    search, other = ("0", "search_memory", {"query": "door code"}), ("wipe", {"folder": "spam"})
    script = [calling(search, ("1", *other))] if beside else [calling(search), "Found.", calling(("0", *other))]
    graph = agent(scratch, llm := Scripted(script=script), [wipe, *scratch.tools()])
    for text in ("Look up my code", "Go on"):
        graph.invoke({"messages": [text]}, ana())
    delete_hit(scratch, "zanzibar")
    graph.invoke({"messages": ["And now?"]}, ana())
    assert "zanzibar" not in llm.prompts[-1] + exported(scratch)
    assert ("Emptied spam" in llm.prompts[-1], "{'folder': 'spam'}" in llm.prompts[-1]) == (True, True)


@before_model
def trimming(state, runtime):
    if len(state["messages"]) > 3:
        return {"messages": [RemoveMessage(message.id) for message in state["messages"][1:-2]]}
    return None


@after_agent
def tidying(state, runtime):
    return {"messages": [RemoveMessage(message.id) for message in state["messages"][1:-1]]}


@pytest.mark.parametrize("wrapper", [False, True])
@pytest.mark.parametrize("how", ["summary", "trim", "tidy", "empty"])
def test_middleware_that_shortens_a_tool_loop_takes_nothing_from_the_log(scratch, how, wrapper):
    def read(page: int) -> str:
        """Read a page."""
        return f"Page {page} is about soil."

    middleware = {
        "summary": SummarizationMiddleware(Spy(reply="A summary."), trigger=("messages", 5), keep=("messages", 2)),
        "trim": trimming,
        "tidy": tidying,
        "empty": ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=1, clear_tool_inputs=True)]),
    }[how]
    llm = Scripted(script=[*(("read", {"page": page}) for page in range(5)), "Done."])
    agent(scratch, llm, [read], [middleware], wrapper=wrapper).invoke({"messages": ["Read the book"]}, ana())
    assert not any(entry.deleted for entry in scratch.sessions.entries("t", forks=True))
    logged = scratch.sessions.load("t")
    assert {message.text for message in logged if isinstance(message, ToolMessage)} == set(map(read, range(5)))
    assert logged[-1].text == "Done."


def test_expiry_leaves_the_same_words_said_later_and_the_applications_state(scratch, monkeypatch):
    class State(MessagesState):
        plan: str
        case: dict

    graph = one_node(State, lambda state: {"plan": "The premium plan"}, scratch.checkpointer)
    said = [HumanMessage("The premium plan"), HumanMessage("Yes please")]
    graph.invoke({"messages": said, "case": {"answer": "Yes please"}}, ana())
    between = values.now()
    graph.invoke({"messages": [HumanMessage("Yes please")]}, ana())
    monkeypatch.setattr(values, "now", lambda: between)
    scratch.expire(timedelta(0))
    assert texts(graph) == ["[This message has expired.]"] * 2 + ["Yes please"]
    assert graph.get_state(ana()).values["plan"] == "The premium plan"
    assert graph.get_state(ana()).values["case"] == {"answer": "[This message has expired.]"}


def test_a_few_common_words_are_deleted_from_their_own_thread_alone(scratch):
    tell(scratch, "Yes", "earlier")
    scratch.delete("ana", scratch.sessions.entries("earlier")[0].message_id)
    TriMemoryChatModel(Spy(), memory=scratch).invoke(["Yes", AIMessage("Booked."), "Thanks"], ana())
    assert scratch.sessions.load("t")[0].text == "Yes"


@pytest.mark.parametrize("first", ["set", "said"])
@pytest.mark.parametrize("repeats", [1, 6])
def test_a_fact_outlives_one_of_its_sources(scratch, first, repeats):
    if first == "set":
        scratch.profile.set("ana", "name", "Ana")
    else:
        tell(scratch, "Call me Ana.", "first")
    for number in range(repeats):
        tell(scratch, "Please call me Ana, thanks.", f"again {number}")
    assert len(scratch.profile.history("ana", "name")) == 1
    for number in range(repeats):
        scratch.delete("ana", scratch.sessions.entries(f"again {number}")[0].message_id)
    assert scratch.profile.get("ana")["name"].value == "Ana"
    assert "thanks" not in exported(scratch)


@pytest.mark.parametrize("order", [("1", "2"), ("2", "1")])
def test_a_topic_that_was_banned_twice_stays_banned_until_both_are_gone(scratch, order):
    for name in "12":
        tell(scratch, "Stop mentioning my divorce", name)
    tell(scratch, "Stop mentioning football", "3")
    for name, is_banned in zip(order, (True, False), strict=True):
        scratch.delete("ana", scratch.sessions.entries(name)[0].message_id)
        assert ("divorce" in str(scratch.profile.get("ana")["blacklist_topics"].value)) == is_banned
