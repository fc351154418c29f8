"""Only the user's own words write their profile and notes, are quoted as theirs, or are the question."""

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import after_model, before_agent, before_model, wrap_model_call
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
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
