"""The support agent for `langgraph dev`. The user of each run is whoever `auth.py` has signed in."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.store.base import BaseStore

from langgraph_trimemory import TriMemory
from langgraph_trimemory.support import SupportAgent

memory = TriMemory(os.environ.get("TRIMEMORY_DB", "trimemory.db"), identity="authenticated")

# The server refuses a graph that has a checkpointer, and attaches those that langgraph.json names.
graph = SupportAgent(memory).graph.builder.compile(name="support_agent")


@asynccontextmanager
async def saver() -> AsyncIterator[BaseCheckpointSaver]:
    yield memory.checkpointer


@asynccontextmanager
async def store() -> AsyncIterator[BaseStore]:
    yield memory.store
