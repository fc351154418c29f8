"""A score for each chunk of the archive, mixed from where the three paths point.

    ret   the newest message searches the archive with its own tokens
    kv    the messages before it search in its place: "are you sure?" names nothing itself
    trn   the resonance state, a slow sum of what was said, points at what keeps coming up

The gate weighs the paths for each token of the newest message.
"""

from typing import NamedTuple

import numpy as np

from langgraph_trimemory.search import resonance
from langgraph_trimemory.search.chunks import token_signs
from langgraph_trimemory.search.gate import ARCHIVE, RESONANCE, WINDOW, weigh_paths
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.matching import Query, ReadChunks, match
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.vectors import Floats, Ints, Mask, standardise

_UNREAD = np.log([0.3, 0.01, 0.69], dtype=np.float32)  # the gate's logits for text that the encoder cannot read
_NEGLIGIBLE = 0.08  # a search with less of the weight is not run
_REPLY_SHARE = 0.5  # a follow-up is more about what the user asked than about what was answered


class Scores(NamedTuple):
    scores: Floats  # [n], in standard deviations
    similarity: Floats  # [n], 0 to 1: unlike a score, it is low for every chunk when nothing matches
    open: Mask  # [n]: the chunks that may be quoted. Of several that say the same, one is
    gate: Floats  # [3], in the order of PATHS
    token_gates: Floats  # [t, 3], for the newest message


def score(retriever: Retriever, queries: list[Query], index: ChunkIndex, read: ReadChunks, allowed: Mask) -> Scores:
    """`queries` are the latest messages, newest first. Only the chunks in the mask `allowed` can be found."""
    width = retriever.encoder.width
    # With nothing before the message, the window has no tokens to search with.
    has_window = len(queries) > 1 or not (retriever.use_resonance or retriever.use_archive)
    available = np.array([has_window, retriever.use_resonance, retriever.use_archive])
    token_gates = [retriever.gate(token_signs(query.chunks, width), available) for query in queries]
    gates = [_mean_gate(query, tokens, available) for query, tokens in zip(queries, token_gates, strict=True)]
    scores, similarity = np.zeros((2, len(index)), np.float32)
    if not allowed.any():
        return Scores(scores, similarity, allowed, gates[0], token_gates[0])

    searchers = _searchers(queries, gates) if retriever.use_archive else {}
    prior = np.zeros(len(index), np.float32)
    for number, weight in searchers.items():
        prior += weight * queries[number].prior
    chosen = _chosen_copies(index.originals, allowed, prior)
    open_ = chosen == np.arange(len(index))

    for number, weight in searchers.items():
        found = match(queries[number], token_gates[number][:, ARCHIVE], index, read, open_, width)
        scores += weight * found.scores[chosen] * allowed
        similarity += weight * found.similarity[chosen]
    if searchers and retriever.use_resonance:
        scores += resonance.carry(scores, index.follows)
    scores += prior

    theme_weight = gates[0][RESONANCE]
    if theme_weight > _NEGLIGIBLE:
        is_original = index.originals == np.arange(len(index))
        themes = resonance.themes(index, read, index.columns.saliency * is_original, retriever.gate.commonplace)
        scores += theme_weight * standardise(themes[index.originals])
        similarity += theme_weight * themes[index.originals].clip(min=0)
    elif not retriever.use_archive:
        open_[:] = False
    return Scores(scores, similarity, open_, gates[0], token_gates[0])


def _mean_gate(query: Query, token_gates: Floats, available: Mask) -> Floats:
    unread = weigh_paths(_UNREAD, available)
    if not len(token_gates):
        return unread
    return np.asarray(query.known * token_gates.mean(0) + (1 - query.known) * unread, np.float32)


def _searchers(queries: list[Query], gates: list[Floats]) -> dict[int, float]:
    """Which messages search, and with what weight.

    The window's weight passes back through the user's messages until one of them names something.
    """
    claims, passed = [], 1.0
    for query, gate in zip(queries[1:], gates[1:], strict=True):
        if query.from_user:
            claims.append(passed * float(gate[ARCHIVE]))
            passed *= float(gate[WINDOW])
        else:
            claims.append(passed * float(gate[ARCHIVE]) * _REPLY_SHARE)
    window = float(gates[0][WINDOW]) / (sum(claims) or 1)
    weights = [float(gates[0][ARCHIVE]), *(window * claim for claim in claims)]
    return {number: weight for number, weight in enumerate(weights) if weight > _NEGLIGIBLE}


def _chosen_copies(originals: Ints, allowed: Mask, prior: Floats) -> Ints:
    """For each chunk, the one that stands for all that say the same: the newest with the best prior, or else -1."""
    best_prior = np.full(len(originals), -np.inf, np.float32)
    np.maximum.at(best_prior, originals[allowed], prior[allowed])
    contenders = np.flatnonzero(allowed & (prior == best_prior[originals]))
    chosen = np.full(len(originals), -1)
    np.maximum.at(chosen, originals[contenders], contenders)
    return chosen[originals]
