"""The indexes that a process holds for one database, within a bound on their memory."""

from collections.abc import Mapping

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.keyed_lock import KeyedLock
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.recall import chunk_store, index_store
from langgraph_trimemory.memory.recall.describing import hash_of
from langgraph_trimemory.memory.recall.encoding import Allowance
from langgraph_trimemory.memory.recall.index_store import archive_name
from langgraph_trimemory.memory.recall.logged_index import LoggedIndex, Sources
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.vectors import Ints

_CACHE_BYTES = 512 << 20


class IndexCache:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._cache: Lru[LoggedIndex] = Lru(_CACHE_BYTES)
        self._locks = KeyedLock()

    def current(
        self,
        retriever: Retriever,
        user_id: str | None,
        thread_id: str | None,
        last_rows: Mapping[str, int],
        terms: Ints,
        allowance: Allowance,
    ) -> ChunkIndex:
        """The index of the user's threads, or with no user, of the one thread."""
        archive = archive_name(user_id, thread_id)
        key = (archive, retriever.index_name)
        with self._locks.of(archive):
            # It is out of the cache meanwhile, so a failure drops it.
            logged = self._cache.pop(key) or LoggedIndex(self.sources, retriever, user_id, thread_id)
            index = logged.updated(last_rows, terms, allowance)
            self._cache.put(key, logged, logged.nbytes)
        return index

    def erase_thread(self, tx: Transaction, thread_id: str, owner: str | None) -> None:
        """Delete all that was derived from the thread's messages. The caller holds its lock."""
        chunk_store.erase(tx, [thread_id])
        index_store.erase(tx, [archive_name(None, thread_id)])
        if owner is not None:
            thread = hash_of(thread_id)
            self.sources.indexes.remove_chunks(tx, archive_name(owner, None), lambda columns: columns.thread == thread)

    def clear(self) -> None:
        self._cache.clear()
