"""Noticing that users write in a language which the encoder cannot read, and saying so once.

An encoder's vocabulary has most words of its own language whole, and spells out those of any other. So the share of
whole words tells them apart, whether the other is written in Chinese characters or in Latin letters.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.log.passages import Passage
from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.text.pieces import size_of
from langgraph_trimemory.text.sentences import own_spans

logger = logging.getLogger(__name__)

_WARNING = (
    "Much of a user's text is in a language that the encoder %s cannot read. It is recalled only by its keywords, and "
    "makes no notes, so an allergy or a standing wish can be missed. To recall it by meaning, set TRIMEMORY_ENCODER="
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, or pass multilingual `embeddings=` to TriMemory. "
    "`memory.reflect` has a language model find its notes."
)
_WORD = re.compile(r"[^\W\d_]+")
_CODE = re.compile(r"`[^`]*`|(?<![!-~])[!-~]*[/\\@_=][!-~]*")  # with links, paths and addresses: it is in no language
_SAMPLE, _READ = 16, 600  # the newest of the messages that come together, and the characters of each
_READABLE = 0.45  # the share of a message's letters that are in whole words
_MUCH = 0.3  # of a user's text
# A few names or commands are spelled out too, so it takes some sentences in Latin letters, but few words in others.
_ENOUGH, _OTHER_SCRIPT = 90, 5  # bytes, and what one of another script counts for
_LAST_LATIN = "\u024f"
_USERS = 10_000


class LanguageWatch:
    """Counts how much of each user's text the encoder can read, until it has warned."""

    def __init__(self) -> None:
        self._counts: Lru[Counter[str]] = erasable(Lru(_USERS))
        self._has_warned = False

    def observe(self, encoder: Encoder, owner: str | None, passages: Iterable[Passage]) -> None:
        """Count the user's own words in these passages. With no `owner`, they are judged by themselves."""
        if self._has_warned or encoder.is_multilingual:
            return
        counts = self._counts.get(owner) or Counter()
        for passage in list(passages)[-_SAMPLE:]:
            counts.update(_measured(encoder, passage.own_text[:_READ]))
        if owner is not None:
            self._counts.put(owner, counts, owner=owner)
        if counts["evidence"] >= _ENOUGH and counts["unreadable"] >= _MUCH * counts["all"]:
            self._has_warned = True
            logger.warning(_WARNING, encoder.name)


def _measured(encoder: Encoder, text: str) -> dict[str, int]:
    """Return the bytes of a message's words, and if it is unreadable, what they show. What was pasted is left out."""
    words = []
    for start, stop in own_spans(text):
        words += _WORD.findall(_CODE.sub(" ", text[start:stop]))
    if not words:
        return {}
    edges = [0, *accumulate(len(word) + 1 for word in words)]
    token_counts, _ = np.histogram(encoder.token_starts(" ".join(words)), edges)
    size = sum(map(size_of, words))
    whole = sum(size_of(word) for word, count in zip(words, token_counts, strict=True) if count == 1)
    if whole >= _READABLE * size:
        return {"all": size}
    evidence = sum(size_of(word) * (_OTHER_SCRIPT if word[0] > _LAST_LATIN else 1) for word in words)
    return {"all": size, "unreadable": size, "evidence": evidence}
