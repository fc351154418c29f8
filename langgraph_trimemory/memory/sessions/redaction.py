"""Taking removed messages out of any value that a graph's state, an error or a record may be."""

import copy
import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolCall, convert_to_messages
from langgraph.types import Send
from pydantic import BaseModel

from langgraph_trimemory.memory.sessions.placeholders import DELETED_CALL

# It is given a message, and whether that belongs to the newest turn of its list. It returns one that stays as it is.
StandIn = Callable[[BaseMessage, bool], BaseMessage]

_ROLES = ("user", "human", "ai", "assistant", "tool")
_KEPT_KEYS = ("role", "type", "id", "name", "tool_call_id")
DISTINCT = 12  # characters; a shorter text, such as an order's number, may stand in a value for other reasons
_DEEPEST = 100


class Redaction:
    """Call it on a value. It changes nothing in place, and returns the very value if that holds nothing removed."""

    def __init__(
        self,
        stand_in: StandIn,
        texts: Mapping[str, str] | None = None,
        calls: Sequence[ToolCall] = (),
        stopped: Collection[str | None] = (),
    ) -> None:
        """What removed messages held may stand outside of any message too: their `texts`, each with what replaces it,
        and their tool `calls`, as tasks and as requests for approval. Those with a `stopped` id must never run."""
        self._calls, self._stopped = calls, stopped
        self._stand_in = stand_in
        self._texts = {text: new for text, new in (texts or {}).items() if len(text) >= DISTINCT or " " in text}
        self._distinct = sorted((text for text in self._texts if len(text) >= DISTINCT), key=len, reverse=True)

    def __call__(self, value: Any, is_current: bool = True, depth: int = 0) -> Any:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, BaseMessage):
            return self._stand_in(value, is_current)
        if value is None or isinstance(value, int | float | bytes) or depth > _DEEPEST:
            return value
        if message := _as_message(value):
            new = self._stand_in(message, is_current)
            return value if new is message else _in_form_of(value, new)
        if isinstance(value, list | tuple):
            return self._sequence(value, depth + 1)
        if isinstance(value, dict):
            if self._is_removed_call(value):
                return self._blank_call(value)
            changed = self._changed(value, depth + 1)
            return {**value, **changed} if changed else value
        return self._object(value, depth + 1)

    def _text(self, text: str) -> str:
        if text in self._texts:
            return self._texts[text]
        if len(text) > DISTINCT:
            for removed in self._distinct:
                if removed in text:
                    text = text.replace(removed, self._texts[removed])
        return text

    def _is_removed_call(self, value: dict[Any, Any]) -> bool:
        if not isinstance(value.get("args"), dict) or not value["args"]:
            return False
        given = (value.get("name"), value["args"])
        return any(
            given == (call["name"], call["args"]) and value.get("id") in (None, call["id"]) for call in self._calls
        )

    def _blank_call(self, call: dict[Any, Any]) -> dict[Any, Any]:
        blank = {**call, "args": {}}
        if "description" in call:
            blank["description"] = ""
        if "id" in call and call["id"] in self._stopped:
            blank["name"] = DELETED_CALL
        return blank

    def _sequence(self, values: Sequence[Any], depth: int) -> Any:
        newest = next((at for at in reversed(range(len(values))) if _is_users(values[at])), 0)
        new = [self(value, at >= newest, depth) for at, value in enumerate(values)]
        if all(after is before for after, before in zip(new, values, strict=True)):
            return values
        if isinstance(values, tuple):
            return getattr(values, "_make", tuple)(new)
        return new

    def _object(self, value: Any, depth: int) -> Any:
        if isinstance(value, BaseModel):
            changed = self._changed(dict(value), depth)
            return value.model_copy(update=changed) if changed else value
        names: Sequence[str] = ()
        if isinstance(value, Send):
            names = ["arg"]
        elif dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = [field.name for field in dataclasses.fields(value)]
        if changed := self._changed({name: getattr(value, name) for name in names}, depth):
            value = copy.copy(value)
            for name, part in changed.items():
                object.__setattr__(value, name, part)  # it may be frozen
        return value

    def _changed(self, parts: Mapping[Any, Any], depth: int) -> dict[Any, Any]:
        new = {name: self(part, True, depth) for name, part in parts.items()}
        return {name: part for name, part in new.items() if part is not parts[name]}


def _as_message(value: object) -> BaseMessage | None:
    """A graph's input may give a message as a dict, or as a role and a text."""
    if isinstance(value, dict):
        role = value.get("role", value.get("type")) if "content" in value else None
    elif isinstance(value, list | tuple) and len(value) == 2:
        role = value[0]
    else:
        return None
    if not isinstance(role, str) or role not in _ROLES:
        return None
    try:
        return convert_to_messages([value])[0]
    except (ValueError, TypeError, KeyError):
        return None


def _is_users(value: object) -> bool:
    return isinstance(value, HumanMessage) or isinstance(_as_message(value), HumanMessage)


def _in_form_of(original: Any, message: BaseMessage) -> Any:
    if not isinstance(original, dict):
        return type(original)([original[0], message.content])
    spelled = {name: original[name] for name in _KEPT_KEYS if name in original} | {"content": message.content}
    if original.get("tool_calls"):
        spelled["tool_calls"] = list(map(_without_arguments, original["tool_calls"]))
    return spelled


def _without_arguments(call: dict[str, Any]) -> dict[str, Any]:
    if "function" in call:  # OpenAI's format
        return {**call, "function": {**call["function"], "arguments": "{}"}}
    return {**call, "args": {}}
