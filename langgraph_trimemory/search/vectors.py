"""Arithmetic on vectors, and on their signs packed into 64-bit words.

Two vectors of signs agree in all but the bits that an exclusive or leaves set. So counting bits gives their product,
with no vector ever unpacked.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Words = NDArray[np.uint64]  # [w, n]: the signs of n vectors, with a row for each 64 dimensions

_LEVEL_BITS = 3  # of a query's magnitudes; more changes no ranking


def unit(vectors: Floats) -> Floats:
    """Each vector at length 1. A zero vector stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)


def products(first: Floats, second: Floats) -> Floats:
    """`first @ second.T` for [n, d] and [m, d], on this thread alone.

    A matrix product of any size to speak of wakes BLAS's threads, which then spin for longer than a turn takes. That
    doubles the turn's CPU time, and takes the cores from the encoder and from other workers.
    """
    return np.asarray(np.vecdot(first[:, None], second), np.float32)


def standardise(scores: Floats) -> Floats:
    """In standard deviations from the mean."""
    return np.asarray((scores - scores.mean()) / (scores.std() + 1e-6), np.float32)


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True), np.float32)


def words_of(packed: NDArray[np.uint8]) -> Words:
    """From the [n, bytes] that `np.packbits` gives. The last word is filled with zeros."""
    padded = np.zeros((len(packed), -(-packed.shape[1] // 8) * 8), np.uint8)
    padded[:, : packed.shape[1]] = packed
    return np.ascontiguousarray(padded.view("<u8").T)


def pack_signs(vectors: Floats | Mask) -> Words:
    """Which components of `vectors` [n, d] are above zero."""
    return words_of(np.packbits(vectors > 0, axis=1))


def unpack_signs(words: Words, width: int) -> Floats:
    """As [n, d] of 1 and -1."""
    bits = np.unpackbits(np.ascontiguousarray(words.T).view(np.uint8), axis=1, count=width)
    return np.asarray(bits * np.float32(2) - 1, np.float32)


def hamming(first: Words, second: Words) -> NDArray[np.uint16]:
    """In how many signs each of the first differs from each of the second: [n, m]."""
    distances = np.zeros((first.shape[1], second.shape[1]), np.uint16)
    for ours, theirs in zip(first, second, strict=True):
        distances += np.bitwise_count(ours[:, None] ^ theirs)
    return distances


def sign_cosines(words: Words, vector: Floats) -> Floats:
    """The cosine of `vector` [d] with each of n vectors of signs: [n].

    This is a Hamming distance in which each dimension counts by the vector's magnitude there. The magnitudes are
    rounded to a few binary digits, and each digit is one pass over the words.
    """
    magnitudes = np.abs(vector)
    levels = np.rint(magnitudes * (2**_LEVEL_BITS - 1) / max(magnitudes.max(), 1e-12)).astype(np.uint8)
    digits = pack_signs((levels >> np.arange(_LEVEL_BITS, dtype=np.uint8)[:, None]) & 1 > 0)  # [w, digits]
    against = np.zeros(words.shape[1], np.uint16)
    for row, signs, masks in zip(words, pack_signs(vector[None])[:, 0], digits, strict=True):
        differing = row ^ signs
        for digit, mask in enumerate(masks):
            against += np.bitwise_count(differing & mask).astype(np.uint16) << digit
    length = float(np.sqrt(np.square(levels, dtype=np.float64).sum() * len(vector)))
    return np.asarray((np.float32(levels.sum()) - 2 * against.astype(np.float32)) / max(length, 1.0), np.float32)
