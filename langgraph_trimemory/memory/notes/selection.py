"""Which notes a request needs: the standing wishes, who the user is, and whatever else is near to it."""

from collections.abc import Iterable, Sequence

import numpy as np

from langgraph_trimemory.memory.notes.note import Noted
from langgraph_trimemory.search.vectors import Floats, unit

VITAL = ("health", "diet")  # to leave one of these out can do harm

_CORE = (*VITAL, "home", "family", "work", "identity")
_ONE_AT_A_TIME = ("home", "work", "diet")  # a later fact on one of these may overturn any earlier one
_ONE_SETTING = ("language", "length")  # of all replies
# Cosines between a note and the request, or between two notes.
_NEAR, _NEAR_IF_UNSURE, _CONDITION_NEAR = 0.12, 0.2, 0.15
_NEAR_A_REQUEST = 0.04
_SAME_SUBJECT, _SAME_SETTING, _LIFTS, _SAME_WORDS = 0.65, 0.33, 0.4, 0.97
_AS_NEAR = 0.2  # how far a condition may be behind the nearest, and still hold
_HEALTH_FIRST, _SURE_FIRST = 0.3, 0.1
_MOST = 60  # of each group; more never fit
_CONDITIONS, _TASTES = 4, 3  # for one request
_LATER = 2  # notes that are shown with an earlier one


class NoteSelection:
    def __init__(self, notes: Iterable[Noted], asked: Floats) -> None:
        """`asked` [d] is the request's unit vector."""
        self._notes = oldest_first(notes)
        packed = np.frombuffer(b"".join(note.vector for note in self._notes), np.int8)
        self._vectors = unit(packed.reshape(len(self._notes), len(asked)).astype(np.float32))
        self._nearness = np.vecdot(self._vectors, asked)
        self._numbers = {note: number for number, note in enumerate(self._notes)}
        self._last_with_text = {note.text: note for note in self._notes}
        self._by_message: dict[int | None, list[Noted]] = {}
        for note in self._notes:
            self._by_message.setdefault(note.message, []).append(note)

    def nearness(self, note: Noted) -> float:
        return float(self._nearness[self._numbers[note]])

    def within(self, message: int, start: int, stop: int) -> list[Noted]:
        """The notes that came from this part of a message."""
        return [note for note in self._by_message.get(message, ()) if note.span[0] < stop and start < note.span[1]]

    def wishes(self) -> list[Noted]:
        """The instructions in force, those that can least be spared first.

        Those for every request lead, newest first. One that is tied to a subject follows if that subject is near.
        """
        instructions = [note for note in self._notes if note.kind == "instruction"]
        general, conditional = [], []
        for note in reversed([note for note in instructions if note.is_sure][-4 * _MOST :]):
            if any(
                self._replaces(later, note) for later in self._after(note, _SAME_SETTING) if later.kind == note.kind
            ):
                continue
            if note.subject != "conditional" or note.message is None:
                general.append(note)
            elif self.nearness(note) >= _CONDITION_NEAR:
                conditional.append(note)
        conditional.sort(key=self.nearness, reverse=True)
        conditional = [note for note in conditional if self.nearness(note) >= self.nearness(conditional[0]) - _AS_NEAR]
        return [*conditional[:1], *general, *conditional[1:_CONDITIONS]][:_MOST]

    def core(self) -> list[Noted]:
        """Who the user is and how they live: health first, and then by nearness."""
        facts = [note for note in self._notes if note.kind == "fact" and note.is_sure]
        core = [
            note for note in facts if note.subject in _CORE or (note.message is None and note.author != "assistant")
        ]
        core.sort(key=lambda note: self.nearness(note) + _HEALTH_FIRST * (note.subject in VITAL), reverse=True)
        return core[:_MOST]

    def tastes(self, *, for_request: bool) -> list[Noted]:
        """The nearest preferences. A request needs less, since it seldom shares a word with the taste that matters."""
        least = _NEAR_A_REQUEST if for_request else _NEAR
        tastes = [note for note in self._notes if note.kind == "preference" and note.is_sure]
        return sorted((note for note in tastes if self.nearness(note) >= least), key=self.nearness, reverse=True)[
            :_TASTES
        ]

    def near(self) -> list[Noted]:
        """The facts and preferences that may bear on the request, nearest first."""
        near = []
        worth = self._nearness + _SURE_FIRST * np.array([note.is_sure for note in self._notes])
        for number in np.argsort(-worth, kind="stable")[: 2 * _MOST].tolist():
            note = self._notes[number]
            is_wish = note.kind == "instruction"
            if not is_wish and self._nearness[number] >= (_NEAR if note.is_sure else _NEAR_IF_UNSURE):
                near.append(note)
        return near[:_MOST]

    def later(self, note: Noted) -> list[Noted]:
        """The newest notes that may overturn this one, without which it is never shown."""
        if note.kind == "instruction":
            later = [each for each in self._after(note, _SAME_SETTING) if each.kind == note.kind]
            return [each for each in later if self._replaces(each, note) or _may_change(each, note)][-_LATER:]
        alike = self._after(note, _SAME_SUBJECT)
        later = [each for each in alike if each.is_sure and (each.kind, each.subject) == (note.kind, note.subject)][-1:]
        if note.kind == "fact" and note.subject in _ONE_AT_A_TIME:
            newer = self._notes[self._numbers[note] + 1 :]
            later += [each for each in newer if each.subject == note.subject and each.is_sure][-1:]
        return list(dict.fromkeys(later))

    def is_repeated(self, note: Noted) -> bool:
        """Whether a later note says the same, and so stands in its place."""
        if self._last_with_text[note.text] is note:
            return False
        return any(later.text == note.text for later in self._after(note, _SAME_WORDS))

    def _after(self, note: Noted, least: float) -> list[Noted]:
        """The later notes whose cosine with this one is at least that."""
        first = self._numbers[note] + 1
        close = np.flatnonzero(np.vecdot(self._vectors[first:], self._vectors[first - 1]) >= least)
        return [self._notes[first + offset] for offset in close.tolist()]

    def _replaces(self, later: Noted, earlier: Noted) -> bool:
        """Where that is not plain, both instructions are shown, and the model is told that the later one holds."""
        if not later.is_sure or later.message == earlier.message is not None:
            return False
        if later.text == earlier.text:
            return True
        if earlier.message is None:  # the application's own rule is for the application to change
            return False
        cosine = float(self._vectors[self._numbers[later]] @ self._vectors[self._numbers[earlier]])
        if later.subject == "lifted":
            return cosine >= _LIFTS and earlier is self._nearest_before(later)
        return later.subject == earlier.subject and later.subject in _ONE_SETTING and cosine >= _SAME_SETTING

    def _nearest_before(self, note: Noted) -> Noted | None:
        number = self._numbers[note]
        cosines = np.vecdot(self._vectors[:number], self._vectors[number])
        earlier = [at for at in range(number) if self._notes[at].kind == note.kind and self._notes[at].is_sure]
        return self._notes[max(reversed(earlier), key=cosines.__getitem__)] if earlier else None


def _may_change(later: Noted, instruction: Noted) -> bool:
    """Whether a sentence that is not surely an instruction, such as "English again, please", may undo one."""
    is_about_it = later.subject in ("lifted", instruction.subject) and instruction.subject != "conditional"
    return not later.is_sure and is_about_it and not later.text.endswith("?")


def oldest_first(notes: Iterable[Noted]) -> list[Noted]:
    """By date if all have one, and otherwise as they came."""
    ordered: Sequence[Noted] = sorted(notes, key=lambda note: (note.message or 0, note.span, note.number))
    if all(note.created_at for note in ordered):
        return sorted(ordered, key=lambda note: note.microseconds)
    return list(ordered)
