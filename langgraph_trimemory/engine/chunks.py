"""Encoded text as the router keeps it: a token id and one sign bit per dimension, for each token.

Everything else that a search needs is derived from those, so a token of the default encoder takes 52 bytes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from langgraph_trimemory.engine.encoder import Encoded

_ID = np.dtype("<i4")
_BYTE_SIGNS = torch.tensor(np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) * 2.0 - 1).float()
_VECTOR_SCALE = 400  # int8 then covers components up to 0.32, which a unit vector of signs hardly reaches
_BLOCK = 128  # chunks unpacked at a time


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


def token_ids(chunks: Sequence[Chunk]) -> NDArray[np.int64]:
    return np.frombuffer(b"".join(chunk.ids for chunk in chunks), _ID).astype(np.int64)


def token_signs(chunks: Sequence[Chunk], width: int) -> Tensor:
    """The chunks' tokens end to end, as [t, d] of 1 and -1."""
    packed = np.frombuffer(b"".join(chunk.signs for chunk in chunks), np.uint8)
    signs = F.embedding(torch.from_numpy(packed.astype(np.int32)), _BYTE_SIGNS)
    return signs.view(-1, -(-width // 8) * 8)[:, :width]


def token_owners(chunks: Sequence[Chunk]) -> Tensor:
    """For each of the chunks' tokens, the index of its chunk: [t]."""
    return torch.from_numpy(np.repeat(np.arange(len(chunks)), [chunk.length for chunk in chunks]))


def mean_signs(chunks: Sequence[Chunk], width: int) -> Tensor:
    """The mean of each chunk's tokens: [n, d]."""
    sums = torch.zeros(len(chunks), width)
    for start in range(0, len(chunks), _BLOCK):
        block = chunks[start : start + _BLOCK]
        sums.index_add_(0, start + token_owners(block), token_signs(block, width))
    return sums / torch.tensor([max(chunk.length, 1) for chunk in chunks])[:, None]


@dataclass(frozen=True)
class Past:
    """The chunks that can be searched, oldest first. A value: extending it leaves it as it was."""

    chunks: list[Chunk]
    packed_vectors: Tensor  # [n, d] int8
    known: Tensor  # [n]
    saliency: Tensor  # [n], from 0 for "ok, thanks" to 1
    follows: Tensor  # [n] bool: the chunk before is its neighbour in the same conversation
    frequency: NDArray[np.int32]  # [vocabulary]: how many chunks hold each token

    @classmethod
    def empty(cls, width: int, vocabulary: int) -> Self:
        vectors, nothing = torch.zeros(0, width, dtype=torch.int8), torch.zeros(0)
        return cls([], vectors, nothing, nothing, nothing.bool(), np.zeros(vocabulary, np.int32))

    def __len__(self) -> int:
        return len(self.chunks)

    def vectors(self) -> Tensor:
        """One unit vector for each chunk, or zeros if it has no tokens: [n, d]."""
        return self.packed_vectors.float().div_(_VECTOR_SCALE)

    def extended(self, chunks: Sequence[Chunk], means: Tensor, saliency: Tensor, follows: Tensor) -> "Past":
        vocabulary = len(self.frequency)
        held = np.unique(token_owners(chunks).numpy() * vocabulary + token_ids(chunks)) % vocabulary
        frequency = self.frequency.copy()
        np.add.at(frequency, held, 1)
        packed = (F.normalize(means, dim=-1) * _VECTOR_SCALE).round().clamp(-127, 127).to(torch.int8)
        return Past(
            [*self.chunks, *chunks],
            torch.cat([self.packed_vectors, packed]),
            torch.cat([self.known, torch.tensor([chunk.known for chunk in chunks])]),
            torch.cat([self.saliency, saliency]),
            torch.cat([self.follows, follows]),
            frequency,
        )
