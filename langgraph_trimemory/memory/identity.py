"""Who a call is for, and where that user's records live in the store."""

import re
from collections.abc import Mapping
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from langgraph_trimemory.errors import InvalidInputError

ROOT = "trimemory"  # the first label of every namespace of ours
RUNTIME_KEY = "__pregel_runtime"  # where LangGraph keeps a run's context in its config

_RESERVED = re.compile("[%.*\x00\ud800-\udfff]")  # the escape itself, and what LangGraph forbids or expands


def identifier(value: object, name: str) -> str:
    """An id as text. LangGraph takes numbers and UUIDs for their spelling, and so do we."""
    if isinstance(value, str) and value:
        return str.__str__(value)
    if isinstance(value, int | UUID) and not isinstance(value, bool):
        return str(value)
    given = "an empty string" if value == "" else f"a value of type {type(value).__name__}"
    raise InvalidInputError(f"{name} must be a non-empty string, but {given} was given.")


def optional_identifier(value: object, name: str) -> str | None:
    return None if value is None else identifier(value, name)


def resolve_user(config: RunnableConfig | None, context: object = None) -> str | None:
    return optional_identifier(setting("user_id", config, context), "user_id")


def setting(name: str, config: RunnableConfig | None, context: object = None) -> object:
    """Its value in the runtime context, else in `configurable`. Two different values are an error."""
    configurable = (config or {}).get("configurable") or {}
    if context is None:
        context = getattr(configurable.get(RUNTIME_KEY), "context", None)
    in_context = context.get(name) if isinstance(context, Mapping) else getattr(context, name, None)
    in_config = configurable.get(name)
    if in_context is not None and in_config is not None and str(in_context) != str(in_config):
        raise InvalidInputError(
            f"{name} is {in_context!r} in the runtime context but {in_config!r} in `configurable`. "
            "Name it in one place."
        )
    return in_config if in_context is None else in_context


def running_thread() -> str | None:
    """The thread of the graph that is running this code as one of its nodes."""
    configurable = (var_child_runnable_config.get() or {}).get("configurable") or {}
    return str(configurable.get("thread_id")) if RUNTIME_KEY in configurable else None


def encode_user(user_id: str) -> str:
    """A user id as a namespace label, percent-encoded: `ana@example.com` becomes `ana@example%2Ecom`."""
    return _RESERVED.sub(lambda c: f"%{ord(c[0]):02X}" if c[0] < "\x80" else f"%u{ord(c[0]):04X}", user_id)


def namespace(layer: str, user_id: str) -> tuple[str, str, str]:
    return ROOT, layer, encode_user(user_id)
