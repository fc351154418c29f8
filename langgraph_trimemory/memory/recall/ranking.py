"""The result of a search: the archive's chunks in order, and the text of each when it is asked for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from langgraph_trimemory.memory.recall.archive import Archive
from langgraph_trimemory.memory.recall.quotes import Quote
from langgraph_trimemory.search.chunks import mean_signs
from langgraph_trimemory.search.gate import PATHS
from langgraph_trimemory.search.matching import Query, best_of
from langgraph_trimemory.search.scoring import Scores
from langgraph_trimemory.search.vectors import Floats, Ints, hamming, unit
from langgraph_trimemory.text.keywords import content_words, keywords

_LENGTH_PENALTY = 0.35  # for each e-fold of size: two short chunks have a better chance than one long one
_QUESTION_PENALTY = 0.5
_CANDIDATES, _COMPARED = 1000, 200
_FETCHED = 64  # messages read at a time
_ECHO, _ECHO_PENALTY = 0.85, 0.2  # the cosine of a near copy, and its loss for each such chunk ahead of it
_SAME_SUBJECT, _REVISIONS = 0.3, 2  # the least cosine of a later chunk that revises another, and their number
# A chunk bears on a question by its tokens, as a whole, or by its keywords where the encoder cannot read it.
_BY_TOKENS, _AS_A_WHOLE, _BY_KEYWORDS = 0.3, 0.36, 0.15
_READABLE = 0.8


@dataclass(frozen=True)
class Ranking:
    archive: Archive
    question: str
    query: Query
    scored: Scores

    @property
    def gate(self) -> dict[str, float]:
        return dict(zip(PATHS, self.scored.gate.tolist(), strict=True))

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
        quotes = {}
        for position, key in zip(positions.tolist(), keys, strict=True):
            if key in passages:
                span = int(columns.start[position]), int(columns.stop[position])
                score = float(self.scored.scores[position] - _QUESTION_PENALTY * columns.asks[position])
                quotes[position] = Quote(key, passages[key], frozenset([span]), score)
        return quotes

    def asks(self, position: int) -> bool:
        """Whether the chunk is a question, and so states nothing."""
        return bool(self.archive.index.columns.asks[position])

    def bears_on_question(self, position: int, quote: Quote) -> bool:
        """A score cannot tell, because something always scores highest."""
        if min(self.archive.index.columns.known[position], self.query.known) < _READABLE:
            wanted = set(content_words(self.question))
            shared = wanted.intersection(keywords(quote.text, characters=True))
            return len(shared) > _BY_KEYWORDS * len(wanted)
        if self.scored.similarity[position] >= _BY_TOKENS:
            return True
        asked = unit(mean_signs(self.query.chunks, self.archive.retriever.encoder.width).mean(0))
        return bool(self._vectors(np.array([position]))[0] @ asked >= _AS_A_WHOLE)

    def revisions(self, position: int) -> list[Quote]:
        """Later words of the same speaker that may overturn this chunk, such as a move to another city."""
        columns, similarity = self.archive.index.columns, self.scored.similarity
        if not similarity[position]:
            return []
        later = position + 1 + np.flatnonzero(similarity[position + 1 :] >= 0.75 * similarity[position])
        same_speaker = columns.speaker[later] == columns.speaker[position]
        later = later[columns.revises[later] & same_speaker & self.scored.open[later]]
        if not len(later):
            return []
        cosines = self._vectors(later) @ self._vectors(np.array([position]))[0]
        return list(self.quotes(later[cosines >= _SAME_SUBJECT][-_REVISIONS:]).values())

    def _order(self) -> Ints:
        columns = self.archive.index.columns
        worth = self.scored.scores.copy()
        worth[columns.asks] -= _QUESTION_PENALTY
        worth -= _LENGTH_PENALTY * np.log(columns.size + np.float32(40))
        order = best_of(worth, self.scored.open, _CANDIDATES)
        # Forty wordings of one line must not crowd out the line that is different.
        leading = order[:_COMPARED][columns.known[order[:_COMPARED]] > 0]
        signs = columns.signs[:, leading]
        angles = np.pi * hamming(signs, signs) / self.archive.retriever.encoder.width
        worth[leading] -= _ECHO_PENALTY * np.tril(angles < np.arccos(_ECHO), -1).sum(1)
        return order[np.argsort(-worth[order], kind="stable")]

    def _vectors(self, positions: Ints) -> Floats:
        return unit(mean_signs(self.archive.chunks(positions), self.archive.retriever.encoder.width))
