"""A user's notes in order, and which of them overturn which. No request changes that, so turns share it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.search.vectors import Ints, unit

VITAL = ("health", "diet")  # to leave one of these out can do harm

_CORE = (*VITAL, "home", "family", "work", "identity")
_ONE_AT_A_TIME = ("home", "work", "diet")  # a later fact on one of these may overturn any earlier one
_ONE_SETTING = ("language", "length")  # of all replies
_SAME_SUBJECT, _SAME_SETTING, _LIFTS, _SAME_WORDS = 0.65, 0.33, 0.4, 0.97  # cosines between two notes
_INSTRUCTIONS = 240  # the newest so many may be in force
_LATER = 2  # notes that are shown with an earlier one


class NoteIndex:
    """A note's *position* is its place in `notes`, and in each array."""

    def __init__(self, notes: Sequence[Noted], width: int) -> None:
        self.unsorted, self.width = list(notes), width
        self.notes = oldest_first(notes)
        self.positions = {note: position for position, note in enumerate(self.notes)}
        packed = np.frombuffer(b"".join(note.vector for note in self.notes), np.int8)
        self.vectors = unit(packed.reshape(len(self.notes), width).astype(np.float32))
        self.is_sure = np.array([note.is_sure for note in self.notes], bool)
        self.is_vital = np.array([note.subject in VITAL for note in self.notes], bool)
        self.core = self._sure_where(_is_core)
        self.tastes = self._sure_where(lambda note: note.kind == "preference")
        self._last_with_text = {note.text: note for note in self.notes}
        self._by_message: dict[int | None, list[Noted]] = {}
        for note in self.notes:
            self._by_message.setdefault(note.message, []).append(note)
        self._later: dict[Noted, list[Noted]] = {}

    def extended(self, notes: Sequence[Noted]) -> "NoteIndex":
        return NoteIndex([*self.unsorted, *notes], self.width) if notes else self

    def within(self, message: int, start: int, stop: int) -> list[Noted]:
        """The notes that came from this part of a message."""
        return [note for note in self._by_message.get(message, ()) if note.span[0] < stop and start < note.span[1]]

    @cached_property
    def in_force(self) -> list[Noted]:
        """The instructions that no later one replaces, newest first."""
        instructions = [note for note in self.notes if note.kind == "instruction" and note.is_sure]
        in_force = []
        for note in reversed(instructions[-_INSTRUCTIONS:]):
            if not any(self._replaces(later, note) for later in self._later_instructions(note)):
                in_force.append(note)
        return in_force

    def later(self, note: Noted) -> list[Noted]:
        """The newest notes that may overturn this one, without which it is never shown."""
        if note not in self._later:
            self._later[note] = self._find_later(note)
        return self._later[note]

    def is_repeated(self, note: Noted) -> bool:
        """Whether a later note says the same, and so stands in its place."""
        if self._last_with_text[note.text] is note:
            return False
        return any(later.text == note.text for later in self._after(note, _SAME_WORDS))

    def _sure_where(self, holds: Callable[[Noted], bool]) -> Ints:
        return np.flatnonzero(self.is_sure & np.array([holds(note) for note in self.notes], bool))

    def _find_later(self, note: Noted) -> list[Noted]:
        if note.kind == "instruction":
            later = self._later_instructions(note)
            return [each for each in later if self._replaces(each, note) or _may_change(each, note)][-_LATER:]
        alike = self._after(note, _SAME_SUBJECT)
        later = [each for each in alike if each.is_sure and (each.kind, each.subject) == (note.kind, note.subject)][-1:]
        if note.kind == "fact" and note.subject in _ONE_AT_A_TIME:
            newest = self._newest_by_subject.get(note.subject, note)
            if self.positions[newest] > self.positions[note]:
                later.append(newest)
        return list(dict.fromkeys(later))

    @cached_property
    def _newest_by_subject(self) -> dict[str, Noted]:
        return {note.subject: note for note in self.notes if note.is_sure}

    def _later_instructions(self, note: Noted) -> list[Noted]:
        return [later for later in self._after(note, _SAME_SETTING) if later.kind == "instruction"]

    def _after(self, note: Noted, least: float) -> list[Noted]:
        """The later notes whose cosine with this one is at least that."""
        first = self.positions[note] + 1
        close = np.flatnonzero(np.vecdot(self.vectors[first:], self.vectors[first - 1]) >= least)
        return [self.notes[first + offset] for offset in close.tolist()]

    def _replaces(self, later: Noted, earlier: Noted) -> bool:
        """Where that is not plain, both instructions are shown, and the model is told that the later one holds."""
        if not later.is_sure or later.message == earlier.message is not None:
            return False
        if later.text == earlier.text:
            return True
        if earlier.message is None:  # the application's own rule is for the application to change
            return False
        cosine = float(self.vectors[self.positions[later]] @ self.vectors[self.positions[earlier]])
        if later.subject == "lifted":
            return cosine >= _LIFTS and earlier is self._nearest_before(later)
        return later.subject == earlier.subject and later.subject in _ONE_SETTING and cosine >= _SAME_SETTING

    def _nearest_before(self, note: Noted) -> Noted | None:
        position = self.positions[note]
        cosines = np.vecdot(self.vectors[:position], self.vectors[position])
        earlier = [at for at in range(position) if self.notes[at].kind == note.kind and self.notes[at].is_sure]
        return self.notes[max(reversed(earlier), key=cosines.__getitem__)] if earlier else None


def _is_core(note: Noted) -> bool:
    """Whether it says who the user is. A fact that the application added always does."""
    is_added = note.message is None and note.author != "assistant"
    return note.kind == "fact" and (note.subject in _CORE or is_added)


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
