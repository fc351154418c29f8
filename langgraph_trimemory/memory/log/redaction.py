"""Taking removed messages out of any value that a graph's state, an error or a record may be."""

import copy
import dataclasses
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolCall, convert_to_messages
from langgraph.types import Send
from pydantic import BaseModel

from langgraph_trimemory.memory.log.placeholders import DELETED_CALL
from langgraph_trimemory.text.phrases import Phrases

# It is given a message, and whether that belongs to the newest turn of its list. It returns one that stays as it is.
StandIn = Callable[[BaseMessage, bool], BaseMessage]
Field = tuple[str, str]  # the name of a key or an attribute, and the text that is its whole value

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
        self._stand_in = stand_in
        self._stopped = stopped
        self._kept: Collection[Field] = ()
        self.texts = {text: new for text, new in (texts or {}).items() if len(text) >= DISTINCT or " " in text}
        self._distinct = Phrases(text for text in self.texts if len(text) >= DISTINCT)
        self._call_ids: defaultdict[Hashable, set[str | None]] = defaultdict(set)  # by the tool and its arguments
        for call in calls:
            self._call_ids[_hashable([call["name"], call["args"]])].add(call["id"])

    def keeping(self, fields: Collection[Field]) -> "Redaction":
        """Return a redaction that does the same, but leaves these fields as they are."""
        other = copy.copy(self)
        other._kept = fields
        return other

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
        if text in self.texts:
            return self.texts[text]
        if len(text) > DISTINCT:
            for removed in sorted(self._distinct.found_in(text), key=len, reverse=True):
                text = text.replace(removed, self.texts[removed])
        return text

    def _is_removed_call(self, value: dict[Any, Any]) -> bool:
        if not self._call_ids or not isinstance(value.get("args"), dict) or not value["args"]:
            return False
        ids = self._call_ids.get(_hashable([value.get("name"), value["args"]]))
        if ids is None:
            return False
        return value.get("id") is None or _hashable(value["id"]) in ids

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
        changed = self._changed(_attributes(value), depth)
        if not changed:
            return value
        if isinstance(value, BaseModel):
            return value.model_copy(update=changed)
        value = copy.copy(value)
        for name, part in changed.items():
            object.__setattr__(value, name, part)  # it may be frozen
        return value

    def _changed(self, parts: Mapping[Any, Any], depth: int) -> dict[Any, Any]:
        """Return the new value of each part that changes."""
        changed = {}
        for name, part in parts.items():
            if isinstance(part, str) and (name, part) in self._kept:
                continue
            new = self(part, True, depth)
            if new is not part:
                changed[name] = new
        return changed


def messages_within(value: Any) -> list[BaseMessage]:
    """Return every message that the value holds, at any depth, and however it is spelled."""
    found = []

    def note(message: BaseMessage, is_current: bool) -> BaseMessage:
        found.append(message)
        return message

    Redaction(note)(value)
    return found


def texts_within(value: Any, depth: int = 0) -> Iterator[str]:
    """Yield each text that the value holds, at any depth, outside its messages."""
    if isinstance(value, str):
        yield value
    elif not isinstance(value, BaseMessage) and depth <= _DEEPEST and not _as_message(value):
        parts = value if isinstance(value, dict) else _attributes(value)
        for part in value if isinstance(value, list | tuple) else parts.values():
            yield from texts_within(part, depth + 1)


def fields_in(value: Any, depth: int = 0) -> Iterator[Field]:
    """Yield each key or attribute, at any depth, whose whole value is a text. The parts of a message are left out."""
    if isinstance(value, str | BaseMessage) or depth > _DEEPEST or _as_message(value):
        return
    if isinstance(value, list | tuple):
        for part in value:
            yield from fields_in(part, depth + 1)
        return
    parts = value if isinstance(value, dict) else _attributes(value)
    for name, part in parts.items():
        if isinstance(name, str) and isinstance(part, str):
            yield name, part
        else:
            yield from fields_in(part, depth + 1)


def _attributes(value: Any) -> dict[str, Any]:
    """Return the parts of a pydantic model, a dataclass or a `Send`, by name. Any other object has none."""
    if isinstance(value, BaseModel):
        return dict(value)
    if isinstance(value, Send):
        return {"arg": value.arg}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {}


def _hashable(value: object) -> Hashable:
    """Return a key that is equal for equal arguments of a tool."""
    if isinstance(value, dict):
        return frozenset((name, _hashable(part)) for name, part in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    if value is None or isinstance(value, str | int | float):
        return value
    return repr(value)


def _as_message(value: object) -> BaseMessage | None:
    """Return the message that a graph's input spells as a dict, or as a role and a text. Return None for all else."""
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
