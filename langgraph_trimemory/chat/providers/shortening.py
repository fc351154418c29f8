"""Changed copies of messages, for a prompt. What is left out is always said to be."""

import json
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langgraph_trimemory.chat.providers.attachments import is_attachment
from langgraph_trimemory.memory.log.passages import passage_of

TOOL_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")  # which repeat a message's `tool_calls`

_WITH_ATTACHMENTS = 200  # characters; a message that is cut shorter loses its attachments too
_CLAUDES_THINKING = ("thinking", "redacted_thinking", "reasoning_content")
_LEAST_ARGUMENT = 120  # characters; a path or a query stays whole


def shortened(message: BaseMessage, length: int, tool: str | None = None) -> BaseMessage:
    """Return the message with at most `length` characters of each text. At 0, a result says how to get it again."""
    if isinstance(message, AIMessage):
        return _shortened_reply(message, length)
    text = passage_of(message).text
    attached = [] if isinstance(message.content, str) else list(filter(is_attachment, message.content))
    if isinstance(message, ToolMessage) and not length:
        again = f"Call {tool or message.name or 'the tool'} again to see it, if that is safe to repeat."
        return message.model_copy(update={"content": f"[Result left out to save room. {again}]"})
    text = _clipped(text, length)
    if attached and length >= _WITH_ATTACHMENTS:
        return message.model_copy(update={"content": [{"type": "text", "text": text or "…"}, *attached]})
    lost = f"\n[… {len(attached)} attachments left out …]" if attached else ""
    return message.model_copy(update={"content": f"{text}{lost}" or "…"})


def with_text_before(message: BaseMessage, text: str) -> BaseMessage:
    """Return the message with this text, and a blank line, ahead of its content."""
    if isinstance(message.content, str):
        return message.model_copy(update={"content": f"{text}\n\n{message.content}"})
    return message.model_copy(update={"content": [{"type": "text", "text": f"{text}\n\n"}, *message.content]})


def detached(reply: BaseMessage) -> BaseMessage:
    """Return the reply without what ties it to the exact prompt that it answered, which no longer precedes it.

    Claude signs each thinking block over all that precedes it. OpenAI's id of a response stands for all that
    preceded it, when a client sends that id in place of the history. Other reasoning is not tied, and must stay.
    """
    if not isinstance(reply, AIMessage):
        return reply
    update: dict[str, Any] = {}
    if str(reply.response_metadata.get("id")).startswith("resp_"):
        update["response_metadata"] = {name: value for name, value in reply.response_metadata.items() if name != "id"}
    if not isinstance(reply.content, str):
        content = [block for block in reply.content if not _is_signed_over_prompt(block, reply)]
        if len(content) < len(reply.content):
            update["content"] = content if content or reply.tool_calls else "…"
    return reply.model_copy(update=update) if update else reply


def _is_signed_over_prompt(block: object, reply: AIMessage) -> bool:
    """Return whether the block is Claude's thinking, in its own form or in LangChain's."""
    if not isinstance(block, dict) or "google" in str(reply.response_metadata.get("model_provider")):
        return False
    if block.get("type") == "non_standard":
        return _is_signed_over_prompt(block.get("value"), reply)
    is_standard = block.get("type") == "reasoning" and "signature" in (block.get("extras") or {})
    return is_standard or block.get("type") in _CLAUDES_THINKING


def _shortened_reply(reply: AIMessage, length: int) -> AIMessage:
    """Clip the reply's text and its calls' arguments, which some providers' content repeats."""
    calls = [{**call, "args": _clipped_values(call["args"], max(length, _LEAST_ARGUMENT))} for call in reply.tool_calls]
    changed = {call["id"]: call for call, before in zip(calls, reply.tool_calls, strict=True) if call != before}
    if isinstance(reply.content, str):
        return reply.model_copy(update={"content": _clipped(reply.content, length), "tool_calls": calls})
    content: list[Any] = []
    for block in reply.content:
        if isinstance(block, str):
            block = _clipped(block, length)
        elif block.get("type") == "text":
            block = {**block, "text": _clipped(block.get("text", ""), length)}
        elif block.get("type") in TOOL_CALL_BLOCKS and (call := changed.get(block.get("call_id") or block.get("id"))):
            block = _with_arguments(block, call["args"])
        content.append(block)
    return reply.model_copy(update={"content": content, "tool_calls": calls})


def _with_arguments(block: dict[str, Any], arguments: object) -> dict[str, Any]:
    """Return the block of a tool call with other arguments, in Anthropic's, LangChain's or OpenAI's form."""
    kept = {name: value for name, value in block.items() if name != "partial_json"}
    if block["type"] == "function_call":
        return kept | {"arguments": json.dumps(arguments, ensure_ascii=False)}
    return kept | {"input" if block["type"] == "tool_use" else "args": arguments}


def _clipped_values(value: Any, length: int) -> Any:
    """Clip each string and each list inside the value to about `length` characters."""
    if isinstance(value, dict):
        return {name: _clipped_values(part, length) for name, part in value.items()}
    if isinstance(value, list):
        kept: list[Any] = []
        size = 0
        for part in value:
            if size > length:
                return [*kept, f"[… clipped: {len(value) - len(kept):,} items left out …]"]
            kept.append(_clipped_values(part, length))
            size += len(str(kept[-1]))
        return kept
    return _clipped(value, length) if isinstance(value, str) else value


def _clipped(text: str, length: int) -> str:
    """Keep `length` characters of the text's start and end, with a mark between them."""
    if len(text) <= length:
        return text
    tail = length // 4
    notice = f"[… clipped: {len(text) - length:,} characters left out …]"
    return f"{text[: length - tail]}\n{notice}\n{text[len(text) - tail :]}"
