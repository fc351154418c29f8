"""What LangGraph's server knows of a call to its checkpointer, and does not pass on.

The server is never imported from here. Should one of its names move, each answer falls to the side of privacy: a
call is refused, or a conversation is deleted.
"""

import sys
from typing import NamedTuple

from langchain_core.runnables import RunnableConfig


class RouteUser(NamedTuple):
    """Whoever has signed in to the request that the server is answering."""

    identity: str
    display_name: str


def is_server() -> bool:
    """Return whether this process is LangGraph's server."""
    return "langgraph_api.server" in sys.modules


def route_user(config: RunnableConfig) -> RouteUser | None:
    """Return the signed-in user, if one of the server's own routes made this config. Only those name a `graph_id`."""
    return request_user() if "graph_id" in config.get("configurable", {}) else None


def request_user() -> RouteUser | None:
    """Return whoever has signed in to the request that the server is answering, if anybody has."""
    read_context = getattr(sys.modules.get("langgraph_api.utils"), "get_auth_ctx", None)
    if read_context is None:
        return None
    user = getattr(read_context(), "user", None)
    if user is None or not user.is_authenticated:
        return None
    return RouteUser(user.identity, user.display_name)


def is_ending_stateless_run(thread_id: str) -> bool:
    """Return whether the server is clearing away the temporary thread of a run, and no request has asked it to."""
    variable = getattr(sys.modules.get("langgraph_api.logging"), "worker_config", None)
    work = (variable.get() if variable else None) or {}
    return "run_attempt" in work and work.get("thread_id") == thread_id and "path" not in work
