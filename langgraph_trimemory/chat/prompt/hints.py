"""A hint is an earlier fix, as it is appended to a failed result: its text, and the references that it is made from."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from langgraph_trimemory.chat.prompt.additions import entries_in_view
from langgraph_trimemory.chat.prompt.block import Section, fix_block
from langgraph_trimemory.chat.prompt.counting import count_text
from langgraph_trimemory.chat.prompt.history import History
from langgraph_trimemory.chat.prompt.record import HintRecord, LineRecord
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.episodes.outline import calls_in
from langgraph_trimemory.memory.log.passages import Passage, local_day, logged_passage
from langgraph_trimemory.memory.log.tool_results import results_in
from langgraph_trimemory.memory.recall.conversation import UNLOGGED, Conversation
from langgraph_trimemory.memory.recall.quotes import GAP, Quote
from langgraph_trimemory.memory.recall.retries import spell
from langgraph_trimemory.text.credentials import masked
from langgraph_trimemory.text.error_messages import error_message

_LABELS = {"failed": "call that failed", "worked": "call that succeeded", "error": "its error"}


class Source(NamedTuple):
    """A message that a hint may quote."""

    message: BaseMessage
    passage: Passage
    is_masked: bool  # its credentials are not shown


@dataclass(frozen=True)
class Hint:
    """The block that follows one failed result."""

    record: HintRecord
    text: str
    quotes: Sequence[Quote]  # one for each line, with just the words that are shown

    def appended_to(self, message: BaseMessage) -> BaseMessage:
        """Return the message with this hint at the end of its result. Each of its blocks keeps its type."""
        content, text = message.content, f"\n\n{self.text}"
        if isinstance(content, str):
            return message.model_copy(update={"content": content + text})
        blocks: list[Any] = list(content)
        holders = [(at, name) for at, block in enumerate(blocks) if (name := _field_of_result(block))]
        if self.record.part < len(holders):
            at, name = holders[self.record.part]
            blocks[at] = {**blocks[at], name: _extended(blocks[at].get(name) or "", text)}
        else:
            blocks = _extended(blocks, text)
        return message.model_copy(update={"content": blocks})


def sources_of(
    keys: Collection[int], history: History, conversation: Conversation, backend: Backend | None
) -> dict[int, Source]:
    """Return the messages that have these keys, among those that the conversation's user may recall."""
    sources = {}
    for key in keys:
        if 0 <= key - UNLOGGED < len(history):
            sources[key] = Source(history.messages[key - UNLOGGED], history.passages[key - UNLOGGED], False)
    masks_secrets = backend is not None and backend.masks_secrets
    for entry in entries_in_view(keys, conversation, backend):
        is_masked = masks_secrets and entry.session_id != conversation.thread_id
        sources[entry.id] = Source(entry.message, logged_passage(entry), is_masked)
    return {key: source for key, source in sources.items() if source.passage.is_recalled}


def hint_of(record: HintRecord, sources: Mapping[int, Source], zone: tzinfo | None) -> Hint | None:
    """Return the hint that the record stands for, or None if one of its messages is gone."""
    entries, quotes = [], []
    for line in record.lines:
        source = sources.get(line.key)
        words = None if source is None else _words_of(line, source)
        if source is None or words is None:
            return None
        shown = _shown(words, source, record.width)
        entries.append(f"{_LABELS.get(line.kind, source.passage.speaker)}: {shown}")
        quotes.append(Quote(line.key, replace(source.passage, text=shown), frozenset([(0, len(shown))]), 1.0))
    created_at = quotes[0].passage.created_at
    heading = local_day(created_at, zone).isoformat() if created_at else ""
    if quotes[0].passage.space:
        heading += f" in {quotes[0].passage.space_name}"
    return Hint(record, fix_block(Section(heading, entries), record.left_out), quotes)


def tokens_of_hints(hints: Sequence[Hint], history: History) -> int:
    """Count the tokens that the hints add to a prompt."""
    return sum(math.ceil(count_text(f"\n\n{hint.text}", history.counter)) + 1 for hint in hints)


def _words_of(line: LineRecord, source: Source) -> str | None:
    """Return the whole text of the call, the error or the message that the line refers to."""
    if line.kind == "said":
        return source.passage.quotable_text
    if line.kind == "error":
        results = results_in(source.message)
        return error_message(results[line.part].text).text if line.part < len(results) else None
    calls = calls_in(source.message)
    if line.part >= len(calls):
        return None
    # A path tells more than the start of a file's content, so the short arguments come first.
    arguments = [f"{name}={spell(value)}" for name, value in calls[line.part].arguments.items()]
    return " ".join([calls[line.part].name, *sorted(sorted(arguments), key=len)])


def _shown(words: str, source: Source, width: int) -> str:
    """Return the start of the words. All that a hint quotes passes through here."""
    start = masked(words, (0, width)) if source.is_masked else words[:width]
    return f"{start} {GAP}" if len(words) > width else start


def _field_of_result(block: object) -> str | None:
    """Return the field that holds the result, if the block is a provider's own wrapping of one."""
    kind = block.get("type") if isinstance(block, dict) else None
    return {"tool_result": "content", "custom_tool_call_output": "output"}.get(str(kind))


def _extended(content: Any, text: str) -> Any:
    """Return a string or a list of blocks, with the text at its end."""
    if isinstance(content, list):
        return [*content, {"type": "text", "text": text}]
    return f"{content}{text}"
