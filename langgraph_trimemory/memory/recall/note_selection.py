"""Which notes a request needs: the standing wishes, the rules of its work, who the user is, and what is near."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice

import numpy as np

from langgraph_trimemory.memory.derived.notes.index import VITAL, NoteIndex
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.search.vectors import Floats, Ints, products, softmax, unit

# Cosines between a note and the request.
_NEAR, _NEAR_IF_UNSURE, _NEAR_A_REQUEST = 0.12, 0.2, 0.04
_HEALTH_FIRST, _SURE_FIRST = 0.3, 0.1
_MOST = 80  # of each group; more never fit
_TASTES = 3  # for one request

# A rule shares few words with the request that needs it, but is like the other rules of its trade. So a rule is
# nearer if it seems to be of the request's trade. Then the nearest few rules are *leads*, which search again.
_TRADE_WEIGHT, _RULE_NEAR, _RULE_NEAR_IF_UNSURE = 0.6, 0.18, 0.3
_LEADS, _LIKE_THE_LEADS, _LIKE_THE_LEADS_IF_UNSURE = 8, 0.12, 0.2  # their number, and the least cosine with their mean
_FEW_RULES = 15  # once a request is about work, so many sure rules cost less than to leave out the one that it needs
_LEAD_WEIGHT, _CONFIDENCE_WEIGHT, _NEWER_WEIGHT = 1.0, 0.3, 0.12  # in a rule's worth, beside its nearness


class NoteSelection:
    """A user's notes, as one request sees them. Each list has only notes in force, each in its newest form."""

    def __init__(
        self, index: NoteIndex, asked: Floats, now: datetime, trades: Floats | None = None, member: str | None = None
    ) -> None:
        """`asked` [d] is the request's unit vector, `now` is its time, and `trades` are the gate's.

        What others than `member` have said of themselves in a space is left out.
        """
        self.index, self.now, self._asked, self._trades = index, now, asked, trades
        self._nearness: Floats = np.vecdot(index.vectors, asked)
        self._is_of_others = index.of_others(member)

    def bring_nearer(self, nearness: Floats) -> None:
        """Take for each note this other measure of its nearness [n], where that is the higher."""
        self._nearness = np.maximum(self._nearness, nearness)

    def nearness(self, note: Noted) -> float:
        """Return the cosine between the note and the request."""
        return float(self._nearness[self.index.positions[note]])

    def wishes(self) -> Iterator[Noted]:
        """Yield the instructions for every request, newest first."""
        return self._in_force(self._own(self.index.wishes)[::-1])

    def rules(self) -> Iterator[Noted]:
        """Yield the rules for this request's kind of work, best first, or none if no rule is near it."""
        index, rules = self.index, self.index.rules
        if not len(rules):
            return iter(())
        vectors, is_sure = index.vectors[rules], index.is_sure[rules]
        nearness = self._nearness[rules] + _TRADE_WEIGHT * np.sqrt(self._same_trade(vectors))
        is_near = nearness >= np.where(is_sure, _RULE_NEAR, _RULE_NEAR_IF_UNSURE)
        if not is_near.any():
            return iter(())
        worth = nearness + _CONFIDENCE_WEIGHT * index.confidence[rules]
        leads = np.flatnonzero(is_near)[np.argsort(-worth[is_near], kind="stable")[:_LEADS]]
        likeness = np.vecdot(vectors, unit(vectors[leads].sum(0)))
        worth += _LEAD_WEIGHT * likeness + _NEWER_WEIGHT * np.linspace(0, 1, len(rules), dtype=np.float32)
        wanted = is_near | (likeness >= np.where(is_sure, _LIKE_THE_LEADS, _LIKE_THE_LEADS_IF_UNSURE))
        best_first = np.flatnonzero(is_sure)[np.argsort(-worth[is_sure], kind="stable")]
        wanted[best_first[:_FEW_RULES]] = True
        return self._in_force(rules[wanted][np.argsort(-worth[wanted], kind="stable")])

    def core(self) -> Iterator[Noted]:
        """Yield who the user is and how they live: health first, and then by nearness."""
        worth = self._nearness + _HEALTH_FIRST * self.index.is_vital
        return self._in_force(_by_worth(self._own(self.index.core), worth))

    def tastes(self, *, for_request: bool) -> Iterator[Noted]:
        """Yield the nearest preferences. A request needs less nearness: it seldom names the taste that matters."""
        tastes = self._own(self.index.tastes)
        near = tastes[self._nearness[tastes] >= (_NEAR_A_REQUEST if for_request else _NEAR)]
        return islice(self._in_force(_by_worth(near, self._nearness)), _TASTES)

    def near(self) -> Iterator[Noted]:
        """Yield the facts and preferences that may bear on the request, nearest first."""
        index = self.index
        is_near = self._nearness >= np.where(index.is_sure, _NEAR, _NEAR_IF_UNSURE)
        near = np.flatnonzero(is_near & ~index.is_instruction & ~(index.is_personal & self._is_of_others))
        return self._in_force(_by_worth(near, self._nearness + _SURE_FIRST * index.is_sure))

    def later(self, note: Noted) -> list[Noted]:
        """Return the notes that must be shown with this one, since they may overturn it."""
        return [later for later in self.index.later(note) if not later.has_ended(self.now)]

    def _own(self, positions: Ints) -> Ints:
        """Return those of the positions whose notes no other member has said."""
        return positions[~self._is_of_others[positions]]

    def _same_trade(self, vectors: Floats) -> Floats:
        """Return the probability that each of these notes [n, d] is of the same known trade as the request."""
        if self._trades is None or not self._asked.any():
            return np.zeros(len(vectors), np.float32)
        trades = softmax(products(np.vstack([self._asked, vectors]), self._trades))[:, 1:]
        return np.asarray(np.vecdot(trades[1:], trades[0]), np.float32)

    def _in_force(self, positions: Ints) -> Iterator[Noted]:
        """Yield the newest form of each of these notes once, unless it has ended."""
        seen = set()
        for note in self._newest_forms(positions[: 3 * _MOST].tolist()):
            if note not in seen and not note.has_ended(self.now):
                seen.add(note)
                yield note
            if len(seen) == _MOST:
                return

    def _newest_forms(self, positions: Iterable[int]) -> Iterator[Noted]:
        """Yield what stands for each note. One on health or diet stays when it is superseded, in case that is wrong."""
        for position in positions:
            note = self.index.notes[position]
            yield note if note.subject in VITAL and self.index.is_superseded(note) else self.index.newest_form(note)


def _by_worth(positions: Ints, worth: Floats) -> Ints:
    """Sort the positions by the worth of their notes. Of those that tie, the older leads."""
    return positions[np.argsort(-worth[positions], kind="stable")]
