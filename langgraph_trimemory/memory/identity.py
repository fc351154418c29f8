"""Who a call is for, and where that user's records live in the store."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from langgraph_trimemory.compat.runtime import runtime_of
from langgraph_trimemory.errors import InvalidInputError, TriMemoryError

ROOT = "trimemory"  # the first label of every namespace of ours

_RESERVED = re.compile("[%.*\x00\ud800-\udfff]")  # the escape itself, and what LangGraph forbids or expands
_SPACE_MARK = "\ufdd0"  # Unicode sets this code point aside for a program's own use, so no text has it


class OwnershipError(TriMemoryError):
    """The thread belongs to another user, or to a space of which the caller is no member."""


class Space(str):
    """An owner that is not a user: a team, a project, a household or a group chat.

    It goes wherever a user's id does. As text it is the name behind a mark, with which no user's id may start.
    """

    __slots__ = ()

    def __new__(cls, name: str) -> Self:
        key = name if isinstance(name, Space) else _SPACE_MARK + identifier(name, "A space's name")
        return super().__new__(cls, key)

    @property
    def name(self) -> str:
        return self[1:]

    def __getnewargs__(self) -> tuple[str]:
        return (self.name,)

    def __repr__(self) -> str:
        return f"Space({self.name!r})"


def space_of(owner: str | None) -> Space | None:
    """Return the space that an owner's id from the database stands for, or None if it is a user's."""
    return Space(owner[1:]) if owner and owner.startswith(_SPACE_MARK) else None


def owner_name(owner: str) -> str:
    """Return an owner as a person reads it: a user's id, or "acme (space)"."""
    space = space_of(owner)
    return f"{space.name} (space)" if space else owner


def named_space(config: RunnableConfig | None, context: object = None) -> Space | None:
    """Return the space that a call names as its `memory_space`."""
    name = setting("memory_space", config, context)
    if isinstance(name, Space) or name is None:
        return name
    return Space(identifier(name, "memory_space"))


def person(value: object) -> str:
    """Return a user's id, where a space will not do."""
    if isinstance(value, Space):
        raise InvalidInputError(f"user_id must be a user's id here, not {value!r}.")
    return identifier(value, "user_id")


def identifier(value: object, name: str) -> str:
    """Return an id as text. LangGraph takes numbers and UUIDs for their spelling, and so do we."""
    if name == "user_id" and isinstance(value, str) and value.startswith(_SPACE_MARK):
        if not isinstance(value, Space):
            raise InvalidInputError("user_id may not start with U+FDD0, which marks a space. Pass a `Space`.")
        return value
    if isinstance(value, str) and value:
        return str.__str__(value)
    if isinstance(value, int | UUID) and not isinstance(value, bool):
        return str(value)
    given = "an empty string" if value == "" else f"a value of type {type(value).__name__}"
    raise InvalidInputError(f"{name} must be a non-empty string, but {given} was given.")


def optional_identifier(value: object, name: str) -> str | None:
    return None if value is None else identifier(value, name)


def setting(name: str, config: RunnableConfig | None, context: object = None) -> object:
    """Return a setting's value in the runtime context, or else in `configurable`. Two different values are an error."""
    configurable = (config or {}).get("configurable") or {}
    if context is None:
        context = getattr(runtime_of(config), "context", None)
    in_context = context.get(name) if isinstance(context, Mapping) else getattr(context, name, None)
    in_config = configurable.get(name)
    if in_context is not None and in_config is not None and str(in_context) != str(in_config):
        raise InvalidInputError(
            f"{name} is {in_context!r} in the runtime context but {in_config!r} in `configurable`. "
            "Name it in one place."
        )
    return in_config if in_context is None else in_context


def scope_of(given: object) -> str | None:
    """Return the scope that a method was given, or else that of the run which calls it. "" asks for the unscoped."""
    name = "scope"
    if given is None:
        given, name = setting("memory_scope", var_child_runnable_config.get()), "memory_scope"
    return None if given == "" else optional_identifier(given, name)


def is_incognito(config: RunnableConfig | None, context: object = None) -> bool:
    """Return whether the call asks to be left out of the memory."""
    value = setting("incognito", config, context)
    if value not in (None, True, False):  # to read "false" as either would be a guess about privacy
        raise InvalidInputError(f"incognito must be True or False, not {str(value)[:60]!r}.")
    return bool(value)


class Run(NamedTuple):
    """One run of a graph on a thread. Calls outside any run, such as `update_state`, have no control."""

    thread_id: str
    control: object  # LangGraph makes one for each run, and hands it to every node


def run_of(config: RunnableConfig) -> Run:
    """Return the run that made this config."""
    configurable = config.get("configurable") or {}
    return Run(str(configurable.get("thread_id")), getattr(runtime_of(config), "control", None))


def current_run() -> Run | None:
    """Return the run that this code is a node of, or None outside any."""
    config = var_child_runnable_config.get() or {}
    return None if runtime_of(config) is None else run_of(config)


def encode_label(name: str) -> str:
    """Return a user's id or a scope as a namespace label: `ana@example.com` becomes `ana@example%2Ecom`."""
    return _RESERVED.sub(_percent_encoded, name)


def _percent_encoded(character: re.Match[str]) -> str:
    code = ord(character[0])
    return f"%{code:02X}" if code < 0x80 else f"%u{code:04X}"


def decode_label(label: str) -> str:
    """Return the name from which `encode_label` made this label."""
    return re.sub("%u(.{4})|%(.{2})", lambda code: chr(int(code[1] or code[2], 16)), label)


def namespace(layer: str, user_id: str) -> tuple[str, str, str]:
    """Return the store's namespace for a user's records of one layer."""
    return ROOT, layer, encode_label(user_id)
