"""The chunks that one search sees: segments laid end to end in the order of their messages, less the dead chunks.

An index is a value. Extending it copies its columns and leaves the original as it was, so calls share it freely.
A chunk's *position* is its place in the index, and its *slot* its place among the segments.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.search.segments import Columns, Segment, Speaker
from langgraph_trimemory.search.vectors import Floats, Ints, Mask
from langgraph_trimemory.text import bm25

_SHORT = 256  # chunks; what is added joins a last segment this short, so that a lookup visits few
_KEPT = 0.9  # of the capacity, when it overflows: making room is slow, so it is made in bulk
_TABLE_BITS = 16


@dataclass(frozen=True, eq=False)
class ChunkIndex:
    segments: tuple[Segment, ...]
    positions: NDArray[np.int32]  # [slots], -1 for a dead chunk
    columns: Columns
    originals: Ints  # [n]: the position of the first chunk that says the same
    speakers: Mapping[int, Speaker]

    @classmethod
    def of(cls, segments: Sequence[Segment], dead: Collection[int] = ()) -> "ChunkIndex":
        """From one segment or more. `dead` are the keys of the messages to leave out."""
        columns = Columns.joined([segment.columns for segment in segments])
        keys, is_dead = columns.message, np.isin(columns.message, list(dead))
        positions = np.arange(len(keys), dtype=np.int32)
        if is_dead.any() or (keys[1:] < keys[:-1]).any():
            alive = np.flatnonzero(~is_dead)
            slots = alive[np.argsort(keys[alive], kind="stable")]
            positions[is_dead] = -1
            positions[slots] = np.arange(len(slots))
            columns = columns.select(slots)
        speakers = {key: speaker for segment in segments for key, speaker in segment.speakers.items()}
        return cls(tuple(segments), positions, columns, _first_of_each(columns.said), speakers)

    @classmethod
    def joined(cls, parts: Sequence["ChunkIndex"]) -> "ChunkIndex":
        """Return one index of all the parts, which have no message in common."""
        segments = [segment for part in parts for segment in part.segments]
        dead: list[int] = []
        for part in parts:
            for segment, positions in zip(part.segments, part._positions_by_segment, strict=True):
                dead += segment.columns.message[positions < 0].tolist()
        return cls.of(segments, dead)

    def __len__(self) -> int:
        return len(self.originals)

    @property
    def nbytes(self) -> int:
        own = sum(array.nbytes for array in (*self.columns, self.positions, self.originals))
        return own + sum(segment.nbytes for segment in self.segments)

    def extended(self, new: Segment) -> "ChunkIndex":
        """With more chunks, whose messages are in order and come after all that it has."""
        if not len(new):
            return self
        segments = (*self.segments, new)
        if len(self.segments[-1]) + len(new) <= _SHORT:
            segments = (*self.segments[:-1], Segment.joined(segments[-2:]))
        columns = Columns.joined([self.columns, new.columns])
        added = np.arange(len(self), len(self) + len(new), dtype=np.int32)
        compared: Ints = np.concatenate([np.flatnonzero(np.isin(self.columns.said, new.columns.said)), added])
        originals = compared[_first_of_each(columns.said[compared])][-len(new) :]
        speakers = {**self.speakers, **new.speakers}
        positions = np.append(self.positions, added)
        return ChunkIndex(segments, positions, columns, np.append(self.originals, originals), speakers)

    def of_messages(self, keys: Collection[int]) -> Mask:
        """Which chunks are those of the messages with these keys."""
        wanted = np.fromiter(keys, np.int64, len(keys))
        starts, stops = (self.columns.message.searchsorted(wanted, side) for side in ("left", "right"))
        theirs = np.zeros(len(self), bool)
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            theirs[start:stop] = True
        return theirs

    def spoken_by(self, role: str) -> Mask:
        keys = [key for key, speaker in self.speakers.items() if speaker.role == role]
        return np.isin(self.columns.speaker, keys, kind="sort")

    @cached_property
    def follows(self) -> Mask:
        """Whether the chunk before each is its neighbour in the same conversation."""
        follows = np.zeros(len(self), bool)
        follows[1:] = self.columns.thread[1:] == self.columns.thread[:-1]
        return follows

    def keyword_scores(self, terms: Ints) -> Floats:
        """BM25: [n]."""
        scores = np.zeros(len(self), np.float32)
        usual = max(float(self.columns.length.mean()), 1)
        for positions, counts in self._holders(terms):
            scores[positions] += bm25.term_scores(counts, self.columns.length[positions] / usual, len(self))
        return scores

    def shared_keywords(self, terms: Ints) -> Ints:
        """How many of these terms each chunk holds: [n]."""
        shared = np.zeros(len(self), np.int64)
        for positions, _ in self._holders(terms):
            shared[positions] += 1
        return shared

    def token_holders(self, ids: Ints) -> Ints:
        """How many chunks hold each of these tokens."""
        holders = np.zeros(len(ids), np.int64)
        for segment, positions in zip(self.segments, self._positions_by_segment, strict=True):
            starts, stops = segment.tokens.ranges(ids)
            holders += stops - starts
            if (is_dead := positions < 0).any():
                for token, (start, stop) in enumerate(zip(starts.tolist(), stops.tolist(), strict=True)):
                    holders[token] -= np.count_nonzero(is_dead.take(segment.tokens.holders[start:stop]))
        return holders

    @cached_property
    def _positions_by_segment(self) -> list[NDArray[np.int32]]:
        return np.split(self.positions, np.cumsum([len(segment) for segment in self.segments[:-1]], dtype=int))

    def _holders(self, terms: Ints) -> Iterator[tuple[Ints, NDArray[np.uint8]]]:
        """Yield for each different keyword the positions of the chunks that hold it, and how often each does."""
        terms = np.unique(terms)
        positions: list[list[NDArray[np.int32]]] = [[] for _ in terms]
        counts: list[list[NDArray[np.uint8]]] = [[] for _ in terms]
        for segment, their_positions in zip(self.segments, self._positions_by_segment, strict=True):
            starts, stops = segment.keywords.ranges(terms)
            for term in np.flatnonzero(stops > starts).tolist():
                held = slice(starts[term], stops[term])
                positions[term].append(their_positions.take(segment.keywords.holders[held]))
                counts[term].append(segment.keywords.counts[held])
        for term in range(len(terms)):
            if positions[term]:
                joined = np.concatenate(positions[term], dtype=np.int64)
                alive = joined >= 0
                yield joined[alive], np.concatenate(counts[term])[alive]


def within_capacity(segments: Sequence[Segment], capacity: int, dead: Collection[int] = ()) -> list[Segment]:
    """The segments, less the dead and the least salient chunks if they hold too many. On a tie the oldest goes."""
    if sum(map(len, segments)) <= capacity:
        return list(segments)
    saliency = np.concatenate([segment.columns.saliency for segment in segments])
    # A chunk that is still to be encoded may prove to say something, unless a tool wrote it.
    saliency[np.concatenate([each.columns.unread & ~each.columns.bulky for each in segments])] = 0.5
    saliency[np.isin(np.concatenate([segment.columns.message for segment in segments]), list(dead))] = -1
    doomed = np.ones(len(saliency), bool)
    doomed[np.argsort(saliency, kind="stable")[-max(int(_KEPT * capacity), 1) :]] = False
    by_segment = np.split(doomed, np.cumsum([len(segment) for segment in segments[:-1]], dtype=int))
    return [segment.without(theirs) for segment, theirs in zip(segments, by_segment, strict=True)]


def _first_of_each(values: Ints) -> Ints:
    """For each value, the index at which it first occurs."""
    firsts = np.arange(len(values))
    ascending = np.sort(values)  # which is many times as fast as finding the order
    repeated = ascending[1:][ascending[1:] == ascending[:-1]]
    # A table of the repeated values' lowest bits rules out most of the others.
    may_repeat = np.zeros(1 << _TABLE_BITS, bool)
    may_repeat[repeated & (len(may_repeat) - 1)] = True
    suspects = np.flatnonzero(may_repeat[values & (len(may_repeat) - 1)])
    _, first, group = np.unique(values[suspects], return_index=True, return_inverse=True)
    firsts[suspects] = suspects[first[group]]
    return firsts
