"""The vectors under a namespace prefix, kept in memory as matrices so that a search is one product.

A namespace's stamp changes with its vectors. While the stamps under a prefix add up to what they did, its
matrices are current. Otherwise the record of changes tells which vectors came and went, whichever process wrote
them, and only the new ones are read.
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
from langgraph_trimemory.store.tables import Change

_CACHE_BYTES = 512 << 20
_OVERHEAD = 200  # bytes of Python objects for each vector
_SMALL_BLOCK = 1 << 20  # bytes; a block takes in new vectors until it has this many, and is never copied after
_MOST_FOLLOWED = 100  # changed namespaces; past that, comparing all ids beats a statement for each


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
    stamps: dict[str, int] = field(default_factory=dict)  # by namespace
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
    stamps = tables.stamps(tx, bounds)
    change = _recorded_change(tx, old, stamps) or _compared_change(tx, old, bounds)
    blocks, ids, owners = old.blocks, old.ids, old.owners
    removed = old.removed | np.isin(ids, change.removed) if change.removed else old.removed
    if removed.sum() > len(ids) // 4:
        kept = ~removed
        blocks, ids, owners = [np.concatenate(blocks)[kept]], ids[kept], list(compress(owners, kept))
        removed = removed[kept]
    block, new_ids, new_owners = _read_vectors(tx, change.added, dims)
    if blocks and blocks[-1].nbytes < _SMALL_BLOCK:
        blocks, block = blocks[:-1], np.concatenate([blocks[-1], block])
    return Matrices(
        signature,
        stamps,
        [*blocks, block],
        np.concatenate([ids, np.array(new_ids, np.int64)]),
        owners + new_owners,
        np.concatenate([removed, np.zeros(len(new_ids), bool)]),
    )


def _recorded_change(tx: Transaction, old: Matrices, stamps: dict[str, int]) -> Change | None:
    """All that has changed since `old`, if the record goes back that far."""
    changed = [namespace for namespace, stamp in stamps.items() if old.stamps.get(namespace) != stamp]
    if not old.stamps or len(changed) > _MOST_FOLLOWED or not old.stamps.keys() <= stamps.keys():
        return None
    added: set[int] = set()
    removed: set[int] = set()
    for namespace in changed:
        changes = tables.changes(tx, namespace, old.stamps.get(namespace, 0), stamps[namespace])
        if changes is None:
            return None
        for change in changes:
            added.update(change.added)
            removed.update(change.removed)
    return Change(list(added - removed), list(removed - added))


def _compared_change(tx: Transaction, old: Matrices, bounds: Bounds) -> Change:
    stored = np.array(tables.vector_ids(tx, bounds), np.int64)
    held = old.ids[~old.removed]  # a rollback may have brought back one that was removed
    return Change(stored[~np.isin(stored, held)].tolist(), held[~np.isin(held, stored)].tolist())


def _read_vectors(tx: Transaction, wanted: list[int], dims: int) -> tuple[Vector, list[int], list[Address]]:
    """The vectors [n, d], and the id and the item of each."""
    block = np.empty((len(wanted), dims), np.float32)
    ids: list[int] = []
    owners: list[Address] = []
    for number, namespace, key, vector in tables.vectors(tx, wanted):
        if len(vector) != 4 * dims:
            raise InvalidInputError(
                f"The store holds vectors of {len(vector) // 4} dimensions and the query has {dims}. "
                "Use the `embed` that wrote them, or put the items again."
            )
        block[len(ids)] = np.frombuffer(vector, "<f4")
        ids.append(number)
        owners.append((namespace, key))
    return block, ids, owners
