"""Finding the note that a new one only says again in other words.

To take two facts for one loses the earlier, so several signs must agree. The encoder and the pair head alone would
take "Her dog is called Rex" for "Her cat is called Rex".
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from langgraph_trimemory.memory.derived.notes.finding import read_again
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.search.pair_head import REPEATS
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.text.keywords import content_words

_COMPARED = 200  # the newest notes
_LEAST_COSINE, _LEAST_CHANCE = 0.8, 0.6
_SAME_FRAME = 0.75  # the share of their words that two sentences have in the same order


def twin_of(note: Noted, earlier: Sequence[Noted], retriever: Retriever) -> Noted | None:
    """Return the earlier note that this one repeats, if there is one."""
    candidates = [each for each in earlier[-_COMPARED:] if _may_say_the_same(each.text, note.text)]
    pairs = retriever.gate.pairs
    if not candidates or pairs is None:
        return None
    asked, *vectors = retriever.encoder.embed([each.text for each in (note, *candidates)])
    cosine, nearest = max(zip(map(float, np.vecdot(vectors, asked)), range(len(candidates)), strict=True))
    old, new = read_again(retriever, [candidates[nearest], note])
    if cosine < _LEAST_COSINE or not old.traits or not new.traits:
        return None
    [relation] = pairs(np.frombuffer(old.traits, np.int8)[None], np.frombuffer(new.traits, np.int8)[None])
    return candidates[nearest] if relation[REPEATS] >= _LEAST_CHANCE else None


def _may_say_the_same(old: str, new: str) -> bool:
    """Return whether the new text has the old one's figures and parts, and is not that with a word changed.

    A rewording turns the sentence around. One that keeps its frame has most often changed the very thing that matters.
    """
    old_words, new_words = re.findall(r"\w+", old.casefold()), re.findall(r"\w+", new.casefold())
    if old_words == new_words:
        return True
    if set(content_words(old)).isdisjoint(content_words(new)):
        return False
    keeps_figures = set(re.findall(r"\d+", old)) <= set(re.findall(r"\d+", new))
    keeps_parts = old.count(",") + old_words.count("and") <= new.count(",") + new_words.count("and")
    return keeps_figures and keeps_parts and SequenceMatcher(None, old_words, new_words).ratio() < _SAME_FRAME
