"""Finding the titles of orders and items in a message, and whether the customer means to keep what they name."""

import re
import unicodedata
from collections.abc import Sequence, Set
from difflib import get_close_matches
from typing import NamedTuple

from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.text.keywords import keywords

# Words of a title that say nothing about which order or item is meant.
GENERIC = frozenset(
    keywords(
        "a an and at back bill by class course for from how i in invoice is it item me money my new no of on one "
        "order plan purchase refund the to what with you your"
    )
)
KEEPS = re.compile(r"\bkeep(?:ing)?\b(?! (?:\w+ing|me|on|(?:it|this|your \w+) (?:short|brief))\b)")

_NOT_THIS = (
    r"not(?= (?:for )?(?:the|my|that|all|everything)\b)|except|apart from|other than"
    r"|instead of|rather than|excluding|without"
)
_LEAVES_OUT = re.compile(rf"^(?:{_NOT_THIS})\b|\b(?:don'?t|do not|no) (?:\w+ )?refund")
_PRAISES = re.compile(
    r"\b(?:is|are|was|were|fits?|works?|looks?) (?:\w+ly )?(?:fine|great|good|ok|okay|perfect\w*|lovely|well)\b"
    r"|\b(?:i|we) (?:love|like)\b|\bcan stay\b"
)
_NOT = re.compile(r"\b(?:not|never|no|hardly)\b|n'?t (?:fit|work|look)")
_WONT_KEEP = re.compile(r"\b(?:don'?t|not|no longer|won'?t|can'?t|cannot)(?: \w+){0,2} keep(?:ing)?\b")
_BREAK = re.compile(
    rf"([.,](?!\d)|[;:!?()\n]| [-–—] |\b(?:and|but|because|though|while|so)\b|&)|(?=\b(?:{_NOT_THIS})\b)"
    r"|(?<=\w )(?=i(?:'?m|'?ll|'d)? (?:\w+ ){0,2}keep)"
)
_TYPO = 0.88  # the likeness at which a word of five letters or more is a misspelling


class Phrase(NamedTuple):
    text: str  # in lower case
    words: frozenset[str]  # its keywords
    is_kept: bool  # what it names is not to be refunded
    is_left_out: bool  # it says so in as many words: "not the jacket"
    follows_and: bool


def phrases_of(text: str) -> list[Phrase]:
    """The text in the smallest pieces that can each want or keep something."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'").replace("⁄", "/")
    text = re.sub(r"\b(everything|all(?: of it)?) but\b", r"\1 except", _WONT_KEEP.sub("return", text))
    pieces = ["", *_BREAK.split(text)]  # each phrase comes after what parts it from the one before
    phrases = []
    for separator, piece in zip(pieces[::2], pieces[1::2], strict=True):
        if piece := " ".join(piece.split()):
            is_left_out = bool(_LEAVES_OUT.search(piece))
            is_kept = is_left_out or bool(KEEPS.search(piece) or (_PRAISES.search(piece) and not _NOT.search(piece)))
            phrases.append(Phrase(piece, frozenset(keywords(piece)), is_kept, is_left_out, separator in ("and", "&")))
    return phrases


def title_words(order: Order) -> set[str]:
    """Those of its items too."""
    return set(keywords(" ".join([order.title, *(item.title for item in order.items)]))) - GENERIC


def without_titles(text: str, orders: Sequence[Order]) -> str:
    """The text with "order" where it names one of these: "my order never came", for "my red kettle never came"."""
    known = set[str]().union(*map(title_words, orders))
    text = re.sub(r"\w+", lambda word: "order" if known.intersection(keywords(word[0])) else word[0], text)
    return re.sub(r"\border(?: order)+\b", "order", text)


def praises(text: str) -> bool:
    return bool(_PRAISES.search(text.casefold()) or re.search(r"\b(?:thank|enjoy|lov|finished)", text.casefold()))


def matching(said: Set[str], titles: Sequence[Set[str]]) -> list[int]:
    """The indexes of the titles that share a word with `said`, unless another shares all that they do."""
    known = set[str]().union(*titles)
    words = known & said
    if not words:
        for word in said - GENERIC:
            words.update(get_close_matches(word, known, 1, _TYPO) if len(word) >= 5 else [])
    shared = [words & title for title in titles]
    return [
        index
        for index, own in enumerate(shared)
        if own and not any(own <= other for other in shared[:index] + shared[index + 1 :])
    ]
