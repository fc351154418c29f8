"""The JSON in the session log's columns.

A message is LangChain's `{"type": ..., "data": {...}}`, so that people can query it. What JSONB cannot hold is
kept all the same: strings are escaped as in `db/escaping.py`, and any other value (NaN, bytes, a date, a dict with
other keys than strings) becomes `{"$serialized": [type, base64]}` by LangGraph's serializer.

With a serializer that may encrypt, a whole column is `{"$sealed": [type, base64]}` around that JSON.
"""

import json
from base64 import b64decode, b64encode
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    message_chunk_to_message,
)
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from langgraph_trimemory.db.escaping import escape, unescape
from langgraph_trimemory.errors import InvalidInputError, TriMemoryError

_SERIALIZED = "$serialized"
SEALED = "$sealed"
_SEALED_START = '{"$sealed": '
_DEEPEST = 100
_EXACT_FLOATS = 1e16  # JSONB gives a larger one back as an integer
MESSAGE_TYPES: dict[str, type[BaseMessage]] = {
    "human": HumanMessage,
    "ai": AIMessage,
    "system": SystemMessage,
    "tool": ToolMessage,
    "chat": ChatMessage,
    "function": FunctionMessage,
}


class Codec:
    """Turns values into the text of a column and back, encrypting them if the serializer may."""

    def __init__(self, serde: SerializerProtocol) -> None:
        self._serde = serde
        self.seals = not isinstance(serde, JsonPlusSerializer)

    def dumps(self, value: object, *, strict: bool) -> str:
        """Return the value as JSON. What cannot be stored is an error if `strict`, or else becomes its type's name."""
        text = json.dumps(self._pack(value, strict, 0), ensure_ascii=False)
        # JSONB refuses JSON's own spelling of NUL, so the strings were escaped first. The transaction escapes again.
        return json.dumps({SEALED: self._serialize(text)}) if self.seals else unescape(text)

    def loads(self, text: str) -> Any:
        """Return the value that `dumps` stored as this text."""
        if "\x00" in text or "\uffff" in text:
            text = escape(text)
        value = json.loads(text)
        if isinstance(value, dict) and SEALED in value:
            text = self._deserialize(value[SEALED])
            value = json.loads(text)
        return self._unpack(value) if "\uffff" in text or _SERIALIZED in text else value

    def seal(self, text: str) -> str:
        """Return the text as it is stored: encrypted if the serializer may encrypt, and else unchanged."""
        return json.dumps({SEALED: self._serialize(escape(text))}) if self.seals else text

    def unseal(self, stored: str) -> str:
        """Undo `seal`. Text that was stored before encryption covered it is returned as it is."""
        if not is_sealed(stored):
            return stored
        return unescape(self._deserialize(json.loads(stored)[SEALED]))

    def _pack(self, value: Any, strict: bool, depth: int) -> Any:
        if isinstance(value, str):
            return escape(value)
        if value is None or isinstance(value, int) or (isinstance(value, float) and abs(value) < _EXACT_FLOATS):
            return value
        if depth < _DEEPEST and isinstance(value, list | tuple):
            return [item if type(item) is int else self._pack(item, strict, depth + 1) for item in value]
        if depth < _DEEPEST and isinstance(value, dict) and all(map(_is_plain_key, value)):
            return {escape(key): self._pack(item, strict, depth + 1) for key, item in value.items()}
        try:
            return {_SERIALIZED: self._serialize(value)}
        except (TypeError, ValueError, RecursionError):
            if strict:
                raise InvalidInputError(
                    f"A value of type {type(value).__name__} cannot be stored in the session log. "
                    "Convert it to JSON's types first."
                ) from None
            return f"<{type(value).__name__}: not stored>"

    def _unpack(self, value: Any) -> Any:
        if isinstance(value, str):
            return unescape(value)
        if isinstance(value, list):
            return [self._unpack(item) for item in value]
        if isinstance(value, dict):
            if _SERIALIZED in value:
                return self._deserialize(value[_SERIALIZED])
            return {unescape(key): self._unpack(item) for key, item in value.items()}
        return value

    def _serialize(self, value: object) -> list[str]:
        kind, data = self._serde.dumps_typed(value)
        return [kind, b64encode(data).decode()]

    def _deserialize(self, pair: list[str]) -> Any:
        try:
            return self._serde.loads_typed((pair[0], b64decode(pair[1])))
        except Exception as error:  # ciphers and serializers share no base class
            raise TriMemoryError(
                f"The session log holds data of type {pair[0]!r} that this serializer cannot read. "
                "Open the database with the `serde=` and the key that wrote it."
            ) from error


def is_sealed(stored: str) -> bool:
    """Return whether a column's text went through the serializer as a whole."""
    return stored.startswith(_SEALED_START)


def message_to_json(message: BaseMessage) -> dict[str, Any]:
    """Return the message in LangChain's form for storage."""
    message = message_chunk_to_message(message)
    kind, data = _stored_type(message), dict(message)
    if kind == "chat":
        data = {"role": message.type, **data}
    return {"type": kind, "data": {**data, "type": kind}}


def message_from_json(value: dict[str, Any]) -> BaseMessage:
    """Build a message without validating it, so that whatever was logged can be read.

    A message can be changed after it is made. On a cache hit, LangChain itself sets a usage that it would refuse.
    """
    return MESSAGE_TYPES[value["type"]].model_construct(**value["data"])


def _stored_type(message: BaseMessage) -> str:
    """Return the type of the standard message that this one is, or that its class extends."""
    for base in type(message).__mro__:
        field = getattr(base, "model_fields", {}).get("type")
        if field and field.default in MESSAGE_TYPES:
            return str(field.default)
    return "chat"


def _is_plain_key(key: object) -> bool:
    return isinstance(key, str) and key not in (_SERIALIZED, SEALED)
