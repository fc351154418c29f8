"""Finding a postal address in a message. It is kept in the customer's own words.

An address is a stretch of the text with a number and some names in it, and none of the words of conversation.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple
from unicodedata import east_asian_width

from langgraph_trimemory.support.understanding.words import FUNCTION_WORDS, Word, words_of

MAX_LENGTH = 300  # characters

# What is said around an address. These cannot begin one, though a street may be named after some of them.
_TALK = frozenset(
    "address addresses billing change changed correct deliver delivered delivery destination forward go going gone "
    "goes invoice live living mail make move moved moving new order orders package parcel put redirect reroute send "
    "sent set ship shipped shipping switch update updated use wrong refund return cancel exchange size zip postcode "
    "code name company vat tax".split()
)
_INSIDE = frozenset(
    "of the in on upon at by under new back well off over one two three & a x zip postcode code".split()
)
_OLD = frozenset("from not of was old currently says".split())  # before the address that is to be replaced
_ABBREVIATIONS = frozenset("st ave av rd dr blvd ln ct pl sq apt ste no nr str hwy fl bldg mt ft inc ltd co".split())
_STREETS = _ABBREVIATIONS - {"no", "ft", "co"} | frozenset(
    "street avenue road drive lane boulevard court place square terrace crescent highway suite apartment calle rue "
    "avenida rua".split()
)
_UNITS = _STREETS | frozenset("no flat unit box floor room building block house plot via".split())  # before a number
_POSTCODE = re.compile(r"\b\d{5,6}\b|\b[a-z]{1,2}\d[a-z\d]? ?\d[a-z][a-z\d]\b|\b\d{3}-\d{4}\b", re.IGNORECASE)


class Address(NamedTuple):
    """A stretch of a message that may be an address."""

    text: str
    start: int
    end: int
    is_postal: bool  # it has a street or a postcode, and so is an address whatever the message is about
    is_complete: bool  # it has a place as well as a street
    is_old: bool


def find_addresses(text: str, ids: Sequence[Word] = ()) -> list[Address]:
    """Return what may be addresses in a normalised text. `ids` are orders' ids, which are part of none."""
    words, found, first = words_of(text, ids), [], 0
    while first < len(words):
        if not _can_begin(words[first]):
            first += 1
            continue
        stop = first + 1
        while stop < len(words) and _goes_on(text, words, stop):
            stop += 1
        if address := _address(text, words, first, stop):
            found.append(address)
        first = stop
    return found


def new_address(text: str, ids: Sequence[Word] = ()) -> Address | None:
    """Return the one address that the text gives, leaving aside any that it calls the old one."""
    found = [each for each in find_addresses(text, ids) if not each.is_old]
    found = [each for each in found if each.is_postal] or found
    return found[0] if len(found) == 1 else None


def _can_begin(word: Word) -> bool:
    return word.is_content and word.text not in _TALK and _is_plain(word)


def _goes_on(text: str, words: Sequence[Word], at: int) -> bool:
    """Return whether the word belongs to the address that the word before it is in."""
    word, before = words[at], words[at - 1]
    if word.is_id or not _is_plain(word) or set(word.mark) & set(";!?(:") or word.mark.count("\n") > 1:
        return False
    is_abbreviated = before.text in _ABBREVIATIONS or (len(before.text) == 1 and before.text.isalpha())
    if word.mark in ("-", "–", "—") or (word.mark.startswith(".") and not is_abbreviated):
        return False
    if word.start == before.end or (word.is_content and word.text not in _TALK):
        return True
    # A word of conversation can be a name: New York, Back Lane, "Portland, OR 97201".
    following = words[at + 1] if at + 1 < len(words) else None
    written = text[word.start : word.end]
    if len(written) == 2 and (written.isupper() or word.mark == ",") and following and following.text.isdigit():
        return len(following.text) == 5
    if len(written) == 2 and written.isupper() and not text.isupper():
        return word.text != "ok" or following is not None
    if written.istitle() and not word.mark and word.text[0] != "i" and word.text not in ("please", "thanks", "thank"):
        return True
    return word.text in _INSIDE and following is not None and not following.mark and _goes_on(text, words, at + 1)


def _is_plain(word: Word) -> bool:
    return "@" not in word.text and "_" not in word.text


def _follows_remark(text: str, words: Sequence[Word], number: int) -> bool:
    """Return whether the words before the house number are talk: they are in lower case, and the street is not."""
    if number + 1 == len(words) or words[number + 1].mark or words[number - 1].text in _UNITS:
        return False
    return text[words[0].start : words[number].start].islower() and text[words[number + 1].start].isupper()


def _address(text: str, words: Sequence[Word], first: int, stop: int) -> Address | None:
    numbers = [at for at in range(first, stop) if words[at].text[0].isdigit()]
    if not numbers:
        return None
    # What stands before the number is part of it only as a name: "Acme Ltd, 5 Mill Lane", but not "my office, ...".
    for at in range(numbers[0], first, -1):
        is_break = bool(words[at].mark) or words[at - 1].text in FUNCTION_WORDS
        is_name = text[words[first].start].isupper() and words[at - 1].text not in FUNCTION_WORDS
        if (is_break and not is_name) or (at == numbers[0] and _follows_remark(text, words[first:stop], at - first)):
            first = at
            break
    parts = words[first:stop]
    names = [word for word in parts if word.text.isalpha()]
    start, end = parts[0].start, parts[-1].end
    if not names or end - start > MAX_LENGTH:
        return None
    written = text[start:end]
    has_postcode = bool(_POSTCODE.search(written)) and len(numbers) > 1 and len(names) > 1
    has_street = any(word.text in _STREETS for word in names)
    has_place = any(word.mark for word in parts[1:] if word.mark != ".") or len(parts) > 3
    is_old = bool(_OLD.intersection(word.text for word in words[max(first - 1, 0) : first]))
    is_old = is_old or "old" in {word.text for word in words[max(first - 3, 0) : first] if not parts[0].mark}
    is_unspaced = any(len(word.text) > 5 and east_asian_width(word.text[0]) == "W" for word in names)
    is_only_a_unit = re.fullmatch(r"(?i)(suite|apt|apartment|flat|unit)\W+\w+", written)
    is_complete = is_unspaced or (has_place and len(names) > 1 and not is_only_a_unit)
    return Address(re.sub(r",?\s*\n\s*", ", ", written), start, end, has_street or has_postcode, is_complete, is_old)
