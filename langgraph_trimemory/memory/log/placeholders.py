"""What stands in a thread for a message that was removed. It keeps the role, the id and the pairing of tool calls."""

from collections.abc import Collection
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langgraph_trimemory.compat.authorship import SOURCE
from langgraph_trimemory.memory.log.own_tools import NAMES, is_wordless_forget

DELETED, EXPIRED = "[This message was deleted.]", "[This message has expired.]"
DELETED_SENTENCE = "[deleted]"
DELETED_CALL = "deleted_call"  # the name of no tool

_KEPT_ARGUMENTS = (SOURCE,)  # who wrote it
_KEPT_METADATA = ("created_at", "trimemory_prompt")  # its date, and references that hold no text


def placeholder(message: BaseMessage, text: str = DELETED) -> BaseMessage:
    fields: dict[str, Any] = {
        "content": _empty_results(message, text) or text,
        "additional_kwargs": _only(message.additional_kwargs, _KEPT_ARGUMENTS),
        "response_metadata": _only(message.response_metadata, _KEPT_METADATA),
    }
    if isinstance(message, AIMessage):
        fields["tool_calls"] = [{**call, "args": {}} for call in message.tool_calls]
        fields["invalid_tool_calls"] = [{**call, "args": "", "error": None} for call in message.invalid_tool_calls]
        if hasattr(message, "tool_call_chunks"):
            fields["tool_call_chunks"] = []
    elif isinstance(message, ToolMessage):
        fields["artifact"] = None
    fields |= dict.fromkeys(message.model_extra or ())
    return message.model_copy(update=fields)


def is_placeholder(message: BaseMessage) -> bool:
    content = message.content
    if isinstance(content, str):
        return content in (DELETED, EXPIRED)
    return bool(content) and content in (_empty_results(message, DELETED), _empty_results(message, EXPIRED))


def without_sentence(message: BaseMessage, sentence: str) -> BaseMessage:
    """Return the message with a mark in place of the sentence. Its attachments stay."""
    text = message.text.replace(sentence, DELETED_SENTENCE)
    if isinstance(message.content, str):
        return message.model_copy(update={"content": text})
    attachments = [block for block in message.content if isinstance(block, dict) and block.get("type") != "text"]
    return message.model_copy(update={"content": [{"type": "text", "text": text}, *attachments]})


def without_own_calls(message: BaseMessage) -> BaseMessage:
    """Return a placeholder that keeps any calls of the application's tools whole, as they may yet run."""
    blank = placeholder(message)
    if not isinstance(message, AIMessage):
        return blank
    calls = []
    for call in message.tool_calls:
        is_blanked = call["name"] in NAMES and not is_wordless_forget(call)
        calls.append({**call, "args": {}} if is_blanked else call)
    if all(call["name"] in NAMES for call in calls):
        return blank.model_copy(update={"tool_calls": calls})
    return blank.model_copy(update={"content": DELETED_SENTENCE if message.text else "", "tool_calls": calls})


def with_calls_stopped(message: BaseMessage, call_ids: Collection[str | None]) -> BaseMessage:
    """Return the message with these calls renamed. Without its arguments, one would run on the tool's defaults."""
    if not isinstance(message, AIMessage) or not call_ids:
        return message
    calls = [{**call, "name": DELETED_CALL} if call["id"] in call_ids else call for call in message.tool_calls]
    return message.model_copy(update={"tool_calls": calls})


def _empty_results(message: BaseMessage, text: str) -> list[Any]:
    """Anthropic's own format puts a tool's result in a user message, where it must stay paired with its call."""
    blocks = [] if isinstance(message.content, str) else message.content
    results = [block for block in blocks if isinstance(block, dict) and block.get("type") == "tool_result"]
    return [{"type": "tool_result", "tool_use_id": block.get("tool_use_id"), "content": text} for block in results]


def _only(values: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: values[name] for name in names if name in values}
