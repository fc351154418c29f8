"""What a search finds: a message, or some pieces of one, word for word."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from langgraph_trimemory.memory.recall.passages import Passage
from langgraph_trimemory.text.pieces import Span

GAP = "[…]"

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Quote:
    key: int  # of its message
    passage: Passage
    spans: frozenset[Span]
    score: float

    @property
    def text(self) -> str:
        """With a mark wherever something is left out."""
        text, end = "", 0
        for start, stop in sorted(self.spans):
            if start > end:
                text += f" {GAP} "
            text += self.passage.text[max(start, end) : stop]
            end = max(end, stop)
        return f"{text} {GAP}" if end < len(self.passage.text) else text

    def whole(self) -> "Quote":
        return replace(self, spans=frozenset(self.passage.spans))

    def joined(self, other: "Quote") -> "Quote":
        """With more pieces of the same message."""
        return replace(self, spans=self.spans | other.spans)


def in_time_order(quotes: Iterable[Quote]) -> list[Quote]:
    """By date if all have one, and otherwise as they came."""
    ordered = sorted(quotes, key=lambda quote: quote.key)
    if all(quote.passage.created_at for quote in ordered):
        ordered.sort(key=lambda quote: quote.passage.created_at or _LONG_AGO)
    return ordered
