"""Dates as people write them in a document. One that could be read in two ways is refused.

dateutil would not do: it refuses "Tues, 6 Jan 2026" and "2026-01-06 24:00", and guesses whatever a date lacks.
"""

import re
import unicodedata
from datetime import date, datetime

MONTHS = "january february march april may june july august september october november december".split()

_TIME = re.compile(r"(?:t|,? )\d{1,2}:\d\d.*")
_WEEKDAY = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|\b(?:of|the)\b|(?<=\d)(?:st|nd|rd|th)\b")


def read_date(value: object) -> date:
    """Raises ValueError, with the cause in words."""
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    text = _WEEKDAY.sub(" ", _TIME.sub("", unicodedata.normalize("NFKC", str(value)).casefold().strip()))
    if re.fullmatch(r"\d{8}", text):
        text = f"{text[:4]} {text[4:6]} {text[6:]}"
    numbers, words = re.findall(r"\d+", text), re.findall(r"[a-z]+", text)
    named = [n for word in words for n, month in enumerate(MONTHS, 1) if len(word) > 2 and month.startswith(word)]
    years = [index for index, number in enumerate(numbers) if len(number) == 4]
    if len(years) != 1 or len(numbers) + len(named) != 3 or len(words) != len(named) or len(named) > 1:
        raise ValueError(f"{str(value)[:40]!r} is not a whole date. Write it as YYYY-MM-DD")
    year = int(numbers.pop(years[0]))
    month, day = (*named, *map(int, numbers))
    if not named and years[0]:  # the year comes last, so only the sizes can tell the day from the month
        if month != day and max(month, day) <= 12:
            raise ValueError(f"{value!r} is ambiguous: the day or the month may come first. Write it as YYYY-MM-DD")
        month, day = sorted((month, day))
    try:
        return date(year, month, day)
    except (ValueError, OverflowError):
        raise ValueError(f"{str(value)[:40]!r} is not a day of the calendar. Write it as YYYY-MM-DD") from None
