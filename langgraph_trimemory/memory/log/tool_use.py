"""The calls of tools and the results that a message holds, and whether a result is a failure."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langgraph_trimemory.text.failures import reports_failure


class Call(NamedTuple):
    """A call of a tool, as a reply makes it."""

    id: str | None
    name: str
    arguments: Mapping[str, Any]


class Result(NamedTuple):
    """What a tool gave for one call."""

    call_id: str | None
    text: str
    is_marked_error: bool

    @property
    def has_failed(self) -> bool:
        """Whether it is marked as an error, or reads as one."""
        return self.is_marked_error or reports_failure(self.text)


def calls_in(message: BaseMessage) -> list[Call]:
    """Return the calls that a reply makes, in LangChain's form or else in Anthropic's."""
    if not isinstance(message, AIMessage):
        return []
    if message.tool_calls:
        return [Call(call["id"], call["name"], call["args"]) for call in message.tool_calls]
    calls = []
    for block in _blocks(message, "tool_use"):
        arguments = block.get("input")
        calls.append(Call(block.get("id"), str(block.get("name")), arguments if isinstance(arguments, dict) else {}))
    return calls


def results_in(message: BaseMessage) -> list[Result]:
    """Return the results that a message holds, in LangChain's form or in Anthropic's."""
    is_marked = isinstance(message, ToolMessage) and message.status == "error"
    results = []
    for block in _blocks(message, "tool_result"):
        text = "\n".join(_texts(block.get("content")))
        results.append(Result(block.get("tool_use_id"), text, is_marked or bool(block.get("is_error"))))
    if not results and isinstance(message, ToolMessage):
        results.append(Result(message.tool_call_id, "\n".join(_texts(message.content)), is_marked))
    return results


def _texts(content: Any) -> Iterator[str]:
    """Yield the text of each block of a result, attachments aside."""
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, str):
            yield block
        elif isinstance(block, dict) and block.get("type") in (None, "json"):
            yield json.dumps(block.get("json", block), ensure_ascii=False, default=str)
        elif isinstance(block, dict) and isinstance(text := block.get("text", block.get("output")), str):
            yield text


def _blocks(message: BaseMessage, kind: str) -> list[dict[str, Any]]:
    blocks = [] if isinstance(message.content, str) else message.content
    return [block for block in blocks if isinstance(block, dict) and block.get("type") == kind]
