"""Tools that the provider runs, such as Claude's web search. Their calls and their results are both in replies.

A result may come in a later reply than its call: after `pause_turn`, or when the server's code calls the agent's own
tools, each of which names that code's call as its `caller`. A provider refuses either without the call.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from langgraph_trimemory.chat.providers.blocks import Block, blocks_in, kind_of, unwrapped, without
from langgraph_trimemory.chat.providers.clipping import clipped
from langgraph_trimemory.chat.providers.tool_calls import with_clipped_arguments

_CALLS = ("server_tool_use", "mcp_tool_use", "server_tool_call")
# Gemini's result, and OpenAI's blocks that hold both a call and its result. The others end in "tool_result".
_OTHER_RESULTS = ("code_execution_result", "code_interpreter_call", "file_search_call", "mcp_call")
_TEXT_FIELDS = ("text", "content", "output", "stdout", "stderr", "logs", "lines", "code_execution_result")
# What is encrypted cannot be cut. By its type: its field, and the type and the field of the same result in plain text.
_PLAIN_FORMS = {
    "encrypted_code_execution_result": ("encrypted_stdout", "code_execution_result", "stdout"),
    "advisor_redacted_result": ("encrypted_content", "advisor_result", "text"),
}
_LEFT_OUT = "[… left out to save room …]"
_PAGES_LEFT_OUT = "[… {count} pages that a web search found are left out to save room …]"
_MOVED_ARGUMENT = 400  # characters that are left of each argument of a call that moves to a later reply


def server_calls(message: BaseMessage) -> dict[str, Block]:
    """Return the reply's calls of server tools, by their ids."""
    calls = {}
    for block in _blocks_of_reply(message):
        if kind_of(block) in _CALLS:
            calls[str(unwrapped(block).get("id"))] = block
    return calls


def awaited_calls(message: BaseMessage) -> list[str]:
    """Return the ids of the server tools' calls that this reply goes on with, but does not hold."""
    ids = []
    for block in map(unwrapped, _blocks_of_reply(message)):
        caller = block.get("caller") or (block.get("extras") or {}).get("caller")
        if isinstance(caller, dict) and caller.get("tool_id"):
            ids.append(str(caller["tool_id"]))
        if answered := _answered_call(block):
            ids.append(answered)
    own = server_calls(message) if ids else {}
    return [each for each in dict.fromkeys(ids) if each not in own]


def moved_calls(kept: Mapping[int, BaseMessage], calls: Mapping[str, Block]) -> dict[int, list[Block]]:
    """Return the calls that each kept reply must start with, because the replies that made them are left out."""
    moved: dict[int, list[Block]] = {}
    sent: set[str] = set()
    for index, message in kept.items():
        for awaited in awaited_calls(message):
            if awaited in calls and awaited not in sent:
                moved.setdefault(index, []).append(with_clipped_arguments(calls[awaited], _MOVED_ARGUMENT))
                sent.add(awaited)
        sent.update(server_calls(message))
    return moved


def with_clipped_results(blocks: list[Block], length: int) -> list[Block]:
    """Return a reply's blocks with each server tool's result, and the call that it ends, cut to `length` characters.

    A call with no result here stays whole, since the server may have yet to run it.
    """
    ended = {_answered_call(unwrapped(block)) for block in blocks} - {None}
    shorter = []
    for block in blocks:
        if _is_result(block):
            block = _clipped_result(block, length)
        elif kind_of(block) in _CALLS and unwrapped(block).get("id") in ended:
            block = with_clipped_arguments(block, length)
        shorter.append(block)
    if lost := _count_pages(blocks) - _count_pages(shorter):
        # Results that end an earlier reply's calls stay first, and only a result may precede a system message.
        place = next((at for at, block in enumerate(shorter) if not _is_result(block)), len(shorter))
        shorter.insert(place, {"type": "text", "text": _PAGES_LEFT_OUT.format(count=lost)})
    return shorter


def _blocks_of_reply(message: BaseMessage) -> list[Block]:
    """Return the message's blocks if it is a reply that has any."""
    if isinstance(message.content, str) or not isinstance(message, AIMessage):
        return []
    return blocks_in(message.content)


def _is_result(block: Block) -> bool:
    """Return whether this block of a reply holds what a server tool gave."""
    return kind_of(block).endswith("tool_result") or kind_of(block) in _OTHER_RESULTS


def _answered_call(block: Block) -> str | None:
    """Return the id of the call whose result this block is, if it is one."""
    answered = block.get("tool_use_id") or block.get("tool_call_id")
    return str(answered) if answered and _is_result(block) else None


def _clipped_result(value: Any, length: int, field: str = "") -> Any:
    """Clip the texts at any depth of a result, and leave its ids, types and links as they are."""
    if isinstance(value, str):
        return clipped(value, length) if field in _TEXT_FIELDS else value
    if isinstance(value, list):
        if all(kind_of(part) == "web_search_result" for part in blocks_in(value)):
            return _first_pages(value, length)
        return [_clipped_result(part, length // len(value), field) for part in value]
    if not isinstance(value, dict):
        return value
    if field == "source" and isinstance(value.get("data"), str) and len(value["data"]) > length:  # a fetched document
        text = clipped(value["data"], length) if value.get("type") == "text" else _LEFT_OUT
        return {"type": "text", "media_type": "text/plain", "data": text}
    shorter = {name: _clipped_result(part, length, name) for name, part in value.items()}
    if kind_of(value) in _PLAIN_FORMS:
        encrypted, kind, plain = _PLAIN_FORMS[kind_of(value)]
        if len(value.get(encrypted, "")) > length:
            return without(shorter, encrypted) | {"type": kind, plain: _LEFT_OUT}
    return shorter


def _first_pages(pages: Iterable[Block], length: int) -> list[Block]:
    """Return as many of a search's first pages as have `length` characters. Each is encrypted, and so stays whole."""
    kept = []
    for page in pages:
        length -= len(str(page))
        if length < 0:
            break
        kept.append(page)
    return kept


def _count_pages(value: object) -> int:
    """Count the pages that web searches found, at any depth."""
    if isinstance(value, dict):
        return 1 if value.get("type") == "web_search_result" else sum(map(_count_pages, value.values()))
    return sum(map(_count_pages, value)) if isinstance(value, list) else 0
