"""The text and the tokens of the rows that one user's searches have read lately.

Turn after turn quotes the same notes and samples the same chunks, and each read of a row decrypts it anew.
"""

from collections.abc import Mapping

from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.derived.index.encoding import Encodings
from langgraph_trimemory.memory.log.passages import Passage
from langgraph_trimemory.search.chunks import Chunk

_FETCHED_BYTES = 4 << 20  # of texts, and as many of tokens


class Fetched:
    """A cache of one user's rows, which is valid only while their threads do nothing but grow."""

    def __init__(self) -> None:
        self.passages: Lru[Passage] = Lru(_FETCHED_BYTES)
        self.chunks: Lru[list[Chunk]] = Lru(_FETCHED_BYTES)

    @property
    def nbytes(self) -> int:
        """The memory that it takes, roughly."""
        return self.passages.weight + self.chunks.weight

    def add_passages(self, passages: Mapping[int, Passage]) -> None:
        """Keep the text of these rows."""
        for row, passage in passages.items():
            self.passages.put(row, passage, 800 + len(passage.text))

    def add_chunks(self, encoded: Encodings) -> None:
        """Keep the tokens of these rows."""
        for row, chunks in encoded.items():
            self.chunks.put(row, chunks, 200 + sum(200 + len(chunk.ids) + len(chunk.signs) for chunk in chunks))
