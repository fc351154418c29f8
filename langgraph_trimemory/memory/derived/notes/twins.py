"""Finding the note that a new one only says again in other words.

To take two facts for one loses the earlier, so several signs must agree. The encoder alone would take
"Her dog is called Rex" for "Her cat is called Rex".
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.text.keywords import content_words

_COMPARED = 200  # the newest notes
_LEAST_COSINE = 0.865
_NEGATIONS = {"no", "not", "never", "cannot", "t"}  # the last is the end of "doesn't"
_SAME_FRAME = 0.75  # the share of their words that two sentences have in the same order


def twin_of(note: Noted, earlier: Sequence[Noted], retriever: Retriever) -> Noted | None:
    """Return the earlier note that this one repeats, if there is one."""
    candidates = [each for each in earlier[-_COMPARED:] if _may_say_the_same(each.text, note.text)]
    if not candidates:
        return None
    asked, *vectors = retriever.encoder.embed([each.text for each in (note, *candidates)])
    cosines = np.vecdot(vectors, asked)
    return candidates[int(cosines.argmax())] if cosines.max() >= _LEAST_COSINE else None


def _may_say_the_same(old: str, new: str) -> bool:
    """Return whether the new text has the old one's figures and parts, and is not that with a word changed.

    A rewording turns the sentence around. One that keeps its frame has most often changed the very thing that matters.
    """
    old_words, new_words = re.findall(r"\w+", old.casefold()), re.findall(r"\w+", new.casefold())
    if old_words == new_words:
        return True
    if set(content_words(old)).isdisjoint(content_words(new)):
        return False
    if _NEGATIONS.isdisjoint(old_words) != _NEGATIONS.isdisjoint(new_words):
        return False
    keeps_figures = set(re.findall(r"\d+", old)) <= set(re.findall(r"\d+", new))
    keeps_parts = old.count(",") + old_words.count("and") <= new.count(",") + new_words.count("and")
    return keeps_figures and keeps_parts and SequenceMatcher(None, old_words, new_words).ratio() < _SAME_FRAME
