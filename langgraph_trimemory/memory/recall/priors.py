"""The features for where a message says to look, beyond its subject: whose words it asks for, and from when."""

import math
import re
from datetime import datetime, tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.memory.derived.index.describing import hash_of, microseconds
from langgraph_trimemory.memory.log.passages import ASSISTANT, DOCUMENT, TOOL, USER, local_day
from langgraph_trimemory.search.features import Features
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.segments import UNDATED
from langgraph_trimemory.search.vectors import Mask
from langgraph_trimemory.text.dates import MONTHS
from langgraph_trimemory.text.periods import periods

Days = NDArray[np.datetime64]

_EVEN = 1.3  # up to this ratio of their words, the two sides count alike
_WORDY, _MOST_WORDY = 0.25, 0.75  # e-folds beyond that ratio
_DATES = 4  # the most that are read of one message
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
    """Whose words a message asks for."""

    features: Features
    name: str  # the name that they account for, if any
    is_personal: bool  # the message is about somebody in the conversation, so only the past can answer it
    has_wordy_replies: bool = False


class TimePrior(NamedTuple):
    """The time that a message asks about."""

    features: Features
    talk: Mask  # [n]: the conversation that it asks about, which is wanted whatever its subject was


def speaker_prior(index: ChunkIndex, text: str) -> SpeakerPrior:
    """Favour the one person whom the text names, or else the side that it speaks of as "you" or as "I"."""
    text = text.casefold().replace("’", "'")
    people = {speaker.name for speaker in index.speakers.values() if speaker.name and speaker.role in (USER, ASSISTANT)}
    named = [name for name in people if re.search(rf"(?<![a-z]){re.escape(name.casefold())}(?![a-z])", text)]
    if len(named) == 1 and len(people) > 1:
        keys = [key for key, speaker in index.speakers.items() if speaker.name == named[0]]
        return SpeakerPrior({"named_speaker": np.isin(index.columns.speaker, keys, kind="sort")}, named[0], True)
    users = index.spoken_by(USER)
    if _THEIR_WORDS.search(text):
        return SpeakerPrior({"your_words": ~users}, "", True)

    # An assistant that writes far more than its user repeats their words at length, and would crowd them out.
    replies, sizes = index.spoken_by(ASSISTANT), index.columns.size
    ratio = float(sizes.sum(where=replies)) / max(float(sizes.sum(where=users)), 1)
    wordiness = min(math.log(max(ratio / _EVEN, 1)), _MOST_WORDY)
    features: Features = {}
    if wordiness:
        features["wordy_reply"] = np.float32(wordiness) * replies
    if _OWN_WORDS.search(text):
        features["my_words"] = users | index.spoken_by(TOOL) | index.spoken_by(DOCUMENT)
    return SpeakerPrior(features, "", bool(named or _OWN_PAST.search(text)), wordiness > _WORDY)


def time_prior(index: ChunkIndex, text: str, now: datetime, zone: tzinfo | None, thread_id: str | None) -> TimePrior:
    """Favour the days or the conversation that the text points at. It was written at `now`, in this thread."""
    text = text.casefold().replace("’", "'")
    nothing = np.zeros(len(index), bool)
    if not len(index):
        return TimePrior({}, nothing)
    features, pointed = _named_days(index, text, now, zone)
    if not (_OF_TALKING.search(text) or "where were we" in text):
        return TimePrior(features, nothing)
    is_spoken = ~index.spoken_by(DOCUMENT)
    if features or not is_spoken.any():
        return TimePrior(features, pointed & is_spoken)
    if _FIRST_TALK.search(text):
        pointed = _conversation_around(index, int(is_spoken.argmax()))
    elif _LAST_TALK.search(text):
        pointed = _previous_conversation(index, thread_id, now)
    return TimePrior({"day": pointed}, pointed)


def _named_days(index: ChunkIndex, text: str, now: datetime, zone: tzinfo | None) -> tuple[Features, Mask]:
    """Return the features of the times that the text names, if it names any, and the chunks that they point at."""
    in_period, in_year, in_month, on_day = np.zeros((4, len(index)), bool)
    relative, written = periods(text, local_day(now, zone)), _written_dates(text)
    years = [] if written else _A_YEAR.findall(text)[:_DATES]
    if not (relative or written or years):
        return {}, in_period
    days = _local_days(index, now, zone)
    for first, last in relative:
        in_period |= (days >= np.datetime64(first)) & (days <= np.datetime64(last))
    for year in years:
        in_year |= _in_year(days, year)
    for date in written:
        that_month, that_day = _around_date(days, date)
        in_month |= that_month | that_day
        on_day |= that_day
    features: Features = {"year": in_year & ~in_period, "month": in_month, "day": on_day | (in_period & ~in_month)}
    return features, in_period | (on_day if on_day.any() else in_month)


def _local_days(index: ChunkIndex, now: datetime, zone: tzinfo | None) -> Days:
    """Return each chunk's day, by today's offset from UTC. A time that names no zone is local already."""
    offset = np.timedelta64(now.astimezone(zone).utcoffset() or 0, "us")
    times = index.columns.time.view("M8[us]")
    return np.where(index.columns.has_zone, times + offset, times).astype("M8[D]")


def _written_dates(text: str) -> list[dict[str, str]]:
    """Return the parts of each date that is written out. "May I" is no date."""
    spelled = [found for found in _WRITTEN.finditer(text) if found[0] != "may" or "in may" in text]
    return [found.groupdict("") for found in (*spelled, *_NUMERIC.finditer(text))][:_DATES]


def _around_date(days: Days, date: dict[str, str]) -> tuple[Mask, Mask]:
    """Mark the days in the month of a written date, and those on its day or just after. With no year, any counts."""
    month = MONTHS.index(date["name"]) if "name" in date else int(date["month"]) - 1
    that_month = days.astype("M8[Y]") + np.timedelta64(month, "M")
    in_year = _in_year(days, date["year"]) if date["year"] else ~np.isnat(days)
    in_month = in_year & (days.astype("M8[M]") == that_month)
    day = date.get("before") or date["after"]
    if not day:
        return in_month, np.zeros(len(days), bool)
    that_day = that_month + np.timedelta64(int(day) - 1, "D")
    return in_month, in_year & (days >= that_day) & (days <= that_day + _TOLD_WITHIN)


def _in_year(days: Days, year: str) -> Mask:
    """Mark the days of a year, which may be written in the digits of any script."""
    return np.asarray(days.astype("M8[Y]") == np.datetime64(f"{int(year):04}"))


def _previous_conversation(index: ChunkIndex, thread_id: str | None, now: datetime) -> Mask:
    """Mark the last conversation before the one that is going on, or that one if there is no other."""
    current = np.zeros(len(index), bool)
    ours = np.flatnonzero(index.columns.thread == hash_of(thread_id))
    if len(ours):
        last_spoken = int(index.columns.time[ours[-1]])
        if last_spoken == UNDATED or microseconds(now) - last_spoken <= _PAUSE:
            current = _conversation_around(index, int(ours[-1]))
    earlier = np.flatnonzero(~current & ~index.spoken_by(DOCUMENT))
    return _conversation_around(index, int(earlier[-1])) if len(earlier) else current


def _conversation_around(index: ChunkIndex, position: int) -> Mask:
    """Mark the chunks of the same thread that no long pause parts from this one."""
    theirs = np.flatnonzero(index.columns.thread == index.columns.thread[position])
    times = index.columns.time[theirs]
    is_dated = (times[1:] != UNDATED) & (times[:-1] != UNDATED)
    sittings = np.cumsum(np.append(False, is_dated & (np.abs(np.diff(times)) > _PAUSE)))
    around = np.zeros(len(index), bool)
    around[theirs[sittings == sittings[np.searchsorted(theirs, position)]]] = True
    return around
