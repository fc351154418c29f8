"""A segment: what the first stage of a search needs of some chunks, as arrays that never change.

It holds no text and no token's signs, which are fetched for the shortlist alone. A chunk takes about 110 bytes,
and 3 more for each different keyword and token.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from langgraph_trimemory.search.chunks import Chunk, mean_signs, token_counts, token_ids
from langgraph_trimemory.search.gate import ARCHIVE
from langgraph_trimemory.search.postings import Postings
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.vectors import Floats, Ints, Mask, Words, pack_signs

UNDATED = np.iinfo(np.int64).min

_SALIENT_LENGTH = 6  # tokens; anything shorter says less


class Speaker(NamedTuple):
    role: str
    name: str


class Columns(NamedTuple):
    """One entry for each chunk, along the last axis."""

    # What its text says.
    message: Ints  # the key of its message, which grows with time
    part: NDArray[np.int32]  # its place among that message's chunks
    start: NDArray[np.int32]  # and in that message's text
    stop: NDArray[np.int32]
    thread: Ints  # a hash of the thread's id
    speaker: NDArray[np.uint32]  # a key of `Segment.speakers`
    time: Ints  # microseconds since 1970, or UNDATED
    has_zone: Mask  # if not, the time is as a local clock showed it
    said: Ints  # a hash of speaker and text, which copies share
    size: NDArray[np.uint16]  # in UTF-8 bytes
    length: NDArray[np.uint16]  # in keywords
    asks: Mask
    revises: Mask
    bulky: Mask  # a tool's output, or part of a very long message
    # What the encoder read in it.
    unread: Mask  # it has not been encoded yet
    known: Floats  # the share of it that the encoder could read; 0 if it has no tokens
    saliency: Floats  # from 0 for "ok, thanks" to 1
    signs: Words  # of the mean of its tokens

    @classmethod
    def joined(cls, parts: Sequence["Columns"]) -> "Columns":
        return cls._make(np.concatenate(columns, axis=-1) for columns in zip(*parts, strict=True))

    def select(self, which: Mask | Ints) -> "Columns":
        indexes = np.flatnonzero(which) if which.dtype == bool else which
        selected: list[Any] = [np.take(column, indexes, axis=-1) for column in self]
        return Columns(*selected)


@dataclass(frozen=True, eq=False)
class Segment:
    columns: Columns
    keywords: Postings
    tokens: Postings
    speakers: Mapping[int, Speaker]

    def __len__(self) -> int:
        return len(self.columns.message)

    @cached_property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays().values())

    @classmethod
    def joined(cls, parts: Sequence["Segment"]) -> "Segment":
        firsts = [0, *accumulate(map(len, parts[:-1]))]
        return cls(
            Columns.joined([part.columns for part in parts]),
            Postings.joined([part.keywords for part in parts], firsts),
            Postings.joined([part.tokens for part in parts], firsts),
            {key: speaker for part in parts for key, speaker in part.speakers.items()},
        )

    def without(self, doomed: Mask) -> "Segment":
        """Nothing of those chunks stays, not even a keyword or a speaker's name."""
        if not doomed.any():
            return self
        kept = ~doomed
        columns, numbers = self.columns.select(kept), np.cumsum(kept) - 1
        speakers = {key: self.speakers[key] for key in np.unique(columns.speaker).tolist()}
        return Segment(
            columns, self.keywords.renumbered(kept, numbers), self.tokens.renumbered(kept, numbers), speakers
        )

    def with_chunks(self, encoded: Mapping[int, Sequence[Chunk]], retriever: Retriever) -> "Segment":
        """The segment with what the encoder read in the messages of these keys, where those were unread."""
        columns = self.columns
        places = np.flatnonzero(columns.unread & np.isin(columns.message, list(encoded)))
        if not len(places):
            return self
        keys, parts = columns.message[places].tolist(), columns.part[places].tolist()
        chunks = [encoded[key][part] for key, part in zip(keys, parts, strict=True)]
        means, lengths = mean_signs(chunks, retriever.encoder.width), token_counts(chunks)

        unread, known = columns.unread.copy(), columns.known.copy()
        saliency, signs = columns.saliency.copy(), columns.signs.copy()
        unread[places] = False
        known[places] = [chunk.known for chunk in chunks]
        # The salient chunks are those that the gate reads as naming something.
        saliency[places] = retriever.gate(means)[:, ARCHIVE] * np.minimum(lengths / _SALIENT_LENGTH, 1)
        signs[:, places] = pack_signs(means)

        all_lengths = np.zeros(len(self), np.int64)
        all_lengths[places] = lengths
        tokens = Postings.joined([self.tokens, Postings.of(token_ids(chunks), all_lengths)], [0, 0])
        columns = columns._replace(unread=unread, known=known, saliency=saliency, signs=signs)
        return replace(self, columns=columns, tokens=tokens)

    def pack(self) -> bytes:
        speakers = np.frombuffer(json.dumps(dict(self.speakers)).encode(), np.uint8)
        return save({**self._arrays(), "speakers": speakers})

    @classmethod
    def unpack(cls, data: bytes) -> "Segment":
        arrays = load(data)
        speakers = json.loads(arrays["speakers"].tobytes())
        return cls(
            Columns._make(arrays[name] for name in Columns._fields),
            Postings._make(arrays[f"keywords.{name}"] for name in Postings._fields),
            Postings._make(arrays[f"tokens.{name}"] for name in Postings._fields),
            {int(key): Speaker(*speaker) for key, speaker in speakers.items()},
        )

    def _arrays(self) -> dict[str, NDArray[Any]]:
        arrays = self.columns._asdict()
        arrays |= {f"keywords.{name}": array for name, array in self.keywords._asdict().items()}
        return arrays | {f"tokens.{name}": array for name, array in self.tokens._asdict().items()}
