"""Turns share one index of a user's notes, for just as long as they would see the same notes."""

import pytest
from langchain_core.messages import HumanMessage

from langgraph_trimemory import TriMemory
from langgraph_trimemory.memory.derived.index import indexes
from langgraph_trimemory.memory.derived.notes import store
from tests.chat.test_with_memory import prompt

SHELLFISH, PEANUTS = "I'm allergic to shellfish.", "I'm allergic to peanuts."


def test_the_notes_are_indexed_again_only_when_they_change(memory, monkeypatch):
    prompt(memory, SHELLFISH, "first")
    built, build = [], store.NoteIndex
    monkeypatch.setattr(store, "NoteIndex", lambda notes, *rest: built.append(len(notes)) or build(notes, *rest))
    for name in "abc":
        assert SHELLFISH in prompt(memory, "What is 2 + 2?", name)
    assert built == [1]
    prompt(memory, PEANUTS, "second")
    assert PEANUTS in prompt(memory, "What is 2 + 2?", "d")
    assert built == [1, 2]


def test_a_note_that_another_worker_edits_away_is_not_quoted(database_url):
    with TriMemory(database_url) as one, TriMemory(database_url) as other:
        prompt(one, [HumanMessage(SHELLFISH, id="said")], "first")
        assert SHELLFISH in prompt(one, "What is 2 + 2?", "a")
        prompt(other, [HumanMessage("Hello", id="said")], "first")
        assert SHELLFISH not in prompt(one, "What is 2 + 2?", "b")
        assert one._backend.notes._load("u", None).index.notes == []


def test_the_notes_of_an_unrecorded_call_stay_out_of_the_shared_index(memory):
    prompt(memory, SHELLFISH, "first")
    prompt(memory, [PEANUTS, "What is 2 + 2?"], "unrecorded", record=False)
    assert [note.text for note in memory._backend.notes._load("u", None).index.notes] == [SHELLFISH]


@pytest.mark.parametrize(("module", "warning"), [(store, "notes are too many"), (indexes, "chunks is too large")])
def test_what_outgrows_its_cache_is_still_recalled_with_a_warning(scratch, module, warning, monkeypatch, caplog):
    prompt(scratch, SHELLFISH, "first")
    assert warning not in caplog.text
    monkeypatch.setattr(module, "_CACHE_BYTES", 1000)
    with TriMemory(":memory:") as memory:
        prompt(memory, SHELLFISH, "first")
        assert SHELLFISH in prompt(memory, "What am I allergic to?")
    assert warning in caplog.text
