"""A message as words, and the small classes of English words by which the rest of this package finds its way."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding.spelling import SHORTHAND
from langgraph_trimemory.text.keywords import keywords

_WORD = re.compile(r"\S+@\S+\.\w+|\w+_\w+|\d+(?:[.,'/]\d+)*|[^\W\d_]+(?:'[^\W\d_]+)?|[$€£¥₹%&+]")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARTICLES = _words("the a an my our this that these those your his her their its")
PRONOUNS = _words("i i'm i'd i've i'll we we'd we're we've you he she it it's they they're me us them there there's")
PREPOSITIONS = _words(
    "about after against at before by during for from in inside into near of off on onto over per regarding than "
    "through to under until via with within"
)
COPULAS = _words("is are was were am isn't aren't wasn't weren't be been being")
AUXILIARIES = COPULAS | _words("do does did have has had will would can could should shall may might must")
CONJUNCTIONS = _words("and but because so though although while since plus then unless however otherwise if or &")
EXCLUDING = _words("except excluding without minus")
ADDING = _words("also too well plus add additionally forget forgot include including another addition along")
NARROWING = _words("only just instead meant mean rather")
EVERYTHING = _words("all everything whole entire")
NUMBERS = {word: at + 1 for at, word in enumerate("one two three four five six seven eight nine ten".split())}
_NEGATIONS = _words("no not non never nor neither cannot isnt doesnt wont arent wasnt")
_PARTICLES = _words(
    "actually again already anymore any anyway as asap away back both each either even ever hello here hey hi how "
    "just last like maybe much need now oh ok okay ones other out please quite really recently right same some sorry "
    "still such thank thanks that's today tomorrow up very want well what when where which who why wish yeah yes "
    "yesterday yet x"
)
FUNCTION_WORDS = frozenset[str]().union(
    *(ARTICLES, PRONOUNS, PREPOSITIONS, AUXILIARIES, CONJUNCTIONS, EXCLUDING, ADDING, NARROWING, EVERYTHING),
    *(NUMBERS, _NEGATIONS, _PARTICLES),
)


@dataclass
class Word:
    """One word of a message. An order's id, or an address, counts as one word."""

    text: str  # in lower case
    stem: str
    start: int
    end: int
    mark: str = ""  # the punctuation between it and the word before
    is_id: bool = False
    order: Order | None = None  # of an id; None if the customer has no such order
    is_title: bool = False  # it is part of a title of several words, written out in full

    @property
    def is_negation(self) -> bool:
        return not self.is_title and (self.text in _NEGATIONS or self.text.endswith("n't"))

    @property
    def is_content(self) -> bool:
        """Whether the word can name or describe a thing."""
        if self.is_title:
            return True
        return self.text[0].isalnum() and not (self.is_id or self.is_negation or self.text in FUNCTION_WORDS)


def normalised(text: str) -> str:
    """Return the text with one form of each character. The places of words refer to this form."""
    return unicodedata.normalize("NFKC", text).replace("’", "'").replace("⁄", "/")


def words_of(text: str, units: Sequence[Word] = ()) -> list[Word]:
    """Return the words of a normalised text. `units` are parts of it that were recognised already."""
    rest = list(text)
    for unit in units:
        rest[unit.start : unit.end] = " " * (unit.end - unit.start)
    words = list(units)
    for found in _WORD.finditer("".join(rest)):
        for spelling in SHORTHAND.get(found[0].casefold(), found[0].casefold()).split():
            words.append(Word(spelling, " ".join(keywords(spelling)), found.start(), found.end()))
    words.sort(key=lambda word: word.start)
    end = 0
    for word in words:
        between = text[end : word.start]
        joins_two_words = between == "-"
        word.mark = "" if joins_two_words else between.strip(" \t#'\"*")
        end = word.end
    return words


def stems(text: str) -> list[str]:
    """Return the stems of the text's words, in order."""
    return [word.stem for word in words_of(normalised(text))]


def texts(words: Sequence[Word]) -> set[str]:
    """Return the spellings among the words, leaving out those of titles."""
    return {word.text for word in words if not word.is_title}
