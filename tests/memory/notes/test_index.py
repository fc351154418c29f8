"""Turns share one index of a user's notes, for just as long as they would see the same notes."""

import pytest
from langchain_core.messages import HumanMessage

from langgraph_trimemory import TriMemory
from langgraph_trimemory.memory.derived.index import indexes
from langgraph_trimemory.memory.derived.notes import projection, store
from langgraph_trimemory.memory.derived.notes.note import Noted
from tests.chat.test_with_memory import prompt
from tests.databases import count
from tests.memory.test_embeddings import Bilingual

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


def test_only_the_likeliest_of_many_unsure_notes_are_kept_and_none_leaves_a_vector(database_url, monkeypatch):
    with TriMemory(database_url, embeddings=Bilingual()) as memory:
        rows = memory.sessions.append("guesses", ["Well."] * 4, user_id="u")
        tables = memory._backend.notes.tables
        guesses = [("health", 0.2), ("other", 0.3), ("other", 0.4), ("other", 0.25)]
        with memory._db.write() as tx:
            for row, (subject, confidence) in zip(rows, guesses, strict=True):
                guess = Noted(f"Guess {row}", "fact", subject, confidence, None, message=row, thread_id="guesses")
                tables.insert(tx, "u", guess)
        memory.catch_up()
        vectors = count(memory, "trimemory_embeddings")

        monkeypatch.setattr(projection, "_UNSURE_KEPT", 2)
        monkeypatch.setattr(projection, "_MOST_UNSURE", 3)
        memory.sessions.append("later", [SHELLFISH], user_id="u")
        memory.catch_up()
        kept = memory._backend.notes.stored("u")
        assert [note.confidence for note in kept if not note.is_sure] == [0.2, 0.4]
        assert [note.text for note in kept if note.is_sure] == [SHELLFISH]
        assert count(memory, "trimemory_embeddings") == vectors - 2 + 2  # the new message and its note have one each
