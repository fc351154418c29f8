"""What a turn adds to its user message: background, quotes, extracts and standing wishes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, tzinfo
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from langgraph_trimemory.chat.prompt.block import Section, extracts_block, memory_block, wishes_block
from langgraph_trimemory.chat.prompt.extracts import Extract
from langgraph_trimemory.chat.prompt.record import AdditionRecord, SourceRecord
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.passages import Passage, local_day, logged_passage, on_one_line
from langgraph_trimemory.memory.log.placeholders import DELETED_SENTENCE
from langgraph_trimemory.memory.recall.conversation import UNLOGGED, Conversation
from langgraph_trimemory.memory.recall.quotes import Quote, in_time_order, written_quote
from langgraph_trimemory.text.credentials import masked


class Masking(NamedTuple):
    """Hides the credentials in what a thread's prompt takes from elsewhere."""

    thread_id: str | None

    @classmethod
    def of(cls, backend: Backend | None, conversation: Conversation) -> "Masking | None":
        """Return the masking of the conversation's prompts, or None if the application wants none."""
        return cls(conversation.thread_id) if backend and backend.masks_secrets else None

    def quotes(self, quotes: Sequence[Quote]) -> list[Quote]:
        shown = []
        for quote in quotes:
            is_from_here = quote.key >= UNLOGGED or (quote.key > 0 and quote.passage.thread_id == self.thread_id)
            shown.append(quote if is_from_here else replace(quote, is_masked=True))
        return shown

    def sections(self, sections: Sequence[Section]) -> list[Section]:
        return [Section(heading, list(map(masked, entries))) for heading, entries in sections]


@dataclass(frozen=True)
class Addition:
    """What one turn puts at the start of its user message."""

    quotes: Sequence[Quote] = ()  # best first
    wishes: Sequence[Quote] = ()
    background: Sequence[Section] = ()
    background_room: int = 0
    today: date | None = None
    zone: tzinfo | None = None  # in which the quotes are dated
    extracts: Sequence[Extract] = ()  # only at a compaction
    masking: Masking | None = None
    alias: str | None = None  # the name under which the user speaks in spaces
    sources: Sequence[SourceRecord] = ()  # of the background

    @cached_property
    def text(self) -> str:
        """The blocks, as the model reads them. It is empty if there is nothing to add."""
        background, quotes, wishes = self.background, self.quotes, self.wishes
        if self.masking:
            background = self.masking.sections(background)
            quotes, wishes = self.masking.quotes(quotes), self.masking.quotes(wishes)
        blocks = []
        if self.background or self.quotes:
            is_dated = any(quote.passage.created_at for quote in self.quotes)
            sections = [*background, *_by_day(quotes, self.zone)]
            alias = on_one_line(self.alias) if any(quote.passage.space for quote in quotes) else ""
            blocks.append(memory_block(sections, self.today if is_dated else None, alias))
        if self.extracts:
            blocks.append(extracts_block([extract.entry for extract in self.extracts]))
        if self.wishes:
            blocks.append(wishes_block(list(map(wish_entry, in_time_order(wishes)))))
        return "\n".join(blocks)

    def shorter(self) -> "Addition":
        """Return this addition without what can best be spared: its last quote, its background, or its last wish."""
        if self.quotes:
            return replace(self, quotes=self.quotes[:-1])
        if self.background:
            return replace(self, background=(), sources=())
        return replace(self, wishes=self.wishes[:-1])

    def to_record(self) -> AdditionRecord:
        """Return the references from which the same text can be made again."""
        return AdditionRecord(
            quotes=list(map(_reference, self.quotes)),
            wishes=list(map(_reference, self.wishes)),
            extracts=[_reference(extract.quote) for extract in self.extracts],
            background=self.background_room if self.background else 0,
            today=self.today,
            sources=list(self.sources),
            cut=_cuts([*self.quotes, *self.wishes]),
        )


def heading(quote: Quote, zone: tzinfo | None) -> str:
    """Return the day under which the quote stands."""
    created_at = quote.passage.created_at
    return local_day(created_at, zone).isoformat() if created_at else "undated"


def entry(quote: Quote) -> str:
    """Return the quote's line, with its speaker and any space that it is from."""
    passage = quote.passage
    source = f"{passage.speaker} in {passage.space_name}" if passage.space else passage.speaker
    return f"{source}: {quote.text}"


def wish_entry(quote: Quote) -> str:
    """Return the quote's line among the wishes, with any space that it is from."""
    return f"(from {quote.passage.space_name}) {quote.words}" if quote.passage.space else quote.words


def quotes_of(references: Sequence[Sequence[int]], passages: Mapping[int, Passage]) -> list[Quote]:
    """Return the quotes that the references stand for, less those whose messages or notes are gone."""
    quotes = []
    for key, *edges in references:
        if key in passages:
            pairs = list(zip(edges[::2], edges[1::2], strict=False))
            spans = frozenset((start, stop) for start, stop in pairs if start <= stop)
            superseded = frozenset((start, stop) for stop, start in pairs if start < stop)
            quotes.append(Quote(key, passages[key], spans, 0.0, superseded=superseded))
    return quotes


def look_up(keys: Collection[int], conversation: Conversation, backend: Backend | None) -> dict[int, Passage]:
    """Return the passages that have these keys, among those that the conversation's user may see."""
    given = conversation.passages
    passages = {key: given[key - UNLOGGED] for key in keys if 0 <= key - UNLOGGED < len(given)}
    for found in entries_in_view(keys, conversation, backend):
        passages[found.id] = logged_passage(found)
    if backend and conversation.user_id and any(key < 0 for key in keys):
        for owner in (conversation.user_id, *conversation.spaces):
            for note in backend.notes.stored(owner):
                if -note.number in keys and conversation.sees(owner, note.scope):
                    passages[-note.number] = written_quote(note).passage
    return passages


def entries_in_view(keys: Collection[int], conversation: Conversation, backend: Backend | None) -> list[LogEntry]:
    """Return the logged messages that have these keys, among those that the conversation's user may see."""
    if backend is None:
        return []
    entries = []
    for found in backend.log.by_id([key for key in keys if 0 < key < UNLOGGED]):
        is_from_here = found.session_id == conversation.thread_id and found.scope in (None, conversation.scope)
        if found.live and not found.deleted and (is_from_here or conversation.sees(found.user_id, found.scope)):
            entries.append(found)
    return entries


def _by_day(quotes: Sequence[Quote], zone: tzinfo | None) -> list[Section]:
    """Group the quotes under their days, oldest first."""
    sections: list[Section] = []
    for quote in in_time_order(quotes):
        day = heading(quote, zone)
        if not sections or sections[-1].heading != day:
            sections.append(Section(day, []))
        sections[-1].entries.append(entry(quote))
    return sections


def _cuts(quotes: Sequence[Quote]) -> list[list[int]]:
    """Describe each quoted message that has lost a part already, so that a later loss can be told from it."""
    cuts = {}
    for quote in quotes:
        passage = quote.passage
        if passage.concealed or DELETED_SENTENCE in passage.text:
            cuts[quote.key] = [quote.key, len(passage.text), *chain.from_iterable(passage.concealed)]
    return list(cuts.values())


def _reference(quote: Quote) -> list[int]:
    """Return the quote's key, and then the start and the stop of each span. A superseded one is given backwards."""
    reference = [quote.key]
    for span in sorted(quote.spans):
        reference += span
    for start, stop in sorted(quote.superseded):
        reference += (stop, start)
    return reference
