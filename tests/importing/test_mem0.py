import pytest

from langgraph_trimemory import TriMemory, TriMemoryError
from tests.databases import dump
from tests.importing.samples import at, mem0, notes

SHARED = [mem0("1", "Is vegetarian"), mem0("2", "Owns a boat", "bo"), mem0("3", "The agent is terse", None)]


def test_memories_become_dated_notes_once(database_url, encrypting, bring):
    export = {"results": [mem0("1", "Is vegetarian"), mem0("2", "Lives in Lima", score=0.5)], "relations": []}
    with TriMemory(database_url, serde=encrypting) as memory:
        assert [bring(memory, export).added for _ in range(2)] == [{"notes": 2}, {"notes": 0}]
        found = [(note.text, note.kind, note.created_at) for note in memory.notes.list("ana")]
        assert found == [("Is vegetarian", "fact", at()), ("Lives in Lima", "fact", at())]
        assert "Lima" not in dump(memory)


def test_one_users_memories_never_reach_another(scratch, bring):
    with pytest.raises(TriMemoryError, match="'ana', 'bo', and none of 'cy'"):
        bring(scratch, SHARED, "cy")
    assert scratch.users() == []
    assert bring(scratch, SHARED).left_out == {"memories of other users": 1, "memories that name no user": 1}
    assert (scratch.users(), notes(scratch)) == (["ana"], ["Is vegetarian"])
    bring(scratch, SHARED, None)
    assert (notes(scratch), notes(scratch, "bo")) == (["Is vegetarian"], ["Owns a boat"])


def test_a_broken_memory_still_shows_that_the_file_has_several_users(scratch, bring):
    with pytest.raises(TriMemoryError, match="2 users"):
        bring(scratch, [mem0("1", "Owns a boat", "bo"), mem0("2", None, "ana")], "cy")


def test_a_file_of_one_user_can_be_given_to_a_new_name(scratch, bring):
    bring(scratch, [mem0("1", "Is vegetarian", 17)])
    assert (scratch.users(), notes(scratch)) == (["ana"], ["Is vegetarian"])


def test_a_changed_memory_replaces_its_note_and_the_users_own_changes_stand(scratch, bring):
    first = [mem0("1", "Lives in Lima"), mem0("2", "Is divorced"), mem0("3", "Has a cat")]
    bring(scratch, first)
    _, divorce, cat = scratch.notes.list("ana")
    scratch.delete("ana", divorce.id)
    scratch.notes.update("ana", cat.id, "Has two cats")
    for export in ([mem0("1", "Lives in Oslo", updated_at="2024-01-01T00:00:00Z"), *first[1:]], first):
        bring(scratch, export)
        assert notes(scratch) == ["Lives in Oslo", "Has two cats"]


def test_a_long_memory_is_kept_whole_in_several_notes(scratch, bring):
    text = " ".join(f"Visited town number {number}." for number in range(100))
    bring(scratch, [mem0("1", text)])
    assert " ".join(notes(scratch)) == text
