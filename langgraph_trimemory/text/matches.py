"""Where some words stand in a text: the very words, words like them, or a repetition of what a message said."""

import re
from collections.abc import Set
from difflib import get_close_matches

from langgraph_trimemory.text.keywords import content_words
from langgraph_trimemory.text.pieces import Span
from langgraph_trimemory.text.sentences import sentence_spans

_WORD = re.compile(r"\w+(?:[-.@]\w+)*")
_MISSPELLED = 0.8  # how alike two spellings of one word are, at least
_REPEATED = 0.65  # the share of a sentence's words that a repetition of it has
_LEAST_CODE = 4  # characters


def exact_spans(words: str, text: str) -> list[Span]:
    """Return each place at which the text has these words, whatever their case and the space between them."""
    pattern = r"\s+".join(map(re.escape, words.split()))
    return [found.span() for found in re.finditer(pattern, text, re.IGNORECASE)]


def spellings(words: str, vocabulary: Set[str]) -> list[set[str]]:
    """Return, for each content word, the vocabulary's terms that may be meant by it."""
    found = []
    for word in dict.fromkeys(content_words(words)):
        found.append({word} if word in vocabulary else set(get_close_matches(word, vocabulary, cutoff=_MISSPELLED)))
    return found


def nearest_span(wanted: list[set[str]], text: str) -> Span:
    """Return the sentence that has the most of the words whose `spellings` these are."""

    def count(span: Span) -> int:
        terms = set(content_words(text[span[0] : span[1]]))
        return sum(not terms.isdisjoint(each) for each in wanted)

    return max(sentence_spans(text), key=count, default=(0, len(text)))


class Repetitions:
    """Finds where other texts have most of the words of one of a text's sentences, or a name or a code from it."""

    def __init__(self, text: str) -> None:
        sentences = [text[start:stop] for start, stop in sentence_spans(text)]
        self._statements: dict[str, list[set[str]]] = {}  # by each of their words
        self._names: set[str] = set()
        for sentence in sentences:
            words = set(content_words(sentence))
            if len(words) > 1 or len(sentences) == 1:  # a greeting before the message is not what it says
                for word in words:
                    self._statements.setdefault(word, []).append(words)
            for place, word in enumerate(_WORD.findall(sentence)):
                is_name = place > 0 and len(word) > 2 and word != word.lower()
                is_code = len(word) >= _LEAST_CODE and not word.replace("-", "").isalpha()
                if is_code or (is_name and content_words(word)):
                    self._names.add(word.casefold())

    def spans_in(self, text: str) -> list[Span]:
        """Return each name and code that this text shares, and then each sentence of it that is a repetition."""
        spans = [found.span() for found in _WORD.finditer(text) if found[0].casefold() in self._names]
        if self._statements.keys().isdisjoint(content_words(text)):
            return spans
        for start, stop in sentence_spans(text):
            words = set(content_words(text[start:stop]))
            statements = (statement for word in words for statement in self._statements.get(word, ()))
            if any(len(words & statement) >= _REPEATED * len(statement) for statement in statements):
                spans.append((start, stop))
        return spans
