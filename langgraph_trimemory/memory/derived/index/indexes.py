"""The two projections that make messages findable: the index by their keywords, and the chunks by their meaning.

Both are caches of the log, so an export has neither.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches
from langgraph_trimemory.keyed_lock import KeyedLock
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.derived.index import chunk_store, index_store
from langgraph_trimemory.memory.derived.index.fetched import Fetched
from langgraph_trimemory.memory.derived.index.index_store import IndexStore, archive_name
from langgraph_trimemory.memory.derived.index.logged_index import LoggedIndex
from langgraph_trimemory.memory.derived.projection import Loss, Projection, Restoration
from langgraph_trimemory.memory.derived.reading import Pace, Reading
from langgraph_trimemory.memory.log.passages import Passage, logged_passage
from langgraph_trimemory.search.index import ChunkIndex

logger = logging.getLogger(__name__)

_CACHE_BYTES = 512 << 20
_INDEXED, _LOOKED_UP = 250, 16  # messages in a step
_ENCODED = 2000  # characters in a step, or one message
_MERGED = 1000  # messages whose encodings go into the index together, since that writes its segments again


class _Cache(Projection):
    def export(self, user_id: str) -> dict[str, Any]:
        return {}

    def restore(self, restoration: Restoration) -> None:
        """Do nothing, since the restored messages are read like any others."""


class IndexCache(_Cache):
    """The indexes of one database. This process holds them within a bound on their memory."""

    def __init__(self, store: IndexStore) -> None:
        self._store = store
        self._cache: Lru[LoggedIndex] = erasable(Lru(_CACHE_BYTES))
        self._locks = KeyedLock()
        self._current: WeakKeyDictionary[Reading, tuple[ChunkIndex, Fetched]] = WeakKeyDictionary()

    def current(self, reading: Reading) -> tuple[ChunkIndex, Fetched]:
        """Return the index as a turn or a search has just brought it up to date."""
        return self._current.pop(reading)

    def catch_up(self, reading: Reading) -> Iterator[None]:
        if not reading.is_thorough:
            with self.using(reading) as index:
                self._current[reading] = index.updated(reading), index.fetched
            return
        has_more = True
        while has_more:
            with self.using(reading) as index:
                has_more = index.add_keywords(reading, _INDEXED if reading.pace is Pace.BACKGROUND else None)
            yield

    def remove(self, loss: Loss) -> None:
        """Take the rows out. What is left of one is indexed again when it is next wanted."""
        threads = {cut.entry.session_id for cut in loss.cuts.values()}
        index_store.erase(loss.tx, [archive_name(None, thread_id) for thread_id in threads])
        if loss.owner is not None and loss.cuts:
            self._store.remove_rows(loss.tx, archive_name(loss.owner, None), list(loss.cuts))

    def erase(self, tx: Transaction, user_id: str, thread_ids: Sequence[str]) -> dict[str, int]:
        archives = [archive_name(None, thread_id) for thread_id in thread_ids]
        index_store.erase(tx, [archive_name(user_id, None), *archives])
        return {}

    @contextmanager
    def using(self, reading: Reading) -> Iterator[LoggedIndex]:
        """Give the index to this thread alone. It is out of the cache meanwhile, so a failure drops it."""
        whose, retriever = reading.whose, reading.engine.retriever
        archive = archive_name(whose.user_id, whose.thread_id)
        key = (archive, whose.scope, retriever.index_name)
        with self._locks.of(archive):
            logged = self._cache.pop(key) or LoggedIndex(self._store, retriever, whose)
            yield logged
            if logged.nbytes > self._cache.capacity:
                logger.warning(
                    "One user's index of %d chunks is too large to keep in memory, so each turn reads it again. "
                    "Lower max_retrieval_chunks.",
                    logged.chunk_count,
                )
            self._cache.put(key, logged, logged.nbytes, owner=whose.user_id or whose.thread_id)


class Chunks(_Cache):
    """The encodings. A turn or a search makes those that it needs, and a thorough reading makes the rest."""

    def __init__(self, indexes: IndexCache) -> None:
        self._indexes = indexes

    def catch_up(self, reading: Reading) -> Iterator[None]:
        if not reading.is_thorough:
            return
        with self._indexes.using(reading) as index:
            newest_first = index.unencoded_rows(reading)[::-1]
        for rows in batches(newest_first, _MERGED):
            for page in batches(rows, _LOOKED_UP):
                yield from _encode(reading, page)
            with self._indexes.using(reading) as index:
                index.add_encodings(reading, rows)
            yield

    def remove(self, loss: Loss) -> None:
        loss.counts["chunks"] += chunk_store.erase_rows(loss.tx, list(loss.cuts))

    def erase(self, tx: Transaction, user_id: str, thread_ids: Sequence[str]) -> dict[str, int]:
        return {"chunks": chunk_store.erase(tx, thread_ids)}


def _encode(reading: Reading, rows: Sequence[int]) -> Iterator[None]:
    """Encode these rows in short steps. The index is not locked meanwhile, so turns go on."""
    passages = {entry.id: logged_passage(entry) for entry in reading.entries(rows)}
    step: dict[int, Passage] = {}
    for row in passages.keys() - reading.encodings(passages).keys():
        step[row] = passages[row]
        if sum(len(passage.text) for passage in step.values()) >= _ENCODED:
            reading.encode(step)
            step = {}
            yield
    reading.encode(step)
    yield
