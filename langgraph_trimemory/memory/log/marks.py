"""What a message is known by when it comes again, from a client that may have changed its id and its metadata."""

import json
import re
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, ToolMessage

from langgraph_trimemory.memory.log.own_tools import is_search_result

_SURROGATE = re.compile("[\ud800-\udfff]")
_DEEPEST = 100


class Mark(NamedTuple):
    """A message's fingerprint and id. It holds none of the text."""

    key: int  # a hash of role and content. Tombstones store it, so the way to compute it must never change
    id: str | None
    human: bool
    exact_key: int | None = None  # of a message with a lone surrogate: the hash that older tombstones have


def mark(message: BaseMessage) -> Mark:
    """Identify a message by role, text, attachments and tool calls."""
    content = message.content
    kind = type(message)
    # Exact types first: `isinstance` on pydantic models would be most of a warm call's time.
    if type(content) is str and (content.isascii() or not _SURROGATE.search(content)):
        if kind is HumanMessage:
            return Mark(_key("human", content), message.id, True)
        if kind is AIMessage and not message.tool_calls:  # type: ignore[attr-defined]
            return Mark(_key("ai", content), message.id, False)
    role = _role(message)
    text, extras = _split(content)
    if isinstance(message, AIMessage):  # its other blocks are reasoning, which clients drop, and these calls
        extras = [[call["id"], call["name"], call["args"]] for call in message.tool_calls]
    elif isinstance(message, ToolMessage):
        extras.append(message.tool_call_id)
        if is_search_result(message):  # the log keeps no copy of what was found
            text = ""
    return _mark(message, role, text, extras)


def rewritten(logged: Mapping[int, Mark], given: Iterable[Mark]) -> list[int]:
    """Return the rows whose message has come back under its id, and with other content."""
    keys = {each.id: each.key for each in given if each.id is not None}
    return [row for row, its in logged.items() if its.id in keys and keys[its.id] != its.key]


def _mark(message: BaseMessage, role: str, text: str, extras: list[Any]) -> Mark:
    """Return the mark of these parts. A checkpoint gives a lone surrogate back as "?", so both have one key."""
    spelled = _canonical(extras) if extras else ""
    key = _key(role, text, spelled)
    plain_text = text if text.isascii() else _SURROGATE.sub("?", text)
    plain_extras = _canonical(_without_surrogates(extras)) if "\\ud" in spelled else spelled
    if plain_text == text and plain_extras == spelled:
        return Mark(key, message.id, role == "human")
    return Mark(_key(role, plain_text, plain_extras), message.id, role == "human", key)


def _without_surrogates(value: object, depth: int = 0) -> object:
    if isinstance(value, str):
        return _SURROGATE.sub("?", value)
    if depth < _DEEPEST and isinstance(value, list | tuple):
        return [_without_surrogates(item, depth + 1) for item in value]
    if depth < _DEEPEST and isinstance(value, dict):
        return {name: _without_surrogates(item, depth + 1) for name, item in value.items()}
    return value


def _key(role: str, text: str, extras: str = "") -> int:
    spelled = f"{role}\n{extras}\n{text}".encode(errors="surrogatepass")
    return int.from_bytes(blake2b(spelled, digest_size=8).digest())


def _role(message: BaseMessage) -> str:
    if isinstance(message, ChatMessage):
        return {"user": "human", "assistant": "ai"}.get(message.role, message.role)
    return message.type.removesuffix("MessageChunk").lower()


def _split(content: str | list[Any]) -> tuple[str, list[Any]]:
    if isinstance(content, str):
        return str.__str__(content), []
    texts, others = [], []
    for block in content:
        if isinstance(block, str):
            texts.append(block)
        elif block.get("type") == "text":
            texts.append(str(block.get("text", "")))
        else:
            others.append(block)
    return "".join(texts), others


def _canonical(value: object) -> str:
    try:
        return json.dumps(value, sort_keys=True, default=repr)
    except (TypeError, ValueError):  # keys that cannot be sorted, or a cycle
        return repr(value)
    except RecursionError:  # the log will refuse it
        return ""
