"""What is derived from a message goes with it, and what a graph takes back is not kept."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from deepagents import create_deep_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    PIIDetectionError,
    PIIMiddleware,
    after_agent,
    after_model,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemoryChatModel, TriMemoryMiddleware
from tests.graphs import one_node, texts
from tests.memory.control.talk import DOOR, Scripted, agent, ana, asked, delete_hit, exported, tell

ADDRESS = "Write to zanzibar@example.com about the invoice."
REFUSAL = "I cannot share that."


def logged(memory, name="t"):
    return [message.text for message in memory.sessions.load(name)]


@pytest.mark.parametrize("how", ["clear", "delete", "edit"])
def test_a_topic_to_avoid_goes_with_its_message(scratch, how):
    tell(scratch, "Stop mentioning upgrades", "first")
    agent(scratch, Spy()).invoke({"messages": [HumanMessage("Stop mentioning my divorce", id="m")]}, ana())
    tell(scratch, "Stop mentioning football", "last")
    if how == "clear":
        scratch.checkpointer.delete_thread("t")
        scratch.sessions.clear("t")
    elif how == "delete":
        delete_hit(scratch, "divorce")
    else:
        agent(scratch, Spy()).invoke({"messages": [HumanMessage("Hello", id="m")]}, ana())
    assert scratch.profile.get("ana")["blacklist_topics"].value == ["upgrades", "football"]
    assert how == "edit" or "divorce" not in exported(scratch)


def test_a_fact_stays_through_an_earlier_edit_and_returns_with_its_branch(scratch):
    model = TriMemoryChatModel(Spy(), memory=scratch)
    for history, name in [
        (["Hello", AIMessage("Hi"), "Call me Ana."], "Ana"),
        (["Hello", AIMessage("Hi there"), "Call me Ana."], "Ana"),
        (["Hello", AIMessage("Hi there"), "What time is it?"], None),
        (["Hello", AIMessage("Hi there"), "Call me Ana.", AIMessage("Noted."), "Thanks"], "Ana"),
    ]:
        model.invoke(history, ana())
        assert getattr(scratch.profile.get("ana").get("name"), "value", None) == name


def test_a_cleared_thread_is_not_logged_again(scratch):
    tell(scratch, f"Call me Ana. {DOOR}")
    scratch.sessions.clear("t")
    for text in ("Hello again", "Bye"):
        assert DOOR in tell(scratch, text)
    assert logged(scratch) == ["Hello again", "Noted.", "Bye", "Noted."]
    assert scratch.profile.get("ana") == {}


@after_model
def replacing(state, runtime):
    return {"messages": [AIMessage(REFUSAL, id=state["messages"][-1].id)]}


@after_model
def removing(state, runtime):
    return {"messages": [RemoveMessage(state["messages"][-1].id), AIMessage(REFUSAL)]}


@after_agent
def overwriting(state, runtime):
    state["messages"][-1].content = REFUSAL


@pytest.mark.parametrize("wrapper", [False, True])
@pytest.mark.parametrize("saver", ["ours", "another", "none"])
@pytest.mark.parametrize("guard", [PIIMiddleware("email", apply_to_output=True), replacing, removing, overwriting])
async def test_what_other_middleware_removed_is_not_kept(scratch, wrapper, saver, guard):
    checkpointer = {"ours": scratch.checkpointer, "another": InMemorySaver(), "none": None}[saver]
    graph = agent(scratch, Scripted(reply=ADDRESS), middleware=[guard], wrapper=wrapper, checkpointer=checkpointer)
    if guard is overwriting or wrapper:
        state = graph.invoke({"messages": ["Whom do I ask about the invoice?"]}, ana())
    else:
        state = await graph.ainvoke({"messages": ["Whom do I ask about the invoice?"]}, ana())
    assert "zanzibar" not in state["messages"][-1].text + exported(scratch)
    assert logged(scratch) == [message.text for message in state["messages"]]


def test_nor_is_a_reply_that_was_blocked_by_an_error_or_a_result_that_ended_the_run(scratch):
    @tool(return_direct=True)
    def contact() -> str:
        """Whom to ask."""
        return ADDRESS

    blocking = PIIMiddleware("email", strategy="block", apply_to_output=True)
    with pytest.raises(PIIDetectionError):
        agent(scratch, Scripted(reply=ADDRESS), middleware=[blocking]).invoke({"messages": ["Whom?"]}, ana())
    redacting = PIIMiddleware("email", apply_to_tool_results=True)
    agent(scratch, Scripted(script=[("contact", {})]), [contact], [redacting]).invoke({"messages": ["Who?"]}, ana("2"))
    assert "zanzibar" not in exported(scratch)
    assert logged(scratch, "2")[-1] == "Write to [REDACTED_EMAIL] about the invoice."


@pytest.mark.parametrize("how", ["plain", "in place", "subgraph", "at exit"])
def test_a_guard_in_a_graph_of_ones_own_is_followed_too(scratch, how):
    def guard(state):
        if how == "in place":
            state["messages"][-1].content = REFUSAL
            return {"messages": state["messages"][-1:]}
        return {"messages": [AIMessage(REFUSAL, id=state["messages"][-1].id)]}

    model = TriMemoryChatModel(Spy(reply=ADDRESS), memory=scratch)
    steps = [("model", lambda state: {"messages": [model.invoke(state["messages"])]}), guard]
    builder = StateGraph(MessagesState).add_sequence(steps).add_edge(START, "model")
    graph = builder.compile(scratch.checkpointer)
    if how == "subgraph":
        graph = one_node(MessagesState, builder.compile(), scratch.checkpointer)
    for text in ("Whom do I ask?", "Why not?"):
        graph.invoke({"messages": [text]}, ana(), durability="exit" if how == "at exit" else "async")
        assert "zanzibar" not in exported(scratch)
    assert texts(graph) == logged(scratch) == ["Whom do I ask?", REFUSAL, "Why not?", REFUSAL]


@pytest.mark.parametrize("saver", ["ours", "none"])
def test_each_redacted_reply_of_a_run_is_logged_as_it_was_shown(scratch, saver):
    def look() -> str:
        """Look it up."""
        return "Found."

    script = [AIMessage(f"First: {ADDRESS}", tool_calls=[{"name": "look", "args": {}, "id": "1"}]), ADDRESS]
    guard = PIIMiddleware("email", apply_to_output=True)
    checkpointer = scratch.checkpointer if saver == "ours" else None
    graph = agent(scratch, Scripted(script=script), [look], [guard], checkpointer=checkpointer)
    shown = graph.invoke({"messages": ["Whom do I ask?"]}, ana())["messages"]
    assert "zanzibar" not in exported(scratch)
    assert logged(scratch) == [message.text for message in shown]


def test_a_message_that_was_reworded_for_the_prompt_is_deleted_from_the_state_too(scratch):
    @wrap_model_call
    def template(request, handler):
        *earlier, last = request.messages
        reworded = last.model_copy(update={"content": f"Answer from the handbook: {last.text}"})
        return handler(request.override(messages=[*earlier, reworded]))

    graph = agent(scratch, llm := Scripted(), middleware=[template])
    graph.invoke({"messages": [DOOR]}, ana())
    delete_hit(scratch, "door code")
    graph.invoke({"messages": ["Hello"]}, ana())
    assert "zanzibar" not in llm.text + exported(scratch)


def test_the_state_keeps_a_reply_that_was_only_reworded_for_one_prompt_or_left_unread(scratch):
    @wrap_model_call
    def shouting(request, handler):
        loud = [each.model_copy(update={"content": each.text.upper()}) for each in request.messages[1:2]]
        return handler(request.override(messages=[request.messages[0], *loud, *request.messages[2:]]))

    graph = agent(scratch, Scripted(), middleware=[shouting])
    for _ in graph.stream({"messages": ["One"]}, ana()):
        break
    graph.invoke(None, ana())
    graph.invoke({"messages": ["Two"]}, ana())
    assert texts(graph) == ["One", "Noted.", "Two", "Noted."]


def test_a_persons_edit_of_a_tool_call_leaves_the_threads_history_whole(scratch):
    def pay(amount: int) -> str:
        """Pay."""
        return f"Paid {amount}"

    graph = agent(scratch, Scripted(script=[("pay", {"amount": 9})]), [pay], [HumanInTheLoopMiddleware({"pay": True})])
    graph.invoke({"messages": ["Pay"]}, ana())
    waiting = graph.get_state(ana()).config
    edit = {"type": "edit", "edited_action": {"name": "pay", "args": {"amount": 5}}}
    graph.invoke(Command(resume={"decisions": [edit]}), ana())
    assert graph.get_state(waiting).values["messages"][-1].tool_calls[0]["args"] == {"amount": 9}
    assert "Paid 5" in logged(scratch)[2]


def without(messages):
    return [RemoveMessage(message.id) for message in messages]


@pytest.mark.parametrize("by", ["update", "node", "deep agent"])
@pytest.mark.parametrize(
    ("change", "is_undone"),
    [
        (lambda messages: without(messages[-2:]), True),
        (lambda messages: [RemoveMessage(REMOVE_ALL_MESSAGES), *messages[:2]], True),
        (lambda messages: without(messages[:2]), False),
        (lambda messages: [*without(messages), HumanMessage("A summary")], False),
        (without, False),
    ],
)
def test_undoing_the_end_of_a_thread_abandons_it_and_trimming_does_not(scratch, by, change, is_undone):
    graph = agent(scratch, Scripted())
    if by == "deep agent":
        middleware = [TriMemoryMiddleware(memory=scratch)]
        graph = create_deep_agent(Scripted(), middleware=middleware, checkpointer=scratch.checkpointer)
    for text in ("My hamster is Quokka", DOOR):
        messages = graph.invoke({"messages": [HumanMessage(text)]}, ana())["messages"]
    if by == "node":
        one_node(MessagesState, lambda state: {"messages": change(messages)}, scratch.checkpointer).invoke({}, ana())
    else:
        graph.update_state(ana(), {"messages": change(messages)})
    assert logged(scratch)[::2] == ["My hamster is Quokka", DOOR][: 1 if is_undone else 2]


def test_a_turn_can_be_undone_one_message_at_a_time(scratch):
    graph = agent(scratch, Scripted())
    for text in ("Hello", DOOR):
        messages = graph.invoke({"messages": [text]}, ana())["messages"]
    for message in messages[2:]:
        graph.update_state(ana(), {"messages": without([message])})
    assert logged(scratch) == ["Hello", "Noted."]


def test_a_threads_only_turn_can_be_undone(scratch):
    graph = agent(scratch, Scripted())
    graph.update_state(ana(), {"messages": without(graph.invoke({"messages": [DOOR]}, ana())["messages"])})
    assert "zanzibar" not in asked(scratch, "What is the door code?")


@pytest.mark.parametrize("ends_last", [0, 1])
def test_a_message_that_overtakes_a_pending_reply_stays(scratch, ends_last):
    called, released = [Event(), Event()], [Event(), Event()]

    def run(number, text):
        def reply(messages):
            called[number].set()
            released[number].wait(30)
            return f"Reply {number}"

        agent(scratch, Scripted(script=[reply])).invoke({"messages": [text]}, ana(), durability="sync")

    with ThreadPoolExecutor(2) as pool:
        runs = []
        for number, text in enumerate(["My hamster is Quokka", DOOR]):
            runs.append(pool.submit(run, number, text))
            called[number].wait(30)
        for number in (1 - ends_last, ends_last):
            released[number].set()
            runs[number].result()
    tell(scratch, "Bye")
    assert sorted(logged(scratch)) == ["Bye", "My hamster is Quokka", "Noted.", "Reply 0", "Reply 1", DOOR]
