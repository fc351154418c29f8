"""The server's graphs. It refuses one that has a checkpointer, and attaches those that langgraph.json names."""

import os
from functools import cache

from langchain.agents import create_agent
from langgraph.graph.state import CompiledStateGraph
from storage import memory

from langgraph_trimemory import TriMemoryMiddleware
from langgraph_trimemory.support import SupportAgent


@cache
def assistant() -> CompiledStateGraph:
    """Return an assistant with a memory. It is built at its first use, so the server starts without a model's key."""
    model = os.environ.get("MODEL", "openai:gpt-4o-mini")
    return create_agent(model, memory.tools(), middleware=[TriMemoryMiddleware(memory=memory)])


graph = SupportAgent(memory).graph.builder.compile(name="support_agent")
