"""Cutting a message into fragments that make sense alone: the records of JSON, or the lines and sentences of the rest.

A text is first cut at every place where it can be. These parts are joined into fragments, so that a cut falls between
records before it falls inside one, and between lines before it falls inside one.
"""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.chat.prompt.identifiers import values_in
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.text.keywords import content_words
from langgraph_trimemory.text.pieces import Span, piece_spans

_JSON_CHARACTERS, _TEXT_CHARACTERS = 360, 200  # the most in a fragment, unless it cannot be cut
_CONTEXT = 20  # letters and digits on either side of a value, which say what it is the value of
_FARTHEST_CONTEXT = 200  # characters
_HEAD_CHARACTERS = 120

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_JSON_TOKEN = re.compile(rf'"([A-Za-z_]\w*)"(?=\s*:)|({_STRING}|[^"\s]+)')  # a plain key, or anything else but space
_JSON_STRUCTURE = re.compile(rf"{_STRING}|\"|[\[\]{{}},]")
# Each group is a worse place to cut than the one before. An indented line belongs to the line above it.
_LINE_BREAK = re.compile(r"(\n\s*\n)|(\n(?=\S))|(\n)")
_SENTENCE_BREAK = re.compile(r"([.!?;] |[。！？]|[}\]], )|(, )")
_NOT_A_LETTER = re.compile(r"\W+")
_LETTERS = re.compile(rf"(?:\W*\w){{0,{_CONTEXT}}}")


class Fragment(NamedTuple):
    """A stretch of a message's condensed text."""

    span: Span
    values: dict[str, Span]  # each id, path, name or figure in it, with the span of its context
    keywords: frozenset[str]


class Fragmented(NamedTuple):
    """A message in fragments. Neighbours overlap where a value's context reaches into the next."""

    fragments: list[Fragment]
    head: Span  # its first line or field, such as a table's header, which goes with any fragment. It may be empty


class _Break(NamedTuple):
    """A place where a text can be cut."""

    position: int
    depth: int  # the lower, the better


_condensed: Lru[str] = erasable(Lru(4 << 20))  # characters
_fragmented: Lru[Fragmented] = erasable(Lru(1 << 20))  # characters of text, each of which takes some tens of bytes


def condensed(text: str) -> str:
    """Return JSON without the space between its tokens and the quotes around plain keys, and other text as it is."""
    if not _opens_like_json(text):
        return text
    short = _condensed.get(text)
    if short is None:
        short = "".join(key or other for key, other in _JSON_TOKEN.findall(text)) if _is_json(text) else text
        _condensed.put(text, short, len(text))
    return short


def fragmented(text: str, length: int) -> Fragmented:
    """Return the fragments of the first `length` characters of the condensed text."""
    key = (text, min(length, len(text)))
    found = _fragmented.get(key)
    if found is None:
        found = _cut(condensed(text)[:length], is_json=_opens_like_json(text) and _is_json(text))
        _fragmented.put(key, found, key[1] + len(text) // 32)
    return found


def letters_of(text: str) -> str:
    """Return the text's letters and digits, which are the same whether or not it is condensed."""
    return _NOT_A_LETTER.sub("", text)


def _opens_like_json(text: str) -> bool:
    """Return whether the text starts as a JSON array or object does."""
    return text[:64].lstrip().startswith(("[", "{"))


def _is_json(text: str) -> bool:
    """Return whether the whole text is JSON that can be read."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _cut(text: str, *, is_json: bool) -> Fragmented:
    """Cut a condensed text into fragments."""
    breaks = _with_long_parts_cut(text, _json_breaks(text) if is_json else _text_breaks(text))
    positions = [0, *(each.position for each in breaks), len(text)]
    fragments = []
    for start, stop in _spans(len(text), breaks, _JSON_CHARACTERS if is_json else _TEXT_CHARACTERS):
        values: dict[str, Span] = {}
        for value in values_in(text[start:stop]):
            if value[0] not in values:
                values[value[0]] = _context(text, start + value.start(), start + value.end())
        first = min([start, *(context[0] for context in values.values())])
        last = max([stop, *(context[1] for context in values.values())])
        span = (positions[bisect_right(positions, first) - 1], positions[bisect_left(positions, last)])
        fragments.append(Fragment(span, values, frozenset(content_words(text[start:stop]))))
    # The first field of a list's first record says nothing of the other records.
    has_head = (
        breaks and breaks[0].position <= _HEAD_CHARACTERS and breaks[0].depth <= (1 if is_json else _LINE_BREAK.groups)
    )
    return Fragmented(fragments, (0, breaks[0].position if has_head else 0))


def _json_breaks(text: str) -> list[_Break]:
    """Return the place after each comma, with how deeply it is nested."""
    breaks, depth = [], 0
    for token in _JSON_STRUCTURE.finditer(text):
        if token[0] == '"':  # a string that the end of the text has cut off
            break
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        elif token[0] == ",":
            breaks.append(_Break(token.end(), depth))
    return breaks


def _text_breaks(text: str) -> list[_Break]:
    """Return the place after each paragraph and line, and in a long line, after each sentence and clause."""
    breaks = [_Break(found.end(), found.lastindex or 0) for found in _LINE_BREAK.finditer(text)]
    for start, stop in pairwise([0, *(each.position for each in breaks), len(text)]):
        if stop - start > _TEXT_CHARACTERS:
            for found in _SENTENCE_BREAK.finditer(text, start, stop):
                breaks.append(_Break(found.end(), _LINE_BREAK.groups + (found.lastindex or 0)))
    return sorted(breaks)


def _with_long_parts_cut(text: str, breaks: Sequence[_Break]) -> list[_Break]:
    """Add breaks of last resort inside any long stretch that has none, such as a document in a JSON string."""
    deepest = 1 + max((each.depth for each in breaks), default=0)
    added = []
    for start, stop in pairwise([0, *(each.position for each in breaks), len(text)]):
        if stop - start > _JSON_CHARACTERS:
            added += [_Break(start + first, deepest) for first, _ in piece_spans(text[start:stop])[1:]]
    return sorted(each for each in (*breaks, *added) if each.position < len(text))


def _spans(length: int, breaks: Sequence[_Break], most: int) -> list[Span]:
    """Cut a text of this length at its best breaks, and cut again any part that has more than `most` characters."""
    spans: list[Span] = []
    waiting = [(0, length, breaks)]
    while waiting:
        start, stop, inside = waiting.pop()
        if stop - start <= most or not inside:
            spans.append((start, stop))
        else:
            waiting += reversed(_parts(start, stop, inside, most // 2))
    return spans


def _parts(start: int, stop: int, breaks: Sequence[_Break], small: int) -> list[tuple[int, int, Sequence[_Break]]]:
    """Cut a stretch at its best breaks, into parts with their own breaks. Neighbours stay together up to `small`."""
    best = min(each.depth for each in breaks)
    cuts = [(place, each.position) for place, each in enumerate(breaks) if each.depth == best]
    parts: list[tuple[int, int, Sequence[_Break]]] = []
    for (before, first), (after, last) in pairwise([(-1, start), *cuts, (len(breaks), stop)]):
        if parts and last - parts[-1][0] <= small:
            parts[-1] = (parts[-1][0], last, ())
        else:
            parts.append((first, last, breaks[before + 1 : after]))
    return parts


def _context(text: str, start: int, stop: int) -> Span:
    """Return the span of a value with the letters on either side of it."""
    before = _LETTERS.match(text[max(start - _FARTHEST_CONTEXT, 0) : start][::-1])
    after = _LETTERS.match(text, stop, stop + _FARTHEST_CONTEXT)
    return (start - before.end() if before else start, after.end() if after else stop)
