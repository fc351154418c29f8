"""The days that a form names. They are in this machine's zone, as are all the times that the pages show."""

from datetime import date, datetime, time

from langgraph_trimemory.errors import InvalidInputError


def start_of(typed: str | None) -> datetime | None:
    """Return the first moment of the day, or None if none was typed."""
    return _moment(typed, time.min)


def end_of(typed: str | None) -> datetime | None:
    """Return the last moment of the day, or None if none was typed."""
    return _moment(typed, time.max)


def _moment(typed: str | None, time_of_day: time) -> datetime | None:
    if not typed:
        return None
    try:
        return datetime.combine(date.fromisoformat(typed.strip()), time_of_day).astimezone()
    except (ValueError, OverflowError, OSError):
        raise InvalidInputError(f"{typed!r} cannot be used as a day. Write it like 2025-03-31.") from None
