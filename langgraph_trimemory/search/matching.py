"""The features of how well each chunk matches one message, in standard deviations over the archive.

Cheap features (keywords, the signs of one vector per chunk) pick a shortlist. There each token of the message takes
its best cosine among a chunk's tokens, and rare tokens count most.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from langgraph_trimemory.search.chunks import Chunk, mean_signs, token_counts, token_ids, token_words
from langgraph_trimemory.search.features import Features, weigh
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.vectors import Floats, Ints, Mask, hamming, sign_cosines, standardise, unit
from langgraph_trimemory.text import bm25

ReadChunks = Callable[[Ints], list[Chunk]]  # the tokens of the chunks at these positions

READABLE = 0.8  # the share of a text that the encoder must know, for its vectors to be trusted

_SHORTLIST = 128
_SAMPLE = 48  # chunks spread over the archive, which show what an ordinary match is
_KEYWORD_CEILING = 12.0  # a word that only one chunk holds would else be worth the square root of n
_LEADS = 3  # the best matches, which look for chunks like themselves
# A chunk bears on a query by its tokens, as a whole, or by the share of the query's subject words that it holds.
_BEARS_BY_TOKENS, _BEARS_AS_A_WHOLE, _BEARS_BY_KEYWORDS, _BEARS_IF_UNREADABLE = 0.3, 0.36, 0.5, 0.15


class Likeness(NamedTuple):
    """How like a message each chunk is, by the application's own embeddings."""

    scores: Floats  # [n], in standard deviations; 0 for a chunk that has no vector yet
    bears: Mask  # [n]


class Query(NamedTuple):
    """A message that searches."""

    chunks: list[Chunk]
    weight: float  # its share of the whole search
    is_newest: bool  # and not an earlier message that searches in its place
    shares: Floats  # [t]: how much of each token the gate sent to the archive
    terms: Ints  # its keywords
    subject_terms: Ints  # those of them that say what it is about
    priors: Features  # for the speaker and the date that it names
    spent: list[int]  # token ids that `priors` have already accounted for
    follows_leads: bool  # the best matches also look for chunks like themselves
    likeness: Likeness | None = None

    @property
    def known(self) -> float:
        """The share of the message that the encoder could read."""
        return sum(chunk.known for chunk in self.chunks) / len(self.chunks)

    def vector(self, width: int) -> Floats:
        """Return the direction of the mean of its tokens: [d]."""
        return unit(token_counts(self.chunks).astype(np.float32) @ mean_signs(self.chunks, width))


class Matches(NamedTuple):
    """What one message finds."""

    features: Features
    similarity: Floats  # [n], the weighted mean of the best cosines; 0 off the shortlist
    bears: Mask  # [n]. A score cannot tell this, because something always scores highest


def match(query: Query, index: ChunkIndex, read: ReadChunks, open_: Mask, width: int) -> Matches:
    """Compare the query with every chunk. Only those in the mask `open_` [n] compete for the shortlist."""
    count = len(index)
    keywords = standardise(index.keyword_scores(query.terms) * open_)
    keywords = _KEYWORD_CEILING * np.tanh(keywords / _KEYWORD_CEILING)
    similarity, bears = np.zeros(count, np.float32), _bears_by_keywords(query, index)
    known = np.minimum(index.columns.known, query.known) ** 2
    embedded: Features = {}
    if query.likeness:
        embedded["embedding"] = known * query.likeness.scores
        embedded["unread_embedding"] = (1 - known) * query.likeness.scores
        bears |= query.likeness.bears
    if not len(query.shares):
        return Matches({"unread_keywords": keywords, **embedded}, similarity, bears)
    asked, prior = query.vector(width), weigh(query.priors, count)
    meaning = standardise(cosines(index, asked))

    sample = np.linspace(0, count - 1, min(_SAMPLE, count)).round().astype(np.int64)
    shortlist = np.union1d(best_of(keywords + meaning + prior + weigh(embedded, count), open_, _SHORTLIST), sample)
    chunks = read(shortlist)
    vectors = unit(mean_signs(chunks, width))
    similarity[shortlist] = (_best_cosines(query.chunks, chunks, width) * _token_weights(query, index)).sum(1)
    if query.known >= READABLE:
        is_close = (similarity[shortlist] >= _BEARS_BY_TOKENS) | (vectors @ asked >= _BEARS_AS_A_WHOLE)
        bears[shortlist] |= is_close & (index.columns.known[shortlist] >= READABLE)

    tokens = np.minimum(0.7 * meaning + 0.2 * keywords, 1)  # an estimate, for what is not on the shortlist
    usual = similarity[sample][index.columns.known[sample] > 0]
    if len(usual) > 1:
        tokens[shortlist] = (similarity[shortlist] - usual.mean()) / max(usual.std(ddof=1), 0.02)

    features: Features = {"tokens": known * tokens, "meaning": known * meaning, "keywords": known * keywords}
    features |= embedded
    if known.min() < 1:
        features["unread_keywords"] = (1 - known) * keywords
    if query.follows_leads and open_.any():
        leads = best_of(weigh(features, count) + prior, open_, _LEADS)
        centre = vectors[np.searchsorted(shortlist, sample)].mean(0)
        direction = unit(mean_signs(read(leads), width)).mean(0) - centre
        features["like_the_best"] = known * standardise(cosines(index, direction))
    return Matches(features, similarity, bears)


def cosines(index: ChunkIndex, vector: Floats) -> Floats:
    """Return the cosine of the vector with the signs of each chunk, or 0 for a chunk with no tokens: [n]."""
    return np.asarray(sign_cosines(index.columns.signs, vector) * (index.columns.known > 0), np.float32)


def best_of(scores: Floats, among: Mask, count: int) -> Ints:
    """Return the positions of the highest scores in a mask, best first. On a tie the earlier one leads."""
    positions = np.flatnonzero(among)
    if len(positions) > count:
        positions = np.sort(positions[np.argpartition(scores[positions], -count)[-count:]])
    return positions[np.argsort(-scores[positions], kind="stable")]


def _bears_by_keywords(query: Query, index: ChunkIndex) -> Mask:
    """Mark the chunks that share enough subject words. Fewer will do where the encoder cannot read either text."""
    shared = index.shared_keywords(query.subject_terms) / np.float32(max(len(query.subject_terms), 1))
    unreadable = np.minimum(index.columns.known, query.known) < READABLE
    return np.asarray((shared >= _BEARS_BY_KEYWORDS) | (unreadable & (shared > _BEARS_IF_UNREADABLE)))


def _token_weights(query: Query, index: ChunkIndex) -> Floats:
    """Return how much each token of the query counts: [t], summing to 1."""
    ids = token_ids(query.chunks)
    weights = bm25.rarity(index.token_holders(ids), len(index)) ** 2 * query.shares
    weights[np.isin(ids, query.spent)] = 0
    return np.asarray(weights / max(weights.sum(), 1e-12), np.float32)


def _best_cosines(asked: list[Chunk], chunks: list[Chunk], width: int) -> Floats:
    """Return for each of n chunks the best cosine that each of the t tokens asked finds in it, or 0 if less: [n, t]."""
    lengths = token_counts(chunks)
    distances = hamming(token_words(asked, width), token_words(chunks, width))  # [t, the chunks' tokens]
    best = np.zeros((len(chunks), len(distances)), np.float32)
    if lengths.any():
        starts = (np.cumsum(lengths) - lengths)[lengths > 0]
        best[lengths > 0] = 1 - 2 / width * np.minimum.reduceat(distances, starts, axis=1).T
    return best.clip(min=0)
