"""The chunks that can be recalled, with what their text says of them: keywords, speaker, date and kind.

A corpus is a value. Extending it copies a few arrays and leaves the original as it was, so calls share it freely.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.chat.passages import Passage
from langgraph_trimemory.engine.chunks import Chunk, Past
from langgraph_trimemory.engine.layers.archive import most_salient
from langgraph_trimemory.engine.routing import Router
from langgraph_trimemory.text.keywords import keywords

_TRAITS = np.dtype(
    [
        ("speaker", "i4"),  # an index into `speakers`
        ("day", "M8[D]"),
        ("terms", "i4"),
        ("size", "i4"),  # in UTF-8 bytes
        ("asks", "?"),
        ("revises", "?"),
        ("said", "i8"),  # a hash of speaker and text
        ("newest", "i8"),  # the index of the last chunk that says the same
    ]
)
_SHORTEST_COPY = 12  # characters; "yes" means something else each time
_ASKS = re.compile(r"[^.!。！]*[?？][\W\d]*|(?i:what|where|who|why|how)(?:'s| is| are| was| do| does| did) [^.!]*")
_REVISES = re.compile(
    r"\b(?:(?:i|we)(?:'ve|'m| have| am| just| now| recently| finally| actually)* "
    r"(?:moved|moving|relocated|switched|changed|quit|left|sold|renamed|now)"
    r"|no longer|any ?more|correction|(?:has|have) changed|is now|my new|these days)\b|搬|改成|换了|引っ越|変わり|変更",
    re.IGNORECASE,
)
_SATURATION, _LENGTH_SHARE = 1.2, 0.75  # BM25's k1 and b
_KEPT = 0.9  # of the capacity, when it overflows: making room is slow, so it is made in bulk


class Piece(NamedTuple):
    passage: Passage
    at: int  # among the passage's spans
    chunk: Chunk

    @property
    def text(self) -> str:
        return self.passage.piece(self.at)


@dataclass(frozen=True, eq=False)
class Corpus:
    router: Router
    past: Past
    pieces: list[Piece]
    places: dict[Passage, list[int]]  # the indexes of each passage's pieces
    speakers: dict[tuple[str, str], int]  # by role and name
    traits: NDArray[np.void]  # [n] of _TRAITS
    terms: NDArray[np.uint32]  # the checksum of every keyword, end to end
    holders: NDArray[np.int32]  # and the chunk of each

    @classmethod
    def empty(cls, router: Router) -> Self:
        return cls(
            router, router.no_past(), [], {}, {}, np.zeros(0, _TRAITS), np.zeros(0, np.uint32), np.zeros(0, np.int32)
        )

    @property
    def weight(self) -> int:
        """Roughly its bytes."""
        return 1500 * len(self.pieces) + 80 * len(self.terms) + self.past.frequency.nbytes

    def extended(self, encoded: Iterable[tuple[Passage, list[Chunk]]]) -> "Corpus":
        corpus = self._with(
            [Piece(passage, at, chunk) for passage, chunks in encoded for at, chunk in enumerate(chunks)]
        )
        if len(corpus.pieces) <= self.router.capacity:
            return corpus
        kept = most_salient(corpus.past.saliency, max(int(_KEPT * self.router.capacity), 1))
        return Corpus.empty(self.router)._with([corpus.pieces[index] for index in kept.tolist()])

    def keyword_scores(self, terms: Iterable[str]) -> NDArray[np.float32]:
        """BM25: [n]."""
        wanted, count = np.unique(_checksums(terms)), len(self.pieces)
        table = np.zeros(1 << 16, bool)  # far quicker than np.isin
        table[wanted & 0xFFFF] = True
        near = np.flatnonzero(table.take(self.terms & 0xFFFF))
        which = np.searchsorted(wanted, self.terms[near]).clip(max=len(wanted) - 1)
        pairs, counts = np.unique(
            (which * count + self.holders[near])[wanted[which] == self.terms[near]], return_counts=True
        )
        term, holder = np.divmod(pairs, count)
        spread = np.bincount(term)[term]
        lengths = self.traits["terms"][holder] / max(len(self.terms) / count, 1)
        damping = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * lengths)
        scores = np.log1p((count - spread + 0.5) / (spread + 0.5)) * counts / (counts + damping)
        return np.bincount(holder, scores, count).astype(np.float32)

    def _with(self, new: Sequence[Piece]) -> "Corpus":
        if not new:
            return self
        places, speakers, rows, terms, follows = dict(self.places), dict(self.speakers), [], [], []
        previous = self.pieces[-1].passage if self.pieces else None
        for index, piece in enumerate(new, len(self.pieces)):
            passage, text = piece.passage, piece.text
            places[passage] = [*places.get(passage, ()), index]
            speaker = speakers.setdefault((passage.role, passage.name or ""), len(speakers))
            terms.append(_checksums(keywords(text, characters=True)))
            day = passage.created_at and passage.created_at.date()
            size = len(text.encode(errors="replace"))
            said = hash((speaker, text)) if size > _SHORTEST_COPY else index
            rows.append(
                (
                    speaker,
                    day,
                    len(terms[-1]),
                    size,
                    bool(_ASKS.fullmatch(text)),
                    bool(_REVISES.search(text.replace("’", "'"))),
                    said,
                    0,
                )
            )
            follows.append(previous is not None and previous.thread_id == passage.thread_id)
            previous = passage
        traits = np.concatenate([self.traits, np.array(rows, _TRAITS)])
        _, last, group = np.unique(traits["said"][::-1], return_index=True, return_inverse=True)
        traits["newest"] = (len(traits) - 1 - last[group])[::-1]
        holders = np.repeat(np.arange(len(self.pieces), len(traits), dtype=np.int32), list(map(len, terms)))
        return Corpus(
            self.router,
            self.router.extend(self.past, [piece.chunk for piece in new], follows),
            [*self.pieces, *new],
            places,
            speakers,
            traits,
            np.concatenate([self.terms, *terms]),
            np.concatenate([self.holders, holders]),
        )


def _checksums(terms: Iterable[str]) -> NDArray[np.uint32]:
    return np.array([crc32(term.encode()) for term in terms], np.uint32)
