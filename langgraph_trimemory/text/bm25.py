"""Okapi BM25: a term counts for more the rarer it is, with falling returns on repeats and on length."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_SATURATION = 1.2  # k1
_LENGTH_SHARE = 0.75  # b


def rarity(holders: ArrayLike, total: int) -> NDArray[np.float64]:
    """The inverse document frequency of terms that `holders` of `total` texts hold."""
    holders = np.asarray(holders, np.float64)
    return np.asarray(np.log1p((total - holders + 0.5) / (holders + 0.5)))


def term_scores(counts: ArrayLike, relative_lengths: ArrayLike, total: int) -> NDArray[np.float64]:
    """What one term adds to the score of each text, from how often each holds it and its length over the mean.

    Texts that do not hold the term may be left out of the arrays, but count in `total`.
    """
    return rarity(int(np.count_nonzero(counts)), total) * saturation(counts, relative_lengths)


def saturation(counts: ArrayLike, relative_lengths: ArrayLike) -> NDArray[np.float64]:
    """From 0 for a text that lacks the term, towards 1 for a short one that repeats it."""
    counts = np.asarray(counts, np.float64)
    damping = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * np.asarray(relative_lengths, np.float64))
    return np.asarray(counts / (counts + damping))
