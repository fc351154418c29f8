"""Building LangChain's messages from their fields without validation, which takes most of the time of a read.

A stored message was valid once, so validating it again seldom changes it. Whether it does depends on the message's
form: its class, and the keys and types of its fields. The first message of each form goes through the serializer.
Only if that gives back the very fields that were stored are later ones built from them directly.
"""

from collections.abc import Hashable
from typing import Any

import ormsgpack
from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import EXT_PYDANTIC_V2, JsonPlusSerializer
from pydantic import BaseModel

from langgraph_trimemory.checkpoint import blobs
from langgraph_trimemory.compat.checkpoints import has_unpack_hook

Fields = dict[str, Any]

KINDS: list[type[BaseMessage]] = [HumanMessage, AIMessage, ToolMessage, SystemMessage, ChatMessage]
FIELD_NAMES = {kind: tuple(kind.model_fields) for kind in KINDS}

_FIELD_SETS = {kind: set(names) for kind, names in FIELD_NAMES.items()}
_BY_NAME = {(kind.__module__, kind.__name__): kind for kind in KINDS}
_HEADER_BYTES = {0xC7: 3, 0xC8: 4, 0xC9: 6}  # of a MessagePack extension, by its first; the last is its code
_MOST_FORMS = 1000

_set_fields, _set_extra, _set_given, _set_private = (
    vars(BaseModel)[slot].__set__
    for slot in ("__dict__", "__pydantic_extra__", "__pydantic_fields_set__", "__pydantic_private__")
)
_left_alone: dict[Hashable, bool] = {}  # by form: whether validation changes nothing


def build(kind: type[BaseMessage], fields: Fields, extra: Fields) -> BaseMessage:
    """A message that takes over these two dicts, built as unpickling builds one."""
    message = object.__new__(kind)
    _set_fields(message, fields)
    _set_extra(message, extra)
    _set_given(message, _FIELD_SETS[kind].union(extra) if extra else _FIELD_SETS[kind].copy())
    _set_private(message, None)
    return message


def is_whole(message: BaseMessage) -> bool:
    """Whether `build` would give this message back."""
    kind = type(message)
    return tuple(message.__dict__) == FIELD_NAMES[kind] and message.__pydantic_fields_set__ >= _FIELD_SETS[kind]


def is_standard(serde: SerializerProtocol) -> bool:
    """Whether this is LangGraph's serializer, with nothing of the application's that must see each value."""
    return type(serde) is JsonPlusSerializer and not has_unpack_hook(serde)


def load(serde: SerializerProtocol, typed: blobs.Typed) -> Any:
    """What `blobs.load` gives. `serde` must be standard."""
    stored = _stored_message(typed)
    if stored is None:
        return blobs.load(serde, typed)
    kind, fields, form = stored
    if _left_alone.get(form):
        return build(kind, fields, {})
    value = blobs.load(serde, typed)
    if form not in _left_alone and len(_left_alone) < _MOST_FORMS:
        _left_alone[form] = type(value) is kind and is_whole(value) and repr(value.__dict__) == repr(fields)
    return value


def _stored_message(typed: blobs.Typed) -> tuple[type[BaseMessage], Fields, Hashable] | None:
    """The class, the fields and the form of a message that holds only built-ins. None for any other value."""
    encoding, data = typed
    start = _HEADER_BYTES.get(data[0]) if encoding == "msgpack" and data else None
    if start is None or data[start - 1] != EXT_PYDANTIC_V2:
        return None
    try:
        module, name, fields, _ = ormsgpack.unpackb(data[start:])  # fails on an object inside
        kind = _BY_NAME[module, name]
        return kind, fields, _form(kind, fields)
    except (AttributeError, KeyError, TypeError, ValueError):  # another model, or a message that was given odd fields
        return None


def _form(kind: type[BaseMessage], fields: Fields) -> Hashable:
    """All that validation looks at. It does not look into metadata, content blocks or a tool call's arguments."""
    form: tuple[Hashable, ...] = (kind, str(fields["type"]), *fields, *map(type, fields.values()))
    if type(fields["content"]) is list:
        form += (frozenset(map(type, fields["content"])),)
    if kind is ToolMessage:
        form += (str(fields["status"]),)
    elif kind is AIMessage:
        calls = fields["tool_calls"]
        # Raw calls are parsed if there are no others, and what comes of that depends on their text.
        if fields["invalid_tool_calls"] or (not calls and "tool_calls" in fields["additional_kwargs"]):
            raise ValueError("no form")
        if calls:
            form += (frozenset((call["type"], *call, *map(type, call.values())) for call in calls),)
        if fields["usage_metadata"] is not None:
            form += (_outline(fields["usage_metadata"]),)
    return form


def _outline(value: Any) -> Any:
    return (*value, *map(_outline, value.values())) if type(value) is dict else type(value)
