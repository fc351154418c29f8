"""Encoding passages, each text once, and no more of them in one turn than its allowance."""

import math
from collections.abc import Collection, Mapping, Sequence
from hashlib import blake2b

import numpy as np

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.db.database import batches
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.log.passages import TOOL, USER, Passage
from langgraph_trimemory.search.chunks import Chunk
from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.vectors import Ints
from langgraph_trimemory.text.pieces import PIECE_BYTES, size_of

Encodings = dict[int, list[Chunk]]  # by the key of the message

# Pieces encoded at each end of a passage. Those between are found by their keywords.
_ENDS, _TOOL_ENDS = 24, 8
_AT_ONCE = 256  # texts whose full-precision states are held at a time
# The bytes that one turn encodes. A core reads about 12,000 a second.
_BULKY_BYTES, _LOGGED_BYTES, _SENTENCE_BYTES = 8_000, 128_000, 24_000
_GIVEN_BULKY_BYTES = 32_000
# A turn finishes a small backlog, so that a short script finds all that it wrote. Of a larger one it takes a little,
# and so it does of one that the background has begun.
_SMALL_BACKLOG_BYTES, _LITTLE_BYTES = 64_000, 600
_SMALL_BACKLOG_ROWS, _LITTLE_ROWS = 2000, 20
_USER_FIRST = 3.0  # what the user's own words are worth in the queue, on the scale of BM25
_QUEUED = 20_000  # chunks; more than any allowance covers

by_text: Lru[Chunk] = erasable(Lru(64 << 20))


class Allowance:
    """What one search may still encode. The rest waits, and is found by its keywords meanwhile."""

    def __init__(self, *, logged: bool) -> None:
        """With no log, a new process has nothing stored to go on. So it reads more, and only bulky messages wait."""
        self._left: dict[bool, float] = {True: _BULKY_BYTES, False: _LOGGED_BYTES}
        if not logged:
            self._left = {True: _GIVEN_BULKY_BYTES, False: math.inf}
        self._sentences_left = _SENTENCE_BYTES if logged else math.inf
        self._has_read_bulk = False
        self._own_rows: float = math.inf  # that it may read, besides its share of a backlog
        self._spare_bytes = 0  # that it gives up once it finds a large backlog
        self.is_behind = False  # something was left to wait

    @classmethod
    def of_turn(cls, new: Collection[Passage], *, is_helped: bool) -> "Allowance":
        """Return what a turn may spend: enough for the messages that it has just logged, and little for any others."""
        allowance = cls(logged=True)
        own_bytes = sum(size_of(passage.text) for passage in new if not passage.is_bulky)
        allowance._left[False] = min(own_bytes, _LOGGED_BYTES) + _SMALL_BACKLOG_BYTES
        allowance._own_rows, allowance._spare_bytes = len(new), _SMALL_BACKLOG_BYTES - _LITTLE_BYTES
        if is_helped:
            allowance._give_up_spare()
        return allowance

    @classmethod
    def nothing(cls) -> "Allowance":
        """Return the allowance of a caller that wants only keywords, and encodings that are stored already."""
        allowance = cls(logged=True)
        allowance._left, allowance._has_read_bulk = {True: 0, False: 0}, True
        return allowance

    @classmethod
    def unlimited(cls) -> "Allowance":
        """Return the allowance of a caller that wants everything read."""
        allowance = cls(logged=False)
        allowance._left = {True: math.inf, False: math.inf}
        return allowance

    def take_rows(self, waiting: int) -> int:
        """Return how many of so many waiting rows of the log may be read."""
        if waiting <= self._own_rows + (_SMALL_BACKLOG_ROWS if self._spare_bytes else _LITTLE_ROWS):
            return waiting
        self._fall_behind(bulky=False)
        return int(self._own_rows) + _LITTLE_ROWS

    def take_all(self, passages: Collection[Passage]) -> bool:
        """Spend it on all of these, or on none. One bulky passage is allowed, whatever its size."""
        sizes = {True: 0, False: 0}
        for passage in passages:
            sizes[passage.is_bulky] += sum(map(size_of, _encoded_texts(passage)))
        is_first_bulk = not self._has_read_bulk and sum(passage.is_bulky for passage in passages) == 1
        if sizes[False] > self._left[False] or (sizes[True] > max(self._left[True], 0) and not is_first_bulk):
            self._fall_behind(bulky=sizes[False] <= self._left[False])
            return False
        self._has_read_bulk |= sizes[True] > 0
        self._left = {bulky: left - sizes[bulky] for bulky, left in self._left.items()}
        return True

    def take_sentence(self, text: str) -> bool:
        """Spend it on reading alone a sentence that may be a note."""
        self._sentences_left -= size_of(text)
        return self._sentences_left >= 0

    def take_unread(self, index: ChunkIndex, terms: Ints) -> list[int]:
        """Spend it on messages that wait: first those that share the question's keywords, the user's, the newest."""
        columns = index.columns
        waiting = np.flatnonzero(columns.unread)
        if not len(waiting):
            return []
        if columns.size[columns.unread & ~columns.bulky].sum() > self._left[False]:
            self._fall_behind(bulky=False)
        urgency = index.keyword_scores(terms) + _USER_FIRST * index.spoken_by(USER)
        queue = waiting[np.argsort(urgency[waiting], kind="stable")[::-1][:_QUEUED]]
        keys, which = np.unique(columns.message[waiting], return_inverse=True)
        sizes = dict(zip(keys.tolist(), np.bincount(which, columns.size[waiting]).tolist(), strict=True))
        from_tool = index.spoken_by(TOOL)

        taken = []
        for position in queue.tolist():
            key, bulky = int(columns.message[position]), bool(columns.bulky[position])
            if key not in sizes:
                continue
            size = min(sizes.pop(key), 2 * PIECE_BYTES * (_TOOL_ENDS if from_tool[position] else _ENDS))
            if size <= self._left[bulky] or (bulky and not self._has_read_bulk):
                self._left[bulky] -= size
                self._has_read_bulk |= bulky
                taken.append(key)
        self.is_behind |= len(taken) < len(keys)
        return taken

    def _fall_behind(self, *, bulky: bool) -> None:
        """Note that something must wait. Bulky messages have an allowance of their own, which is small already."""
        self.is_behind = True
        if not bulky:
            self._give_up_spare()

    def _give_up_spare(self) -> None:
        self._left[False] = max(self._left[False] - self._spare_bytes, 0)
        self._spare_bytes = 0


def encode_passages(encoder: Encoder, passages: Mapping[int, Passage]) -> Encodings:
    texts = {key: _encoded_texts(passage) for key, passage in passages.items()}
    chunks = encode_texts(encoder, [text for theirs in texts.values() for text in theirs])
    return {key: [chunks[text] for text in theirs] for key, theirs in texts.items()}


def encode_texts(encoder: Encoder, texts: Sequence[str]) -> dict[str, Chunk]:
    chunks, new = {"": Chunk()}, []
    for text in dict.fromkeys(filter(None, texts)):
        if chunk := by_text.get(_cache_key(encoder, text)):
            chunks[text] = chunk
        else:
            new.append(text)
    for batch in batches(sorted(new, key=len), _AT_ONCE):
        for text, encoded in zip(batch, encoder.encode(batch), strict=True):
            chunks[text] = chunk = Chunk.pack(encoded)
            by_text.put(_cache_key(encoder, text), chunk, len(chunk.ids) + len(chunk.signs) + 400)
    return chunks


def are_of(chunks: Sequence[Chunk], passage: Passage, encoder: Encoder) -> bool:
    """Whether stored chunks are those of the passage. Release 0.1.0 encoded a reply with its thinking."""
    if len(chunks) != len(passage.spans):
        return False
    return not passage.had_thinking or chunks[0].length == len(encoder.token_starts(passage.piece(0)))


def _encoded_texts(passage: Passage) -> list[str]:
    """One for each piece. It is empty for a piece that is too far from both ends."""
    count, ends = len(passage.spans), _TOOL_ENDS if passage.role == TOOL else _ENDS
    return [passage.piece(part) if part < ends or part >= count - ends else "" for part in range(count)]


def _cache_key(encoder: Encoder, text: str) -> tuple[str, bytes]:
    return encoder.fingerprint, blake2b(text.encode(errors="replace"), digest_size=16).digest()
