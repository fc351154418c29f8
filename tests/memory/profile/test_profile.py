import json
from datetime import timedelta

import pytest

from benchmarks.profile import outcomes
from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.memory import values


def known(memory, user="u"):
    return {key: fact.value for key, fact in memory.profile.get(user).items()}


def test_the_rules_write_nothing_wrong_and_miss_little():
    found = outcomes()
    assert [row for row in found if row[2] not in (row[1], "nothing")] == []
    assert sum(label != written for _, label, written in found) <= 6


def test_a_new_value_supersedes_the_old_which_stays_in_the_history(memory):
    memory.profile.observe("a.b@example.com", "Call me Ana")
    [fact] = memory.profile.observe("a.b@example.com", "Hello. My name is Anna.", message_id="m2")
    assert memory.profile.get("a.b@example.com") == {"name": fact}
    assert (fact.value, fact.source, fact.message_id) == ("Anna", "My name is Anna.", "m2")
    assert [each.value for each in memory.profile.history("a.b@example.com", "name")] == ["Ana", "Anna"]
    assert known(memory, "a%2Eb@example.com") == {}
    memory.profile.delete("a.b@example.com", "name")
    assert memory.profile.history("a.b@example.com", "name") == []


def test_a_passing_remark_counts_once_it_is_repeated_but_not_when_it_is_retried(memory):
    for _ in range(3):
        assert memory.profile.observe("u", "That answer was a bit long.", message_id="1") == []
    memory.profile.observe("u", "That was too wordy.", message_id="2")
    assert known(memory) == {"style": "concise"}


def test_a_wish_for_one_answer_leaves_the_standing_one(scratch):
    for text in ("Please give detailed answers.", "Briefly, please", "Briefly, please"):
        scratch.profile.observe("u", text)
    assert known(scratch) == {"style": "detailed"}


def test_the_threshold_applies_to_the_application_too(scratch):
    scratch.profile.set("u", "city", "Oslo")
    assert scratch.profile.set("u", "city", "Lima", confidence=0.3) is None
    assert known(scratch) == {"city": "Oslo"}
    with pytest.raises(TriMemoryError, match="confidence"):
        scratch.profile.set("u", "city", "Lima", confidence=float("nan"))


def test_only_what_was_inferred_decays_until_it_is_out_of_force(scratch, monkeypatch):
    scratch.profile.set("u", "city", "Oslo")
    for text in ("Call me Ana", "That answer was a bit long.", "That was too wordy."):
        scratch.profile.observe("u", text)
    today, inferred = values.now(), 1 - 0.55**2
    monkeypatch.setattr(values, "now", lambda: today + timedelta(days=73))
    assert scratch.profile.get("u")["style"].confidence == pytest.approx(inferred * 0.5**0.2)
    monkeypatch.setattr(values, "now", lambda: today + timedelta(days=365))
    assert known(scratch) == {"city": "Oslo", "name": "Ana"}
    assert [fact.confidence for fact in scratch.profile.history("u", "style")] == [pytest.approx(inferred)]


def test_topics_add_up_and_can_be_allowed_again(scratch):
    for text in (
        "Stop mentioning upgrades.",
        "Don't bring up my divorce or politics.",
        "You can mention the upgrade again.",
    ):
        scratch.profile.observe("u", text)
    assert known(scratch) == {"blacklist_topics": ["divorce", "politics"]}


def test_a_models_facts_pass_the_same_threshold_and_must_quote_the_user(llm, openai_server, caplog):
    def fact(key, quote, confidence):
        return {"key": key, "value": quote.split()[-1], "quote": quote, "confidence": confidence}

    facts = [fact("Home City", "I live in Lima", 9), fact("diet", "maybe vegan", 0.4), fact("role", "I am admin", 1)]
    openai_server.script += [json.dumps({"facts": facts}), ValueError("down"), "not JSON"]
    with TriMemory(":memory:", extractor=llm) as memory:
        memory.profile.observe("u", "I live in Lima, and I'm maybe vegan.")
        assert known(memory) == {"home_city": "Lima"}
        memory.profile.observe("u", "Call me Ana")
        memory.profile.observe("u", "Be brief")
        assert known(memory) == {"home_city": "Lima", "name": "Ana", "style": "concise"}
    assert caplog.text.count("extractor failed") == 2
