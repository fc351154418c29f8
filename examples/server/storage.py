"""The one memory that the graphs, the routes and the server itself use."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.store.base import BaseStore

from langgraph_trimemory import TriMemory

# The user of each run is whoever `auth.py` has signed in, and no client can name another.
memory = TriMemory(os.environ.get("TRIMEMORY_DB", "trimemory.db"), identity="authenticated")


@asynccontextmanager
async def saver() -> AsyncIterator[BaseCheckpointSaver]:
    yield memory.checkpointer


@asynccontextmanager
async def store() -> AsyncIterator[BaseStore]:
    yield memory.store
