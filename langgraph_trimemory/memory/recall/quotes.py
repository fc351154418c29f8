"""What a search finds: a message, or some pieces of one, word for word."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from langgraph_trimemory.memory.derived.index.describing import microseconds
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.log.passages import Passage
from langgraph_trimemory.text.pieces import Span

GAP = "[…]"


@dataclass(frozen=True)
class Quote:
    """Some spans of one message or note."""

    key: int  # of its message
    passage: Passage
    spans: frozenset[Span]
    score: float
    note: str | None = None  # the kind of note for which it is quoted

    @cached_property
    def text(self) -> str:
        """The quoted text, with a mark wherever something is left out."""
        whole, text, end = self.passage.text, "", 0
        for start, stop in sorted(self.spans):
            if start > end and (start > end + 4 or whole[end:start].strip()):
                text += f" {GAP} " if text else f"{GAP} "
                end = start
            text += whole[end:stop]
            end = max(end, stop)
        return f"{text} {GAP}" if end < len(whole) else text

    @property
    def words(self) -> str:
        """The quoted text, with no mark."""
        return " ".join(self.passage.text[start:stop] for start, stop in sorted(self.spans))

    def covers(self, other: "Quote") -> bool:
        """Return whether each of the other's spans lies within one of this quote's."""
        return all(any(start <= first and last <= stop for start, stop in self.spans) for first, last in other.spans)

    def whole(self) -> "Quote":
        """Return a quote of the whole message."""
        return replace(self, spans=frozenset([(0, len(self.passage.text))]))

    def joined(self, other: "Quote") -> "Quote":
        """Return this quote with more pieces of the same message."""
        return replace(self, spans=self.spans | other.spans, note=self.note or other.note)


def written_quote(note: Noted, score: float = 0.0) -> Quote:
    """Quote a note that is no message's sentence. Its key is below zero, where no message's is."""
    role = "assistant's note" if note.author == "assistant" else "note"
    passage = Passage(note.text, role, None, note.created_at, note.id, note.thread_id)
    return Quote(-note.number, passage, frozenset([(0, len(note.text))]), score, note.kind)


def in_time_order(quotes: Iterable[Quote]) -> list[Quote]:
    """Sort the quotes by date if all have one, and otherwise as they came."""
    ordered = sorted(quotes, key=lambda quote: quote.key)
    if all(quote.passage.created_at for quote in ordered):
        ordered.sort(key=lambda quote: microseconds(quote.passage.created_at))
    return ordered
