"""Being told when a graph's run has ended, and with which messages.

LangGraph has no public hook for that which a model can reach, and a hook of middleware is a node: it would show in
every stream of updates, and run before the hooks of the middleware that is listed ahead of it. So this module reaches
the loop that runs the graph.
"""

import inspect
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.errors import EmptyChannelError

from langgraph_trimemory.asynchronous import to_thread
from langgraph_trimemory.compat.checks import GRAPHS, Check, report_move
from langgraph_trimemory.compat.sample_run import run_sample

_CALL = "__pregel_call"
_LOOP = f"a run's loop through {_CALL}"
_LOSS = "a reply that other middleware redacts would stay in the log, and a node's words be taken for the user's"


class Ending(NamedTuple):
    """How a run ended."""

    messages: object  # the value of the state's channel of that name
    is_complete: bool  # False if the run failed, was interrupted, or its caller stopped reading


def loop_of(config: RunnableConfig) -> object | None:
    """Return the loop of the graph that is running this node, or warn and return None if this node hides it."""
    _check_loop()
    loop: object = find_loop(config)
    if loop is None:  # the sample run cannot speak for every node
        report_move(_LOOP, GRAPHS, _LOSS, vital=False)
    return loop


def messages_of(loop: Any) -> object:
    """Return the value that the state's messages have at this moment, or None if it has none."""
    try:
        return loop.channels["messages"].get()
    except (KeyError, EmptyChannelError):
        return None


def on_end(loop: Any, callback: Callable[[Ending], None]) -> None:
    """Call back when the run ends. The run does not return before the callback has."""

    def end() -> None:
        callback(Ending(messages_of(loop), loop.status == "done"))

    if isinstance(loop.stack, AsyncExitStack):
        loop.stack.push_async_callback(to_thread, end)
    else:
        loop.stack.callback(end)


def is_in_graph(config: RunnableConfig) -> bool:
    """Return whether the config is that of a graph's node."""
    _check_loop()
    return _CALL in config.get("configurable", {})


def find_loop(config: RunnableConfig) -> Any:
    """Return the loop that made this config, or None if there is none."""
    try:
        call = config["configurable"][_CALL]
        if inspect.isfunction(call):  # a node with a timeout has it wrapped
            call = inspect.getclosurevars(call).nonlocals["call"]
        loop = call.keywords["schedule_task"].__self__
    except (AttributeError, KeyError):
        return None
    return loop if isinstance(getattr(loop, "stack", None), ExitStack | AsyncExitStack) else None


def _is_end_seen() -> bool:
    endings: list[Ending] = []

    def node(state: object, config: RunnableConfig) -> dict[str, Any]:
        on_end(find_loop(config), endings.append)
        return {"messages": [("ai", "This is the reply.")]}

    run = run_sample(node)
    return endings == [Ending(run.messages, is_complete=True)]


_check_loop = Check(_LOOP, _is_end_seen, module=GRAPHS, loss=_LOSS)
