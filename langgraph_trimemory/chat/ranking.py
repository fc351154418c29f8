"""One search: the latest messages go through the gate, and each chunk of the corpus gets a score."""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime

import numpy as np
import torch
from torch.nn import functional as F

from langgraph_trimemory.chat.corpus import Corpus
from langgraph_trimemory.chat.encoding import encode
from langgraph_trimemory.chat.library import Library
from langgraph_trimemory.chat.passages import USER, Passage
from langgraph_trimemory.chat.priors import date_prior, speaker_prior
from langgraph_trimemory.engine.chunks import Chunk, mean_signs
from langgraph_trimemory.engine.layers.gate import PATHS
from langgraph_trimemory.engine.routing import Turn
from langgraph_trimemory.engine.search import Query
from langgraph_trimemory.text.keywords import keywords

_LENGTH_PENALTY = 0.35  # for each e-fold of size: two short chunks have a better chance than one long one
_QUESTION_PENALTY = 0.5
_CANDIDATES, _COMPARED = 1000, 200
_ECHO, _ECHO_PENALTY = 0.85, 0.2  # the cosine of a near copy, and its loss for each such chunk ahead of it
_SAME_SUBJECT, _REVISIONS = 0.3, 2  # the least cosine of a later chunk that revises another, and their number


class Ranking:
    def __init__(
        self,
        library: Library,
        queries: Sequence[Passage],
        *,
        shown: Collection[Passage],
        held_back: Collection[Passage] = (),
        unlogged: Sequence[Passage] = (),
    ) -> None:
        """`queries` are newest first. What is `shown` is in the prompt already, and `unlogged` is searched too."""
        corpus, chunks = library.open(queries, held_back)
        corpus = corpus.extended(encode(corpus.router.encoder, unlogged, None).items())
        self.corpus = corpus
        traits = corpus.traits
        mask = np.zeros(len(traits), bool)
        mask[[index for passage in shown for index in corpus.places.get(passage, ())]] = True
        mask[traits["newest"][mask]] = True
        turn = Turn(
            [_query(corpus, passage, chunks[passage], mask) for passage in queries],
            torch.from_numpy(traits["newest"].copy()),
            torch.from_numpy(mask),
        )
        with torch.inference_mode():
            route = library.engine.route(turn, corpus.past)
        self.query_chunks, self.token_gates = turn.queries[0].chunks, route.token_gates
        self.gate = dict(zip(PATHS, route.gate.tolist(), strict=True))
        searches = library.engine.enable_retrieval or bool(route.scores.any())
        self.similarity = route.similarity.numpy()
        self.scores = route.scores.numpy() - _QUESTION_PENALTY * traits["asks"]
        self._open = ~mask & (traits["newest"] == np.arange(len(traits))) & searches

    def best(self, allows: Callable[[str], bool]) -> Iterator[int]:
        """The chunks worth their room, best first."""
        indexes = np.flatnonzero(self._open)
        worth = self.scores[indexes] - _LENGTH_PENALTY * np.log(self.corpus.traits["size"][indexes] + 40)
        order = np.argsort(-worth, kind="stable")[:_CANDIDATES]
        # Forty wordings of one line must not crowd out the line that is different.
        leading = F.normalize(self.corpus.past.packed_vectors[indexes[order[:_COMPARED]]].float(), dim=-1)
        echoes = ((leading @ leading.T).tril(-1) > _ECHO).sum(1).numpy()
        worth[order[:_COMPARED]] -= _ECHO_PENALTY * echoes
        ranked = indexes[order[np.argsort(-worth[order], kind="stable")]].tolist()
        return (index for index in ranked if allows(self.corpus.pieces[index].text))

    def closeness(self, index: int) -> float:
        """The cosine of a chunk with the newest message, each taken whole."""
        asked = mean_signs(self.query_chunks, self.corpus.router.encoder.width).mean(0)
        return float(F.cosine_similarity(self.corpus.past.packed_vectors[index].float(), asked, dim=0))

    def revisions(self, index: int) -> list[int]:
        """Later words of the same speaker that may overturn this chunk, such as a move to another city."""
        traits, vectors = self.corpus.traits[index + 1 :], self.corpus.past.packed_vectors
        same = traits["revises"] & (traits["speaker"] == self.corpus.traits["speaker"][index])
        later = index + 1 + np.flatnonzero(same & self._open[index + 1 :])
        later = later[self.similarity[later] >= 0.75 * self.similarity[index]]
        if not len(later) or not self.similarity[index]:
            return []
        cosines = F.cosine_similarity(vectors[later].float(), vectors[index][None].float()).numpy()
        return list(map(int, later[cosines >= _SAME_SUBJECT][-_REVISIONS:]))


def _query(corpus: Corpus, passage: Passage, chunks: list[Chunk], shown: np.ndarray) -> Query:
    """Of a long message, the start and the end say what it asks."""
    parts = sorted({0, len(chunks) - 2, len(chunks) - 1}.intersection(range(len(chunks))))
    text = " ".join(map(passage.piece, parts))
    chunks = [chunks[at] for at in parts] or [Chunk()]
    if not corpus.pieces:
        return Query(chunks, passage.role == USER, torch.zeros(0), torch.zeros(0), [])
    prior, name = speaker_prior(corpus, text)
    prior = prior + date_prior(corpus, text, (passage.created_at or datetime.now(UTC)).date())
    scores = corpus.keyword_scores(set(keywords(text, characters=True)) - set(keywords(name))) * ~shown
    spent = corpus.router.encoder.tokenize(name) if name else []
    return Query(chunks, passage.role == USER, torch.from_numpy(scores), torch.from_numpy(prior), spent)
