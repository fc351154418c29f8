"""Which of a few texts bear on a query, by keywords and by meaning. Used for episodes and for policies."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.lru import Lru
from langgraph_trimemory.text.keywords import content_words

_SHARED_WORDS = 0.25  # of the query's, for a text to count by its keywords
_SHARED_PAIRS = 0.15  # the same for unspaced scripts, whose pairs often straddle two words
_CLOSE = 0.3  # the cosine at which a text counts by its meaning
_LONGEST_QUERY = 2000
_NOT_LATIN = re.compile("[\u0370-\u1dff\u2e80-\ud7ff]")


class _Read(NamedTuple):
    words: Counter[str]
    vector: NDArray[np.float32] | None  # None for a script that the default encoder does not understand


_cache: Lru[_Read] = Lru(32 << 20)


def relevance(query: str, texts: Sequence[str]) -> list[float]:
    """For each text, 0 if it has nothing to do with the query, and otherwise up to 1 for the best."""
    if not texts:
        return []
    asked, *read = _read([query[:_LONGEST_QUERY], *texts])
    usual = sum(each.words.total() for each in read) / len(read) or 1
    by_words, shared = np.zeros(len(read)), np.zeros(len(read))
    damping = np.array([0.3 + 0.9 * each.words.total() / usual for each in read])
    for word in asked.words:
        counts = np.array([each.words[word] for each in read])
        by_words += math.log1p(len(read) / (np.count_nonzero(counts) + 0.5)) * counts / (counts + damping)
        shared += (counts > 0) / len(asked.words)
    by_meaning = np.array(
        [0 if asked.vector is None or each.vector is None else max(each.vector @ asked.vector, 0) for each in read]
    )
    counts_at_all = (shared >= (_SHARED_PAIRS if asked.vector is None else _SHARED_WORDS)) | (by_meaning >= _CLOSE)
    scores = (by_words / (by_words.max() or 1) + by_meaning / (by_meaning.max() or 1)) * counts_at_all
    return list(map(float, scores / (scores.max() or 1)))


def forget_texts() -> None:
    _cache.clear()


def _read(texts: Sequence[str]) -> list[_Read]:
    keys = {text: blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest() for text in texts}
    known = {text: read for text, key in keys.items() if (read := _cache.get(key))}
    new = [text for text in keys if text not in known]
    vectors = {}
    if latin := [text for text in new if len(_NOT_LATIN.findall(text[:1000])) < 0.2 * len(text[:1000])]:
        from langgraph_trimemory.engine.encoder import load_encoder

        vectors = dict(zip(latin, load_encoder().embed(latin), strict=True))
    for text in new:
        known[text] = read = _Read(Counter(content_words(text)), vectors.get(text))
        _cache.put(keys[text], read, 2000 + 100 * len(read.words))
    return [known[text] for text in texts]
