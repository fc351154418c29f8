"""The stretches of time that a message points at: "yesterday", "on Monday", "two weeks ago", "last month"."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_COUNTS = {word: count for count, word in enumerate("one two three four five six seven eight nine ten".split(), 1)}
_VAGUE = {"a couple of": 2, "couple of": 2, "a few": 3, "few": 3, "several": 4}
_COUNTS |= {"a": 1, "an": 1, **_VAGUE}
_UNIT_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "fortnight": 14, "month": 30, "year": 365}

# The days ago at which a period starts and ends.
_FIXED = {
    r"day before yesterday|anteayer|avant-hier|vorgestern|前天|一昨日|그저께": (2, 2),
    r"(?<!before )yesterday|last (?:night|evening)|\bayer|(?<!-)\bhier soir|\bgestern|\bontem|昨天|(?<!一)昨日|어제": (
        1,
        1,
    ),
    r"\btoday|this (?:morning|afternoon|evening)|\bhoy\b|aujourd'hui|\bheute|今天|今日|오늘": (0, 0),
    r"the other (?:day|night)|\brecently|\blately": (14, 0),
    r"last week\b|semana pasada|semaine dernière|letzte woche|上周|先週|지난 ?주": (14, 1),
}
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))})"
_UNIT = rf"(?P<unit>{'|'.join(_UNIT_DAYS)})s?"
_AGO = re.compile(rf"\b{_COUNT} {_UNIT} (?:ago|back)\b")
_PAST = re.compile(rf"\bthe (?:past|last) (?:{_COUNT} )?{_UNIT}\b(?! of)")
_CALENDAR = re.compile(r"\b(?:(?P<last>last)|this|(?:at|over|on) the) (?P<unit>weekend|week|month|year)\b")
_WEEKDAY = re.compile(rf"\b(?P<last>last )?(?P<day>{'|'.join(_WEEKDAYS)})\b")


class Period(NamedTuple):
    first: date
    last: date


def periods(text: str, today: date) -> list[Period]:
    """Each is wide enough for the readings that people differ on."""
    text = text.casefold()
    found = [*_counted(text), *_by_calendar(text, today)]
    found += [days for phrase, days in _FIXED.items() if re.search(phrase, text)]
    reach = (today - date.min).days
    return [Period(today - timedelta(min(first, reach)), today - timedelta(min(last, reach))) for first, last in found]


def _counted(text: str) -> Iterator[tuple[int, int]]:
    for found in _AGO.finditer(text):
        days = _days(found)
        slack = round(0.7 * days if found["count"] in _VAGUE else _UNIT_DAYS[found["unit"]] // 2)
        yield round(days) + slack, max(round(days) - slack, 0)
    for found in _PAST.finditer(text):
        yield round(_days(found)), 0


def _days(found: re.Match[str]) -> float:
    count = found["count"] or "1"
    return (int(count) if count.isdigit() else _COUNTS[count]) * _UNIT_DAYS[found["unit"]]


def _by_calendar(text: str, today: date) -> Iterator[tuple[int, int]]:
    for found in _WEEKDAY.finditer(text):
        ago = (today.weekday() - _WEEKDAYS.index(found["day"])) % 7 or 7
        yield ago, ago
    starts = {"week": today - timedelta(today.weekday()), "month": today.replace(day=1), "year": date(today.year, 1, 1)}
    for found in _CALENDAR.finditer(text):
        unit = found["unit"]
        if unit == "weekend":
            sunday = today.weekday() + 1 if found["last"] or today.weekday() < 5 else today.weekday() - 6
            yield sunday + 1, max(sunday, 0)
        elif not found["last"]:
            yield (today - starts[unit]).days, 0
        elif unit != "week":  # "last week" is among the fixed phrases, since it often means the last seven days
            since = (today - starts[unit]).days
            length = 366 if unit == "year" else (starts[unit] - timedelta(1)).day
            yield since + length, since + 1
