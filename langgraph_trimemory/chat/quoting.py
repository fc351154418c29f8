"""Filling the room in a prompt with the best chunks, as quotations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from langgraph_trimemory.chat.block import Line
from langgraph_trimemory.chat.counting import TokenCounter, count_text
from langgraph_trimemory.chat.passages import Passage

if TYPE_CHECKING:
    from langgraph_trimemory.chat.ranking import Ranking

_GAP = "[…]"
_WHOLE_SHARE = 1 / 3  # a passage that takes less of the remaining room is quoted whole
_MISSES = 30  # chunks that do not fit, after which the room counts as full
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass
class Quote:
    passage: Passage
    score: float
    order: int  # its place in the corpus
    parts: set[int] = field(default_factory=set)

    @property
    def text(self) -> str:
        """Word for word, with a mark where something is left out."""
        text, end = "", 0
        for start, stop in map(self.passage.spans.__getitem__, sorted(self.parts)):
            text += (f" {_GAP} " if start > end else "") + self.passage.text[start:stop]
            end = stop
        return text + (f" {_GAP}" if end < len(self.passage.text) else "")


def choose(ranking: "Ranking", room: float, counter: TokenCounter, allows: Callable[[str], bool]) -> list[Quote]:
    """Best first, and each after any that revises it, so that cutting from the end leaves nothing outdated."""
    pieces = ranking.corpus.pieces
    quotes: dict[Passage, Quote] = {}
    days: set[str] = set()
    misses = 0

    def price(passage: Passage, text: str) -> float:
        if passage in quotes:
            return count_text(f" {_GAP} {text}", counter)
        heading = "" if _day(passage) in days else f">> {_day(passage) or 'undated'}\n"
        gaps = "" if len(text) == len(passage.text) else f" {_GAP} " * 2
        return count_text(f"{heading}> {passage.speaker}: {text}{gaps}\n", counter)

    def is_new(index: int) -> bool:
        passage, at, _ = pieces[index]
        return passage not in quotes or at not in quotes[passage].parts

    for best in filter(is_new, ranking.best(allows)):
        if price(pieces[best].passage, pieces[best].text) > room:
            if (misses := misses + 1) > _MISSES:
                break
            continue
        group = [index for index in ranking.revisions(best) if is_new(index) and allows(pieces[index].text)] + [best]
        needed = sum(price(pieces[index].passage, pieces[index].text) for index in group)
        for index in group if needed <= room else ():
            passage, at, _ = pieces[index]
            parts, cost = {at}, price(passage, pieces[index].text)
            if passage not in quotes and 1 < len(passage.spans) < 20 and allows(passage.text):
                whole = price(passage, passage.text)
                if whole <= _WHOLE_SHARE * (room - needed + cost):
                    parts, cost = set(range(len(passage.spans))), whole
            quotes.setdefault(passage, Quote(passage, float(ranking.scores[index]), index)).parts |= parts
            days.add(_day(passage))
            room -= cost
    return list(quotes.values())


def in_time_order(quotes: Sequence[Quote]) -> list[Quote]:
    """By date if all have one, and otherwise as they came."""
    dated = all(quote.passage.created_at for quote in quotes)
    return sorted(quotes, key=lambda quote: ((dated and quote.passage.created_at) or _LONG_AGO, quote.order))


def lines(quotes: Sequence[Quote]) -> list[Line]:
    return [Line(_day(each.passage), f"{each.passage.speaker}: {each.text}") for each in in_time_order(quotes)]


def _day(passage: Passage) -> str:
    return passage.created_at.date().isoformat() if passage.created_at else ""
