"""A table of features for the archive's chunks, mixed by the gate from where the three paths point, and its scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from langgraph_trimemory.search import resonance
from langgraph_trimemory.search.features import Features, mix, weigh
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.matching import Matches, Query, ReadChunks, best_of, match
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.routing import NEGLIGIBLE
from langgraph_trimemory.search.vectors import Floats, Ints, Mask

_NAMES_NO_SUBJECT = 0.6  # the weight of resonance from which a question is about whatever keeps coming up
_DECISIVE = 0.3  # the weight from which a search can say by itself that a chunk bears on the question
_OWN_MATCHES = 2


class Scores(NamedTuple):
    """What a search knows of each of the archive's n chunks."""

    features: Features
    scores: Floats  # [n]: the weighted sum of the features
    prior: Floats  # [n]: the part of the scores that is for the speaker and the time
    similarity: Floats  # [n], 0 to 1: unlike a score, it is low for every chunk when nothing matches
    bears: Mask  # [n]: it has to do with the question, whatever the other chunks are like
    open: Mask  # [n]: the chunks that may be quoted. Of several that say the same, one is


def score(
    retriever: Retriever, queries: Sequence[Query], breadth: float, index: ChunkIndex, read: ReadChunks, allowed: Mask
) -> Scores:
    """Score the chunks in the mask `allowed`. `breadth` is the gate's weight for resonance."""
    count = len(index)
    similarity, bears = np.zeros(count, np.float32), np.zeros(count, bool)
    if not allowed.any():
        return Scores({}, weigh({}, count), weigh({}, count), similarity, bears, allowed)
    priors = mix((query.weight, query.priors) for query in queries)
    prior = weigh(priors, count)
    chosen = _chosen_copies(index.originals, allowed, prior)
    open_ = chosen == np.arange(count)

    searches = [(query, match(query, index, read, open_, retriever.encoder.width)) for query in queries]
    features = mix((query.weight, found.features) for query, found in searches)
    scores = weigh(features, count)[chosen] * allowed
    heaviest = max((query.weight for query in queries), default=0)
    total = sum(query.weight for query in queries)
    for query, found in searches:
        similarity += query.weight * found.similarity[chosen]
        if query.weight >= min(_DECISIVE, heaviest):
            bears |= found.bears
        if query.is_newest and query.weight < total / 2:
            own, features["own_match"] = _own_matches(query, found, scores, open_)
            scores += weigh({"own_match": features["own_match"]}, count)
            bears[own] = True

    resonant: Features = {}
    if queries and retriever.use_resonance:
        # A reply that is held back for its wordiness must not bring in its neighbours either.
        resonant |= resonance.neighbours(scores + prior.clip(max=0), index)
    if breadth > _NAMES_NO_SUBJECT or (breadth > NEGLIGIBLE and not queries):
        themes = resonance.themes(index, read, retriever.gate.commonplace)
        resonant["theme"] = breadth * themes
        bears |= themes > 0
    scores += weigh(resonant, count) + prior
    return Scores(features | priors | resonant, scores, prior, similarity, bears & open_, open_)


def _own_matches(query: Query, found: Matches, mixed: Floats, open_: Mask) -> tuple[Ints, Floats]:
    """Return the best matches of a message that is outweighed, and what the `mixed` scores fall short of theirs.

    "What was the link?" may follow up the last reply, or name something from long ago. The gate sees only the words,
    so it cannot tell which, and the matches of the messages before must not crowd out the question's own.
    """
    count = len(mixed)
    scores = weigh(found.features, count)
    best = best_of(scores + weigh(query.priors, count), found.bears & open_, _OWN_MATCHES)
    shortfall = np.zeros(count, np.float32)
    shortfall[best] = np.maximum(scores[best] - mixed[best], 0)
    return best, shortfall


def _chosen_copies(originals: Ints, allowed: Mask, prior: Floats) -> Ints:
    """Return for each chunk the one that stands for all its copies: the newest with the best prior, or else -1."""
    best_prior = np.full(len(originals), -np.inf, np.float32)
    np.maximum.at(best_prior, originals[allowed], prior[allowed])
    contenders = np.flatnonzero(allowed & (prior == best_prior[originals]))
    chosen = np.full(len(originals), -1)
    np.maximum.at(chosen, originals[contenders], contenders)
    return chosen[originals]
