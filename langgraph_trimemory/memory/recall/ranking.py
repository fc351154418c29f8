"""The result of a search: the archive's chunks in order, and the text of each when it is asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.log.passages import DOCUMENT
from langgraph_trimemory.memory.recall.archive import Archive
from langgraph_trimemory.memory.recall.note_selection import NoteSelection
from langgraph_trimemory.memory.recall.quotes import Quote, written_quote
from langgraph_trimemory.memory.recall.selection import Selection
from langgraph_trimemory.search.chunks import Chunk, mean_signs
from langgraph_trimemory.search.gate import PATHS
from langgraph_trimemory.search.note_head import chance_of
from langgraph_trimemory.search.routing import Route
from langgraph_trimemory.search.scoring import Scores
from langgraph_trimemory.search.vectors import Ints, unit

_A_REQUEST = 0.3  # the head's probability
_FETCHED = 24  # messages read at a time
_SAME_STATEMENT, _PLAIN_STATEMENT = 0.55, 160  # the least cosine and the most bytes, with no word of change
_SAME_SUBJECT, _REVISIONS = 0.3, 2  # the least cosine of a later chunk that revises another, and their number
_NEARLY_AS_WELL = 0.75  # of the earlier chunk's similarity to the question


@dataclass(frozen=True)
class Ranking:
    """What a search has found. A chunk is known by its position in the archive's index."""

    archive: Archive
    asked: list[Chunk]  # the newest message
    route: Route
    scored: Scores
    selected: Selection
    notes: NoteSelection
    names_speaker: bool  # the question is about one of several people, and not about the user
    asks_of_past: bool  # it is about somebody in the conversation, and so is no piece of work
    failure: str | None  # why the application's embeddings had no part in it

    @property
    def gate(self) -> dict[str, float]:
        """The weight of each path, by its name."""
        return dict(zip(PATHS, self.route.gate.tolist(), strict=True))

    def best(self) -> Iterator[tuple[int, Quote]]:
        """Yield the position and the text of each chunk that may be quoted, in the order of what it is worth."""
        order = self.selected.order
        for start in range(0, len(order), _FETCHED):
            yield from self.quotes(order[start : start + _FETCHED]).items()

    def quotes(self, positions: Ints) -> dict[int, Quote]:
        """Return the chunks' quotes by position, less those whose messages have just been abandoned or erased."""
        columns = self.archive.index.columns
        keys = columns.message[positions].tolist()
        passages = self.archive.passages(set(keys))
        scores = self.selected.scores[positions]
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
        """Return whether the chunk is a question, and so states nothing."""
        return bool(self.archive.index.columns.asks[position])

    def bears_on_question(self, position: int) -> bool:
        """Return whether the chunk would count even if nothing else had matched."""
        return bool(self.scored.bears[position] or self.selected.talk[position])

    def note_quotes(self, notes: Sequence[Noted]) -> dict[Noted, Quote]:
        """Return each note as the sentence of its message, or as it was written by hand."""
        passages = self.archive.passages({note.message for note in notes if note.message and note.is_verbatim})
        quotes = {}
        for note in notes:
            nearness = self.notes.nearness(note)
            if note.message is None or not note.is_verbatim:
                quote = written_quote(note, nearness)
                quotes[note] = (
                    quote.with_superseded((0, len(note.text))) if self.notes.index.is_superseded(note) else quote
                )
            elif note.message in passages:
                quotes[note] = Quote(note.message, passages[note.message], frozenset([note.span]), nearness, note.kind)
        return quotes

    def marked(self, quote: Quote) -> Quote:
        """Return the quote with a mark for each note in it that a later one supersedes."""
        index = self.notes.index
        for start, stop in quote.spans:
            for note in index.within(quote.key, start, stop):
                is_shown = note.span not in quote.passage.concealed  # release 0.2.0 concealed no corrected sentence
                if is_shown and note.is_sure and (not note.is_verbatim or index.is_superseded(note)):
                    quote = quote.with_superseded(note.span)
        return quote

    def revisions(self, position: int, *, in_any_words: bool = True) -> list[Quote]:
        """Return later words of the same speaker that may overturn this chunk, such as a move to another city.

        Without `in_any_words`, a statement that is no note counts only if it has a word such as "changed".
        """
        columns, noted = self.archive.index.columns, self.notes.index
        if self.archive.index.speakers[int(columns.speaker[position])].role == DOCUMENT:  # all of it is of one date
            return []
        notes = noted.within(int(columns.message[position]), columns.start[position], columns.stop[position])
        later = [each for note in notes if note.is_sure for each in self.notes.later(note)]
        later += [note for note in notes if not note.is_verbatim]  # the application has corrected it
        corrections = list(self.note_quotes(later).values()) if later else []
        return [*corrections, *self._later_matches(position, in_any_words and not self.names_speaker)]

    def why_not(self, key: int) -> str:
        """Say why a live message that no topic bans was not quoted."""
        index, scored = self.archive.index, self.scored
        theirs = index.of_messages([key])
        if not theirs.any():
            return "It is not in the index: it has no text, or the archive was full and it said too little."
        if not (theirs & scored.open).any():
            return "Another message says the very same, and stands for it."
        waiting = ""
        if index.columns.unread[theirs].any():
            waiting = " It has not been encoded yet, so only its keywords count."
        best = float(scored.scores[theirs].max())
        if not (theirs & self.selected.wanted).any():
            return f"It does not bear on the question: its score of {best:.2f} is below the floor.{waiting}"
        ahead = int((self.selected.wanted & (scored.scores > best)).sum())
        return (
            f"There was no room: with a score of {best:.2f} it came after {ahead:,} others. Raise the budget.{waiting}"
        )

    def _later_matches(self, position: int, in_any_words: bool) -> list[Quote]:
        """Return the speaker's later chunks that match the question nearly as well, and are on the same subject."""
        columns, similarity = self.archive.index.columns, self.scored.similarity
        matched = self._matched if in_any_words else self._matched_and_marked
        later = matched[matched > position]
        if not similarity[position] or not len(later):
            return []
        later = later[columns.speaker[later] == columns.speaker[position]]
        is_marked = columns.revises[later] & (similarity[later] >= _NEARLY_AS_WELL * similarity[position])
        is_plain = np.zeros(len(later), bool)
        if in_any_words and self.scored.bears[position]:
            is_plain = self.scored.bears[later] & ~columns.asks[later] & (columns.size[later] < _PLAIN_STATEMENT)
        candidates = is_marked | is_plain
        if not candidates.any():
            return []
        later, is_marked, is_plain = later[candidates], is_marked[candidates], is_plain[candidates]
        chunks = self.archive.chunks(np.append(later, position))
        vectors = unit(mean_signs(chunks, self.archive.retriever.encoder.width))
        cosines = vectors[:-1] @ vectors[-1]
        marked = later[is_marked & (cosines >= _SAME_SUBJECT)][-_REVISIONS:]
        plain = later[is_plain & (cosines >= _SAME_STATEMENT)][-1:]
        return list(self.quotes(np.union1d(marked, plain)).values())

    @cached_property
    def _matched(self) -> Ints:
        """The positions of the chunks whose tokens were compared with the question's."""
        return np.flatnonzero((self.scored.similarity > 0) & self.scored.open)

    @cached_property
    def _matched_and_marked(self) -> Ints:
        """The positions of those among them that have a word of change."""
        return self._matched[self.archive.index.columns.revises[self._matched]]
