"""Immutable images of values, which are compared and copied far faster than a serializer can.

An image is made by `marshal`. It tells apart what `==` does not (1, 1.0 and True; a string and a str-Enum), and
it never leaves the process. Only plain built-ins, and LangChain's own messages made of them, have one.
"""

import marshal
from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage

Builder = Callable[[], Any]

_MESSAGES = {kind: kind.__name__ for kind in (HumanMessage, AIMessage, ToolMessage, SystemMessage, ChatMessage)}
_SCALARS = frozenset({str, int, float, bool, type(None)})
_VERSION = 2  # later versions record which strings are the same object, so equal values would differ
_set = object.__setattr__


def image(value: Any) -> bytes | None:
    """Equal to the image in a snapshot only if the value is the same as the one that it was taken of."""
    try:
        if name := _MESSAGES.get(type(value)):
            return marshal.dumps((value.__dict__, value.__pydantic_extra__, name), _VERSION)
        return marshal.dumps([value], _VERSION)
    except ValueError:
        return None


def snapshot(value: Any) -> tuple[bytes, Builder] | None:
    """The value's image, and a function that builds a copy which shares nothing with any other."""
    is_message = type(value) in _MESSAGES
    taken = image(value)
    # `marshal` would take any buffer, such as an array, for bytes. So no snapshot holds bytes.
    if taken is None or not _is_plain([value.__dict__, value.__pydantic_extra__] if is_message else [value]):
        return None
    if is_message:
        return taken, partial(_message, type(value), taken, frozenset(value.model_fields_set))
    return taken, lambda: marshal.loads(taken)[0]


def _is_plain(pending: list[Any]) -> bool:
    while pending:
        value = pending.pop()
        kind = type(value)
        if kind is dict:
            pending += value.values()
            if not _SCALARS.issuperset(map(type, value)):
                return False
        elif kind is list:
            pending += value
        elif kind not in _SCALARS:
            return False
    return True


def _message(kind: Any, taken: bytes, fields_set: frozenset[str]) -> Any:
    """As unpickling builds a pydantic model: the fields were validated when the serializer read them."""
    fields, extra, _ = marshal.loads(taken)
    message = object.__new__(kind)
    _set(message, "__dict__", fields)
    _set(message, "__pydantic_extra__", extra)
    _set(message, "__pydantic_fields_set__", set(fields_set))
    _set(message, "__pydantic_private__", None)
    return message
