"""The one memory that the graphs, the routes and the server itself use."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.store.base import BaseStore

from langgraph_trimemory import TriMemory
from langgraph_trimemory.memory import OwnershipError

# The user of each run is whoever `auth.py` has signed in, and no client can name another.
memory = TriMemory(os.environ.get("TRIMEMORY_DB", "trimemory.db"), identity="authenticated")


def is_anothers(thread_id: object, user_id: str) -> bool:
    """Return whether the thread is another user's, or that of a space of which this user is no member."""
    config = {"configurable": {"thread_id": str(thread_id), "langgraph_auth_user_id": user_id}}
    try:
        list(memory.checkpointer.list(config, limit=0))
    except OwnershipError:
        return True
    return False


@asynccontextmanager
async def saver() -> AsyncIterator[BaseCheckpointSaver]:
    yield memory.checkpointer


@asynccontextmanager
async def store() -> AsyncIterator[BaseStore]:
    yield memory.store
