"""The words by which a text is found, the same on every database.

The store keeps this module's output beside each item, so a change to it needs a migration that indexes again,
or an entry in `stored_forms`. Recall's indexes keep hashes of it. That is why the stemmer is not Snowball's, which
spells a fifth of common English words otherwise.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import chain

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which a space does not mark each word.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7a3\U00020000-\U000323af"
)
_HAN = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af]")
# Korean writes a particle onto its noun, so a noun of one syllable is in no pair of its own.
_PARTICLES = "은 는 이 가 을 를 의 에 도 만 와 과 랑 로 에서 에는 에도 에게 으로".split()
_PARTICLES += "이랑 하고 까지 부터 보다 처럼 한테 에서는 이야 예요 이에요 입니다".split()
_SHORT_NOUN = re.compile(f"[\uac00-\ud7a3](?:{'|'.join(_PARTICLES)})")
# The vowel signs of Indic scripts belong to their word, though `\w` leaves them out.
_INDIC = "\u0900-\u0963\u0966-\u0dff"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC}])+)")
_ASCII_WORD = re.compile("[a-z0-9]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_CLITIC = re.compile(r"(?<=[a-z])['’](?:s|t|d|m|ll|re|ve)\b")
_VOWEL = re.compile("[aeiouy]")
_LONGEST = 64  # characters; a longer word is an identifier or a blob, and its start tells it apart


def keywords(text: str, *, characters: bool = False) -> list[str]:
    """The terms of a text in order, repeats included: case-folded, without accents, and lightly stemmed.

    Chinese, Japanese and other unspaced scripts give each pair of neighbouring characters. With `characters`,
    each Han character is a term as well, so that a word of one character can be found.
    """
    if text.isascii():
        return [_stem(word[:_LONGEST]) for word in _ASCII_WORD.findall(_CLITIC.sub("", text.lower()))]
    folded = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    tokens = _TOKEN.findall(_CLITIC.sub("", unicodedata.normalize("NFC", folded)))
    return list(
        chain.from_iterable(_pairs(run, characters) if run else [_stem(word[:_LONGEST])] for run, word in tokens)
    )


def _pairs(run: str, characters: bool) -> list[str]:
    if len(run) == 1:
        return [run]
    pairs = [run[start : start + 2] for start in range(len(run) - 1)]
    if _SHORT_NOUN.fullmatch(run):
        pairs.append(run[0])
    return pairs + _HAN.findall(run) if characters else pairs


def stored_forms(term: str) -> list[str]:
    """The term, and for a Korean noun of one syllable, the pairs under which release 0.1.0 stored it."""
    if not _SHORT_NOUN.fullmatch(f"{term}는"):
        return [term]
    return [term, *dict.fromkeys(term + particle[0] for particle in _PARTICLES)]


def clear_cache() -> None:
    """It holds the words that were read lately."""
    _stem.cache_clear()


@lru_cache(maxsize=1 << 15)
def _stem(word: str) -> str:
    """Give the regular forms of an English word one spelling, which need not be a word."""
    if len(word) < 3 or not (word.isascii() and word.isalpha()):
        return word
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        word = word[:-1]
    for suffix in ("ing", "ed"):
        root = word.removesuffix(suffix)
        if root != word and len(root) >= 3 and _VOWEL.search(root) and not word.endswith("eed"):
            doubled = len(root) > 3 and root[-1] == root[-2] and root[-1] not in "flsz"
            word = root[:-1] if doubled else root
            break
    if len(word) > 3 and word.endswith("e"):
        return word[:-1]
    if len(word) > 2 and word.endswith("y") and word[-2] not in "aeiou":
        return word[:-1] + "i"
    return word


_FILLER = frozenset(
    keywords(
        "a about after again all also am an and any are as at be been but by can could did do does for from get "
        "had has have he her here him his how i if in is it its just may me might must my no not now of on or our "
        "please shall she should so tell than that the their them then there these they this to up us was we were "
        "what when where which who why will with would you your 什么 怎么 我的 你的 是什 哪里 多少"
    )
)
_HIRAGANA = re.compile("[\u3041-\u3096]{2}")


def content_words(text: str) -> list[str]:
    """The keywords that say what a text is about."""
    return [term for term in keywords(text) if term not in _FILLER and not _HIRAGANA.fullmatch(term)]
