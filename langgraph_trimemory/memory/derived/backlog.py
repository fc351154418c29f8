"""The work that waits when more was logged than a turn may read: after an import, an upgrade or a burst from tools.

It goes in the order of what a prompt would miss most. First every message becomes findable by its keywords. Then the
user's messages are read for notes, and last the rest is encoded.
"""

from collections.abc import Iterator, Sequence

from langgraph_trimemory.db.database import batches
from langgraph_trimemory.memory.derived.index.encoding import Allowance
from langgraph_trimemory.memory.derived.index.index_store import archive_name
from langgraph_trimemory.memory.derived.index.indexes import IndexCache
from langgraph_trimemory.memory.derived.index.logged_index import Whose
from langgraph_trimemory.memory.derived.notes.store import NoteStore
from langgraph_trimemory.memory.derived.worker import worker
from langgraph_trimemory.memory.log.passages import Passage, logged_passage
from langgraph_trimemory.search.retriever import Retriever

_INDEXED, _NOTED = 250, 16  # messages in a step
_ENCODED = 2000  # characters in a step, or one message
_MERGED = 1000  # messages whose encodings go into the index together, since that writes its segments again


class Backlog:
    """Brings the index and the notes of one database up to date with its log."""

    def __init__(self, indexes: IndexCache, notes: NoteStore) -> None:
        self._indexes, self._notes, self._sources = indexes, notes, indexes.sources

    @property
    def can_wait(self) -> bool:
        """Whether it may be left to the background. That must not use a connection which the application lent."""
        return not self._sources.db.is_borrowed

    def finish(self, retriever: Retriever, whose: Whose) -> None:
        """Do all of it now, in this thread."""
        for _ in self._steps(retriever, whose, rows_at_once=None):
            pass

    def finish_later(self, retriever: Retriever, whose: Whose) -> None:
        """Leave it to the background thread."""
        worker.submit(self, _job_name(retriever, whose), self._steps(retriever, whose, _INDEXED))

    def is_under_way(self, retriever: Retriever, whose: Whose) -> bool:
        return worker.has(self, _job_name(retriever, whose))

    def stop(self) -> None:
        worker.cancel(self)

    def _steps(self, retriever: Retriever, whose: Whose, rows_at_once: int | None) -> Iterator[None]:
        """Each step commits its work."""
        has_more = True
        while has_more:
            with self._indexes.using(retriever, whose) as index:
                has_more = index.add_keywords(rows_at_once)
            yield
        for rows in batches(self._notes.unread_rows(whose.user_id, whose.thread_id, {}), _NOTED):
            self._notes.read_rows(retriever, whose.user_id, whose.thread_id, rows, Allowance.unlimited())
            yield
        with self._indexes.using(retriever, whose) as index:
            newest_first = index.unencoded_rows()[::-1]
        for rows in batches(newest_first, _MERGED):
            yield from self._encode(retriever, rows)
            with self._indexes.using(retriever, whose) as index:
                index.add_encodings(rows)
            yield

    def _encode(self, retriever: Retriever, rows: Sequence[int]) -> Iterator[None]:
        """Store the encodings of these rows. The index is not locked meanwhile, so turns go on."""
        for page in batches(rows, _NOTED):
            passages = {entry.id: logged_passage(entry) for entry in self._sources.log.by_id(page)}
            stored = self._sources.chunks.load_for(retriever.encoder, passages)
            step: dict[int, Passage] = {}
            for row in passages.keys() - stored.keys():
                step[row] = passages[row]
                if sum(len(passage.text) for passage in step.values()) >= _ENCODED:
                    self._sources.chunks.encode(retriever.encoder, step)
                    step = {}
                    yield
            self._sources.chunks.encode(retriever.encoder, step)
            yield


def _job_name(retriever: Retriever, whose: Whose) -> tuple[str, str | None, str]:
    return archive_name(whose.user_id, whose.thread_id), whose.scope, retriever.index_name
