"""Graphs that the tests add to the server's example. Each replies with what the memory gave it."""

import os
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.channels import DeltaChannel
from langgraph.graph import START, MessagesState, StateGraph

from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryMiddleware
from langgraph_trimemory.support import SupportAgent

memory = TriMemory(os.environ["TRIMEMORY_DB"], identity=os.environ["IDENTITY"])


class Echo(BaseChatModel):
    @property
    def _llm_type(self):
        return "echo"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=AIMessage("\n".join(each.text for each in messages)))])


class Entries(TypedDict):
    log: Annotated[list, DeltaChannel(lambda held, writes: [*held, *(entry for write in writes for entry in write)])]


def graph_of(node, state=MessagesState):
    return StateGraph(state).add_node("node", node).add_edge(START, "node").compile()


def answer(state):
    return {"messages": [TriMemoryChatModel(Echo(), memory=memory).invoke(state["messages"])]}


def search(state):
    return {"messages": [AIMessage(memory.tools()[0].invoke({"query": state["messages"][-1].text}))]}


middleware = create_agent(Echo(), middleware=[TriMemoryMiddleware(memory=memory)])
wrapper = graph_of(answer)
tools = graph_of(search)
desk = SupportAgent(memory).graph.builder.compile()
delta = graph_of(lambda state: {"log": [len(state["log"])]}, Entries)
