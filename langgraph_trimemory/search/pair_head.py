"""A small classifier that says what a later note does to an earlier one: adds to it, repeats, replaces or lifts it.

Each note is described once, by its *traits*. Its *views* are weighted sums of its tokens, by meaning and by the very
word, of which training makes some follow the matter and others the value. With them go a few cues, such as a word of
change, and its labels. Two notes are compared by their traits alone, so that needs no encoder.
`engine/training/pairs.py` trains the weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.search.chunks import Chunk, token_ids, token_signs
from langgraph_trimemory.search.vectors import Floats, products, softmax, unit

RELATIONS = ("adds", "repeats", "replaces", "lifts")
ADDS, REPEATS, REPLACES, LIFTS = range(4)  # their places in RELATIONS
VIEWS, CUES = 4, 12
BY_MEANING = 2  # the first so many views. The others are by word

_BYTE = 127  # what 1 is stored as


class PairHead(NamedTuple):
    """The weights, for one encoder."""

    token_weight: Floats  # [k, d]
    token_bias: Floats  # [k]
    score_weight: Floats  # [VIEWS + CUES, 2k]
    score_bias: Floats  # [VIEWS + CUES]
    hidden_weight: Floats  # [h, VIEWS + 1 + CUES + 2 * (CUES + labels)]
    hidden_bias: Floats  # [h]
    relation_weight: Floats  # [relations, h]
    relation_bias: Floats  # [relations]

    def traits(self, sentence: Chunk, labels: Floats) -> bytes:
        """Describe a sentence of one token or more, given the probability of each of its labels."""
        signs = token_signs([sentence], self.token_weight.shape[1])
        tokens = np.maximum(products(signs, self.token_weight) + self.token_bias, 0)  # [t, k]
        tokens = np.concatenate([tokens, np.broadcast_to(tokens.max(0), tokens.shape)], axis=1)
        scores = np.tanh(products(tokens, self.score_weight) + self.score_bias)  # [t, VIEWS + CUES]
        weights, words = 1 + scores[:, :VIEWS].T, hashed_words([sentence], signs.shape[1])
        views = np.concatenate([products(weights[:BY_MEANING], signs.T), products(weights[BY_MEANING:], words.T)])
        views /= np.maximum(np.abs(views).max(1, keepdims=True), 1e-6)
        traits = np.concatenate([views.ravel(), scores[:, VIEWS:].max(0), labels])
        return bytes(np.rint(_BYTE * traits).astype(np.int8).tobytes())

    def __call__(self, earlier: NDArray[np.int8], later: NDArray[np.int8]) -> Floats:
        """Return the probability of each of the RELATIONS, for two arrays of traits: [n, relations]."""
        (first_views, first), (second_views, second) = self._unpacked(earlier), self._unpacked(later)
        same_label = np.vecdot(first[:, CUES:], second[:, CUES:])[:, None]
        same_cues = first[:, :CUES] * second[:, :CUES]
        features = np.concatenate([np.vecdot(first_views, second_views), same_label, same_cues, first, second], axis=1)
        hidden = np.maximum(products(features, self.hidden_weight) + self.hidden_bias, 0)
        return softmax(products(hidden, self.relation_weight) + self.relation_bias)

    def _unpacked(self, traits: NDArray[np.int8]) -> tuple[Floats, Floats]:
        """Return the views [n, VIEWS, d], and the cues and labels."""
        size = VIEWS * self.token_weight.shape[1]
        views = unit(traits[:, :size].reshape(len(traits), VIEWS, -1).astype(np.float32))
        return views, (traits[:, size:] / _BYTE).astype(np.float32)


def hashed_words(sentences: Sequence[Chunk], width: int) -> Floats:
    """Return the sentences' tokens end to end, each as a 1 in the dimension that its id falls in: [t, d]."""
    ids = token_ids(sentences)
    words = np.zeros((len(ids), width), np.float32)
    words[np.arange(len(ids)), ids % width] = 1
    return words
