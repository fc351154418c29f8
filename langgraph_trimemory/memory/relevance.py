"""Which of a few texts bear on a query, by keywords and by meaning. Used for episodes and for policies."""

import re
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.search.vectors import Floats
from langgraph_trimemory.text import bm25
from langgraph_trimemory.text.keywords import content_words

_SHARED_WORDS = 0.25  # of the query's, for a text to count by its keywords
_SHARED_PAIRS = 0.15  # the same for unspaced scripts, whose pairs often straddle two words
_CLOSE = 0.3  # the cosine at which a text counts by its meaning
_LONGEST_QUERY = 2000
_NOT_LATIN = re.compile("[\u0370-\u1dff\u2e80-\ud7ff]")


class _Read(NamedTuple):
    words: Counter[str]
    is_latin: bool
    vector: Floats  # zero for a script that the encoder does not understand


by_text: Lru[_Read] = erasable(Lru(32 << 20))


def relevance(query: str, texts: Sequence[str], encoder: Encoder) -> list[float]:
    """For each text, 0 if it has nothing to do with the query, and otherwise up to 1 for the best."""
    asked, *read = _read([query[:_LONGEST_QUERY], *texts], encoder)
    lengths = np.array([each.words.total() for each in read])
    relative_lengths = lengths / (lengths.mean() or 1)
    by_words, shared = np.zeros(len(read)), np.zeros(len(read))
    for word in asked.words:
        counts = np.array([each.words[word] for each in read])
        # Among a few texts on one subject, a word that all of them hold must still count. BM25's rarity is near 0.
        rarity = np.log1p(len(read) / (np.count_nonzero(counts) + 0.5))
        by_words += rarity * bm25.saturation(counts, relative_lengths)
        shared += (counts > 0) / len(asked.words)
    by_meaning = np.array([max(each.vector @ asked.vector, 0) for each in read])
    counts_at_all = (shared >= (_SHARED_WORDS if asked.is_latin else _SHARED_PAIRS)) | (by_meaning >= _CLOSE)
    scores = (by_words / (by_words.max() or 1) + by_meaning / (by_meaning.max() or 1)) * counts_at_all
    return list(map(float, scores / (scores.max() or 1)))


def _read(texts: Sequence[str], encoder: Encoder) -> list[_Read]:
    keys = {text: (encoder.fingerprint, blake2b(text.encode(errors="surrogatepass")).digest()) for text in texts}
    known = {text: read for text, key in keys.items() if (read := by_text.get(key))}
    new = [text for text in keys if text not in known]
    understood = [text for text in new if encoder.is_multilingual or _is_latin(text)]
    vectors = dict(zip(understood, encoder.embed(understood), strict=True))
    for text in new:
        vector = vectors.get(text, np.zeros(encoder.width, np.float32))
        known[text] = read = _Read(Counter(content_words(text)), _is_latin(text), vector)
        by_text.put(keys[text], read, 2000 + 100 * len(read.words))
    return [known[text] for text in texts]


def _is_latin(text: str) -> bool:
    start = text[:1000]
    return len(_NOT_LATIN.findall(start)) < 0.2 * len(start)
