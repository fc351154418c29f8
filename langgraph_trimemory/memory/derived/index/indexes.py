"""The indexes that a process holds for one database, within a bound on their memory."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.keyed_lock import KeyedLock
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.derived.index import chunk_store, index_store
from langgraph_trimemory.memory.derived.index.describing import hash_of
from langgraph_trimemory.memory.derived.index.encoding import Allowance
from langgraph_trimemory.memory.derived.index.fetched import Fetched
from langgraph_trimemory.memory.derived.index.index_store import archive_name
from langgraph_trimemory.memory.derived.index.logged_index import LoggedIndex, Sources, Whose
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.vectors import Ints

logger = logging.getLogger(__name__)

_CACHE_BYTES = 512 << 20


class IndexCache:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._cache: Lru[LoggedIndex] = erasable(Lru(_CACHE_BYTES))
        self._locks = KeyedLock()

    def current(
        self, retriever: Retriever, whose: Whose, last_rows: Mapping[str, int], terms: Ints, allowance: Allowance
    ) -> tuple[ChunkIndex, Fetched]:
        with self.using(retriever, whose) as logged:
            return logged.updated(last_rows, terms, allowance), logged.fetched

    @contextmanager
    def using(self, retriever: Retriever, whose: Whose) -> Iterator[LoggedIndex]:
        """Give the index to this thread alone. It is out of the cache meanwhile, so a failure drops it."""
        archive = archive_name(whose.user_id, whose.thread_id)
        key = (archive, whose.scope, retriever.index_name)
        with self._locks.of(archive):
            logged = self._cache.pop(key) or LoggedIndex(self.sources, retriever, whose)
            yield logged
            if logged.nbytes > self._cache.capacity:
                logger.warning(
                    "One user's index of %d chunks is too large to keep in memory, so each turn reads it again. "
                    "Lower max_retrieval_chunks.",
                    logged.chunk_count,
                )
            self._cache.put(key, logged, logged.nbytes, owner=whose.user_id or whose.thread_id)

    def erase_rows(self, tx: Transaction, owner: str | None, rows: Mapping[str, Sequence[int]]) -> int:
        """Delete what was derived from these rows of each thread, and count their encodings.

        What is left of a row is indexed again when it is next wanted. The caller holds the threads' lock.
        """
        doomed = [row for theirs in rows.values() for row in theirs]
        index_store.erase(tx, [archive_name(None, thread_id) for thread_id in rows])
        if owner is not None and doomed:
            archive = archive_name(owner, None)
            self.sources.indexes.remove_chunks(tx, archive, lambda columns: np.isin(columns.message, doomed), doomed)
        return chunk_store.erase_rows(tx, doomed)

    def erase_thread(self, tx: Transaction, thread_id: str, owner: str | None) -> None:
        """Delete all that was derived from the thread's messages. The caller holds its lock."""
        chunk_store.erase(tx, [thread_id])
        index_store.erase(tx, [archive_name(None, thread_id)])
        if owner is not None:
            thread = hash_of(thread_id)
            self.sources.indexes.remove_chunks(tx, archive_name(owner, None), lambda columns: columns.thread == thread)
