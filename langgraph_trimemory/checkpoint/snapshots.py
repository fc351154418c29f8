"""Immutable images of values, which are compared and copied far faster than a serializer can.

An image is made by `marshal`. It tells apart what `==` does not (1, 1.0 and True; a string and a str-Enum), and
it never leaves the process. Only plain built-ins, and LangChain's own messages made of them, have one.
"""

import marshal
from collections.abc import Iterable
from typing import Any

from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage

# An image is of a list: the value, or the fields of a message and then its extras; and last, a tag for its class.
_KINDS: list[Any] = [None, HumanMessage, AIMessage, ToolMessage, SystemMessage, ChatMessage]
_TAGS = {kind: tag for tag, kind in enumerate(_KINDS) if kind}
_FIELDS = [tuple(kind.model_fields) if kind else () for kind in _KINDS]
_FIELD_SETS = list(map(set, _FIELDS))
_SCALARS = frozenset({str, int, float, bool, type(None)})
_VERSION = 2  # later versions record which strings are the same object, so equal values would differ
_set = object.__setattr__


def images(values: Iterable[Any]) -> list[bytes | None]:
    """Each equals a snapshot only if the value is the same as the one that the snapshot was taken of."""
    taken: list[bytes | None] = []
    for value in values:
        tag = _TAGS.get(type(value))
        parts = [*value.__dict__.values(), value.__pydantic_extra__, tag] if tag else [value, 0]
        try:
            taken.append(marshal.dumps(parts, _VERSION))
        except ValueError:
            taken.append(None)
    return taken


def snapshot(value: Any) -> bytes | None:
    """The image of a value that `restore` would give back exactly.

    It builds the same list as `images`, rather than call it, because a cold read takes one for every message.
    """
    parts = [value, 0]
    if tag := _TAGS.get(type(value)):
        fields = value.__dict__
        if tuple(fields) != _FIELDS[tag] or not value.__pydantic_fields_set__ >= _FIELD_SETS[tag]:
            return None
        parts = [*fields.values(), value.__pydantic_extra__, tag]
    try:
        taken = marshal.dumps(parts, _VERSION)
    except ValueError:
        return None
    # `marshal` would take any buffer, such as an array, for bytes. So no snapshot holds bytes.
    return taken if _is_plain(parts) else None


def restore(taken: bytes) -> Any:
    """A copy that shares nothing with any other. A message is built as unpickling builds it, with no validation."""
    parts = marshal.loads(taken)
    if not (tag := parts.pop()):
        return parts[0]
    extra = parts.pop()
    message = object.__new__(_KINDS[tag])
    _set(message, "__dict__", dict(zip(_FIELDS[tag], parts)))  # noqa: B905 - a keyword doubles its time
    _set(message, "__pydantic_extra__", extra)
    _set(message, "__pydantic_fields_set__", _FIELD_SETS[tag].union(extra) if extra else _FIELD_SETS[tag].copy())
    _set(message, "__pydantic_private__", None)
    return message


def _is_plain(pending: list[Any]) -> bool:
    for value in pending:
        kind = type(value)
        if kind in _SCALARS:
            continue
        if kind is not dict and kind is not list:
            return False
        if value:
            pending += [*value, *value.values()] if kind is dict else value
    return True
