"""The vectors under a namespace prefix, kept in memory as matrices so that a search is one product.

A namespace's stamp changes with its vectors. While the stamps under a prefix add up to what they did, its
matrices are current. Otherwise only the vectors with new ids are read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.store import tables
from langgraph_trimemory.store.records import Address, Bounds, Vector

_CACHE_BYTES = 512 << 20
_OVERHEAD = 200  # bytes of Python objects for each vector
_MOST_BLOCKS = 16


def unit_vectors(embedded: Sequence[Sequence[float]], count: int, dims: int | None) -> list[Vector]:
    vectors = [np.asarray(vector, dtype="<f4") for vector in embedded]
    if len(vectors) != count:
        raise InvalidInputError(f"`embed` gave {len(vectors)} vectors for {count} texts. It must give one for each.")
    for vector in vectors:
        if vector.shape != (dims or vector.size,):
            raise InvalidInputError(f"`embed` gave a vector of shape {vector.shape}, but `dims` is {dims}.")
        if not np.isfinite(vector).all():
            raise InvalidInputError("`embed` gave a vector with NaN or infinity in it. Check the model.")
    return [vector / (np.linalg.norm(vector) or np.float32(1)) for vector in vectors]


@dataclass(frozen=True)
class Matrices:
    """A value: searches share it without a lock."""

    signature: object = None
    blocks: list[Vector] = field(default_factory=list)  # each [n, d]
    ids: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    owners: list[Address] = field(default_factory=list)
    removed: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))

    def scores(self, query: Vector) -> Vector:
        """The cosine of each vector, or -inf for one that was removed."""
        scores = np.concatenate([np.zeros(0, np.float32), *(block @ query for block in self.blocks)])
        scores[self.removed] = -np.inf
        return scores


class VectorCache:
    def __init__(self) -> None:
        self._cache: Lru[Matrices] = Lru(_CACHE_BYTES)

    def under(self, tx: Transaction, bounds: Bounds, dims: int) -> Matrices:
        signature = tables.vectors_stamp(tx, bounds)
        matrices = self._cache.get((bounds, dims)) or Matrices()
        if matrices.signature != signature:
            matrices = _refreshed(tx, bounds, dims, matrices, signature)
            self._cache.put((bounds, dims), matrices, (len(matrices.ids) + 8) * (4 * dims + _OVERHEAD))
        return matrices


def _refreshed(tx: Transaction, bounds: Bounds, dims: int, old: Matrices, signature: object) -> Matrices:
    stored = np.array(tables.vector_ids(tx, bounds), np.int64)
    blocks, ids, owners, removed = list(old.blocks), old.ids, list(old.owners), ~np.isin(old.ids, stored)
    if len(blocks) >= _MOST_BLOCKS or removed.sum() > len(ids) // 4:
        kept = ~removed
        blocks, ids, owners = [np.concatenate(blocks)[kept]], ids[kept], list(compress(owners, kept))
        removed = removed[kept]
    new = stored[~np.isin(stored, ids)]
    block = np.empty((len(new), dims), np.float32)
    new_ids: list[int] = []
    for number, namespace, key, vector in tables.vectors(tx, new.tolist()):
        if len(vector) != 4 * dims:
            raise InvalidInputError(
                f"The store holds vectors of {len(vector) // 4} dimensions and the query has {dims}. "
                "Use the `embed` that wrote them, or put the items again."
            )
        block[len(new_ids)] = np.frombuffer(vector, "<f4")
        new_ids.append(number)
        owners.append((namespace, key))
    blocks += [block] if new_ids else []
    ids = np.concatenate([ids, np.array(new_ids, np.int64)])
    return Matrices(signature, blocks, ids, owners, np.concatenate([removed, np.zeros(len(new), bool)]))
