"""The blocks in which a reply repeats its `tool_calls`, in Anthropic's, OpenAI's and LangChain's forms."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langgraph_trimemory.chat.providers.blocks import Block, changed, kind_of, unwrapped, without
from langgraph_trimemory.chat.providers.clipping import clipped_arguments

TOOL_CALL_BLOCKS = ("tool_use", "tool_call", "function_call", "custom_tool_call")

_SPELLED = ("partial_json", "arguments")  # the arguments as JSON, which a client sends in preference to the parsed ones


def with_clipped_arguments(block: Block, length: int) -> Block:
    """Return the block of a call, a server tool's too, with each of its arguments cut to about `length` characters."""
    call = unwrapped(block)
    arguments = _arguments_of(call)
    shorter = clipped_arguments(arguments, length)
    if shorter == arguments:
        return block
    if kind_of(block) == "function_call":
        return changed(block, arguments=json.dumps(shorter, ensure_ascii=False))
    block = changed(without(block, *_SPELLED), **{"args" if "args" in call else "input": shorter})
    if isinstance(block.get("extras"), dict):
        block["extras"] = without(block["extras"], *_SPELLED)
    return block


def _arguments_of(call: Mapping[str, Any]) -> object:
    """Return the call's arguments. A custom tool's are a string, and a streamed call may have them only as JSON."""
    if arguments := call.get("input") or call.get("args"):
        return arguments
    for name in _SPELLED:
        with suppress(KeyError, TypeError, ValueError):
            return json.loads(call[name])
    return {}
