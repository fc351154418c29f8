"""A score for each chunk of the archive, mixed from where the three paths point."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from langgraph_trimemory.search import resonance
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.matching import Query, ReadChunks, best_of, match
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.routing import NEGLIGIBLE
from langgraph_trimemory.search.vectors import Floats, Ints, Mask, standardise

_NAMES_NO_SUBJECT = 0.6  # the weight of resonance from which a question is about whatever keeps coming up
_DECISIVE = 0.3  # the weight from which a search can say by itself that a chunk bears on the question
_OWN_MATCHES = 2  # of the newest message, which count in full even if the messages before it outweigh it


class Scores(NamedTuple):
    scores: Floats  # [n], in standard deviations
    prior: Floats  # [n]: the part of the scores that is for the speaker and the time
    similarity: Floats  # [n], 0 to 1: unlike a score, it is low for every chunk when nothing matches
    bears: Mask  # [n]: it has to do with the question, whatever the other chunks are like
    open: Mask  # [n]: the chunks that may be quoted. Of several that say the same, one is


def score(
    retriever: Retriever,
    queries: Sequence[Query],
    theme_weight: float,
    index: ChunkIndex,
    read: ReadChunks,
    allowed: Mask,
) -> Scores:
    """Only the chunks in the mask `allowed` can be found."""
    scores, prior, similarity = np.zeros((3, len(index)), np.float32)
    bears = np.zeros(len(index), bool)
    if not allowed.any():
        return Scores(scores, prior, similarity, bears, allowed)
    for query in queries:
        prior += query.weight * query.prior
    chosen = _chosen_copies(index.originals, allowed, prior)
    open_ = chosen == np.arange(len(index))

    weights = [query.weight for query in queries]
    heaviest, total = max(weights, default=0), sum(weights)
    own_matches, own_scores = np.zeros(0, np.int64), np.zeros(0, np.float32)
    for query in queries:
        found = match(query, index, read, open_, retriever.encoder.width)
        scores += query.weight * found.scores[chosen] * allowed
        similarity += query.weight * found.similarity[chosen]
        if query.weight >= min(_DECISIVE, heaviest):
            bears |= found.bears
        if query.is_newest and query.weight < total / 2:
            own_matches = best_of(found.scores + query.prior, found.bears & open_, _OWN_MATCHES)
            own_scores = found.scores[own_matches]
    # "What was the link?" may follow up the last reply, or name something from long ago. The gate sees only the
    # words, so it cannot tell which, and the matches of the messages before must not crowd out the question's own.
    scores[own_matches] = np.maximum(scores[own_matches], own_scores)
    bears[own_matches] = True
    if queries and retriever.use_resonance:
        # A reply that is held back for its wordiness must not bring in its neighbours either.
        scores += resonance.carry_by_message(scores + prior.clip(max=0), index)

    if theme_weight > _NAMES_NO_SUBJECT or (theme_weight > NEGLIGIBLE and not queries):
        is_original = index.originals == np.arange(len(index))
        themes = resonance.themes(index, read, index.columns.saliency * is_original, retriever.gate.commonplace)
        themes = standardise(themes[index.originals])
        scores += theme_weight * themes
        bears |= themes > 0
    return Scores(scores + prior, prior, similarity, bears & open_, open_)


def _chosen_copies(originals: Ints, allowed: Mask, prior: Floats) -> Ints:
    """For each chunk, the one that stands for all that say the same: the newest with the best prior, or else -1."""
    best_prior = np.full(len(originals), -np.inf, np.float32)
    np.maximum.at(best_prior, originals[allowed], prior[allowed])
    contenders = np.flatnonzero(allowed & (prior == best_prior[originals]))
    chosen = np.full(len(originals), -1)
    np.maximum.at(chosen, originals[contenders], contenders)
    return chosen[originals]
