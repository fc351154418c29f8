"""Being told when an agent's run has ended, and with which messages.

LangGraph has no public hook for that which a model can reach, and a hook of middleware is a node: it would show in
every stream of updates, and run before the hooks of the middleware that is listed ahead of it. So this module, alone
in the package, reaches the loop that runs the graph.
"""

import warnings
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.errors import EmptyChannelError

from langgraph_trimemory.asynchronous import to_thread
from langgraph_trimemory.memory.undoing import MESSAGES, messages_in


class Ending(NamedTuple):
    messages: list[BaseMessage]
    is_complete: bool  # False if the run failed, was interrupted, or its caller stopped reading


def loop_of(config: RunnableConfig) -> Any | None:
    """The loop of the graph that is running this node."""
    call = config.get("configurable", {}).get("__pregel_call")
    loop = getattr(getattr(call, "keywords", {}).get("schedule_task"), "__self__", None)
    if isinstance(getattr(loop, "stack", None), ExitStack | AsyncExitStack):
        return loop
    warnings.warn(
        "With this version of LangGraph the end of a run cannot be seen, so a reply that other middleware redacts "
        "stays in the log until the thread's next call. Upgrade langgraph-trimemory.",
        stacklevel=1,
    )
    return None


def messages_of(loop: Any) -> list[BaseMessage]:
    """Those that the run's state has at this moment."""
    try:
        return messages_in(loop.channels[MESSAGES].get())
    except (KeyError, EmptyChannelError):
        return []


def on_end(loop: Any, callback: Callable[[Ending], None]) -> None:
    """The run does not return before the callback has."""

    def end() -> None:
        callback(Ending(messages_of(loop), loop.status == "done"))

    if isinstance(loop.stack, AsyncExitStack):
        loop.stack.push_async_callback(to_thread, end)
    else:
        loop.stack.callback(end)
