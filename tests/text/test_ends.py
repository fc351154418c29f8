from datetime import UTC, datetime, timedelta

import pytest

from langgraph_trimemory.text.ends import stated_end

SAID = datetime(2026, 3, 11, 15, tzinfo=UTC)  # a Wednesday


@pytest.mark.parametrize(
    ("sentence", "last_day"),
    [
        ("Until Easter, don't suggest sweets", "2026-04-05"),
        ("No sugar till Christmas", "2026-12-25"),
        ("Until Friday, give me 3 options", "2026-03-13"),
        ("I'm away until Wednesday", "2026-03-18"),
        ("I'm in Rome until tomorrow", "2026-03-12"),
        ("Through June, be brief", "2026-06-30"),
        ("Until March, 2 posts a day", "2026-03-31"),
        ("until mid-April", "2026-04-30"),
        ("until the end of February", "2027-02-28"),
        ("until I'm back on the 9th", "2026-04-09"),
        ("until Jan. 5", "2027-01-05"),
        ("until March 3, 2028", "2028-03-03"),
        ("until 2027-02-01", "2027-02-01"),
        ("for the next two weeks", "2026-03-25"),
        ("for ten more days", "2026-03-21"),
        ("this week only", "2026-03-15"),
        ("for the rest of the quarter", "2026-03-31"),
        ("until next month", "2026-04-30"),
        ("until the audit is over", None),
        ("until further notice you may skip it", None),
        ("until the launch, sun or rain", None),
        ("until 5", None),
        ("until 5pm", None),
        ("until 9999", None),
        ("until 99999999999999999999-1", None),
    ],
)
def test_a_sentence_holds_to_the_end_of_the_day_that_it_names(sentence, last_day):
    wanted = last_day and datetime.fromisoformat(last_day).replace(tzinfo=UTC) + timedelta(days=1)
    assert stated_end(sentence, SAID) == wanted
