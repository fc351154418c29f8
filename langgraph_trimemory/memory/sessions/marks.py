"""What a message is known by when it comes again, from a client that may have changed its id and its metadata."""

import json
from hashlib import blake2b
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, ToolMessage

from langgraph_trimemory.memory.sessions.own_tools import is_search_result


class Mark(NamedTuple):
    """It holds none of the text."""

    key: int  # a hash of role and content. Tombstones store it, so the way to compute it must never change
    id: str | None
    human: bool


def mark(message: BaseMessage) -> Mark:
    """Identify a message by role, text, attachments and tool calls."""
    content = message.content
    kind = type(message)
    # Exact types first: `isinstance` on pydantic models would be most of a warm call's time.
    if type(content) is str:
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
    return Mark(_key(role, text, _canonical(extras) if extras else ""), message.id, role == "human")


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
