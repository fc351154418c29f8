"""A user's notes in order, and which of them overturn which. No request changes that, so turns share it.

Nothing here is stored. So a note that was superseded is current again once the later one is deleted.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.search.pair_head import LIFTS, REPEATS, REPLACES, PairHead
from langgraph_trimemory.search.vectors import Floats, Ints, Mask, unit
from langgraph_trimemory.text.keywords import content_words

VITAL = ("health", "diet")  # to leave one of these out can do harm

_CORE = (*VITAL, "home", "family", "work", "identity")
_ONE_AT_A_TIME = ("home", "work", "diet", "language", "length")  # a later note on one may overturn any earlier one
# A note is compared with the few later ones that are likest it: by their cosine, and more so on the same subject.
_COMPARED, _LEAST_LIKENESS, _SAME_SUBJECT = 8, 0.3, 0.3
_BROAD = ("conditional", "other", "any")  # subjects that two notes share without being alike
# The pair head's probabilities, from which a later note does or may overturn an earlier one, or repeats it.
_OVERTURNS, _OVERTURNS_ONE_AT_A_TIME = 0.95, 0.7
_MAY_OVERTURN, _MAY_OVERTURN_ONE_AT_A_TIME, _REPEATS = 0.35, 0.1, 0.7
_SAME_VITAL, _SAME_RULE = 0.8, 0.96  # the least cosines of two notes that count as one, in other words
_SAME_MATTER = 0.6  # the likeness from which a note may overturn another, where the pair head cannot say
_LATER = 2  # notes that are shown with an earlier one


class _Sequel(NamedTuple):
    """What later notes do to a note."""

    replaced_by: Noted | None
    repeated_by: Noted | None
    doubted_by: list[Noted]  # those that may overturn it, oldest first


class NoteIndex:
    """A note's *position* is its place in `notes`, and in each array."""

    def __init__(self, notes: Sequence[Noted], width: int, pairs: PairHead | None = None) -> None:
        self.unsorted, self.width, self.pairs = list(notes), width, pairs
        self.notes = oldest_first(notes)
        self.positions = {note: position for position, note in enumerate(self.notes)}
        packed = np.frombuffer(b"".join(note.vector for note in self.notes), np.int8)
        self.vectors = unit(packed.reshape(len(self.notes), width).astype(np.float32))
        self.confidence = np.array([note.confidence for note in self.notes], np.float32)
        self.is_sure = np.array([note.is_sure for note in self.notes], bool)
        self.is_vital = np.array([note.subject in VITAL for note in self.notes], bool)
        self.is_instruction = np.array([note.kind == "instruction" for note in self.notes], bool)
        self.core = self._where(_is_core)
        self.tastes = self._where(lambda note: note.kind == "preference" and note.is_sure)
        self.wishes = self._where(lambda note: note.kind == "instruction" and note.is_sure and not note.is_rule)
        self.rules = self._where(lambda note: note.is_rule)
        self.is_personal = np.array([note.is_personal for note in self.notes], bool)
        self._members = np.array([note.member or "" for note in self.notes], object)
        self._kinds = np.array([hash(note.kind) for note in self.notes], np.int64)
        self._subjects = np.array([hash(note.subject) for note in self.notes], np.int64)
        self._circles = np.array([hash(_circle(note)) for note in self.notes], np.int64)
        self._by_message: dict[int | None, list[Noted]] = {}
        self._overturned_by: dict[int, Noted] = {}  # by a note's number, as `reflect` has found
        for note in self.notes:
            self._overturned_by.update(dict.fromkeys((*note.replaces, *note.ends), note))
            self._by_message.setdefault(note.message, []).append(note)
        self._sequels: dict[Noted, _Sequel] = {}

    @classmethod
    def joined(cls, parts: Sequence["NoteIndex"]) -> "NoteIndex":
        """Return one index of the notes of several owners."""
        return cls([note for part in parts for note in part.unsorted], parts[0].width, parts[0].pairs)

    def extended(self, notes: Sequence[Noted]) -> "NoteIndex":
        """Return an index that has these notes as well."""
        return NoteIndex([*self.unsorted, *notes], self.width, self.pairs) if notes else self

    def of_others(self, reader: str | None) -> Mask:
        """Mark the notes that other members than the reader have said in a space."""
        return np.asarray((self._members != "") & (self._members != reader), bool)

    def within(self, message: int, start: int, stop: int) -> list[Noted]:
        """Return the notes that came from this part of a message."""
        return [note for note in self._by_message.get(message, ()) if note.span[0] < stop and start < note.span[1]]

    def is_superseded(self, note: Noted) -> bool:
        """Return whether a later note surely replaces or lifts this one."""
        return self._sequel(note).replaced_by is not None

    def newest_form(self, note: Noted) -> Noted:
        """Return the note that stands in this one's place, after all that repeat or replace it, or else itself."""
        while True:
            sequel = self._sequel(note)
            following = sequel.replaced_by or sequel.repeated_by
            if following is None:
                return note
            note = following

    def later(self, note: Noted) -> list[Noted]:
        """Return the newest notes that overturn this one, or may. They are shown wherever it is."""
        sequel = self._sequel(note)
        later = [sequel.replaced_by] if sequel.replaced_by else sequel.doubted_by[-_LATER:]
        return list(dict.fromkeys(map(self.newest_form, later)))

    def _where(self, holds: Callable[[Noted], bool]) -> Ints:
        return np.flatnonzero(np.array([holds(note) for note in self.notes], bool))

    def _sequel(self, note: Noted) -> _Sequel:
        if note not in self._sequels:
            self._sequels[note] = self._find_sequel(note)
        return self._sequels[note]

    def _find_sequel(self, note: Noted) -> _Sequel:
        """Compare the note with the later ones that are likest it."""
        named = self._overturned_by.get(note.number)
        if named and self.positions[named] > self.positions[note]:
            return _Sequel(named, None, [])
        candidates, likeness = self._likest_after(note)
        certainty, doubt = _OVERTURNS, _MAY_OVERTURN
        if note.subject in _ONE_AT_A_TIME:
            certainty, doubt = _OVERTURNS_ONE_AT_A_TIME, _MAY_OVERTURN_ONE_AT_A_TIME
        replaced_by, repeated_by, doubted_by = None, None, []
        for later, alike, relation in zip(candidates, likeness, self._relations(note, candidates), strict=True):
            overturns = relation[REPLACES] + relation[LIFTS]
            if not (self.pairs and note.traits and later.traits):
                overturns = _MAY_OVERTURN * (alike >= _SAME_MATTER)
            if later.text == note.text or (relation[REPEATS] >= _REPEATS and self._says_all(later, note)):
                if _can_stand_for(later, note):
                    repeated_by = later
            elif overturns >= certainty and _can_supersede(later, note):
                replaced_by = later
            elif overturns + relation[REPEATS] >= doubt and not later.text.endswith("?"):
                doubted_by.append(later)
        return _Sequel(replaced_by, repeated_by, doubted_by)

    def _likest_after(self, note: Noted) -> tuple[list[Noted], list[float]]:
        """Return the later notes of this one's kind that are worth comparing, oldest first, and their likeness."""
        position = self.positions[note]
        after = slice(position + 1, None)
        likeness = np.vecdot(self.vectors[after], self.vectors[position])
        is_in_circle = self._circles[after] == self._circles[position]
        likeness *= is_in_circle & (self._kinds[after] == self._kinds[position])
        has_subject = is_in_circle & (self._subjects[after] == self._subjects[position])
        if note.subject not in _BROAD:
            likeness += _SAME_SUBJECT * has_subject
        close = np.flatnonzero(likeness >= _LEAST_LIKENESS)
        chosen = set(close[np.argsort(likeness[close], kind="stable")[-_COMPARED:]].tolist())
        if note.subject in _ONE_AT_A_TIME:
            chosen.update(np.flatnonzero(has_subject)[-_LATER:].tolist())
        offsets = sorted(chosen)
        return [self.notes[position + 1 + offset] for offset in offsets], likeness[offsets].tolist()

    def _relations(self, note: Noted, candidates: Sequence[Noted]) -> list[list[float]]:
        """Return the pair head's verdict on each candidate, or zeros for one that it has not read."""
        relations: Floats = np.zeros((len(candidates), LIFTS + 1), np.float32)
        read = [number for number, later in enumerate(candidates) if later.heads == note.heads and later.traits]
        if self.pairs and note.traits and read:
            traits = np.frombuffer(b"".join(candidates[number].traits for number in read), np.int8)
            earlier = np.frombuffer(note.traits * len(read), np.int8)
            relations[read] = self.pairs(earlier.reshape(len(read), -1), traits.reshape(len(read), -1))
        verdicts: list[list[float]] = relations.tolist()
        return verdicts

    def _says_all(self, later: Noted, earlier: Noted) -> bool:
        """Check the head's verdict of a repeat, where one word may make a rule or an allergy another one."""
        cosine = float(self.vectors[self.positions[later]] @ self.vectors[self.positions[earlier]])
        if earlier.is_rule:
            return cosine >= _SAME_RULE or set(content_words(earlier.text)) <= set(content_words(later.text))
        return earlier.subject not in VITAL or cosine >= _SAME_VITAL


def _circle(note: Noted) -> tuple[str | None, str | None]:
    """Return what two notes must share to bear on each other. Only a space's rules and affairs are all its members'."""
    is_common = note.is_rule or (note.kind == "fact" and note.subject == "other")
    return note.space, None if is_common else note.member


def _is_core(note: Noted) -> bool:
    """Return whether the note says who the user is. A fact that the application added always does."""
    is_added = note.message is None and note.author != "assistant"
    return note.kind == "fact" and note.is_sure and (note.subject in _CORE or is_added)


def _can_stand_for(later: Noted, earlier: Noted) -> bool:
    """Return whether the later note is as sure as the earlier one, and holds as widely and as long."""
    lasts = later.until is None or earlier.has_ended(later.until)
    has_its_speaker = earlier.is_rule or later.member == earlier.member  # "my car" is not the same car
    return lasts and has_its_speaker and later.is_sure >= earlier.is_sure and later.scope in (None, earlier.scope)


def _can_supersede(later: Noted, earlier: Noted) -> bool:
    """Return whether the later note may put the earlier one out of force."""
    if earlier.kind == "instruction" and earlier.message is None:  # the application's rule is for it alone to change
        return False
    is_same_message = later.message is not None and later.message == earlier.message
    return later.is_sure and not is_same_message and _can_stand_for(later, earlier)


def oldest_first(notes: Iterable[Noted]) -> list[Noted]:
    """Sort the notes by date if all have one, and otherwise as they came."""
    ordered: Sequence[Noted] = sorted(notes, key=lambda note: (note.message or 0, note.span, note.number))
    if all(note.created_at for note in ordered):
        return sorted(ordered, key=lambda note: note.microseconds)
    return list(ordered)
