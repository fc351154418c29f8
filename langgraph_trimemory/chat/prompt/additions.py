"""What a turn adds to its user message: background, quotes and standing wishes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, tzinfo

from langgraph_trimemory.chat.prompt.block import Section, memory_block, wishes_block
from langgraph_trimemory.chat.prompt.record import AdditionRecord
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.log.passages import Passage, local_day, logged_passage
from langgraph_trimemory.memory.recall.conversation import UNLOGGED, Conversation
from langgraph_trimemory.memory.recall.quotes import Quote, in_time_order, written_quote


@dataclass
class Addition:
    quotes: list[Quote] = field(default_factory=list)  # best first
    wishes: list[Quote] = field(default_factory=list)
    background: list[Section] = field(default_factory=list)
    background_room: int = 0
    today: date | None = None

    def __bool__(self) -> bool:
        return bool(self.background or self.quotes or self.wishes)

    def text(self, zone: tzinfo | None) -> str:
        blocks = []
        if self.background or self.quotes:
            is_dated = any(quote.passage.created_at for quote in self.quotes)
            blocks.append(
                memory_block([*self.background, *_by_day(self.quotes, zone)], self.today if is_dated else None)
            )
        if self.wishes:
            blocks.append(wishes_block([wish.words for wish in in_time_order(self.wishes)]))
        return "\n".join(blocks)

    def record(self) -> AdditionRecord:
        return AdditionRecord(
            quotes=list(map(_reference, self.quotes)),
            wishes=list(map(_reference, self.wishes)),
            background=self.background_room if self.background else 0,
            today=self.today,
        )


def heading(quote: Quote, zone: tzinfo | None) -> str:
    created_at = quote.passage.created_at
    return local_day(created_at, zone).isoformat() if created_at else "undated"


def entry(quote: Quote) -> str:
    return f"{quote.passage.speaker}: {quote.text}"


def quotes_of(references: Sequence[Sequence[int]], passages: Mapping[int, Passage]) -> list[Quote]:
    """Those whose messages or notes are still there."""
    quotes = []
    for key, *edges in references:
        if key in passages:
            spans = frozenset(zip(edges[::2], edges[1::2], strict=False))
            quotes.append(Quote(key, passages[key], spans, 0.0))
    return quotes


def look_up(keys: Collection[int], conversation: Conversation, backend: Backend | None) -> dict[int, Passage]:
    """What these references stand for, of all that the conversation's user may see."""
    given = conversation.passages
    passages = {key: given[key - UNLOGGED] for key in keys if 0 <= key - UNLOGGED < len(given)}
    if backend is None:
        return passages
    for found in backend.log.by_id([key for key in keys if 0 < key < UNLOGGED]):
        is_theirs = conversation.user_id is not None and found.user_id == conversation.user_id
        is_in_view = found.live and not found.deleted and found.scope in (None, conversation.scope)
        if is_in_view and (is_theirs or found.session_id == conversation.thread_id):
            passages[found.id] = logged_passage(found)
    if conversation.user_id and any(key < 0 for key in keys):
        for note in backend.notes.stored(conversation.user_id):
            if note.scope in (None, conversation.scope):
                passages[-note.number] = written_quote(note).passage
    return passages


def _by_day(quotes: Sequence[Quote], zone: tzinfo | None) -> list[Section]:
    sections: list[Section] = []
    for quote in in_time_order(quotes):
        day = heading(quote, zone)
        if not sections or sections[-1].heading != day:
            sections.append(Section(day, []))
        sections[-1].entries.append(entry(quote))
    return sections


def _reference(quote: Quote) -> list[int]:
    return [quote.key, *(edge for span in sorted(quote.spans) for edge in span)]
