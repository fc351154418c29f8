import pytest

from langgraph_trimemory import TriMemoryError


def test_episodes_are_found_by_topic_keywords_and_meaning(memory):
    for topic, summary in [
        ("refund", "ORD-7 was refunded."),
        ("delivery", "The parcel was lost, and a new one was posted."),
        ("account", "The password was reset."),
        ("refund", "ORD-8 was refused."),
    ]:
        memory.episodes.add("u", topic=topic, summary=summary, basis={"n": 1}, thread="t")
    assert memory.episodes.latest("u").summary == "ORD-8 was refused."
    assert memory.episodes.latest("u", "delivery").basis == {"n": 1}
    assert memory.episodes.search("u", "ORD-7", topic="refund")[0].summary == "ORD-7 was refunded."
    assert [each.topic for each in memory.episodes.search("u", "my package went missing in the mail")] == ["delivery"]
    assert memory.episodes.search("u", "favourite pizza toppings") == []
    assert memory.episodes.latest("another") is None


def test_an_old_episode_is_still_found_by_its_keywords(scratch, monkeypatch):
    monkeypatch.setattr("langgraph_trimemory.memory.episodes._BY_MEANING", 3)
    for summary in ("The zeppelin was repaired.", *"abcde"):
        scratch.episodes.add("u", topic="task", summary=summary)
    assert scratch.episodes.search("u", "zeppelin")[0].summary == "The zeppelin was repaired."


def test_a_task_is_recorded_once(memory):
    first = memory.episodes.add("u", topic="refund", summary="first", task_id="case")
    assert memory.episodes.add("u", topic="refund", summary="retried", task_id="case") == first
    assert memory.episodes.search("u", None) == [first]


def test_a_version_of_a_procedure_never_changes(memory):
    for version, steps in [(2, ["a", "b"]), (10, ["c"]), (2, ["a", "b"])]:
        memory.procedures.register("swap", version, steps)
    assert memory.procedures.versions("swap") == [2, 10]
    assert (memory.procedures.get("swap").steps, memory.procedures.get("swap", 2).steps) == (["c"], ["a", "b"])
    with pytest.raises(TriMemoryError, match="use version 11"):
        memory.procedures.register("swap", 2, ["b", "a"])
