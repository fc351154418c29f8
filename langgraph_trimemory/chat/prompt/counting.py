"""Counting tokens with no tokenizer."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, get_origin

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, TypeAdapter

from langgraph_trimemory.chat.providers.attachments import attachment_tokens, is_attachment
from langgraph_trimemory.chat.providers.blocks import kind_of
from langgraph_trimemory.chat.providers.results import is_screenshot
from langgraph_trimemory.chat.providers.tool_calls import TOOL_CALL_BLOCKS

TokenCounter = Callable[[list[BaseMessage]], int]

# Tokens for each UTF-8 byte beyond a character's first. A Han character then counts 1, and a Cyrillic one 0.6.
_WIDE = 0.375
_OPAQUE = {"signature", "thought_signature", "encrypted_content", "encrypted_index", "redacted_content"}
_ENCRYPTED_TEXT = ("web_search_result", "advisor_redacted_result")  # the model reads these, so their length counts


def count_tokens(messages: Sequence[BaseMessage]) -> int:
    """Count as `count_tokens_approximately` does, corrected for other scripts, attachments and signatures."""
    total = 0
    for message in messages:
        if isinstance(message.content, str) and is_screenshot(message):
            message = message.model_copy(update={"content": [{"type": "input_image", "image_url": message.content}]})
        if not isinstance(message.content, str):
            message, attached = _as_text(message)
            total += attached
        calls = repr(message.tool_calls) if isinstance(message, AIMessage) and message.tool_calls else ""
        total += count_tokens_approximately([message]) + math.ceil(_surcharge(f"{message.content}{calls}"))
    return total


def count_text(text: str, counter: TokenCounter) -> float:
    """Count the tokens that the text adds to a message."""
    if counter is count_tokens:
        return len(text) / 4 + _surcharge(text)
    return counter([HumanMessage(text)]) - counter([HumanMessage("")])


def spell_schemas(schemas: Iterable[object]) -> str:
    """Return tools and output formats as JSON, much as a provider is sent them."""
    spelled = list(map(_spell, schemas))
    return json.dumps(spelled, default=str) if spelled else ""


def _as_text(message: BaseMessage) -> tuple[BaseMessage, int]:
    """Return the message with what a model reads of its blocks as its content, and the tokens of its attachments."""
    attachments: list[Mapping[str, object]] = []

    def readable(value: Any) -> Any:
        if is_attachment(value):
            attachments.append(value)
            return None
        if isinstance(value, Mapping) and value.get("type") not in _ENCRYPTED_TEXT:
            return {name: readable(part) for name, part in value.items() if name not in _OPAQUE}
        return list(map(readable, value)) if isinstance(value, list) else value

    texts, has_calls = [], bool(getattr(message, "tool_calls", None))
    for block in message.content:
        if isinstance(block, str):
            texts.append(block)
        elif block.get("type") == "text":
            texts.append(str(block.get("text", "")))
        elif kind_of(block) == "redacted_thinking" or (has_calls and kind_of(block) in TOOL_CALL_BLOCKS):
            continue
        elif rest := readable(block):
            texts.append(repr(rest))
    return message.model_copy(update={"content": "".join(texts)}), sum(map(attachment_tokens, attachments))


def _spell(schema: Any) -> object:
    """Return one tool or output format as a value that JSON can hold."""
    if isinstance(schema, dict):
        return schema
    if isinstance(schema, BaseTool) or (callable(schema) and get_origin(schema) is None):
        return convert_to_openai_tool(schema)
    if isinstance(schema, BaseModel):  # a provider's own kind of tool
        return schema.model_dump(exclude_none=True)
    if get_origin(schema) is None:
        return repr(schema)
    return TypeAdapter(schema).json_schema()  # a union of output types


def _surcharge(text: str) -> float:
    """Count the tokens that text in other scripts than Latin takes beyond one for four characters."""
    return 0 if text.isascii() else _WIDE * (len(text.encode(errors="replace")) - len(text))
