"""Evening out how a message is typed, before it is read. The encoder reads "refnd" as three meaningless pieces."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

from langgraph_trimemory.search.encoder import Encoder

_WORD = re.compile(r"(?<![\w'’-])[a-z]{3,24}(?![\w'’-])")
_COMMON = 25  # times among the examples
SHORTHAND = {"u": "you", "ur": "your", "pls": "please", "plz": "please", "thx": "thanks", "wanna": "want to"}
SHORTHAND |= {"dont": "don't", "cant": "can't", "didnt": "didn't", "hasnt": "hasn't", "havent": "haven't"}
SHORTHAND |= {"wheres": "where is", "whats": "what is", "im": "i'm", "acct": "account", "cust": "customer"}


def plain(text: str) -> str:
    """Return the text as lower-case words, one space apart."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return re.sub(r"\bdont\b", "don't", " ".join(re.findall(r"\w+(?:'\w+)?", text)))


class Speller:
    """Knows the words of the examples. It changes only a word that they do not have."""

    def __init__(self, examples: Iterable[str], encoder: Encoder) -> None:
        self._encoder = encoder
        self._counts = Counter(word for text in examples for word in re.findall(r"[a-z]+", text.casefold()))
        # Two words are one slip apart if dropping at most a letter from each makes them equal.
        self._by_remainder: defaultdict[str, set[str]] = defaultdict(set)
        for word in self._counts:
            for remainder in _remainders(word) if len(word) > 2 else ():
                self._by_remainder[remainder].add(word)

    def mend(self, text: str) -> str:
        text = re.sub(r"\b[a-z]+\b", lambda found: SHORTHAND.get(found[0], found[0]), text.casefold())
        return _WORD.sub(lambda found: self._mend_word(found[0]), text)

    def _mend_word(self, word: str) -> str:
        if word in self._counts:
            return word
        near = {known for remainder in _remainders(word) for known in self._by_remainder.get(remainder, ())}
        if len(self._encoder.tokenize(word)) == 1:  # a real word, but "oder" is hardly the river
            meant = [known for known in near if len(known) > len(word) > 3 and self._counts[known] >= _COMMON]
            return min(meant, default=word)
        choices = {known: float(self._counts[known]) for known in near if len(known) > 3 or len(word) < 5}
        for cut in range(1, len(word) - 1):  # a missing space
            first, second = word[:cut], word[cut:]
            if min(self._counts[first], self._counts[second]) > 2 and (cut > 1 or first in "ai"):
                choices[f"{first} {second}"] = min(self._counts[first], self._counts[second]) / 2
        return max(sorted(choices), key=choices.__getitem__, default=word)


def _remainders(word: str) -> set[str]:
    return {word, *(word[:index] + word[index + 1 :] for index in range(len(word)))}
