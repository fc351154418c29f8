"""A small classifier over the encoder's token signs, which says whether a sentence will matter again, and for how long.

Each token passes through one hidden layer, and through a second together with its two neighbours. The sentence is the
mean, the maximum and the first of those. The encoder's states say much about the subject and little about the grammar,
so hashed pairs of tokens add to the logits of the four kinds. `engine/training/notes.py` trains the weights.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.search.chunks import Chunk, token_counts, token_ids, token_signs
from langgraph_trimemory.search.vectors import Floats, Ints, products, softmax

KINDS = ("none", "instruction", "fact", "preference")
_SUBJECTS = {
    "none": "task constraint question passing hypothetical others chat greeting detail remark persona play",
    "instruction": "language length format tone other conditional lifted",
    "fact": "health diet home family work identity other",
    "preference": "any",
}
LABELS = tuple((kind, subject) for kind in KINDS for subject in _SUBJECTS[kind].split())
KIND_OF_LABEL = np.array([KINDS.index(kind) for kind, _ in LABELS])
# How long a note holds. "Unstated" is a bare order, such as "Use tabs", which may be meant for one task or for good.
SPANS = ("lasting", "unstated", "days", "months", "until")
GRAM_BUCKETS = 16_384

_START, _END = -1, -2  # stand in for the tokens beyond a sentence
_SHORT = 40  # tokens
_MIX = 1_000_003
_NOT_IN_FIRST_HEAD = ("detail", "remark", "persona", "play")  # the labels that release 0.2.0 did not have
_NEVER = -100  # a logit


class Reading(NamedTuple):
    """The head's probabilities for some sentences."""

    labels: Floats  # [n, LABELS]
    spans: Floats  # [n, SPANS]


class NoteHead(NamedTuple):
    """The weights, for one encoder."""

    hidden_weight: Floats  # [h, d]
    hidden_bias: Floats  # [h]
    context_weight: Floats  # [h, 3h]
    context_bias: Floats  # [h]
    label_weight: Floats  # [labels, 3h]
    label_bias: Floats  # [labels]
    span_weight: Floats  # [spans, 3h]
    span_bias: Floats  # [spans]
    grams: Floats  # [GRAM_BUCKETS, kinds]

    def __call__(self, sentences: Sequence[Chunk]) -> Reading:
        """Read sentences of one token or more."""
        lengths = token_counts(sentences)
        starts = np.cumsum(lengths) - lengths
        signs = token_signs(sentences, self.hidden_weight.shape[1])
        hidden = np.maximum(products(signs, self.hidden_weight) + self.hidden_bias, 0)  # [t, h]
        before, after = np.zeros_like(hidden), np.zeros_like(hidden)
        before[1:], after[:-1] = hidden[:-1], hidden[1:]
        before[starts], after[starts - 1] = 0, 0
        context = products(np.concatenate([before, hidden, after], axis=1), self.context_weight)
        hidden += np.maximum(context + self.context_bias, 0)

        means = np.add.reduceat(hidden, starts) / lengths[:, None].astype(np.float32)
        pooled = np.concatenate([means, np.maximum.reduceat(hidden, starts), hidden[starts]], axis=1)
        keys = [gram_keys(token_ids([sentence])) for sentence in sentences]
        by_grams = np.array([self.grams[each].sum(0) / np.sqrt(len(each)) for each in keys])
        labels = softmax(products(pooled, self.label_weight) + self.label_bias + by_grams[:, KIND_OF_LABEL])
        return Reading(labels, softmax(products(pooled, self.span_weight) + self.span_bias))


_recent: Lru[tuple[NoteHead, Floats]] = erasable(Lru(256))  # a turn asks several times about one message

FIRST_FIELDS = ("hidden_weight", "hidden_bias", "label_weight", "label_bias", "grams")  # those of release 0.2.0


def from_first_head(weights: Mapping[str, Floats]) -> NoteHead:
    """Return a head that labels as one of release 0.2.0 did, and takes every note for a lasting one."""
    size = len(weights["hidden_bias"])
    known = [number for number, (_, subject) in enumerate(LABELS) if subject not in _NOT_IN_FIRST_HEAD]
    label_weight, label_bias = np.zeros((len(LABELS), 3 * size), np.float32), np.full(len(LABELS), _NEVER, np.float32)
    label_weight[known], label_bias[known] = weights["label_weight"], weights["label_bias"]
    return NoteHead(
        hidden_weight=weights["hidden_weight"],
        hidden_bias=weights["hidden_bias"],
        context_weight=np.zeros((size, 3 * size), np.float32),
        context_bias=np.zeros(size, np.float32),
        label_weight=label_weight,
        label_bias=label_bias,
        span_weight=np.zeros((len(SPANS), 3 * size), np.float32),
        span_bias=np.array([0 if span == "lasting" else _NEVER for span in SPANS], np.float32),
        grams=weights["grams"],
    )


def chance_of(head: NoteHead | None, chunks: Sequence[Chunk], subject: str) -> float:
    """Return the probability that a short message is no note but this, such as a "greeting"."""
    if head is None or len(chunks) != 1 or not 0 < chunks[0].length <= _SHORT or chunks[0].known < 0.8:
        return 0
    known = _recent.get(chunks[0])
    if known is None or known[0] is not head:
        known = head, head(chunks).labels[0]
        _recent.put(chunks[0], known)
    return float(known[1][LABELS.index(("none", subject))])


def gram_keys(tokens: NDArray[np.integer]) -> Ints:
    """Return the buckets of these token ids, of their pairs, and of the first two as an opening."""
    ids = np.concatenate([[_START], tokens, [_END]])
    pairs = (ids[:-1] + 3) * _MIX + ids[1:]
    keys = np.concatenate([ids[1:-1], pairs, [pairs[0] * 31 + ids[2]]])
    return np.asarray(keys * 40_503 % 2_147_483_647 % GRAM_BUCKETS, np.int64)


def by_kind(probabilities: Floats) -> Floats:
    """Sum the probabilities of the labels [n, labels] into those of the kinds [n, kinds]."""
    return np.asarray(probabilities @ np.eye(len(KINDS), dtype=np.float32)[KIND_OF_LABEL])
