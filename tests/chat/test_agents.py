"""The wrapper and the middleware around a real client, in real agents."""

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.messages import HumanMessage, convert_to_messages
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.tools import tool
from langgraph.graph import MessagesState
from pydantic import BaseModel

from langgraph_trimemory import TriMemoryChatModel, TriMemoryMiddleware
from tests.chat.test_prompt import DOG, calls, small_talk
from tests.graphs import one_node, thread
from tests.memory.test_ownership import Context

HISTORY = [*DOG, *small_talk(200), HumanMessage("What is my dog called?")]


@tool(description="Look something up. " * 30)
def look(query: str) -> str:
    return f"About {query}: " + "a long answer. " * 500


class Dog(BaseModel):
    """A dog."""

    name: str


def tokens(request):
    return count_tokens_approximately(convert_to_messages(request["messages"]), tools=request.get("tools"))


@pytest.fixture(params=["wrapper", "middleware"])
def make_agent(request, llm, scratch):
    def make(**options):
        options |= {"checkpointer": scratch.checkpointer, "system_prompt": "Be kind.", "context_schema": Context}
        if request.param == "wrapper":
            return create_agent(TriMemoryChatModel(llm, token_budget=800, memory=scratch), [look], **options)
        return create_agent(llm, [look], middleware=[TriMemoryMiddleware(token_budget=800, memory=scratch)], **options)

    return make


@pytest.mark.parametrize("asynchronous", [False, True])
async def test_an_agent_recalls_across_threads_within_budget_and_keeps_its_state(
    make_agent, openai_server, scratch, asynchronous
):
    scratch.sessions.append("old", HISTORY[:-1], user_id="u")
    openai_server.script += [[("look", {"query": "dog"}), ("look", {"query": "name"})], "Biscotti."]
    arguments = {"input": {"messages": HISTORY[-1:]}, "config": thread(), "context": Context("u")}
    state = await make_agent().ainvoke(**arguments) if asynchronous else make_agent().invoke(**arguments)
    for request in openai_server.requests:
        assert tokens(request) <= 800
        assert [request["messages"][0]["content"], "Biscotti" in request["messages"][1]["content"]] == [
            "Be kind.",
            True,
        ]
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "tool", "ai"]
    assert len(state["messages"][2].text) > 7000
    assert DOG[0].id in state["messages"][-1].response_metadata["trimemory"]["recalled"]
    assert [entry.message.text for entry in scratch.sessions.entries("t", forks=True)] == [
        m.text for m in state["messages"]
    ]


def test_an_agent_gives_structured_output(make_agent, openai_server):
    openai_server.script.append('{"name": "Biscotti"}')
    state = make_agent(response_format=Dog).invoke({"messages": HISTORY}, thread(), context=Context("u"))
    assert state["structured_response"] == Dog(name="Biscotti")


def test_the_server_rejects_an_orphaned_result_and_the_windows_edge_makes_none(llm):
    history = [
        *small_talk(40),
        HumanMessage("Look twice"),
        *calls("one " * 60, "two " * 60),
        *small_talk(4, 1)[1:],
        HumanMessage("And?"),
    ]
    with pytest.raises(Exception, match="must answer a preceding"):
        llm.invoke(history[43:])
    for budget in range(100, 1100, 40):
        assert TriMemoryChatModel(llm, token_budget=budget).invoke(history).text == "Hello from the loopback."


@pytest.mark.parametrize("streams", [False, True])
def test_each_token_arrives_once_and_usage_is_counted_once(llm, streams):
    model, usage = TriMemoryChatModel(llm, token_budget=512), UsageMetadataCallbackHandler()

    def node(state):
        first, *rest = model.stream(state["messages"]) if streams else [model.invoke(state["messages"])]
        return {"messages": [sum(rest, first) if rest else first]}

    events = one_node(MessagesState, node, None).stream(
        {"messages": HISTORY}, {"callbacks": [usage]}, stream_mode="messages"
    )
    assert "".join(chunk.text for chunk, _ in events) == "Hello from the loopback."
    assert usage.usage_metadata["gpt-4o-mini"]["total_tokens"] == 18


@pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")
async def test_every_way_of_calling_recalls_reports_and_logs(llm, openai_server, scratch):
    model = TriMemoryChatModel(llm, token_budget=512, memory=scratch)

    def joined(chunks):
        return sum(chunks[1:], chunks[0])

    replies = [
        *model.batch([HISTORY], thread(0)),
        joined(list(model.stream(HISTORY, thread(1)))),
        joined([chunk async for chunk in model.astream(HISTORY, thread(2))]),
        model.stream_events(HISTORY, thread(3), version="v3").output,
        await (await model.astream_events(HISTORY, thread(4), version="v3")),
        model.with_structured_output(Dog, include_raw=True).invoke(HISTORY, thread(5))["raw"],
        model.bind_tools([look]).invoke(HISTORY, thread(6)),
    ]
    assert [scratch.sessions.load(str(n))[-1].text for n in range(7)] == [reply.text for reply in replies]
    model.memory = None
    replies += [
        model.generate([HISTORY]).generations[0][0].message,
        (await model.agenerate([HISTORY])).generations[0][0].message,
    ]
    assert {reply.response_metadata["trimemory"]["recalled"][0] for reply in replies} == {DOG[0].id}
    events = [event async for event in model.astream_events(HISTORY)]
    assert [event["event"] for event in events if "stream" not in event["event"]] == [
        "on_retriever_start", "on_retriever_end", "on_chat_model_start", "on_chat_model_end",
    ]  # fmt: skip
    assert all(tokens(request) <= 512 and "Biscotti" in str(request) for request in openai_server.requests)
    assert model.profile == llm.profile
