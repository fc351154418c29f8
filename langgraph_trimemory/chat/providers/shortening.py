"""Changed copies of messages, for a prompt. What is left out is always said to be."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from langgraph_trimemory.chat.providers.blocks import Block, blocks_in, kind_of, with_content, without
from langgraph_trimemory.chat.providers.citations import CITATION_FIELDS
from langgraph_trimemory.chat.providers.clipping import clipped, clipped_arguments, clipped_together
from langgraph_trimemory.chat.providers.results import is_screenshot, shortened_content
from langgraph_trimemory.chat.providers.server_tools import with_clipped_results
from langgraph_trimemory.chat.providers.tool_calls import TOOL_CALL_BLOCKS, with_clipped_arguments
from langgraph_trimemory.memory.log.passages import TOOL, passage_of

_CLAUDES_THINKING = ("thinking", "redacted_thinking", "reasoning_content")


def shortened(message: BaseMessage, length: int, tool: str | None = None) -> BaseMessage:
    """Return the message with at most `length` characters of each text. At 0, a result says how to get it again."""
    if isinstance(message, AIMessage):
        return _shortened_reply(message, length)
    if is_screenshot(message):
        return message
    mark = None
    if not length and passage_of(message).role == TOOL:
        again = f"Call {tool or message.name or 'the tool'} again to see it, if that is safe to repeat."
        mark = f"[Result left out to save room. {again}]"
    return with_content(message, shortened_content(message.content, length, mark))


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
    extras = block.get("extras") or {}
    is_standard = block.get("type") == "reasoning" and ("signature" in extras or "redacted_content" in extras)
    return is_standard or block.get("type") in _CLAUDES_THINKING


def _shortened_reply(reply: AIMessage, length: int) -> AIMessage:
    """Clip the reply's text, its server tools' results, and its calls' arguments, which some providers repeat."""
    calls = [{**call, "args": clipped_arguments(call["args"], length)} for call in reply.tool_calls]
    if isinstance(reply.content, str):
        return reply.model_copy(update={"content": clipped(reply.content, length), "tool_calls": calls})
    content = []
    for block in with_clipped_results(_with_clipped_text(blocks_in(reply.content), length), length):
        content.append(with_clipped_arguments(block, length) if kind_of(block) in TOOL_CALL_BLOCKS else block)
    return reply.model_copy(update={"content": content, "tool_calls": calls})


def _with_clipped_text(blocks: list[Block], length: int) -> list[Block]:
    """Clip the text blocks as one text, since a reply that cites has a block for each claim."""
    texts = [str(block.get("text", "")) if block.get("type") == "text" else "" for block in blocks]
    kept = []
    for block, before, after in zip(blocks, texts, clipped_together(texts, length), strict=True):
        if after == before:
            kept.append(block)
        elif after.strip() or "id" in block or "extras" in block:  # reasoning may be tied to its id or its signature
            kept.append(without(block, *CITATION_FIELDS) | {"text": after if after.strip() else "…"})
    return kept
