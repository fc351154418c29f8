"""Shortening a tool's result or a user's message, so that each block which a provider goes by keeps its type."""

import json

from langchain_core.messages import BaseMessage

from langgraph_trimemory.chat.providers.attachments import is_attachment
from langgraph_trimemory.chat.providers.blocks import Block, blocks_in, changed, kind_of, unwrapped
from langgraph_trimemory.chat.providers.clipping import LEAST_ARGUMENT, clipped, clipped_together

# The blocks that answer a call, each with the field that holds the answer.
_ANSWERS = {"tool_result": "content", "custom_tool_call_output": "output", "apply_patch_call_output": "output"}
# The blocks that mean nothing once they are cut.
_WHOLE = ("tool_reference", "tool_search_output", "computer_call_output", "mcp_approval_response")
_WITH_ATTACHMENTS = 200  # characters; content that is cut shorter loses its attachments too


def answered_call(message: BaseMessage) -> str | None:
    """Return the id of the call that the message answers, as a tool's message or with a `tool_result` block."""
    if call_id := vars(message).get("tool_call_id"):
        return str(call_id)
    answers = [unwrapped(block) for block in blocks_in(message.content) if kind_of(block) == "tool_result"]
    return answers[0].get("tool_use_id") if len(answers) == 1 else None


def is_screenshot(message: BaseMessage) -> bool:
    """Return whether the message answers OpenAI's computer tool, and so must be an image or the URL of one."""
    return message.additional_kwargs.get("type") == "computer_call_output"


def shortened_content(content: str | list[str | Block], length: int, mark: str | None) -> str | list[Block]:
    """Return the content with about `length` characters of text. A result's `mark`, if given, replaces all of it."""
    answers, searched, whole, attached, texts = [], [], [], [], []
    for block in blocks_in(content):
        kind = kind_of(block)
        if kind in _ANSWERS:
            answers.append(_shortened_answer(block, length, mark))
        elif kind == "search_result":
            searched.append(block)
        elif kind in _WHOLE or "cachePoint" in unwrapped(block):
            whole.append(block)
        elif is_attachment(block):
            attached.append(block)
        else:
            texts.append(_text_of(block))

    text = "".join(texts)
    if answers or searched:  # what stands beside them is the user's own
        text = clipped(text, max(length, LEAST_ARGUMENT))
    elif texts or attached:
        text = mark or clipped(text, length)
    if attached and length < _WITH_ATTACHMENTS:
        text += "" if text == mark else f"\n[… {len(attached)} attachments left out …]"
        attached = []
    if not (answers or searched or whole or attached):
        return text or "…"
    words = [{"type": "text", "text": text}] if text.strip() else []
    return [*answers, *_shortened_search_results(searched, length, mark), *words, *attached, *whole]


def _shortened_answer(block: Block, length: int, mark: str | None) -> Block:
    """Return the block that answers a call, with its answer shortened."""
    field = _ANSWERS[kind_of(block)]
    answer = unwrapped(block).get(field)
    if not answer or not isinstance(answer, str | list):
        return block
    return changed(block, **{field: shortened_content(answer, length, mark)})


def _shortened_search_results(results: list[Block], length: int, mark: str | None) -> list[Block]:
    """Clip the results as one text. The mark goes inside one, since Claude takes no text beside them in a result."""
    texts = ["".join(map(_text_of, blocks_in(unwrapped(result).get("content") or []))) for result in results]
    shorter = [mark] if mark else clipped_together(texts, length)
    kept = []
    for result, before, after in zip(results, texts, shorter, strict=False):
        if after.strip():
            kept.append(result if after == before else changed(result, content=[{"type": "text", "text": after}]))
    return kept


def _text_of(block: Block) -> str:
    """Return a text block's text, and any other block as JSON."""
    if kind_of(block) in ("text", "input_text"):
        return str(unwrapped(block).get("text", ""))
    return json.dumps(block, ensure_ascii=False, default=str)
