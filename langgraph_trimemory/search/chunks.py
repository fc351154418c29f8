"""Encoded text as it is kept: a token id and one sign bit per dimension, for each token.

Everything else that a search needs is derived from those, so a token of the default encoder takes 52 bytes.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.search.encoder import Encoded, Encoder
from langgraph_trimemory.search.vectors import Floats, Ints, Words, unpack_signs, words_of

_ID = np.dtype("<i4")
_UNPACKED = 48  # chunks at a time, whose bits then stay in a CPU's cache


class Chunk(NamedTuple):
    """A message, or a piece of a long one. With no tokens it can be found by its keywords alone."""

    ids: bytes = b""  # [t] little-endian int32
    signs: bytes = b""  # [t, ceil(d / 8)], first dimension in the highest bit
    known: float = 0.0  # the share of the text that the encoder could read

    @classmethod
    def pack(cls, text: Encoded) -> Self:
        return cls(text.ids.astype(_ID).tobytes(), np.packbits(text.states > 0, axis=1).tobytes(), text.known)

    @property
    def length(self) -> int:
        return len(self.ids) // _ID.itemsize


def token_ids(chunks: Sequence[Chunk]) -> Ints:
    """The chunks' tokens end to end: [t]."""
    return np.frombuffer(b"".join(chunk.ids for chunk in chunks), _ID).astype(np.int64)


def token_counts(chunks: Sequence[Chunk]) -> Ints:
    """Return how many tokens each chunk has: [n]."""
    return np.array([len(chunk.ids) for chunk in chunks], np.int64) // _ID.itemsize


def token_words(chunks: Sequence[Chunk], width: int) -> Words:
    return words_of(_packed(b"".join(chunk.signs for chunk in chunks), width))


def token_signs(chunks: Sequence[Chunk], width: int) -> Floats:
    """The chunks' tokens end to end, as [t, d] of 1 and -1."""
    return unpack_signs(token_words(chunks, width), width)


def mean_signs(chunks: Sequence[Chunk], width: int) -> Floats:
    """The mean of each chunk's tokens, or zeros if it has none: [n, d]."""
    lengths = token_counts(chunks)
    ones = np.zeros((len(chunks), width), np.float32)
    with_tokens = np.flatnonzero(lengths)
    for first in range(0, len(with_tokens), _UNPACKED):
        some = with_tokens[first : first + _UNPACKED]
        packed = _packed(b"".join(chunks[index].signs for index in some.tolist()), width)
        # Several counts are added at once as one 64-bit word. Each has just the room that keeps it from carrying over.
        count = np.min_scalar_type(lengths[some].max())
        bits = np.unpackbits(packed, axis=1).astype(count, copy=False)
        starts = np.cumsum(lengths[some]) - lengths[some]
        ones[some] = np.add.reduceat(bits.view(np.uint64), starts).view(count)[:, :width]
    counts = lengths[:, None].astype(np.float32)
    return np.asarray((2 * ones - counts) / np.maximum(counts, 1), np.float32)


def tokens_within(encoder: Encoder, text: str, chunk: Chunk, spans: Sequence[tuple[int, int]]) -> list[Chunk]:
    """The tokens of each span of the text that the chunk was made from."""
    starts, size = encoder.token_starts(text), len(chunk.signs) // max(chunk.length, 1)
    parts = []
    for span in spans:
        first, last = (bisect_left(starts, edge) for edge in span)
        ids = chunk.ids[first * _ID.itemsize : last * _ID.itemsize]
        parts.append(Chunk(ids, chunk.signs[first * size : last * size], chunk.known))
    return parts


def _packed(signs: bytes, width: int) -> NDArray[np.uint8]:
    return np.frombuffer(signs, np.uint8).reshape(-1, -(-width // 8))
