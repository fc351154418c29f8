"""Only the user's own words write their profile and notes, are quoted as theirs, or are the question."""

from typing import Annotated, TypedDict

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import after_model, before_agent, before_model, wrap_model_call
from langchain_core.messages import HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from langgraph_trimemory import TriMemoryChatModel, TriMemoryMiddleware
from tests.chat.test_with_memory import prompt
from tests.graphs import thread

TASK = "Keep your answers brief. My name is Bob. I live in Paris."
CONFIG = thread(user_id="u")


def assert_nothing_was_learned(memory):
    assert (memory.profile.get("u"), memory.notes.list("u")) == ({}, [])
    assert "user: Keep your" not in prompt(memory, "What is my name, and where do I live?", record=False)


@pytest.mark.parametrize("config", [None, thread("its own", user_id="u")])
@pytest.mark.parametrize("through", ["middleware", "wrapper"])
def test_a_task_for_an_agent_as_a_tool_is_not_the_users(scratch, llm, openai_server, through, config):
    def agent(*tools):
        if through == "wrapper":
            return create_agent(TriMemoryChatModel(llm, memory=scratch), tools)
        return create_agent(llm, tools, middleware=[TriMemoryMiddleware(memory=scratch)])

    @tool
    def delegate(task: str) -> str:
        """Hand over a task."""
        return agent().invoke({"messages": task}, config)["messages"][-1].text

    openai_server.script += [[("delegate", {"task": TASK})], "Done.", "It is done."]
    agent(delegate).invoke({"messages": "Go ahead"}, CONFIG)
    assert [message.type for message in scratch.sessions.load("t")] == ["human", "ai", "tool", "ai"]
    assert_nothing_was_learned(scratch)


def test_a_task_for_a_deep_agents_subagent_is_not_the_users(scratch, llm, openai_server):
    openai_server.script += [[("task", {"description": TASK, "subagent_type": "general-purpose"})], "Done.", "Done."]
    create_deep_agent(TriMemoryChatModel(llm, memory=scratch, token_budget=20_000)).invoke({"messages": "Go"}, CONFIG)
    assert TASK in str(openai_server.requests[1]["messages"])
    assert_nothing_was_learned(scratch)


@wrap_model_call
def for_one_call(request, handler):
    return handler(request.override(messages=[*request.messages, HumanMessage(TASK)]))


@before_agent
def at_the_start(state, runtime):
    return {"messages": [HumanMessage(TASK)]}


@before_model
def before_each_call(state, runtime):
    return {"messages": [HumanMessage(TASK)]}


@after_model(can_jump_to=["model"])
def as_a_correction(state, runtime):
    return {"messages": [HumanMessage(TASK)], "jump_to": "model"} if len(state["messages"]) == 2 else None


@pytest.mark.parametrize("has_checkpointer", [True, False])
@pytest.mark.parametrize("adding", [for_one_call, at_the_start, before_each_call, as_a_correction])
def test_a_message_that_middleware_adds_is_sent_but_is_not_the_users(
    scratch, llm, openai_server, adding, has_checkpointer
):
    scratch.sessions.append("old", [("user", "The spare key is under the mat")], user_id="u")
    middleware = [adding, TriMemoryMiddleware(memory=scratch)]
    agent = create_agent(llm, middleware=middleware, checkpointer=scratch.checkpointer if has_checkpointer else None)
    agent.invoke({"messages": "Where is the spare key?"}, CONFIG)
    question, *_, added = [each["content"] for each in openai_server.requests[-1]["messages"]]
    assert ("under the mat" in question, question.endswith("Where is the spare key?"), added) == (True, True, TASK)
    assert_nothing_was_learned(scratch)


def test_two_messages_that_the_user_sends_at_once_are_both_theirs(scratch, llm):
    middleware = [at_the_start, TriMemoryMiddleware(memory=scratch)]
    agent = create_agent(llm, middleware=middleware, checkpointer=scratch.checkpointer)
    for name in "abc":
        agent.invoke({"messages": ["Hello", f"Call me Ana{name}"]}, thread(name, user_id="u"))
        assert {key: fact.value for key, fact in scratch.profile.get("u").items()} == {"name": f"Ana{name}"}


class Booking(BaseModel):
    code: str


@pytest.mark.parametrize(
    ("method", "streams"), [("json_schema", False), ("function_calling", False), ("function_calling", True)]
)
def test_a_structured_reply_is_logged(scratch, llm, openai_server, method, streams):
    openai_server.script.append('{"code": "QX7"}' if method == "json_schema" else [("Booking", {"code": "QX7"})])
    model = TriMemoryChatModel(llm, memory=scratch).with_structured_output(Booking, method=method)
    assert (list(model.stream("Book it", CONFIG))[-1] if streams else model.invoke("Book it", CONFIG)).code == "QX7"
    assert [message.type for message in scratch.sessions.load("t")] == ["human", "ai"]
    assert "QX7" in prompt(scratch, "What was the booking code?")


@pytest.mark.parametrize("is_async", [False, True])
async def test_the_result_of_a_tool_that_ends_the_run_is_logged_once(scratch, llm, is_async):
    @tool(return_direct=True)
    def book() -> str:
        """Book it."""
        return "The booking code is QX7."

    agent = create_agent(
        llm, [book], middleware=[TriMemoryMiddleware(memory=scratch)], checkpointer=scratch.checkpointer
    )
    for turns in (1, 2):
        given = {"messages": "Book it"}
        await agent.ainvoke(given, CONFIG) if is_async else agent.invoke(given, CONFIG)
        logged = scratch.sessions.entries("t", forks=True)
        assert [entry.message.type for entry in logged] == ["human", "ai", "tool"] * turns
    assert "QX7" in prompt(scratch, "What was the booking code?")


ALLERGY = "I'm allergic to peanuts."
QUESTION = f"{ALLERGY} Where is the spare key?"


class Rag(TypedDict):
    question: str
    language: str
    messages: Annotated[list, add_messages]


def one_node(node, state=Rag, **options):
    return StateGraph(state).add_node("answer", node, **options).add_edge(START, "answer")


def noted(memory):
    return [note.text for note in memory.notes.list("u")]


@pytest.mark.parametrize("given", [{"question": QUESTION, "language": "en"}, {"messages": [("user", QUESTION)]}])
@pytest.mark.parametrize("is_apart", [False, True])
def test_of_a_template_only_the_users_own_words_teach_anything(scratch, llm, openai_server, given, is_apart):
    scratch.sessions.append("old", [("user", "The spare key is under the mat")], user_id="u")
    parts = ["Answer using the context.\n{context}", "{question}"]
    template = ChatPromptTemplate([("human", part) for part in (parts if is_apart else ["\nQuestion: ".join(parts)])])
    chain = template | TriMemoryChatModel(llm, memory=scratch)

    def answer(state):
        chain.invoke({"context": TASK, "question": state.get("question") or state["messages"][-1].text})

    one_node(answer).compile().invoke(given, CONFIG)
    assert "under the mat" in openai_server.requests[-1]["messages"][-1]["content"]
    assert (scratch.profile.get("u"), noted(scratch)) == ({}, [ALLERGY])
    recalled = prompt(scratch, "Who lives in Paris?", record=False)
    assert ("application: Answer using" in recalled, "user: Answer using" in recalled) == (True, False)


@pytest.mark.parametrize("name", [None, "researcher"])
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_workers_report_is_not_the_users(scratch, llm, name, is_nested):
    model = TriMemoryChatModel(llm, memory=scratch)
    graph = StateGraph(MessagesState).add_edge(START, "research").add_edge("research", "write")
    graph.add_node("research", lambda state: {"messages": [HumanMessage(TASK, name=name)]})
    writer = create_agent(model) if is_nested else lambda state: {"messages": [model.invoke(state["messages"])]}
    graph = graph.add_node("write", writer).compile(scratch.checkpointer)
    for said in (ALLERGY, "Thanks. And then?"):
        graph.invoke({"messages": said}, CONFIG)
    assert (scratch.profile.get("u"), noted(scratch)) == ({}, [ALLERGY])


def test_a_task_that_a_node_gives_to_an_agent_is_not_the_users(scratch, llm):
    worker = create_agent(llm, middleware=[TriMemoryMiddleware(memory=scratch)])

    def delegate(state):
        worker.invoke({"messages": TASK})

    one_node(delegate).compile().invoke({"messages": "Go ahead"}, CONFIG)
    assert_nothing_was_learned(scratch)


def test_a_graph_that_serves_a_user_through_another_hands_it_that_users_words(scratch, llm):
    agent = create_agent(llm, middleware=[TriMemoryMiddleware(memory=scratch)])

    def serve(state):
        agent.invoke({"messages": ALLERGY}, CONFIG)

    one_node(serve).compile().invoke({"question": "the next in the queue"}, thread("batch"))
    assert noted(scratch) == [ALLERGY]


async def test_an_answer_to_an_interrupt_is_the_users_in_a_node_with_a_timeout_too(scratch, llm):
    model = TriMemoryChatModel(llm, memory=scratch)

    async def ask(state):
        await model.ainvoke([*state["messages"], HumanMessage(interrupt("Anything else?")), HumanMessage(TASK)])

    graph = one_node(ask, timeout=60).compile(scratch.checkpointer)
    await graph.ainvoke({"messages": "I live in Lima."}, CONFIG)
    await graph.ainvoke(Command(resume=ALLERGY), CONFIG)
    assert (scratch.profile.get("u"), noted(scratch)) == ({}, ["I live in Lima.", ALLERGY])


@pytest.mark.parametrize("first", [None, "Ana"])
@pytest.mark.parametrize("way", ["appended", "whole history", "newest alone"])
def test_a_second_named_speaker_is_quoted_by_name_and_teaches_nothing(scratch, llm, first, way):
    said = [HumanMessage(ALLERGY, name=first), HumanMessage(TASK, name="Bob")]
    model = TriMemoryChatModel(llm, memory=scratch)
    if way == "appended":
        scratch.sessions.append("t", said, user_id="u")
    elif way == "whole history":
        model.invoke(said, CONFIG)
    else:
        for message in said:
            model.invoke([message], CONFIG)
    assert (scratch.profile.get("u"), noted(scratch)) == ({}, [ALLERGY])
    assert f"Bob: {TASK}" in prompt(scratch, "Who lives in Paris?", record=False)


def test_the_speaker_who_has_the_users_id_for_a_name_is_the_user(scratch):
    scratch.sessions.append("t", [HumanMessage(TASK, name="Bob"), HumanMessage(ALLERGY, name="U")], user_id="u")
    assert noted(scratch) == [ALLERGY]
