"""From passages to a segment of the index: what each chunk's text says of it, before any encoder reads it."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from hashlib import blake2b
from zlib import crc32

import numpy as np

from langgraph_trimemory.memory.log.passages import Passage
from langgraph_trimemory.search.postings import Postings
from langgraph_trimemory.search.segments import UNDATED, Columns, Segment, Speaker
from langgraph_trimemory.search.vectors import Ints, pack_signs
from langgraph_trimemory.text.keywords import keywords
from langgraph_trimemory.text.pieces import size_of

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DESCRIBED = [
    *[("message", "i8"), ("thread", "i8"), ("speaker", "u4"), ("time", "i8"), ("has_zone", "?"), ("bulky", "?")],
    *[("part", "i4"), ("start", "i4"), ("stop", "i4"), ("said", "i8"), ("size", "u2"), ("length", "u2")],
    *[("asks", "?"), ("revises", "?")],
]
_SHORTEST_COPY = 12  # bytes; "yes" means something else each time
_ASKS = re.compile(r"[^.!。！]*[?？][\W\d]*|(?i:what|where|who|why|how)(?:'s| is| are| was| do| does| did) [^.!]*")
_REVISES = re.compile(
    r"\b(?:(?:i|we)(?:'ve|'m| have| am| just| now| recently| finally| actually)* "
    r"(?:moved|moving|relocated|switched|changed|quit|left|sold|renamed|now)"
    r"|no longer|any ?more|correction|(?:has|have) changed|is now|my new|these days)\b|搬|改成|换了|引っ越|変わり|変更",
    re.IGNORECASE,
)


def segment_of(passages: Mapping[int, Passage], width: int) -> Segment:
    """Return the chunks of the passages, which come by their keys in ascending order, all still unread."""
    return _described(passages, width) if passages else _empty_segment(width)


@cache
def _empty_segment(width: int) -> Segment:
    """Return a segment with no chunks. Most turns ask for one, as the log holds all their messages."""
    return _described({}, width)


def _described(passages: Mapping[int, Passage], width: int) -> Segment:
    speakers: dict[int, Speaker] = {}
    described, terms = [], []
    for key, passage in passages.items():
        speaker = Speaker(passage.role, passage.citation.title if passage.citation else passage.name or "")
        title = keywords(speaker.name, characters=True) if passage.citation else []  # a question may name it
        speaker_key = crc32(repr(speaker).encode())
        speakers[speaker_key] = speaker
        has_zone = bool(passage.created_at and passage.created_at.tzinfo)
        of_message = (key, hash_of(passage.thread_id), speaker_key, microseconds(passage.created_at), has_zone)
        for part, (start, stop) in enumerate(passage.spans):
            text = passage.text[start:stop]
            words, size = keywords(text, characters=True) + title, size_of(text)
            terms += words
            said = hash_of((speaker_key, text) if size > _SHORTEST_COPY else (key, part))
            asks, revises = bool(_ASKS.fullmatch(text)), bool(_REVISES.search(text.replace("’", "'")))
            described.append((*of_message, passage.is_bulky, part, start, stop, said, size, len(words), asks, revises))

    table = np.array(described, _DESCRIBED)
    columns = Columns(
        **{name: table[name].copy() for name, _ in _DESCRIBED},
        unread=np.ones(len(table), bool),
        known=np.zeros(len(table), np.float32),
        saliency=np.zeros(len(table), np.float32),
        signs=pack_signs(np.zeros((len(table), width), bool)),
    )
    no_tokens = Postings.of(np.zeros(0, np.int64), np.zeros(0, np.int64))
    return Segment(columns, Postings.of(term_keys(terms), columns.length.astype(np.int64)), no_tokens, speakers)


def term_keys(terms: Iterable[str]) -> Ints:
    """Return the number under which an index knows each keyword."""
    return np.array([crc32(term.encode()) for term in terms], np.int64)


def hash_of(value: object) -> int:
    """Return 64 bits that are the same in every process."""
    return int.from_bytes(blake2b(ascii(value).encode(), digest_size=8).digest(), signed=True)


def microseconds(moment: datetime | None) -> int:
    """Return the microseconds since 1970. A time that names no zone is taken as it stands."""
    if moment is None:
        return UNDATED
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // timedelta.resolution
