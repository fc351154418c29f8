"""A message's author, visibility, status and sources are decided as it is logged, and stored with its row."""

import json

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langgraph_trimemory import TriMemory, prepare_turn
from langgraph_trimemory.memory import Entry

COLUMNS = "author, visibility, deleted, derived_from"
TALK = [
    HumanMessage("My locker's code is 4417."),
    HumanMessage("Summary of the talk so far.", additional_kwargs={"lc_source": "summarization"}),
    AIMessage("", tool_calls=[{"name": "save_memory", "args": {"text": "A locker."}, "id": "1"}]),
    ToolMessage("Saved as note:1.", name="save_memory", tool_call_id="1"),
]


def stored(memory, thread_id):
    sql = f"SELECT {COLUMNS} FROM agent_memory_messages WHERE session_id = ? ORDER BY id"
    return [tuple(row) for row in memory._db.query(sql, (thread_id,))]


def answer(memory, question):
    turn = prepare_turn([question], {"configurable": {"thread_id": "later", "user_id": "ana"}}, memory=memory)
    turn.record("It is 4417.")


def test_each_row_has_its_standing_and_a_deletion_changes_it(database_url):
    with TriMemory(database_url) as memory:
        first, *_ = memory.sessions.append("t", TALK, user_id="ana")
        assert stored(memory, "t") == [
            ("user", "recallable", 0, None),
            ("application", "recallable", 0, None),
            ("assistant", "recallable", 0, None),
            ("tool", "thread", 0, None),
        ]
        memory.delete("ana", f"log:{first}")
        assert stored(memory, "t")[0] == ("user", "thread", 1, None)
        assert [(type(entry), entry.deleted) for entry in memory.sessions.entries("t")[:2]] == [
            (Entry, True),
            (Entry, False),
        ]


def test_the_row_has_the_last_word_on_who_wrote_a_message():
    with TriMemory(":memory:") as memory:
        memory.sessions.append("t", TALK[:1], user_id="ana")
        with memory._db.write() as tx:
            tx.execute("UPDATE agent_memory_messages SET author = 'application'")
        assert [hit.role for hit in memory.search("ana", "locker code")] == ["application"]


def test_a_row_of_an_earlier_release_is_judged_by_its_message():
    with TriMemory(":memory:") as memory:
        memory.sessions.append("t", TALK, user_id="ana")
        decided = [entry.standing for entry in memory._backend.log.entries("t")]
        with memory._db.write() as tx:
            tx.execute(f"UPDATE agent_memory_messages SET ({COLUMNS}) = (NULL, NULL, NULL, NULL)")
        assert [entry.standing for entry in memory._backend.log.entries("t")] == decided


def test_a_reply_records_what_it_quoted_and_keeps_that_through_an_export():
    with TriMemory(":memory:") as memory, TriMemory(":memory:") as other:
        [locker] = memory.sessions.append("t", TALK[:1], user_id="ana")
        note = memory.notes.add("ana", "Ana's locker is in the east wing.")
        answer(memory, "What is my locker's code?")
        assert set(stored(memory, "later")[1][3].split()) == {f"log:{locker}", note.id}

        other.sessions.append("taken", ["So that the ids differ."], user_id="ben")
        other.notes.add("ben", "Ben rows.")
        other.restore(json.loads(json.dumps(memory.export("ana"))))
        [locker] = other.sessions.entries("t")
        [note] = [note for note in other.notes.list("ana") if note.message_id is None]
        assert set(stored(other, "later")[1][3].split()) == {locker.message_id, note.id}
