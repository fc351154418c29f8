"""Filling the room in a prompt with the best chunks, as quotations."""

from collections.abc import Callable, Sequence

from langgraph_trimemory.chat.block import Section
from langgraph_trimemory.chat.counting import TokenCounter, count_text
from langgraph_trimemory.memory.recall.quotes import GAP, Quote, in_time_order
from langgraph_trimemory.memory.recall.ranking import Ranking

_WHOLE_SHARE = 1 / 3  # a message that takes less of the remaining room is quoted whole
_WHOLE_CHARACTERS = 9000  # and a longer one never is
_MISSES = 30  # chunks that do not fit, after which the room counts as full


class _Selection:
    """The quotes chosen so far, one for each message, and the room that they leave."""

    def __init__(self, room: float, counter: TokenCounter) -> None:
        self.room = room
        self.quotes: dict[int, Quote] = {}
        self._counter = counter
        self._days: set[str] = set()

    def lacks(self, quote: Quote) -> bool:
        return quote.key not in self.quotes or not quote.spans <= self.quotes[quote.key].spans

    def price(self, quote: Quote) -> float:
        if quote.key in self.quotes:
            return count_text(quote.text.removesuffix(GAP), self._counter)
        heading = "" if _day(quote) in self._days else f">> {_day(quote)}\n"
        return count_text(f"{heading}> {_entry(quote)}\n", self._counter)

    def add(self, quote: Quote) -> None:
        self.room -= self.price(quote)
        self.quotes[quote.key] = self.quotes.get(quote.key, quote).joined(quote)
        self._days.add(_day(quote))


def choose(ranking: Ranking, room: float, counter: TokenCounter, allows: Callable[[str], bool]) -> list[Quote]:
    """Best first, and each after any that revises it, so that cutting from the end leaves nothing outdated."""
    selection, misses = _Selection(room, counter), 0
    for position, best in ranking.best():
        if not selection.lacks(best) or not allows(best.text):
            continue
        if selection.price(best) > selection.room:
            misses += 1
            if misses > _MISSES:
                break
            continue
        revisions = [quote for quote in ranking.revisions(position) if selection.lacks(quote) and allows(quote.text)]
        spare = selection.room - sum(map(selection.price, [*revisions, best]))
        if spare < 0:
            continue
        for quote in revisions:
            selection.add(quote)
        if best.key not in selection.quotes and len(best.passage.text) < _WHOLE_CHARACTERS:
            is_cheap = selection.price(best.whole()) <= _WHOLE_SHARE * selection.room
            if is_cheap and allows(best.passage.text):
                best = best.whole()
        selection.add(best)
    return list(selection.quotes.values())


def sections(quotes: Sequence[Quote]) -> list[Section]:
    """The quotes under their dates, oldest first."""
    by_day: list[Section] = []
    for quote in in_time_order(quotes):
        if not by_day or by_day[-1].heading != _day(quote):
            by_day.append(Section(_day(quote), []))
        by_day[-1].entries.append(_entry(quote))
    return by_day


def _entry(quote: Quote) -> str:
    return f"{quote.passage.speaker}: {quote.text}"


def _day(quote: Quote) -> str:
    created_at = quote.passage.created_at
    return created_at.date().isoformat() if created_at else "undated"
