"""Which sentences become notes, how long each holds, and which requests it reaches."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from langchain_core.messages import AIMessage, HumanMessage
from safetensors.numpy import load_file, save_file

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryError
from langgraph_trimemory.memory import retrievers, values
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.search import gate as gates
from langgraph_trimemory.search.note_head import LABELS
from tests.chat.test_expectations import REQUESTS, Assistant, assistant, on  # noqa: F401
from tests.chat.test_with_memory import prompt
from tests.graphs import thread

SIEMENS, ZALANDO = "I work at Siemens", "First day at Zalando today"


def say(memory, *said):
    for number, message in enumerate(said):
        memory.sessions.append(f"said {number} {message.text}", [message], user_id="u")


def statuses(memory):
    return {note.text: note.status for note in memory.notes.list("u")}


def test_rules_of_work_reach_their_kind_of_work_and_no_other(assistant):  # noqa: F811
    rules = {
        "we use pnpm here, not npm": "add a date library",
        "Never commit directly to main.": "Push the fix for the login bug",
        "All our API errors are returned as problem+json.": "Write a handler for uploads",
    }
    assistant.hear(*rules)
    assert [rule for rule, request in rules.items() if rule not in assistant.wishes(request)] == []
    assert assistant.wishes("Where should we eat?") == []


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("My budget for the tiles is 90 euros, and I only have weekends", []),
        ("You are an expert dietitian. I'm allergic to peanuts.", ["I'm allergic to peanuts."]),
        ("Thanks, you are a lifesaver! I have two kids.", ["I have two kids."]),
        ("Write a tagline for the shop. Never use puns in our ads.", ["Never use puns in our ads."]),
    ],
)
def test_only_what_lasts_is_a_note(scratch, text, wanted):
    say(scratch, HumanMessage(text))
    assert list(statuses(scratch)) == wanted


def test_near_duplicates_take_one_place_and_two_allergies_take_two(assistant):  # noqa: F811
    said = ["I'm allergic to peanuts.", "I'm allergic to tree nuts.", "Remember, I am allergic to peanuts"]
    text = assistant.hear(*said).ask("What is 2 + 2?")
    assert (text.count("peanuts"), text.count("tree nuts")) == (1, 1)


def test_a_passing_state_fades_and_a_lasting_one_does_not(assistant):  # noqa: F811
    said = {"2020-03-01": "I have asthma.", "2026-03-01": "I have a cold.", "2026-09-14": "I'm down with the flu."}
    text = assistant.hear(*map(on, said, said.values())).ask("What is 2 + 2?")
    assert [each in text for each in ("asthma", "a cold", "the flu")] == [True, False, True]


def test_a_stated_end_is_kept(scratch, monkeypatch):
    say(scratch, on("2026-02-20", wish := "Until Easter, don't suggest sweets"))
    assert scratch.notes.list("u")[0].until == datetime(2026, 4, 6, tzinfo=UTC)
    for day, status in [(5, "current"), (6, "ended")]:
        monkeypatch.setattr(values, "now", lambda day=day: datetime(2026, 4, day, 12, tzinfo=UTC))
        assert statuses(scratch) == {wish: status}
        assert (wish in prompt(scratch, "What is 2 + 2?", record=False)) == (status == "current")


@pytest.mark.parametrize(
    "wish",
    ["Until Easter, don't suggest sweets", "Stop mentioning cake until June.", "Be brief, for two weeks."],
)
def test_a_wish_with_an_end_leaves_nothing_lasting_in_the_profile(scratch, wish):
    assert scratch.profile.observe("u", wish) == []


def test_an_added_note_ends_when_it_is_told_to_and_only_then(memory, monkeypatch):
    end = values.now() + timedelta(days=3)
    away = memory.notes.add("u", "Away, so book no meetings.", until=end)
    memory.notes.add("u", "I have a cold.")
    assert (away.until, away.status, "Away" in prompt(memory, "Hello", record=False)) == (end, "current", True)
    assert memory.notes.update("u", away.id, "Away, so book nothing.").until == end
    monkeypatch.setattr(values, "now", lambda: end + timedelta(days=300))
    assert statuses(memory) == {"I have a cold.": "current", "Away, so book nothing.": "ended"}
    assert "Away" not in prompt(memory, "Hello", record=False)
    with pytest.raises(TriMemoryError, match="until must be a datetime"):
        memory.notes.add("u", "Away.", until="Friday")


@pytest.mark.parametrize(
    ("earlier", "later", "status"),
    [
        (SIEMENS, ZALANDO, "superseded"),
        ("I live in Munich.", "We moved to Berlin last week.", "superseded"),
        ("We use pnpm here, not npm.", "We've switched from pnpm to bun.", "superseded"),
        ("I live in Munich.", "I'm in Paris this week.", "current"),
        ("I live in Munich.", "I grew up in Lima.", "current"),
        ("I work as a nurse.", SIEMENS, "current"),
        ("I'm allergic to peanuts.", "I'm allergic to shellfish.", "current"),
    ],
)
def test_a_later_note_supersedes_only_what_it_replaces(scratch, earlier, later, status):
    say(scratch, HumanMessage(earlier), HumanMessage(later))
    assert statuses(scratch) == {earlier: status, later: "current"}


def test_a_superseded_fact_is_quoted_only_when_asked_for_and_then_marked(assistant):  # noqa: F811
    assistant.hear(on("2025-01-05", SIEMENS), on("2026-02-07", ZALANDO))
    text = assistant.ask("Where do I work?")
    assert (f"user: {SIEMENS} [superseded]\n" in text, f"user: {ZALANDO}\n" in text) == (True, True)
    assert [each in assistant.ask("What is 2 + 2?") for each in (SIEMENS, ZALANDO)] == [False, True]


def test_the_next_turn_sends_the_same_mark_again(scratch):
    say(scratch, HumanMessage(f"What a week. {SIEMENS}."), HumanMessage(ZALANDO))
    model, asked = TriMemoryChatModel(spy := Spy(), memory=scratch), HumanMessage("Do I work at Siemens?")
    reply = model.invoke([asked], thread("t", user_id="u"))
    first = spy.prompt[0].text
    model.invoke([asked, reply, HumanMessage("Thanks")], thread("t", user_id="u"))
    assert ("Siemens. [partly superseded]" in first, spy.prompt[0].text) == (True, first)


def test_a_note_is_current_again_once_the_later_one_is_deleted(scratch):
    say(scratch, HumanMessage(SIEMENS), HumanMessage(ZALANDO))
    scratch.delete("u", scratch.notes.list("u")[1].id)
    assert statuses(scratch) == {SIEMENS: "current"}


def test_status_and_end_are_exported_with_no_encoder_and_restored(tmp_path, memory, monkeypatch):
    with TriMemory(tmp_path / "a.db") as first:
        say(first, on("2025-01-05", SIEMENS), on("2025-03-01", "I have a cold."), on("2026-02-07", ZALANDO))
        first.notes.add("u", "Away, so book no meetings.", until=datetime(2999, 1, 1, tzinfo=UTC))
        before = [(note.text, note.status, note.until) for note in first.notes.list("u")]
    assert [status for _, status, _ in before] == ["superseded", "ended", "current", "current"]
    with monkeypatch.context() as patch, TriMemory(tmp_path / "a.db") as restarted:
        patch.setattr(retrievers, "_retrievers", {})
        exported = json.loads(json.dumps(restarted.export("u")))
        assert retrievers._retrievers == {}
    assert [note["status"] for note in exported["notes"]] == [status for _, status, _ in before]
    memory.restore(exported)
    assert [(note.text, note.status, note.until) for note in memory.notes.list("u")] == before


def test_notes_as_the_last_release_stored_them_are_read_again(scratch):
    say(scratch, on("2025-01-05", SIEMENS), on("2025-03-01", "I have a cold."), on("2026-02-07", ZALANDO))
    say(scratch, on("2026-03-01", "I keep bees."))
    scratch.notes.list("u")
    backend = scratch._backend
    with backend.db.write() as tx:
        for number, kind, data in tx.all("SELECT id, type, data FROM trimemory_notes"):
            fields = json.loads(backend.serde.loads_typed((kind, data)))
            fields = {name: value for name, value in fields.items() if name not in ("heads", "traits", "until")}
            fields["confidence"] = 0.65 if "bees" in fields["text"] else 0.9  # it was unsure below 0.7
            stored = backend.serde.dumps_typed(json.dumps(fields).encode())
            tx.execute("UPDATE trimemory_notes SET stamp = 1, type = ?, data = ? WHERE id = ?", (*stored, number))
    assert statuses(scratch) == {SIEMENS: "superseded", "I have a cold.": "ended", ZALANDO: "current"}


def test_a_gate_that_the_last_release_trained_still_finds_notes(tmp_path, monkeypatch, caplog):
    retriever = Engine().retriever
    tensors = load_file(gates._SHIPPED / "all-MiniLM-L6-v2.safetensors")
    kept = ["weight", "bias", "commonplace", *(f"notes.{name}" for name in gates.FIRST_FIELDS)]
    tensors = {name: tensors[name] for name in kept}
    old = [subject not in ("detail", "remark", "persona", "play") for _, subject in LABELS]
    tensors |= {name: np.ascontiguousarray(tensors[name][old]) for name in ("notes.label_weight", "notes.label_bias")}
    metadata = {"format": "trimemory-gate/1", "fingerprint": retriever.encoder.fingerprint}
    save_file(tensors, path := tmp_path / "gate", metadata)
    assert gates.load_gate(retriever.encoder, path).heads == retriever.gate.heads  # the shipped ones are better

    monkeypatch.setattr(gates, "_SHIPPED", tmp_path / "nothing ships for this encoder")
    with TriMemory(":memory:", engine=replace(retriever, gate=gates.load_gate(retriever.encoder, path))) as memory:
        assert "no note fades or is superseded" in caplog.text
        say(memory, HumanMessage("I live in Oslo."), HumanMessage("I live in Lima."), AIMessage("Noted."))
        assert statuses(memory) == {"I live in Oslo.": "current", "I live in Lima.": "current"}
        assert "Lima" in prompt(memory, "Is it cold in Oslo?").partition("I live in Oslo")[2]
