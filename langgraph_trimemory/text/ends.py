"""The end that a sentence states for itself: "until Easter", "through June", "for the next two weeks".

dateutil reads the dates and does the arithmetic. An end that can be read in two ways is read as the later one, since it
does less harm to keep a note a little too long.
"""

import re
from datetime import datetime, time

from dateutil import parser
from dateutil.easter import easter
from dateutil.relativedelta import MO, relativedelta

_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()
_COUNTS = {word: count for count, word in enumerate(_NUMBERS, 1)} | {"couple": 2, "few": 4, "thirty": 30}
_UNITS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "fortnight": relativedelta(weeks=2),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}
_HOLIDAYS = {"christmas": "25 december", "xmas": "25 december", "new year": "1 january", "halloween": "31 october"}

_BEFORE_A_DATE = {"the", "on", "of", "in", "next", "this", "early", "mid", "late", "about", "around"}

_UNTIL = re.compile(r"\b(?:until|till?|through|thru|up to|before|now and)\b(?P<words>(?:\.? [\w'/-]+|, \d{4}){1,8})")
_LENGTH = re.compile(
    rf"\bfor (?:the (?:next|coming) |another |an? )?(?:(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)}) )?(?:of |more )?"
    rf"(?P<unit>{'|'.join(_UNITS)})s?\b"
)
_PERIOD = re.compile(r"\b(?:(?P<next>next)|this|(?:rest|end) of(?: the)?) (?P<unit>week|month|quarter|year)(?:end)?\b")
_DAY = relativedelta(days=1)


def stated_end(sentence: str, said: datetime) -> datetime | None:
    """Return the midnight at which a sentence that was said at that time stops holding, or None if it names no time."""
    text, today = sentence.casefold(), datetime.combine(said.date(), time(), said.tzinfo)
    try:
        for until in _UNTIL.finditer(text):
            if end := _end_of_named(until["words"], today):
                return end
        if length := _LENGTH.search(text):
            count = length["count"] or "1"
            return today + _UNITS[length["unit"]] * (_COUNTS.get(count) or int(count)) + _DAY
        if period := _PERIOD.search(text):
            return _end_of_period(period["unit"], today + _UNITS[period["unit"]] if period["next"] else today)
    except (ValueError, OverflowError):  # past the calendar's last year
        return None
    return None


def _end_of_named(words: str, today: datetime) -> datetime | None:
    """Return the end of the first day or month that these words name."""
    if re.search(r"\b(?:easter|lent)\b", words):
        sundays = [datetime.combine(easter(year), time(), today.tzinfo) for year in (today.year, today.year + 1)]
        return min(sunday for sunday in sundays if sunday >= today) + _DAY
    if "tomorrow" in words:
        return today + 2 * _DAY
    for name, day in _HOLIDAYS.items():
        words = words.replace(name, day)
    each = re.findall(r"[\w/-]+", words.replace("mid-", "mid "))
    for start in range(len(each)):
        if start and each[start - 1] not in _BEFORE_A_DATE:  # the "may" of "until further notice you may" is no month
            continue
        for stop in range(len(each), start, -1):
            if end := _end_of_date(" ".join(each[start:stop]), today):
                return end
    return None


def _end_of_date(text: str, today: datetime) -> datetime | None:
    """Return the end of the next day or month that the text names, or None if it is not a date and nothing else."""
    if text.isdigit() and len(text) != 4:  # "until 5" is an hour, or a count
        return None
    # dateutil fills in what the text leaves out. Reading it against two defaults shows which parts those are.
    defaults = datetime(2000, 1, 1, tzinfo=today.tzinfo), datetime(2004, 3, 15, tzinfo=today.tzinfo)
    try:
        read, other = (parser.parse(text, default=default, ignoretz=True) for default in defaults)
    except (ValueError, OverflowError):
        return None
    has_year, has_month, has_day = read.year == other.year, read.month == other.month, read.day == other.day
    if not (has_year or has_month or has_day):
        is_weekday = read.weekday() == other.weekday()
        return today + _DAY + relativedelta(weekday=read.weekday()) + _DAY if is_weekday else None
    named = relativedelta(
        year=read.year if has_year else None,
        month=read.month if has_month else 12 if has_year else None,
        day=read.day if has_day else 31,
    )
    if today + named < today and not has_year:
        today += _UNITS["year" if has_month else "month"]
    return today + named + _DAY


def _end_of_period(unit: str, day: datetime) -> datetime:
    """Return the start of the week, month, quarter or year after the one that holds this day."""
    if unit == "week":
        return day + _DAY + relativedelta(weekday=MO)
    last_month = {"month": day.month, "quarter": (day.month + 2) // 3 * 3, "year": 12}[unit]
    return day + relativedelta(month=last_month, day=31) + _DAY
