"""Whether a fact came from a given text. Its `source` is the sentence with its spacing and quotation marks tidied."""

import re
from collections.abc import Callable, Iterable

from langgraph_trimemory.memory.derived.profile.slots import Fact
from langgraph_trimemory.memory.derived.projection import Source


def came_from(sources: Iterable[Source]) -> Callable[[Fact], bool]:
    spelled = [(_words(source.text), source.ids) for source in sources]

    def is_from_one(fact: Fact) -> bool:
        quoted = _words(fact.source or "")
        if not quoted.strip():
            return False
        for words, ids in spelled:
            if fact.message_id is None and quoted in words:
                return True
            # An id alone is not enough: two threads may each have a message "1".
            is_named = fact.message_id is not None and fact.message_id in ids
            if is_named and (set(quoted.split()) <= set(words.split()) or quoted.strip() in words):
                return True
        return False

    return is_from_one


def _words(text: str) -> str:
    words = re.findall(r"\w+", text.casefold())
    return f" {' '.join(words)} "
