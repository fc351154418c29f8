"""Finding a machine's credentials in a text: API keys, tokens, private keys, and passwords in URLs and settings.

The known formats are detect-secrets'. Any other long random word counts if a name such as "token" comes just before it.
With no such name it is taken for an id, which an agent may well need.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from langgraph_trimemory.text.pieces import Span

MASK = "[secret]"

_REACH = 4000  # characters around a part of a text, within which a credential that it cuts may start or end
_NAMED_WITHIN = 48  # characters before a random word
_LEAST_ENTROPY = 3.0  # bits for each character

_LONG_WORD = re.compile(r"[\w+/~-][\w+/~.:-]{14,4000}[\w+/~-]=*", re.ASCII)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|\Z)", re.DOTALL)
_OTHER_NAMES = ("access_?key", "token", "bearer", "credential", r"\bsk-")


class _Detectors(NamedTuple):
    formats: list[re.Pattern[str]]  # of the keys that well-known services issue
    in_url: re.Pattern[str]
    name: re.Pattern[str]
    setting: re.Pattern[str]


def find_credentials(text: str) -> list[Span]:
    """Return where each credential stands, in order. None of the spans overlap."""
    spans: list[Span] = []
    for start, stop in sorted(_candidates(text)):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(stop, spans[-1][1]))
        else:
            spans.append((start, stop))
    return spans


def masked(text: str, span: Span | None = None) -> str:
    """Return the text, or this part of it, with `MASK` in place of each credential that it has all or some of."""
    position, end = span or (0, len(text))
    offset = max(position - _REACH, 0)
    shown = ""
    for start, stop in find_credentials(text[offset : end + _REACH]):
        if position < offset + stop and offset + start < end:
            shown += text[position : offset + start] + MASK
            position = offset + stop
    return shown + text[position:end]


def _candidates(text: str) -> Iterator[Span]:
    """Most texts have no long word, URL or setting, and cost only the search for those."""
    if "PRIVATE KEY" in text:
        yield from (found.span() for found in _PRIVATE_KEY.finditer(text))
    if "://" in text:
        yield from (found.span(1) for found in _detectors().in_url.finditer(text))
    if "=" in text:
        yield from (found.span("value") for found in _detectors().setting.finditer(text))
    for word in _LONG_WORD.finditer(text):
        has_digit = any(map(str.isdigit, word[0]))
        if (has_digit or word[0].isupper()) and (_has_known_format(word[0]) or _is_named_and_random(text, word)):
            yield word.span()


def _has_known_format(word: str) -> bool:
    return any(pattern.search(word) for pattern in _detectors().formats)


def _is_named_and_random(text: str, word: re.Match[str]) -> bool:
    from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString

    longest = max(re.split(r"[\W_]", word[0]), key=len)
    is_mixed = len(longest) >= 12 and not longest.isdigit() and not longest.isalpha()
    if not is_mixed or Base64HighEntropyString().calculate_shannon_entropy(word[0]) < _LEAST_ENTROPY:
        return False
    before = text[max(word.start() - _NAMED_WITHIN, 0) : word.start()]
    return bool(_detectors().name.search(before + word[0].replace(longest, "")))


@cache
def _detectors() -> _Detectors:
    """Import the detectors only once a text needs them. Their checks against each service are never called."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.basic_auth import BasicAuthDetector
    from detect_secrets.plugins.ip_public import IPPublicDetector
    from detect_secrets.plugins.keyword import DENYLIST

    formats: list[re.Pattern[str]] = []
    plugins: dict[str, type[Any]] = get_mapping_from_secret_type_to_class()
    for detector in plugins.values():
        if detector not in (BasicAuthDetector, IPPublicDetector):
            formats += getattr(detector, "denylist", ())
    names = "|".join((*DENYLIST, *_OTHER_NAMES)).replace("_?", "[ _-]?")
    return _Detectors(
        formats=formats,
        in_url=BasicAuthDetector.denylist[0],
        name=re.compile(names, re.IGNORECASE),
        setting=re.compile(rf"""(?:{names})=["']?(?P<value>[^\s"'&$<{{][^\s"'&]{{3,200}})""", re.IGNORECASE),
    )
