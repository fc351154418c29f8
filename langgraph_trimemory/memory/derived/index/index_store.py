"""The stored index of each archive: a manifest in `trimemory_indexes`, and its segments in `trimemory_segments`.

Both go through the serializer, so an encrypting one covers them. They are a cache of the log: an index that cannot
be read is built again.
"""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from secrets import token_hex
from typing import NamedTuple

import numpy as np
from langgraph.checkpoint.serde.base import SerializerProtocol
from safetensors import SafetensorError

from langgraph_trimemory.checkpoint import blobs
from langgraph_trimemory.db import StorageError, Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.errors import TriMemoryError
from langgraph_trimemory.search.segments import Segment

logger = logging.getLogger(__name__)

FORMAT = 1  # of the segments, and of all that is derived into them
_AT = "archive = ? AND name = ?"


class IndexKey(NamedTuple):
    archive: str
    name: str


@dataclass(frozen=True)
class StoredIndex:
    revision: str | None = None  # None if nothing is stored
    segments: Mapping[str, Segment] = field(default_factory=dict)  # by id
    covered: Mapping[str, int] = field(default_factory=dict)  # for each thread, the last row that was looked at
    skipped: frozenset[int] = frozenset()  # rows up to there that were left out, and may yet be wanted


def archive_name(user_id: str | None, thread_id: str | None) -> str:
    return f"thread:{thread_id}" if user_id is None else f"user:{user_id}"


class IndexStore:
    """Whoever writes holds the lock of the archive's user, or of its thread."""

    def __init__(self, serde: SerializerProtocol) -> None:
        self._serde = serde

    def revision(self, tx: Transaction, key: IndexKey) -> str | None:
        row = tx.one(f"SELECT revision FROM trimemory_indexes WHERE {_AT}", key)
        return row[0] if row else None

    def load(self, tx: Transaction, key: IndexKey, held: Mapping[str, Segment]) -> StoredIndex:
        """Segments that are `held` already are not read again."""
        row = tx.one(f"SELECT revision, type, manifest FROM trimemory_indexes WHERE {_AT}", key)
        if row is None:
            return StoredIndex()
        try:
            manifest = json.loads(blobs.load(self._serde, row[1:]))
            segments = {name: held.get(name) or self._segment(tx, key, name) for name in manifest["segments"]}
            return StoredIndex(row[0], segments, manifest["covered"], frozenset(manifest["skipped"]))
        except StorageError:
            raise
        except (TriMemoryError, SafetensorError, LookupError, ValueError) as error:
            logger.warning("A stored index cannot be read (%s), and is built again from the log.", type(error).__name__)
            return StoredIndex(row[0])

    def save(self, tx: Transaction, key: IndexKey, index: StoredIndex) -> StoredIndex:
        """Write the segments that are new, delete those that are gone, and return the index with its new revision."""
        present = {name for (name,) in tx.all(f"SELECT segment FROM trimemory_segments WHERE {_AT}", key)}
        gone = present - index.segments.keys()
        tx.executemany(f"DELETE FROM trimemory_segments WHERE {_AT} AND segment = ?", [(*key, name) for name in gone])
        for name in index.segments.keys() - present:
            typed = self._serde.dumps_typed(index.segments[name].pack())
            tx.execute("INSERT INTO trimemory_segments VALUES (?, ?, ?, ?, ?)", (*key, name, *typed))
        manifest = {"segments": list(index.segments), "covered": index.covered, "skipped": sorted(index.skipped)}
        index = replace(index, revision=token_hex(8))
        tx.execute(
            "INSERT INTO trimemory_indexes VALUES (?, ?, ?, ?, ?) ON CONFLICT (archive, name) "
            "DO UPDATE SET revision = excluded.revision, type = excluded.type, manifest = excluded.manifest",
            (*key, index.revision, *self._serde.dumps_typed(json.dumps(manifest).encode())),
        )
        return index

    def remove_rows(self, tx: Transaction, archive: str, rows: Sequence[int]) -> None:
        """Write each of the archive's indexes again without the chunks of these rows, which are then read anew."""
        for (name,) in tx.all("SELECT name FROM trimemory_indexes WHERE archive = ?", (archive,)):
            key = IndexKey(archive, name)
            index = self.load(tx, key, {})
            segments = [segment.without(np.isin(segment.columns.message, rows)) for segment in index.segments.values()]
            skipped = index.skipped
            for segment in index.segments.values():
                skipped = skipped.union(np.intersect1d(segment.columns.message, rows).astype(int).tolist())
            self.save(tx, key, replace(index, segments=named(segments, index.segments), skipped=skipped))

    def _segment(self, tx: Transaction, key: IndexKey, name: str) -> Segment:
        [typed] = tx.all(f"SELECT type, data FROM trimemory_segments WHERE {_AT} AND segment = ?", (*key, name))
        return Segment.unpack(blobs.load(self._serde, typed))


def named(segments: Sequence[Segment], before: Mapping[str, Segment]) -> dict[str, Segment]:
    """An id for each segment that is not empty: the one that it had, or a new one."""
    names = {segment: name for name, segment in before.items()}
    return {names.get(segment) or token_hex(8): segment for segment in segments if len(segment)}


def erase(tx: Transaction, archives: Sequence[str]) -> None:
    for batch in batches(archives):
        for table in ("trimemory_indexes", "trimemory_segments"):
            tx.execute(f"DELETE FROM {table} WHERE archive IN ({marks(batch)})", batch)
