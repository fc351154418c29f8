"""Filling a turn's room: standing wishes and rules, who the user is, the notes that are near, and the best chunks."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, tzinfo
from itertools import islice
from typing import NamedTuple

from langgraph_trimemory.chat.prompt.additions import entry, heading, wish_entry
from langgraph_trimemory.chat.prompt.block import memory_block, wishes_block
from langgraph_trimemory.chat.prompt.counting import TokenCounter, count_text
from langgraph_trimemory.memory.derived.notes.index import VITAL
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.derived.profile.blacklist import Blacklist
from langgraph_trimemory.memory.log.passages import USER
from langgraph_trimemory.memory.recall.quotes import Quote
from langgraph_trimemory.memory.recall.ranking import Ranking

# The most that each takes of the room.
_WISHES_SHARE, _CORE_SHARE, _TASTE_SHARE, _NEAR_SHARE = 0.4, 0.1, 0.1, 0.5
_RULES_SHARE, _RULES_SHARE_FOR_THE_PAST = 0.8, 0.15  # a question about the past needs the room for messages
_UNSURE_SHARE = 0.25  # for sentences that may be rules. They are quoted as data, after the messages that bear
_STRAYS = 5  # chunks in a row that do not bear on the request
_LEAST_SHARE = 60  # tokens; even a small prompt has room for a few notes
_LEAST_QUOTE = 8  # tokens
_WHOLE_SHARE = 1 / 3  # a message that takes less of the remaining room is quoted whole
_WHOLE_CHARACTERS = 9000  # and a longer one never is
_WHOLE_SECTION = 1200  # characters of a document's section, most of which is on other subjects
_MISSES, _NOTE_MISSES = 20, 6  # chunks or notes that do not fit, after which their room counts as full
_NOTES_FETCHED = 8  # at a time


@dataclass(frozen=True)
class Limits:
    """What a turn's choice must keep to."""

    room: float  # tokens for what is new
    reach: float  # tokens for all that is chosen, with what the prompt holds already
    counter: TokenCounter
    blacklist: Blacklist
    zone: tzinfo | None = None
    shown: Collection[int] = ()  # the keys of the messages that the prompt holds whole
    held: Sequence[Quote] = ()  # what earlier turns of the prompt have quoted


@dataclass
class Choice:
    """What a turn adds to its prompt."""

    wishes: list[Quote] = field(default_factory=list)
    quotes: list[Quote] = field(default_factory=list)  # those that can least be spared first
    relevant: list[Quote] = field(default_factory=list)  # all that was chosen, new or held: the search's best first


def choose(ranking: Ranking, limits: Limits) -> Choice:
    """Fill the room. Each quote comes after any that revises it, so cutting from the end leaves nothing outdated."""
    chooser, notes = _Chooser(ranking, limits), ranking.notes
    chooser.add_wishes(notes.wishes(), _WISHES_SHARE)
    rules, is_about_people = list(notes.rules()), ranking.asks_of_past or ranking.names_speaker
    share = _RULES_SHARE_FOR_THE_PAST if is_about_people else _RULES_SHARE
    sure = [rule for rule in rules if rule.is_sure]
    chooser.add_wishes([rule for rule in sure if rule.member is None], share)
    chooser.add_notes([rule for rule in sure if rule.member], share)  # no member gives the others orders
    near: Iterable[Noted] = ()
    if not ranking.names_speaker:  # the notes are of the user, and the question is about one of several people
        near = notes.near()
        chooser.add_notes(notes.core(), _CORE_SHARE)
        chooser.add_notes(notes.tastes(for_request=ranking.asks_for_something), _TASTE_SHARE)
    # Something always scores highest. Once the chunks stop bearing on the request, a near note is the better guess.
    chunks = ranking.best()
    best = chooser.add_chunks(_while_bearing(chunks, ranking))
    chooser.add_notes([rule for rule in rules if not rule.is_sure], min(share, _UNSURE_SHARE))
    chooser.add_notes(near, _NEAR_SHARE)
    best += chooser.add_chunks(chunks)
    relevant = {quote.key: chooser.quotes.get(quote.key, quote) for quote in (*best, *chooser.noted)}
    return Choice(chooser.wishes, list(chooser.quotes.values()), list(relevant.values()))


def _while_bearing(chunks: Iterator[tuple[int, Quote]], ranking: Ranking) -> Iterator[tuple[int, Quote]]:
    """Yield the chunks until several in a row have not borne on the question."""
    strays = 0
    for position, quote in chunks:
        yield position, quote
        strays = 0 if ranking.bears_on_question(position) else strays + 1
        if strays == _STRAYS:
            return


def _add_to(quotes: dict[int, Quote], quote: Quote) -> None:
    """Join the quote to that of the same message, if there is one."""
    earlier = quotes.get(quote.key)
    quotes[quote.key] = earlier.joined(quote) if earlier else quote


class _Offer(NamedTuple):
    """A quote as it stands beside what has been chosen so far. Taking another may change it."""

    quote: Quote
    is_new: bool  # it has text that neither this turn nor an earlier one has quoted
    price: float  # the tokens that it would add, with its day's heading if that is new
    day: str  # that heading


class _Chooser:
    """What has been chosen so far, and the room that is left."""

    def __init__(self, ranking: Ranking, limits: Limits) -> None:
        self._ranking, self._limits = ranking, limits
        self._room = limits.room - count_text(memory_block([], date.min), limits.counter)
        self._reach = limits.reach - (limits.room - self._room)
        self._wishes_room = limits.room  # they need no room for the block of quotes
        self._days: set[str] = set()
        self._has_best = False
        self._held: dict[int, Quote] = {}
        for quote in limits.held:
            _add_to(self._held, quote)
        self._noted_by_key: dict[int, list[Quote]] = {}
        self.noted: list[Quote] = []  # the wishes and notes that were chosen, new or held
        self.wishes: list[Quote] = []
        self.quotes: dict[int, Quote] = {}  # one for each message

    def add_wishes(self, notes: Iterable[Noted], share: float) -> None:
        """Take the instructions that fit in this share of the room and, with those that are held, of the reach."""
        left = min(max(share * self._limits.room, _LEAST_SHARE), self._wishes_room)
        reach, misses = max(share * self._limits.reach, left), 0
        for group in self._with_later(notes):
            prices = {quote: self._wish_price(quote) for quote in group if not self._is_noted(quote)}
            new = [quote for quote in prices if not self._is_held(quote)]
            cost = sum(prices[quote] for quote in new)
            held_cost = sum(prices.values()) - cost
            if new and not self.wishes:
                cost += count_text(wishes_block([]), self._limits.counter)
            if cost > left or cost + held_cost > reach:
                misses += 1
                if misses == _NOTE_MISSES:
                    break
                continue
            self._note(list(prices))
            self.wishes += new
            for quote in new:
                _add_to(self._held, quote)
            left -= cost
            reach -= cost + held_cost
            self._wishes_room -= cost
            self._room -= cost
            self._reach -= cost

    def add_notes(self, notes: Iterable[Noted], share: float) -> None:
        """Take the notes that fit in this share. Those that the prompt holds count too, or each turn would add more."""
        left = max(share * self._limits.room, _LEAST_SHARE)
        misses = 0
        for group in self._with_later(filter(self._allows_note, notes)):
            offers = [self._offer(quote) for quote in group if not self._is_noted(quote)]
            cost = sum(offer.price for offer in offers)
            if cost <= left and self._take(offers):
                self._note([offer.quote for offer in offers])
                left -= cost
                continue
            misses += 1
            if misses == _NOTE_MISSES:
                break

    def add_chunks(self, chunks: Iterable[tuple[int, Quote]]) -> list[Quote]:
        """Take chunks with their revisions until the room is full, and return them, best first."""
        chosen, misses = [], 0
        for position, best in chunks:
            if not self._allows(best):
                continue
            offer = self._offer(best)
            if offer.is_new and offer.price > min(self._room, self._reach):
                misses += 1
                if misses > _MISSES or self._room < _LEAST_QUOTE:
                    break
                continue
            # A model is likeliest to answer from the best chunk.
            revisions = self._ranking.revisions(position, in_any_words=not self._has_best)
            self._has_best = True
            later = [self._offer(quote) for quote in revisions if self._allows(quote)]
            whole = self._whole_if_cheap(best)
            if (whole and self._take([*later, whole])) or self._take([*later, offer]):
                chosen += [best, *(each.quote for each in later)]
            if self._reach <= 0:
                break
        return chosen

    def _with_later(self, notes: Iterable[Noted]) -> Iterator[list[Quote]]:
        """Yield each note that the prompt does not show as a message, after those that may overturn it."""
        later = self._ranking.notes.later
        waiting = (note for note in notes if not self._is_shown(note))
        while groups := [[*later(note), note] for note in islice(waiting, _NOTES_FETCHED)]:
            quotes = self._ranking.note_quotes([note for group in groups for note in group if not self._is_shown(note)])
            for group in groups:
                if group[-1] in quotes:
                    yield [quotes[note] for note in group if note in quotes]

    def _wish_price(self, quote: Quote) -> float:
        """Count the tokens of the quote's line among the wishes."""
        return count_text(f"> {wish_entry(quote)}\n", self._limits.counter)

    def _is_held(self, quote: Quote) -> bool:
        """Return whether an earlier turn, or a wish of this one, has quoted all that the quote does."""
        held = self._held.get(quote.key)
        return held is not None and held.covers(quote)

    def _is_shown(self, note: Noted) -> bool:
        """Return whether the window holds the note's own sentence."""
        return note.is_verbatim and note.message in self._limits.shown

    def _note(self, quotes: Sequence[Quote]) -> None:
        """Record that these wishes or notes were chosen."""
        self.noted += quotes
        for quote in quotes:
            self._noted_by_key.setdefault(quote.key, []).append(quote)

    def _is_noted(self, quote: Quote) -> bool:
        """Return whether a wish or a note that was chosen says all that the quote does."""
        return any(each.covers(quote) for each in self._noted_by_key.get(quote.key, ()))

    def _whole_if_cheap(self, quote: Quote) -> _Offer | None:
        """Offer the whole message, if the quote is only a part of it and the rest costs little."""
        length = len(quote.passage.text)
        if len(quote.text) >= length or length > (_WHOLE_SECTION if quote.passage.citation else _WHOLE_CHARACTERS):
            return None
        whole = self._offer(quote.whole())
        return whole if whole.price <= _WHOLE_SHARE * self._room and self._allows(whole.quote) else None

    def _take(self, offers: Sequence[_Offer]) -> bool:
        """Take all of the offers or none, and return whether they fitted."""
        offers = [offer for offer in offers if offer.quote.key not in self._limits.shown]
        prices = [offer.price for offer in offers if offer.is_new]
        if prices and sum(prices) > self._room:
            return False
        for place, offer in enumerate(offers):
            # One before it may have paid for its heading, or quoted the same message.
            quote, is_new, price, day = self._offer(offer.quote) if place else offer
            if is_new or quote.key not in self.quotes:
                self._reach -= price
            if is_new:
                self._room -= price
                _add_to(self.quotes, quote)
                self._days.add(day)
        return True

    def _offer(self, quote: Quote) -> _Offer:
        """Work out whether the quote is new, and what it would cost."""
        counter, day = self._limits.counter, heading(quote, self._limits.zone)
        chosen, quote = self.quotes.get(quote.key), self._ranking.marked(quote)
        if chosen and chosen.covers(quote):
            return _Offer(quote, False, 0, day)
        is_new = not self._is_held(quote)
        if chosen:
            added = count_text(chosen.joined(quote).text, counter) - count_text(chosen.text, counter)
            return _Offer(quote, is_new, added, day)
        lines = f"> {entry(quote)}\n" if day in self._days else f">> {day}\n> {entry(quote)}\n"
        return _Offer(quote, is_new, count_text(lines, counter), day)

    def _allows(self, quote: Quote) -> bool:
        """Return whether the quote has anything to show, and keeps clear of the banned topics."""
        if quote.passage.concealed and not quote.words.strip():
            return False
        blacklist = self._limits.blacklist
        return not blacklist.topics or blacklist.allows(quote.text, own_words=quote.passage.role == USER)

    def _allows_note(self, note: Noted) -> bool:
        """Return whether the note may be shown. No ban hides one on health or diet."""
        blacklist = self._limits.blacklist
        return not blacklist.topics or note.subject in VITAL or blacklist.allows(note.text, own_words=True)
