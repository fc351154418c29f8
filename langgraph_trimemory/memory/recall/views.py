"""What a search sees of the log: one owner's index and notes, or a member's own joined with those of their spaces."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.derived.index.fetched import Fetched
from langgraph_trimemory.memory.derived.notes.index import NoteIndex
from langgraph_trimemory.search.index import ChunkIndex

_CACHE_BYTES = 256 << 20
_NOTE_BYTES = 2000  # in an index


class View(NamedTuple):
    """The chunks and the notes that may be searched, and the rows of theirs that were read lately."""

    chunks: ChunkIndex
    notes: NoteIndex
    fetched: Fetched


class _Joined(NamedTuple):
    parts: Sequence[View]
    view: View


class JoinedViews:
    """Joins views, and keeps each part of the result for as long as what it was made from stays the same."""

    def __init__(self) -> None:
        self._cache: Lru[_Joined] = erasable(Lru(_CACHE_BYTES))

    def join(self, reader: Hashable, parts: Sequence[View]) -> View:
        """Return one view of all the parts, so that their chunks are scored on one scale."""
        known = self._cache.get(reader)
        if known and [part.notes for part in known.parts] == [part.notes for part in parts]:
            notes = known.view.notes
        else:
            notes = NoteIndex.joined([part.notes for part in parts])
        # An owner gets a new `Fetched` whenever a row of theirs may have been changed or removed.
        if known and [part.fetched for part in known.parts] == [part.fetched for part in parts]:
            fetched = known.view.fetched
        else:
            fetched = Fetched()
        view = View(ChunkIndex.joined([part.chunks for part in parts]), notes, fetched)
        weight = view.chunks.nbytes + _NOTE_BYTES * len(notes.notes) + fetched.nbytes
        self._cache.put(reader, _Joined(parts, view), weight)
        return view
