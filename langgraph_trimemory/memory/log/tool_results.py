"""The results of tools that a message holds, and whether each is a failure."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, ToolMessage

from langgraph_trimemory.text.failures import reports_failure


class Result(NamedTuple):
    """What a tool gave for one call."""

    call_id: str | None
    text: str
    is_marked_error: bool

    @property
    def has_failed(self) -> bool:
        """Whether it is marked as an error, or reads as one."""
        return self.is_marked_error or reports_failure(self.text)


def results_in(message: BaseMessage) -> list[Result]:
    """Return the results that a message holds, in LangChain's form or in Anthropic's."""
    is_marked = isinstance(message, ToolMessage) and message.status == "error"
    results = []
    for block in [] if isinstance(message.content, str) else message.content:
        if isinstance(block, dict) and block.get("type") == "tool_result":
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
