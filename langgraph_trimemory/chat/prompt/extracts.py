"""What a prompt keeps of a message that a compaction has dropped or clipped, and how that is shown and recorded."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from langchain_core.messages import AIMessage

from langgraph_trimemory.chat.prompt.fragments import condensed
from langgraph_trimemory.chat.prompt.history import History
from langgraph_trimemory.memory.log.passages import TOOL
from langgraph_trimemory.memory.recall.quotes import Quote
from langgraph_trimemory.text.pieces import Span

_CALL_CHARACTERS = 100


class Extract(NamedTuple):
    """Some spans of one of the call's messages."""

    source: str  # the speaker, or the call that gave this result
    quote: Quote  # its key is the message's index, and its spans are in the condensed text

    @property
    def entry(self) -> str:
        """The line that shows it."""
        return f"{self.source}: {self.quote.text}"

    def repeats_call(self, history: History) -> bool:
        """Return whether its source says all that the message before it does, which is to call one tool."""
        before = history.messages[self.quote.key - 1]
        is_bare_call = isinstance(before, AIMessage) and len(before.tool_calls) == 1 and not before.text
        return is_bare_call and self.quote.passage.role == TOOL and not self.source.endswith("…")


def extract(history: History, index: int, spans: Iterable[Span]) -> Extract:
    """Return these spans of the message at this index, with those that touch made one."""
    merged: list[Span] = []
    for start, stop in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
        elif start < stop:
            merged.append((start, stop))
    passage = history.passages[index]
    quote = Quote(index, replace(passage, text=condensed(passage.text)), frozenset(merged), 0.0)
    return Extract(source_of(history, index), quote)


def extracts_of(references: Sequence[Sequence[int]], history: History) -> list[Extract]:
    """Return the extracts that the references stand for, less any of a message that is gone or must not be quoted."""
    extracts = []
    for index, *edges in references:
        if 0 <= index < len(history) and history.passages[index].is_recalled:
            extracts.append(extract(history, index, zip(edges[::2], edges[1::2], strict=False)))
    return extracts


def source_of(history: History, index: int) -> str:
    """Say where the message came from. A result means little without its call, which may name the file or the order."""
    passage = history.passages[index]
    if passage.role != TOOL:
        return passage.speaker
    call = history.call_of(index)
    if call is None:
        return "result of a tool"
    spelled = f"{call['name']} {condensed(json.dumps(call['args'], ensure_ascii=False, default=str))}"
    return f"result of {spelled[:_CALL_CHARACTERS]}{'…' * (len(spelled) > _CALL_CHARACTERS)}"
