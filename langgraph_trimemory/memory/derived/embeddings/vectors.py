"""One owner's embeddings in memory, at one byte for each dimension. A value, which searches share without a lock."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.memory.derived.embeddings.tables import Embedded
from langgraph_trimemory.search.vectors import Floats, Ints

_PIECE = np.dtype([("record", "i8"), ("item", "i8"), ("part", "i8"), ("digest", "i8"), ("length", "f4")])
_SMALL_BLOCK = 1 << 20  # bytes; a block takes in new vectors until it has this many, and is not copied after


@dataclass(frozen=True, eq=False)
class Vectors:
    """A vector's *position* is its place in `pieces`, and among the rows of all the blocks."""

    records: Mapping[int, int] = field(default_factory=dict)  # the item of each stored record, by its id
    newest: int = 0  # of those ids
    pieces: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, _PIECE))
    blocks: Sequence[NDArray[np.int8]] = ()  # each [n, d]

    @property
    def nbytes(self) -> int:
        return 1000 + 120 * len(self.records) + self.pieces.nbytes + sum(block.nbytes for block in self.blocks)

    def extended(self, new: Mapping[int, Embedded]) -> "Vectors":
        """Return these vectors with those of more records, which are given by their ids."""
        if not new:
            return self
        described = []
        for id_, each in new.items():
            described += [(id_, each.item, *piece, 0) for piece in zip(each.parts, each.digests, strict=True)]
        pieces, block = np.array(described, _PIECE), np.concatenate([each.vectors for each in new.values()])
        pieces["length"] = np.sqrt(np.einsum("nd,nd->n", block, block, dtype=np.float32)).clip(min=1)
        blocks = [*self.blocks, block]
        if self.blocks and self.blocks[-1].nbytes < _SMALL_BLOCK:
            blocks[-2:] = [np.concatenate(blocks[-2:])]
        records = {**self.records, **{id_: each.item for id_, each in new.items()}}
        return Vectors(records, max(self.newest, *new), np.concatenate([self.pieces, pieces]), blocks)

    def only(self, ids: Collection[int]) -> "Vectors":
        """Return the vectors of the records that have these ids."""
        records = {id_: item for id_, item in self.records.items() if id_ in ids}
        is_kept = np.isin(self.pieces["record"], list(records))
        blocks = []
        for block, start in zip(self.blocks, self._starts(), strict=False):
            blocks.append(block[is_kept[start : start + len(block)]])
        return Vectors(records, max(records, default=0), self.pieces[is_kept], blocks)

    def cosines(self, query: Floats) -> Floats:
        """Return the cosine of each vector with a unit vector: [n]."""
        products = [np.einsum("nd,d->n", block, query) for block in self.blocks]  # which wakes no threads of BLAS
        return np.asarray(np.concatenate([np.zeros(0, np.float32), *products]) / self.pieces["length"], np.float32)

    def positions(self, digests: Sequence[int]) -> dict[int, int]:
        """Return the position of a vector for each of these hashes of a text that has one."""
        found: Ints = np.flatnonzero(np.isin(self.pieces["digest"], digests))
        return dict(zip(self.pieces["digest"][found].tolist(), found.tolist(), strict=True))

    def at(self, position: int) -> NDArray[np.int8]:
        starts = self._starts()
        number = int(np.searchsorted(starts, position, "right")) - 1
        return np.asarray(self.blocks[number][position - starts[number]])

    def _starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.blocks))]


def quantised(vectors: Floats) -> NDArray[np.int8]:
    """Return each vector's direction in whole numbers up to 127."""
    largest = np.abs(vectors).max(axis=1, keepdims=True).clip(min=1e-12)
    return np.asarray(np.rint(127 * vectors / largest), np.int8)
