"""The index of the messages that a call is given and the log does not hold: with no `memory`, all of them.

The index of the call before is kept, and what the two have in common is not read again.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.derived.index.describing import segment_of
from langgraph_trimemory.memory.derived.index.encoding import Allowance, Encodings, encode_passages
from langgraph_trimemory.memory.derived.notes.finding import find_notes
from langgraph_trimemory.memory.derived.notes.index import NoteIndex
from langgraph_trimemory.memory.log.passages import Passage
from langgraph_trimemory.search.index import ChunkIndex, within_capacity
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.vectors import Ints
from langgraph_trimemory.text.credentials import find_credentials

_CACHE_BYTES = 512 << 20
_OPENING = 3  # messages, by which a conversation is recognised


@dataclass(frozen=True)
class GivenIndex:
    passages: Mapping[int, Passage]  # by key
    encoded: Encodings
    index: ChunkIndex
    notes: NoteIndex

    @property
    def nbytes(self) -> int:
        """Roughly. A character of text takes about a dozen bytes of token signs."""
        return self.index.nbytes + 14 * int(self.index.columns.size.sum()) + 1000 * len(self.passages)


recent: Lru[GivenIndex] = erasable(Lru(_CACHE_BYTES))


def index_given(
    retriever: Retriever, passages: Mapping[int, Passage], thread_id: str | None, terms: Ints, allowance: Allowance
) -> GivenIndex:
    """`terms` are the question's keywords, which say what to encode first if there is too much."""
    cache_key = (retriever.index_name, retriever.gate.heads, thread_id, *islice(passages.values(), _OPENING))
    encoder = retriever.encoder
    known = _shared_start(recent.get(cache_key), passages)

    new = {key: passage for key, passage in passages.items() if not known or key not in known.passages}
    encoded = dict(known.encoded) if known else {}
    if allowance.take_all(new.values()):
        encoded |= encode_passages(encoder, new)
    segment = segment_of(new, encoder.width).with_chunks(encoded, retriever)
    index = known.index.extended(segment) if known else ChunkIndex.of([segment])

    if waiting := allowance.take_unread(index, terms):
        encoded |= encode_passages(encoder, {key: passages[key] for key in waiting})
        index = ChunkIndex.of([each.with_chunks(encoded, retriever) for each in index.segments])
    if len(index) > retriever.capacity:
        index = ChunkIndex.of(within_capacity(index.segments, retriever.capacity))

    just_read = {key: passages[key] for key in encoded if not known or key not in known.encoded}
    notes = known.notes if known else NoteIndex([], encoder.width, retriever.gate.pairs)
    found = find_notes(retriever, just_read, encoded, allowance)
    notes = notes.extended([note for note in found if not find_credentials(note.text)])
    given = GivenIndex(passages, encoded, index, notes)
    recent.put(cache_key, given, given.nbytes)
    return given


def _shared_start(earlier: GivenIndex | None, passages: Mapping[int, Passage]) -> GivenIndex | None:
    """The earlier index, up to the first of its messages that this call does not have."""
    if earlier is None:
        return None
    shared = {}
    for (key, passage), theirs in zip(passages.items(), earlier.passages.items(), strict=False):
        if (key, passage) != theirs:
            break
        shared[key] = passage
    if len(shared) == len(earlier.passages):
        return earlier
    last = max(shared, default=-1)
    index = ChunkIndex.of([each.without(each.columns.message > last) for each in earlier.index.segments])
    encoded = {key: chunks for key, chunks in earlier.encoded.items() if key <= last}
    notes = [note for note in earlier.notes.unsorted if note.message in shared]
    return GivenIndex(shared, encoded, index, NoteIndex(notes, earlier.notes.width, earlier.notes.pairs))
