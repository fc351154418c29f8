"""A small classifier over the encoder's token signs, which says whether a sentence will matter again, and as what.

Each token passes through one hidden layer, and the sentence is the mean, the maximum and the first of those. The
encoder's states say much about the subject and little about the grammar, so hashed pairs of tokens add to the
logits of the four kinds. `engine/training/notes.py` trains the weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.search.chunks import Chunk, token_counts, token_ids, token_signs
from langgraph_trimemory.search.vectors import Floats, Ints, products, softmax

KINDS = ("none", "instruction", "fact", "preference")
_SUBJECTS = {
    "none": "task constraint question passing hypothetical others chat greeting",
    "instruction": "language length format tone other conditional lifted",
    "fact": "health diet home family work identity other",
    "preference": "any",
}
LABELS = tuple((kind, subject) for kind in KINDS for subject in _SUBJECTS[kind].split())
KIND_OF_LABEL = np.array([KINDS.index(kind) for kind, _ in LABELS])
GRAM_BUCKETS = 16_384

_START, _END = -1, -2  # stand in for the tokens beyond a sentence
_SHORT = 40  # tokens
_MIX = 1_000_003


class NoteHead(NamedTuple):
    hidden_weight: Floats  # [h, d]
    hidden_bias: Floats  # [h]
    label_weight: Floats  # [labels, 3h]
    label_bias: Floats  # [labels]
    grams: Floats  # [GRAM_BUCKETS, kinds]

    def __call__(self, sentences: Sequence[Chunk]) -> Floats:
        """The probability of each of the LABELS, for sentences of one token or more: [n, labels]."""
        lengths = token_counts(sentences)
        starts = np.cumsum(lengths) - lengths
        signs = token_signs(sentences, self.hidden_weight.shape[1])
        hidden = np.maximum(products(signs, self.hidden_weight) + self.hidden_bias, 0)  # [t, h]
        means = np.add.reduceat(hidden, starts) / lengths[:, None]
        pooled = np.concatenate([means, np.maximum.reduceat(hidden, starts), hidden[starts]], axis=1)
        keys = [gram_keys(token_ids([sentence])) for sentence in sentences]
        by_grams = [self.grams[each].sum(0) / np.sqrt(len(each)) for each in keys]
        return softmax(products(pooled, self.label_weight) + self.label_bias + np.array(by_grams)[:, KIND_OF_LABEL])


def chance_of(head: NoteHead | None, chunks: Sequence[Chunk], subject: str) -> float:
    """The probability that a short message is no note but this, such as a "greeting"."""
    if head is None or len(chunks) != 1 or not 0 < chunks[0].length <= _SHORT or chunks[0].known < 0.8:
        return 0
    return float(head(chunks)[0, LABELS.index(("none", subject))])


def gram_keys(tokens: NDArray[np.integer]) -> Ints:
    """Return the buckets of these token ids, of their pairs, and of the first two as an opening."""
    ids = np.concatenate([[_START], tokens, [_END]])
    pairs = (ids[:-1] + 3) * _MIX + ids[1:]
    keys = np.concatenate([ids[1:-1], pairs, [pairs[0] * 31 + ids[2]]])
    return np.asarray(keys * 40_503 % 2_147_483_647 % GRAM_BUCKETS, np.int64)


def by_kind(probabilities: Floats) -> Floats:
    """From [n, labels] to [n, kinds]."""
    return np.asarray(probabilities @ np.eye(len(KINDS), dtype=np.float32)[KIND_OF_LABEL])
