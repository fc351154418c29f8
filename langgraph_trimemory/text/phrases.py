"""Finding which of many phrases a text holds, in a time that does not grow with their number."""

from collections import defaultdict
from collections.abc import Iterable

_FEW = 100  # phrases; `in` passes over a text about this many times as fast as a loop in Python does
_OPENING = 12  # characters


class Phrases:
    """A set of phrases to look for, word for word."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = set(phrases)
        self._short = [phrase for phrase in self._phrases if len(phrase) < _OPENING]
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)  # of the others, by their opening
        for phrase in self._phrases.difference(self._short):
            self._lengths[phrase[:_OPENING]].add(len(phrase))

    def found_in(self, text: str) -> set[str]:
        """Return the phrases that the text holds."""
        if len(self._phrases) <= _FEW:
            return {phrase for phrase in self._phrases if phrase in text}
        found = {phrase for phrase in self._short if phrase in text}
        for start in range(len(text) - _OPENING + 1):
            for length in self._lengths.get(text[start : start + _OPENING], ()):
                candidate = text[start : start + length]
                if candidate in self._phrases:
                    found.add(candidate)
        return found
