"""What a message says about where to look, beyond its subject: whose words it asks for, and from when.

Boosts are in standard deviations of the search's scores.
"""

import math
import re
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.memory.recall.describing import hash_of, microseconds
from langgraph_trimemory.memory.recall.passages import ASSISTANT, TOOL, USER, local_day
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.segments import UNDATED
from langgraph_trimemory.search.vectors import Floats, Mask
from langgraph_trimemory.text.dates import MONTHS
from langgraph_trimemory.text.periods import periods

Days = NDArray[np.datetime64]

_NAMED, _IMPLIED = 2.0, 0.7
_MONTH, _DAY, _YEAR = 2.0, 1.0, 0.7
_EVEN = 1.3  # up to this ratio of their words, the two sides count alike
_WORDY, _MOST_WORDY = 4.0, 3.0  # what replies lose for each e-fold beyond it, and at most
_THAT_TALK = 4.0
_TOLD_WITHIN = 3  # days; people speak of an event just after it
_PAUSE = 3 * 3600 * 10**6  # microseconds of silence, after which a thread goes on as another conversation

_TELLING = (
    r"(?:said|say|told|tell|gave|give|recommend|suggest|mention|wrote|write|list|explain|advi[sc]|propos|provid"
    r"|sen[dt]|show|describ|outlin|draft|ma[dk]e|c[ao]me up|answer|offer|shar|pick|cho|found|calculat|generat|creat)"
)
_THEIR_WORDS = re.compile(
    r"(?<!can )(?<!could )(?<!would )(?<!will )(?<!do )\byou(?:'ve|'d| have| had)? (?:\w+ly |just |earlier )?"
    rf"{_TELLING}"
    r"|\byour (?:\w+ )?(?:answer|advice|suggestion|recommendation|reply|explanation|list|plan|idea|tip|draft|version)"
    r"|你(?:说|推荐|建议)"
)
_OWN_WORDS = re.compile(r"\b(?:i|my|mine|our)\b|我|私")
_OWN_PAST = re.compile(r"\b(?:my|our|(?:did|have|had|was|were|am) (?:i|we))\b|我的|私の")
_TALK = r"(?:conversation|chat|session|talk|discussion|thread)s?"
_OF_TALKING = re.compile(
    r"\b(?:we|i|you|us)(?:'ve|'d| \w+){0,3} (?:talk|discuss|sp[eo]a?k|chat|cover|go(?:ing)? over|went over"
    r"|work(?:ed|ing)? on|sa(?:y|id)|tell|told|ask|mention|br\w+t up|bring up|decid|agree|le(?:ft|ave) off)"
    rf"|\b{_TALK}\b|\b(?:recap|came up|come up)\b|habl|parlé|gesprochen|geredet|fal[ae]|聊|说|話|얘기|이야기"
)
_LAST_TALK = re.compile(
    rf"\b(?:last|previous|earlier|other|most recent|latest) {_TALK}|(?<!the )\blast time\b|\bthe last time we\b"
    r"|\b(?:left|leave) off\b|\bwhere were we\b|\b(?:earlier|before|previously)\W*$|上次|前回|지난번"
)
_FIRST_TALK = re.compile(rf"\bfirst (?:ever )?{_TALK}|\bfirst time we\b|\bwe first\b")
_WRITTEN = re.compile(
    rf"\b(?:(?P<before>\d{{1,2}})(?:st|nd|rd|th)? (?:of )?)?(?P<name>{'|'.join(MONTHS)})\b"
    r"(?: (?P<after>\d{1,2})(?:st|nd|rd|th)?\b)?(?:,? ?(?P<year>\d{4}))?"
)
_NUMERIC = re.compile(r"(?:(?P<year>\d{4})[-/年]|(?=\d{1,2}月))(?P<month>\d{1,2})(?!\d)(?:[-/月](?P<after>\d{1,2}))?")
_A_YEAR = re.compile(r"\b(?:19|20)\d\d\b")


class SpeakerPrior(NamedTuple):
    boosts: Floats  # [n]
    name: str  # the name that they account for, if any
    is_personal: bool  # the message is about somebody in the conversation, so only the past can answer it
    has_wordy_replies: bool = False


class TimePrior(NamedTuple):
    boosts: Floats  # [n]
    talk: Mask  # [n]: the conversation that it asks about, which is wanted whatever its subject was


def speaker_prior(index: ChunkIndex, text: str) -> SpeakerPrior:
    text = text.casefold().replace("’", "'")
    people = {speaker.name for speaker in index.speakers.values() if speaker.name and speaker.role in (USER, ASSISTANT)}
    named = [name for name in people if re.search(rf"(?<![a-z]){re.escape(name.casefold())}(?![a-z])", text)]
    if len(named) == 1 and len(people) > 1:
        keys = [key for key, speaker in index.speakers.items() if speaker.name == named[0]]
        return SpeakerPrior(np.float32(_NAMED) * np.isin(index.columns.speaker, keys, kind="sort"), named[0], True)
    if _THEIR_WORDS.search(text):
        return SpeakerPrior(np.float32(_IMPLIED) * ~index.spoken_by(USER), "", True)

    replies = index.spoken_by(ASSISTANT)
    wordiness = _wordiness(index, replies)
    boosts = np.float32(-wordiness) * replies
    if _OWN_WORDS.search(text):
        boosts += np.float32(_IMPLIED) * (index.spoken_by(USER) | index.spoken_by(TOOL))
    return SpeakerPrior(boosts, "", bool(named or _OWN_PAST.search(text)), wordiness > 1)


def _wordiness(index: ChunkIndex, replies: Mask) -> float:
    """An assistant that writes far more than its user repeats their words at length, and would crowd them out."""
    sizes = index.columns.size
    ratio = float(sizes.sum(where=replies)) / max(float(sizes.sum(where=index.spoken_by(USER))), 1)
    return min(_WORDY * math.log(max(ratio / _EVEN, 1)), _MOST_WORDY)


def time_prior(index: ChunkIndex, text: str, now: datetime, zone: tzinfo | None, thread_id: str | None) -> TimePrior:
    """`now` is when the message was written, and `thread_id` where."""
    text = text.casefold().replace("’", "'")
    boosts, pointed = np.zeros(len(index), np.float32), np.zeros(len(index), bool)
    if not len(index):
        return TimePrior(boosts, pointed)
    relative, written = periods(text, local_day(now, zone)), _written_dates(text)
    years = [] if written else _A_YEAR.findall(text)[:4]
    if relative or written or years:
        days = _local_days(index, now, zone)
        for first, last in relative:
            pointed |= (days >= np.datetime64(first)) & (days <= np.datetime64(last))
        boosts = np.maximum(_DAY * pointed, _date_boosts(days, written, years)).astype(np.float32)
        if written:
            pointed |= boosts >= max(_MONTH, boosts.max())
    elif _FIRST_TALK.search(text):
        pointed = _conversation_around(index, 0)
    elif _LAST_TALK.search(text):
        pointed = _previous_conversation(index, thread_id, now)
    talk = pointed & bool(_OF_TALKING.search(text) or "where were we" in text)
    return TimePrior(np.where(talk, np.float32(_THAT_TALK), boosts), talk)


def _local_days(index: ChunkIndex, now: datetime, zone: tzinfo | None) -> Days:
    """By today's offset from UTC. A time that names no zone is local already."""
    offset = np.timedelta64(now.astimezone(zone).utcoffset() or 0, "us")
    times = index.columns.time.view("M8[us]")
    return np.where(index.columns.has_zone, times + offset, times).astype("M8[D]")


def _written_dates(text: str) -> list[dict[str, Any]]:
    # "May I" is no date.
    spelled = [found for found in _WRITTEN.finditer(text) if found[0] != "may" or "in may" in text]
    return [found.groupdict() for found in (*spelled, *_NUMERIC.finditer(text))][:4]


def _date_boosts(days: Days, written: list[dict[str, Any]], years: list[str]) -> NDArray[np.float64]:
    months = days.astype("M8[M]")
    year_of, month_of = np.divmod(months.astype(np.int64), 12)
    year_of += 1970
    boosts = [np.zeros(len(days)), *(_YEAR * (year_of == int(year)) for year in years)]
    for parts in written:
        month = MONTHS.index(parts["name"]) if "name" in parts else int(parts["month"]) - 1
        boost = _MONTH * (month_of == month)
        if day := parts.get("before") or parts["after"]:
            that_month = months + (month - month_of)
            later = (days - that_month.astype("M8[D]")).astype(np.int64) - (int(day) - 1)
            boost = np.maximum(boost, (_MONTH + _DAY) * ((later >= 0) & (later <= _TOLD_WITHIN)))
        boosts.append(boost * (year_of == int(parts["year"])) if parts["year"] else boost)
    return np.asarray(np.max(boosts, axis=0) * ~np.isnat(days))


def _previous_conversation(index: ChunkIndex, thread_id: str | None, now: datetime) -> Mask:
    """The last one before that which is going on, or that one if it is the only one."""
    current = np.zeros(len(index), bool)
    ours = np.flatnonzero(index.columns.thread == hash_of(thread_id))
    if len(ours):
        last_spoken = int(index.columns.time[ours[-1]])
        if last_spoken == UNDATED or microseconds(now) - last_spoken <= _PAUSE:
            current = _conversation_around(index, int(ours[-1]))
    earlier = np.flatnonzero(~current)
    return _conversation_around(index, int(earlier[-1])) if len(earlier) else current


def _conversation_around(index: ChunkIndex, position: int) -> Mask:
    """The chunks of the same thread that no long pause parts from this one."""
    theirs = np.flatnonzero(index.columns.thread == index.columns.thread[position])
    times = index.columns.time[theirs]
    is_dated = (times[1:] != UNDATED) & (times[:-1] != UNDATED)
    sittings = np.cumsum(np.append(False, is_dated & (np.abs(np.diff(times)) > _PAUSE)))
    around = np.zeros(len(index), bool)
    around[theirs[sittings == sittings[np.searchsorted(theirs, position)]]] = True
    return around
