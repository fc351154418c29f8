"""The result of a search: the archive's chunks in order, and the text of each when it is asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from langgraph_trimemory.memory.notes.note import Noted
from langgraph_trimemory.memory.notes.selection import NoteSelection
from langgraph_trimemory.memory.recall.archive import Archive
from langgraph_trimemory.memory.recall.quotes import Quote, written_quote
from langgraph_trimemory.search import resonance
from langgraph_trimemory.search.chunks import Chunk, mean_signs
from langgraph_trimemory.search.gate import PATHS, RESONANCE
from langgraph_trimemory.search.matching import best_of
from langgraph_trimemory.search.note_head import chance_of
from langgraph_trimemory.search.routing import Route
from langgraph_trimemory.search.scoring import Scores
from langgraph_trimemory.search.vectors import Floats, Ints, Mask, hamming, unit

_LENGTH_PENALTY = 0.35  # for each e-fold of size: two short chunks have a better chance than one long one
_QUESTION_PENALTY, _SHORT_QUESTION = 0.8, 100  # for a question of fewer bytes
_CANDIDATES, _COMPARED = 1000, 200
_A_REQUEST = 0.3  # the head's probability
_BROAD = 0.15  # the weight of resonance from which quotes are spread over time
_FIRST = 100.0
_DAY = 86_400_000_000  # microseconds
_FETCHED = 24  # messages read at a time
_ECHO, _ECHO_PENALTY = 0.85, 0.2  # the cosine of a near copy, and its loss for each such chunk ahead of it
_SAME_STATEMENT, _PLAIN_STATEMENT = 0.55, 160  # the least cosine and the most bytes, with no word of change
_SAME_SUBJECT, _REVISIONS = 0.3, 2  # the least cosine of a later chunk that revises another, and their number


@dataclass(frozen=True)
class Ranking:
    archive: Archive
    asked: list[Chunk]  # the newest message
    route: Route
    scored: Scores
    wanted: Mask  # [n]: the chunks that are above the floor
    talk: Mask  # [n]: those of the conversation that the question asks about
    notes: NoteSelection
    names_speaker: bool  # the question is about one of several people, and not about the user

    @property
    def gate(self) -> dict[str, float]:
        return dict(zip(PATHS, self.route.gate.tolist(), strict=True))

    def best(self) -> Iterator[tuple[int, Quote]]:
        """The position and the text of each chunk that may be quoted, in the order of what it is worth."""
        order = self._order()
        for start in range(0, len(order), _FETCHED):
            yield from self.quotes(order[start : start + _FETCHED]).items()

    def quotes(self, positions: Ints) -> dict[int, Quote]:
        """By position. A chunk whose message has just been abandoned or erased is left out."""
        columns = self.archive.index.columns
        keys = columns.message[positions].tolist()
        passages = self.archive.passages(set(keys))
        scores = self.scored.scores[positions] - _QUESTION_PENALTY * self._only_ask(positions)
        spans = zip(columns.start[positions].tolist(), columns.stop[positions].tolist(), strict=True)
        quotes = {}
        for position, key, span, score in zip(positions.tolist(), keys, spans, scores.tolist(), strict=True):
            if key in passages:
                quotes[position] = Quote(key, passages[key], frozenset([span]), score)
        return quotes

    @property
    def asks_for_something(self) -> bool:
        """Whether the message is a request, which the user's tastes may shape, and not a question of fact."""
        return chance_of(self.archive.retriever.gate.notes, self.asked, "task") > _A_REQUEST

    def asks(self, position: int) -> bool:
        """Whether the chunk is a question, and so states nothing."""
        return bool(self.archive.index.columns.asks[position])

    def bears_on_question(self, position: int) -> bool:
        """Whether the chunk would count even if nothing else had matched."""
        return bool(self.scored.bears[position] or self.talk[position])

    def note_quotes(self, notes: Sequence[Noted]) -> dict[Noted, Quote]:
        """Each note as the sentence of its message, or as it was written by hand."""
        passages = self.archive.passages({note.message for note in notes if note.message and note.is_verbatim})
        quotes = {}
        for note in notes:
            nearness = self.notes.nearness(note)
            if note.message is None or not note.is_verbatim:
                quotes[note] = written_quote(note, nearness)
            elif note.message in passages:
                quotes[note] = Quote(note.message, passages[note.message], frozenset([note.span]), nearness, note.kind)
        return quotes

    def revisions(self, position: int, *, in_any_words: bool = True) -> list[Quote]:
        """Later words of the same speaker that may overturn this chunk, such as a move to another city.

        Without `in_any_words`, a statement that is no note counts only if it has a word such as "changed".
        """
        columns, noted = self.archive.index.columns, self.notes.index
        notes = noted.within(int(columns.message[position]), columns.start[position], columns.stop[position])
        later = [each for note in notes if note.is_sure for each in noted.later(note)]
        later += [note for note in notes if not note.is_verbatim]  # the application has corrected it
        corrections = list(self.note_quotes(later).values()) if later else []
        return [*corrections, *self._later_matches(position, in_any_words and not self.names_speaker)]

    def why_not(self, key: int) -> str:
        """Why a live message that no topic bans was not quoted."""
        index, scored = self.archive.index, self.scored
        theirs = index.of_messages([key])
        if not theirs.any():
            return "It is not in the index: it has no text, or the archive was full and it said too little."
        if not (theirs & scored.open).any():
            return "Another message says the very same, and stands for it."
        waiting = " It has not been encoded yet, so only its keywords count." * bool(index.columns.unread[theirs].any())
        best = float(scored.scores[theirs].max())
        if not (theirs & self.wanted).any():
            return f"It does not bear on the question: its score of {best:.2f} is below the floor.{waiting}"
        ahead = int((self.wanted & (scored.scores > best)).sum())
        return (
            f"There was no room: with a score of {best:.2f} it came after {ahead:,} others. Raise the budget.{waiting}"
        )

    def _later_matches(self, position: int, in_any_words: bool) -> list[Quote]:
        """Those that match the question nearly as well, and are on the same subject."""
        columns, similarity = self.archive.index.columns, self.scored.similarity
        matched = self._matched if in_any_words else self._matched_and_marked
        if not similarity[position] or not len(matched) or matched[-1] <= position:
            return []
        later = matched[matched > position]
        later = later[columns.speaker[later] == columns.speaker[position]]
        is_marked = columns.revises[later] & (similarity[later] >= 0.75 * similarity[position])
        is_plain = in_any_words & ~columns.asks[later] & (columns.size[later] < _PLAIN_STATEMENT)
        is_plain &= self.scored.bears[later] & self.scored.bears[position]
        candidates = is_marked | is_plain
        later, is_marked, is_plain = later[candidates], is_marked[candidates], is_plain[candidates]
        if not len(later):
            return []
        cosines = self._vectors(later) @ self._vectors(np.array([position]))[0]
        marked = later[is_marked & (cosines >= _SAME_SUBJECT)][-_REVISIONS:]
        plain = later[is_plain & (cosines >= _SAME_STATEMENT)][-1:]
        return list(self.quotes(np.union1d(marked, plain)).values())

    @cached_property
    def _matched(self) -> Ints:
        return np.flatnonzero((self.scored.similarity > 0) & self.scored.open)

    @cached_property
    def _matched_and_marked(self) -> Ints:
        return self._matched[self.archive.index.columns.revises[self._matched]]

    def _order(self) -> Ints:
        columns = self.archive.index.columns
        worth = self.scored.scores - _LENGTH_PENALTY * np.log(columns.size + np.float32(40))
        worth[self._only_ask(slice(None))] -= _QUESTION_PENALTY
        worth[self.talk] += _FIRST  # words such as "talk about" match something anywhere
        order = best_of(worth.astype(np.float32), self.wanted, _CANDIDATES)

        # Forty wordings of one line must not crowd out the line that is different.
        leading = order[:_COMPARED][columns.known[order[:_COMPARED]] > 0]
        signs = columns.signs[:, leading]
        angles = np.pi * hamming(signs, signs) / self.archive.retriever.encoder.width
        worth[leading] -= _ECHO_PENALTY * np.tril(angles < np.arccos(_ECHO), -1).sum(1)
        order = order[np.argsort(-worth[order], kind="stable")]

        if (breadth := self.route.gate[RESONANCE]) > _BROAD and not self.talk.any():
            worth[order] -= breadth * resonance.spread(columns.time[order] // _DAY)
            order = order[np.argsort(-worth[order], kind="stable")]
        return order

    def _only_ask(self, which: slice | Ints) -> Mask:
        """A short question states nothing. A long one often does, on its way."""
        columns = self.archive.index.columns
        return np.asarray(columns.asks[which] & (columns.size[which] < _SHORT_QUESTION))

    def _vectors(self, positions: Ints) -> Floats:
        return unit(mean_signs(self.archive.chunks(positions), self.archive.retriever.encoder.width))
