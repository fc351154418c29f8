"""Which notes a request needs: the standing wishes, who the user is, and whatever else is near to it."""

import numpy as np

from langgraph_trimemory.memory.derived.notes.index import NoteIndex
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.search.vectors import Floats, Ints

# Cosines between a note and the request.
_NEAR, _NEAR_IF_UNSURE, _CONDITION_NEAR = 0.12, 0.2, 0.15
_NEAR_A_REQUEST = 0.04
_AS_NEAR = 0.2  # how far a condition may be behind the nearest, and still hold
_HEALTH_FIRST, _SURE_FIRST = 0.3, 0.1
_MOST = 60  # of each group; more never fit
_CONDITIONS, _TASTES = 4, 3  # for one request


class NoteSelection:
    """A user's notes, as one request sees them."""

    def __init__(self, index: NoteIndex, asked: Floats) -> None:
        """`asked` [d] is the request's unit vector."""
        self.index = index
        self._nearness: Floats = np.vecdot(index.vectors, asked)

    def nearness(self, note: Noted) -> float:
        """Return the cosine between the note and the request."""
        return float(self._nearness[self.index.positions[note]])

    def wishes(self) -> list[Noted]:
        """Return the instructions in force, those that can least be spared first.

        Those for every request lead, newest first. One that is tied to a subject follows if that subject is near.
        """
        general, conditional = [], []
        for note in self.index.in_force:
            if note.subject != "conditional" or note.message is None:
                general.append(note)
            elif self.nearness(note) >= _CONDITION_NEAR:
                conditional.append(note)
        conditional.sort(key=self.nearness, reverse=True)
        conditional = [note for note in conditional if self.nearness(note) >= self.nearness(conditional[0]) - _AS_NEAR]
        return [*conditional[:1], *general, *conditional[1:_CONDITIONS]][:_MOST]

    def core(self) -> list[Noted]:
        """Return who the user is and how they live: health first, and then by nearness."""
        return self._best(self.index.core, self._nearness + _HEALTH_FIRST * self.index.is_vital, _MOST)

    def tastes(self, *, for_request: bool) -> list[Noted]:
        """Return the nearest preferences. A request needs less nearness: it seldom names the taste that matters."""
        least = _NEAR_A_REQUEST if for_request else _NEAR
        return [note for note in self._best(self.index.tastes, self._nearness, _TASTES) if self.nearness(note) >= least]

    def near(self) -> list[Noted]:
        """Return the facts and preferences that may bear on the request, nearest first."""
        near = []
        worth = self._nearness + _SURE_FIRST * self.index.is_sure
        for note in self._best(np.arange(len(worth)), worth, 2 * _MOST):
            if note.kind != "instruction" and self.nearness(note) >= (_NEAR if note.is_sure else _NEAR_IF_UNSURE):
                near.append(note)
        return near[:_MOST]

    def _best(self, positions: Ints, worth: Floats, count: int) -> list[Noted]:
        """Return the notes of most worth among those at these positions.

        Repeated notes tie, and the older one leads. `matching.best_of` would keep any of those that tie for last place.
        """
        order = positions[np.argsort(-worth[positions], kind="stable")]
        return [self.index.notes[position] for position in order[:count].tolist()]
