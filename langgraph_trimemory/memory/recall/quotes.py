"""What a search finds: a message, or some pieces of one, word for word."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from langgraph_trimemory.memory.derived.index.describing import microseconds
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.log.passages import Passage
from langgraph_trimemory.text.credentials import masked
from langgraph_trimemory.text.pieces import Span

GAP = "[…]"
_SUPERSEDED, _PARTLY_SUPERSEDED = "[superseded]", "[partly superseded]"


@dataclass(frozen=True)
class Quote:
    """Some spans of one message or note. What the log has concealed of them is never shown."""

    key: int  # of its message
    passage: Passage
    spans: frozenset[Span]
    score: float
    note: str | None = None  # the kind of note for which it is quoted
    superseded: frozenset[Span] = frozenset()  # the stretches that a later note has replaced
    is_masked: bool = False  # its credentials are not shown

    @cached_property
    def text(self) -> str:
        """The quoted text, with a mark wherever something is left out, and at the end if any is superseded."""
        whole, text, end = self.passage.text, "", 0
        for start, stop in self._shown:
            if start > end and (start > end + 4 or whole[end:start].strip()):
                text += f" {GAP} " if text else f"{GAP} "
                end = start
            text += self._part(end, stop)
            end = stop
        if end < len(whole):
            text += f" {GAP}"
        if superseded := sum(stop - start for start, stop in self.superseded):
            text += f" {_SUPERSEDED if superseded >= len(self.words.strip()) else _PARTLY_SUPERSEDED}"
        return text

    @property
    def words(self) -> str:
        """The quoted text, with no mark."""
        return " ".join(self._part(start, stop) for start, stop in self._shown)

    def covers(self, other: "Quote") -> bool:
        """Return whether each of the other's spans lies within one of this quote's."""
        return all(any(start <= first and last <= stop for start, stop in self.spans) for first, last in other.spans)

    def with_superseded(self, span: Span) -> "Quote":
        """Return this quote with a mark that says that this stretch of it no longer holds."""
        return replace(self, superseded=self.superseded | {span})

    def whole(self) -> "Quote":
        """Return a quote of the whole message."""
        return replace(self, spans=frozenset([(0, len(self.passage.text))]))

    def joined(self, other: "Quote") -> "Quote":
        """Return this quote with more pieces of the same message."""
        spans, superseded = self.spans | other.spans, self.superseded | other.superseded
        return replace(self, spans=spans, superseded=superseded, note=self.note or other.note)

    @cached_property
    def _shown(self) -> list[Span]:
        """The spans in order, with no overlap, and without what is concealed."""
        shown, position = [], 0
        for start, stop in sorted(self.spans):
            position = max(position, start)
            for first, last in (*self.passage.concealed, (stop, stop)):
                if position < min(first, stop):
                    shown.append((position, min(first, stop)))
                if first < stop:
                    position = max(position, last)
            position = max(position, stop)
        return shown

    def _part(self, start: int, stop: int) -> str:
        return masked(self.passage.text, (start, stop)) if self.is_masked else self.passage.text[start:stop]


def written_quote(note: Noted, score: float = 0.0) -> Quote:
    """Quote a note that is no message's sentence. Its key is below zero, where no message's is."""
    role = "assistant's note" if note.author == "assistant" else "note"
    passage = Passage(note.text, role, None, note.created_at, note.id, note.thread_id)
    passage = replace(passage, space=note.space, member=note.member)
    return Quote(-note.number, passage, frozenset([(0, len(note.text))]), score, note.kind)


def in_time_order(quotes: Iterable[Quote]) -> list[Quote]:
    """Sort the quotes by date if all have one, and otherwise as they came."""
    ordered = sorted(quotes, key=lambda quote: quote.key)
    if all(quote.passage.created_at for quote in ordered):
        ordered.sort(key=lambda quote: microseconds(quote.passage.created_at))
    return ordered
