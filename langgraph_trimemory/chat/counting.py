"""Counting tokens with no tokenizer."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, get_origin

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import TypeAdapter

TokenCounter = Callable[[list[BaseMessage]], int]

# Tokens for each UTF-8 byte beyond a character's first. A Han character then counts 1, and a Cyrillic one 0.6.
_WIDE = 0.375


def count_tokens(messages: Sequence[BaseMessage]) -> int:
    """`count_tokens_approximately`, plus what it misses: other scripts than Latin, and some tool calls."""
    total = count_tokens_approximately(messages)
    for message in messages:
        text = message.content if isinstance(message.content, str) else str(message.text)
        if isinstance(message, AIMessage) and message.tool_calls:
            calls = repr(message.tool_calls)
            text += calls
            total += 0 if isinstance(message.content, str) else math.ceil(len(calls) / 4)
        total += math.ceil(_surcharge(text))
    return total


def count_text(text: str, counter: TokenCounter) -> float:
    """What the text adds to a message."""
    if counter is count_tokens:
        return len(text) / 4 + _surcharge(text)
    return counter([HumanMessage(text)]) - counter([HumanMessage("")])


def count_schemas(schemas: Iterable[object], counter: TokenCounter) -> int:
    """What tools and output formats take of the prompt."""
    spelled = list(map(_spell, schemas))
    return math.ceil(count_text(json.dumps(spelled, default=str), counter)) if spelled else 0


def _spell(schema: Any) -> object:
    if isinstance(schema, dict):
        return schema
    if isinstance(schema, BaseTool) or (callable(schema) and get_origin(schema) is None):
        return convert_to_openai_tool(schema)
    return TypeAdapter(schema).json_schema()  # a union of output types


def _surcharge(text: str) -> float:
    return 0 if text.isascii() else _WIDE * (len(text.encode(errors="replace")) - len(text))
