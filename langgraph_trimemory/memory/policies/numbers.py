"""Numbers as people write them: 1000, 1,000, $1000, 1.000,50 €, 20%, 14 days."""

import re
import unicodedata
from decimal import Decimal

_UNIT = r"(?:[a-z]{0,2}[$€£¥₹₩₽₺%円元]|[a-z]{3}|dollars?|euros?|pounds?|percent|(?:calendar )?days?)"
_WRITTEN = re.compile(rf"(?:{_UNIT} ?)?(?P<figure>\d[\d.,' ]{{0,40}}?)(?P<thousands> ?k)?(?: ?{_UNIT})?")
# Each way to write a figure, with its decimal mark. None fits 1.000, which is one to some and a thousand to others.
_FIGURES = [
    (re.compile(r"\d+(?:\.(?:\d{1,2}|\d{4,}))?|(?:0|\d{4,})\.\d{3}"), "."),
    (re.compile(r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3}|(?:[' ]\d{3})+)(?:\.\d+)?"), "."),
    (re.compile(r"\d+,\d{1,2}|[1-9]\d{0,2}(?:(?:[.' ]\d{3})+,\d{1,2}|(?:\.\d{3}){2,})"), ","),
]
_SCALES = re.compile(r"\b(?:mil|mio|mln|bil|lac|tsd)\b|\d(?:mil|mio|mln|bil|lac|tsd)\b")  # they look like currencies


def read_number(value: object) -> Decimal | None:
    """Return the value as a number of 0 or more, or None if it is not one or can be read in two ways."""
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        number = Decimal(str(value))
        return number if number.is_finite() and number >= 0 else None
    if not isinstance(value, str):
        return None
    text = " ".join(unicodedata.normalize("NFKC", value).casefold().replace("’", "'").split())
    written = _WRITTEN.fullmatch(text)
    if not written or _SCALES.search(text):
        return None
    for pattern, decimal_mark in _FIGURES:
        if pattern.fullmatch(written["figure"]):
            digits = re.sub(rf"[^\d{decimal_mark}]", "", written["figure"]).replace(",", ".")
            return Decimal(digits) * (1000 if written["thousands"] else 1)
    return None
