"""What a message says about where to look, beyond its subject: whose words it asks for, and from when.

Boosts are in standard deviations of the search's scores.
"""

import re
from datetime import date

import numpy as np

from langgraph_trimemory.memory.recall.passages import ASSISTANT, TOOL, USER
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.vectors import Floats
from langgraph_trimemory.text.dates import MONTHS

_NAMED, _IMPLIED = 2.0, 0.7
_MONTH, _DAY, _YEAR = 2.0, 1.0, 0.7
_TOLD_WITHIN = 3  # days; people speak of an event just after it

_THEIR_WORDS = re.compile(
    r"\byou(?:'ve| have)? (?:said|say|told|tell|gave|give|recommend|suggest|mention|wrote|write|list|explain)"
    r"|\byour (?:answer|advice|suggestion|recommendation)|你(?:说|推荐|建议)"
)
_OWN_WORDS = re.compile(r"\b(?:i|my|mine|our)\b|我|私")
_MONTH_NAMES = "|".join(MONTHS)
_WRITTEN = re.compile(
    rf"\b(?:(?P<before>\d{{1,2}})(?:st|nd|rd|th)? (?:of )?)?(?P<name>{_MONTH_NAMES})\b"
    r"(?: (?P<after>\d{1,2})(?:st|nd|rd|th)?\b)?(?:,? ?(?P<year>\d{4}))?"
)
_NUMERIC = re.compile(r"(?:(?P<year>\d{4})[-/年]|(?=\d{1,2}月))(?P<month>\d{1,2})(?!\d)(?:[-/月](?P<after>\d{1,2}))?")
_A_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_DAYS_AGO = {
    "yesterday": (1, 1),
    "昨天": (1, 1),
    "昨日": (1, 1),
    "last week": (1, 14),
    "上周": (1, 14),
    "先週": (1, 14),
}


def speaker_prior(index: ChunkIndex, text: str) -> tuple[Floats, str]:
    """The boost of each chunk, and the name that it accounts for, if any."""
    text = text.casefold()
    people = {speaker.name for speaker in index.speakers.values() if speaker.name and speaker.role != TOOL}
    named = [name for name in people if re.search(rf"(?<![a-z]){re.escape(name.casefold())}(?![a-z])", text)]
    if len(named) == 1 and len(people) > 1:
        keys = [key for key, speaker in index.speakers.items() if speaker.name == named[0]]
        return np.float32(_NAMED) * np.isin(index.columns.speaker, keys, kind="sort"), named[0]
    if _THEIR_WORDS.search(text):
        return np.float32(_IMPLIED) * ~index.spoken_by(USER), ""
    if _OWN_WORDS.search(text):
        return np.float32(_IMPLIED) * ~index.spoken_by(ASSISTANT), ""
    return np.zeros(len(index), np.float32), ""


def date_prior(index: ChunkIndex, text: str, today: date) -> Floats:
    days, folded = index.columns.time.view("M8[us]").astype("M8[D]"), text.casefold()
    prior = np.zeros(len(days), np.float32)
    for phrase, (latest, earliest) in _DAYS_AGO.items():
        if phrase in folded:
            ago = np.datetime64(today) - days
            prior += _DAY * ((ago >= np.timedelta64(latest, "D")) & (ago <= np.timedelta64(earliest, "D")))
    # "May I" is no date.
    written = [found for found in _WRITTEN.finditer(folded) if found[0] != "may" or "in may" in folded]
    dates = [found.groupdict() for found in (*written, *_NUMERIC.finditer(folded))][:4]
    years = [] if dates else _A_YEAR.findall(folded)[:4]
    if not dates and not years:
        return prior
    months = days.astype("M8[M]")
    year_of, month_of = np.divmod(months.astype(np.int64), 12)
    dated = ~np.isnat(days)
    boosts = [_YEAR * (year_of + 1970 == int(year)) for year in years]
    for parts in dates:
        month = MONTHS.index(parts["name"]) if "name" in parts else int(parts["month"]) - 1
        in_year = year_of + 1970 == int(parts["year"]) if parts["year"] else dated
        boost = _MONTH * (month_of == month)
        if day := parts.get("before") or parts["after"]:
            later = (days - (months + (month - month_of)).astype("M8[D]")).astype(np.int64) - (int(day) - 1)
            boost = np.maximum(boost, (_MONTH + _DAY) * ((later >= 0) & (later <= _TOLD_WITHIN)))
        boosts.append(boost * in_year)
    return np.asarray(prior + np.max(boosts, axis=0) * dated, np.float32)
