"""Who a call is for, and where and when they are: read from the runtime context, or else from `configurable`."""

from datetime import tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.identity import Space, named_space, optional_identifier, setting


class Caller(NamedTuple):
    """The user, the thread, the time zone, the scope and the space of one call."""

    user_id: str | None = None
    thread_id: str | None = None
    zone: tzinfo | None = None  # None for the process's
    scope: str | None = None
    space: Space | None = None  # that it names. A thread that is shared already stays so without


def caller_of(config: RunnableConfig, context: object, backend: Backend | None) -> Caller:
    """Read who is calling. Without a memory, only the time zone matters."""
    zone = read_zone(setting("timezone", config, context))
    if backend is None:
        return Caller(zone=zone)
    thread_id = optional_identifier(config.get("configurable", {}).get("thread_id"), "thread_id")
    scope = optional_identifier(setting("memory_scope", config, context), "memory_scope")
    return Caller(backend.authentication.user_of(config, context), thread_id, zone, scope, named_space(config, context))


def read_zone(value: object) -> tzinfo | None:
    """Return the time zone of this name, or raise if there is none."""
    if value is None or isinstance(value, tzinfo):
        return value
    try:
        return ZoneInfo(str(value))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInputError(f"timezone must be a name such as 'America/Lima', not {str(value)[:60]!r}.") from None
