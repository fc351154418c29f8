"""How one message searches the archive.

Cheap scores (keywords, the signs of one vector per chunk) pick a shortlist. There each token of the message takes
its best cosine among a chunk's tokens, and rare tokens count most. Every score is in standard deviations over the
archive, so that they can be added, and so that one set of weights serves every encoder.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from langgraph_trimemory.search.chunks import Chunk, mean_signs, token_counts, token_ids, token_words
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.vectors import Floats, Ints, Mask, hamming, sign_cosines, standardise, unit
from langgraph_trimemory.text import bm25

ReadChunks = Callable[[Ints], list[Chunk]]  # the tokens of the chunks at these positions

_SHORTLIST = 128
_SAMPLE = 48  # chunks spread over the archive, which show what an ordinary match is
_TOKEN_SHARE, _KEYWORD_SHARE, _VECTOR_SHARE = 0.625, 0.25, 0.125
_KEYWORD_CEILING = 12.0  # a word that only one chunk holds would else be worth the square root of n
_LEADS, _LEAD_SHARE = 3, 0.2
# A chunk bears on a query by its tokens, as a whole, or by the share of the query's subject words that it holds.
_BEARS_BY_TOKENS, _BEARS_AS_A_WHOLE, _BEARS_BY_KEYWORDS, _BEARS_IF_UNREADABLE = 0.3, 0.36, 0.5, 0.15
_READABLE = 0.8


class Query(NamedTuple):
    """A message that searches."""

    chunks: list[Chunk]
    weight: float  # its share of the whole search
    is_newest: bool  # and not an earlier message that searches in its place
    shares: Floats  # [t]: how much of each token the gate sent to the archive
    terms: Ints  # its keywords
    subject_terms: Ints  # those of them that say what it is about
    prior: Floats  # [n], in standard deviations: the speaker and the date that it names
    spent: list[int]  # token ids that `prior` has already accounted for
    follows_leads: bool  # the best matches also look for chunks like themselves

    @property
    def known(self) -> float:
        return sum(chunk.known for chunk in self.chunks) / len(self.chunks)

    def vector(self, width: int) -> Floats:
        return unit(token_counts(self.chunks).astype(np.float32) @ mean_signs(self.chunks, width))


class Matches(NamedTuple):
    scores: Floats  # [n], in standard deviations
    similarity: Floats  # [n], the weighted mean of the best cosines; 0 off the shortlist
    bears: Mask  # [n]. A score cannot tell this, because something always scores highest


def match(query: Query, index: ChunkIndex, read: ReadChunks, open_: Mask, width: int) -> Matches:
    """Only the chunks in the mask `open_` [n] compete for the shortlist."""
    keywords = standardise(index.keyword_scores(query.terms) * open_)
    keywords = _KEYWORD_CEILING * np.tanh(keywords / _KEYWORD_CEILING)
    similarity, bears = np.zeros(len(index), np.float32), _bears_by_keywords(query, index)
    if not len(query.shares):
        return Matches(keywords, similarity, bears)
    asked, weights = query.vector(width), _token_weights(query, index)
    meaning = standardise(cosines(index, asked))

    sample = np.linspace(0, len(index) - 1, min(_SAMPLE, len(index))).round().astype(np.int64)
    scored = np.union1d(best_of(keywords + meaning + query.prior, open_, _SHORTLIST), sample)
    chunks = read(scored)
    similarity[scored] = (_best_cosines(query.chunks, chunks, width) * weights).sum(1)
    vectors = unit(mean_signs(chunks, width))
    closeness = vectors @ asked
    if query.known >= _READABLE:
        is_close = (similarity[scored] >= _BEARS_BY_TOKENS) | (closeness >= _BEARS_AS_A_WHOLE)
        bears[scored] |= is_close & (index.columns.known[scored] >= _READABLE)

    usual = similarity[sample][index.columns.known[sample] > 0]
    tokens = np.minimum(0.7 * meaning + 0.2 * keywords, 1)  # an estimate, for what was not scored
    if len(usual) > 1:
        tokens[scored] = (similarity[scored] - usual.mean()) / max(usual.std(ddof=1), 0.02)

    # Where the encoder cannot read the script of either text, keywords take over its share.
    known = np.minimum(index.columns.known, query.known) ** 2
    scores = known * (_TOKEN_SHARE * tokens + _VECTOR_SHARE * meaning) + (1 - known * (1 - _KEYWORD_SHARE)) * keywords

    leads = best_of(scores + query.prior, open_, _LEADS)
    if len(leads) and query.follows_leads:
        centre = vectors[np.searchsorted(scored, sample)].mean(0)
        direction = unit(mean_signs(read(leads), width)).mean(0) - centre
        scores += _LEAD_SHARE * known * standardise(cosines(index, direction))
    return Matches(np.asarray(scores, np.float32), similarity, bears)


def cosines(index: ChunkIndex, vector: Floats) -> Floats:
    """The cosine of the vector with the signs of each chunk, or 0 for a chunk with no tokens: [n]."""
    return np.asarray(sign_cosines(index.columns.signs, vector) * (index.columns.known > 0), np.float32)


def best_of(scores: Floats, among: Mask, count: int) -> Ints:
    """The positions of the highest scores in a mask, best first. On a tie the earlier one leads."""
    positions = np.flatnonzero(among)
    if len(positions) > count:
        positions = np.sort(positions[np.argpartition(scores[positions], -count)[-count:]])
    return positions[np.argsort(-scores[positions], kind="stable")]


def _bears_by_keywords(query: Query, index: ChunkIndex) -> Mask:
    """Fewer shared words are enough where the encoder cannot read one of the two."""
    shared = index.shared_keywords(query.subject_terms) / np.float32(max(len(query.subject_terms), 1))
    unreadable = np.minimum(index.columns.known, query.known) < _READABLE
    return np.asarray((shared >= _BEARS_BY_KEYWORDS) | (unreadable & (shared > _BEARS_IF_UNREADABLE)))


def _token_weights(query: Query, index: ChunkIndex) -> Floats:
    """How much each token of the query counts: [t], summing to 1."""
    ids = token_ids(query.chunks)
    weights = bm25.rarity(index.token_holders(ids), len(index)) ** 2 * query.shares
    weights[np.isin(ids, query.spent)] = 0
    return np.asarray(weights / max(weights.sum(), 1e-12), np.float32)


def _best_cosines(asked: list[Chunk], chunks: list[Chunk], width: int) -> Floats:
    """For each of n chunks, the best cosine that each of the t tokens asked finds in it, or 0 if less: [n, t]."""
    lengths = token_counts(chunks)
    distances = hamming(token_words(asked, width), token_words(chunks, width))  # [t, the chunks' tokens]
    best = np.zeros((len(chunks), len(distances)), np.float32)
    if lengths.any():
        starts = (np.cumsum(lengths) - lengths)[lengths > 0]
        best[lengths > 0] = 1 - 2 / width * np.minimum.reduceat(distances, starts, axis=1).T
    return best.clip(min=0)
