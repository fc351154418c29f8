from datetime import date

import pytest

from langgraph_trimemory.text.periods import periods


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("Yesterday", "09-15", "09-15"),
        ("the day before yesterday", "09-14", "09-14"),
        ("昨天我们聊了什么", "09-15", "09-15"),
        ("this morning", "09-16", "09-16"),
        ("3 days ago", "09-13", "09-13"),
        ("two weeks ago", "08-30", "09-05"),
        ("a couple of days ago", "09-13", "09-15"),
        ("in the past 10 days", "09-06", "09-16"),
        ("last Friday", "09-11", "09-11"),
        ("on Wednesday", "09-09", "09-09"),
        ("over the weekend", "09-12", "09-13"),
        ("this week", "09-14", "09-16"),
        ("last week", "09-02", "09-15"),
        ("last month", "08-01", "08-31"),
    ],
)
def test_a_phrase_on_a_wednesday_in_september(text, first, last):
    assert periods(text, date(2026, 9, 16)) == [
        (date.fromisoformat(f"2026-{first}"), date.fromisoformat(f"2026-{last}"))
    ]


def test_no_phrase_and_one_that_reaches_before_the_calendar():
    assert periods("the last day of May", date(2026, 9, 16)) == []
    assert periods("999 years ago", date(500, 1, 1)) == [(date.min, date.min)]
