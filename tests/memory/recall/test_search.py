from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langgraph_trimemory import TriMemory, TriMemoryError
from tests.chat.test_prompt import small_talk


def said(text, day):
    return HumanMessage(text, response_metadata={"created_at": f"{day}T12:00:00"})


def fill(memory):
    memory.sessions.append("a", [said("I live in Oslo", "2025-01-05"), *small_talk(80)], user_id="ana")
    memory.sessions.append("b", [said("I live in Lima now", "2026-02-07"), AIMessage("Good.")], user_id="ana")
    memory.sessions.append("c", [said("I live in Quito", "2026-02-07")], user_id="ben")
    return memory


def texts(hits):
    return sorted(hit.text for hit in hits)


def test_hits_are_the_users_own_best_first_with_ids_that_outlive_the_process(database_url):
    with TriMemory(database_url) as memory:
        hits = fill(memory).search("ana", "where do I live?")
    assert texts(hits) == ["I live in Lima now", "I live in Oslo"]
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    oslo = next(hit for hit in hits if "Oslo" in hit.text)
    assert (oslo.role, oslo.thread_id, oslo.created_at) == ("user", "a", datetime(2025, 1, 5, 12, tzinfo=UTC))
    with TriMemory(database_url) as restarted:
        assert restarted.search("ana", "Oslo")[0].id == oslo.id
        assert texts(restarted.search("ben", "where do I live?")) == ["I live in Quito"]


@pytest.mark.parametrize(
    ("filters", "cities"),
    [
        ({"thread_id": "a"}, ["Oslo"]),
        ({"thread_id": "c"}, []),  # another user's
        ({"since": "2026-01-01"}, ["Lima"]),
        ({"until": date(2025, 1, 5)}, ["Oslo"]),
        ({"since": "5 January 2025", "until": "2026-02-07T11:59:00"}, ["Oslo"]),
        ({"until": datetime(2025, 1, 5, 13, tzinfo=timezone(timedelta(hours=2)))}, []),
        ({"scope": "unheard of"}, []),
    ],
)
def test_the_filters(scratch, filters, cities):
    assert [hit.text.split()[3] for hit in fill(scratch).search("ana", "where do I live?", **filters)] == cities


def test_a_filter_finds_the_copy_that_it_covers(scratch):
    scratch.sessions.append("t", [said("I went to a concert", f"2025-{m:02}-10") for m in range(1, 13)], user_id="u")
    assert [hit.created_at.month for hit in scratch.search("u", "concert", until="2025-07-31")] == [7]


async def test_the_limit_and_what_bears_on_nothing(scratch):
    assert len(await fill(scratch).asearch("ana", "what about the landlord?", limit=3)) == 3
    assert scratch.search("ana", "How are quarks confined in a hadron?") == []
    assert scratch.search("nobody", "where do I live?") == []
    assert scratch.users() == ["ana", "ben"]


def test_a_long_message_gives_its_matching_piece_and_any_script_is_found(scratch):
    long = ToolMessage("Nothing to report. " * 300 + "The vault code is 7719. " + "All calm. " * 300, tool_call_id="1")
    scratch.sessions.append("t", [long, HumanMessage("备用钥匙放在蓝色花盆下面。"), *small_talk(20)], user_id="u")
    hit = scratch.search("u", "What is the vault code?")[0]
    assert (hit.role, "7719" in hit.text, len(hit.text) < 600) == ("tool", True, True)
    assert texts(scratch.search("u", "钥匙在哪里？")) == ["备用钥匙放在蓝色花盆下面。"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"query": " "}, "query"),
        ({"query": None}, "query"),
        ({"user_id": ""}, "user_id"),
        ({"limit": 0}, "limit"),
        ({"since": "last Tuesday"}, "since: 'last Tuesday'"),
        ({"until": "01/02/2026"}, "until: .*ambiguous"),
        ({"until": 5}, "until must be"),
        ({"since": "2026-01-02", "until": "2026-01-01"}, "later than"),
    ],
)
def test_bad_input_is_named(scratch, arguments, cause):
    with pytest.raises(TriMemoryError, match=cause):
        scratch.search(**{"user_id": "ana", "query": "home", **arguments})
