"""A new kind of memory is one class. Turns keep it up to date, and no kind of control can miss it."""

import gzip
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from langgraph_trimemory import TriMemory
from langgraph_trimemory.memory.derived.notes import projection as note_projection
from langgraph_trimemory.memory.derived.projection import CursorProjection
from langgraph_trimemory.memory.log.messages import row_id
from tests.databases import count
from tests.memory.control.talk import tell
from tests.release.write_fixtures import FIXTURES
from tests.support.desk import USER

LINK = "https://example.com/lease"


class Links(CursorProjection):
    """The addresses in a user's messages."""

    name = "links"

    def __init__(self, memory):
        self.db, self.read = memory._db, []
        with self.db.write() as tx:
            tx.execute("CREATE TABLE IF NOT EXISTS links (user_id TEXT, entry_id BIGINT UNIQUE, url TEXT)")
        memory._backend.projections.register(self)

    def derive(self, reading, entries):
        self.read += [entry.id for entry in entries]
        return {entry.id: (entry.id, word) for entry in entries for word in entry.message.text.split() if "://" in word}

    def store(self, tx, owner, found):
        tx.execute("INSERT INTO links VALUES (?, ?, ?) ON CONFLICT DO NOTHING", (owner, *found))

    def export(self, user_id):
        return {"links": self.db.query("SELECT entry_id, url FROM links WHERE user_id = ?", (user_id,))}

    def restore(self, restoration):
        for row, url in restoration.exported["links"]:
            self.store(restoration.tx, restoration.user_id, (restoration.rows[row], url))
            restoration.counts["links"] += 1

    def remove(self, loss):
        for row in loss.cuts:
            loss.counts["links"] += loss.tx.execute("DELETE FROM links WHERE entry_id = ?", (row,))

    def erase(self, tx, user_id, thread_ids):
        return {"links": tx.execute("DELETE FROM links WHERE user_id = ?", (user_id,))}

    def of(self, user_id):
        return [url for _, url in self.export(user_id)["links"]]


REMOVALS = {
    "delete": lambda memory, row: memory.delete("ana", row_id(row)),
    "expire": lambda memory, row: memory.expire(timedelta(0), user_id="ana"),
    "clear": lambda memory, row: memory.sessions.clear("t"),
    "forget": lambda memory, row: memory.forget("ana"),
}


@pytest.mark.parametrize("removal", REMOVALS)
def test_every_removal_covers_a_new_projection(memory, removal):
    links = Links(memory)
    [row] = memory.sessions.append("t", [f"See {LINK}"], user_id="ana")
    memory.sessions.append("b", [f"See {LINK}"], user_id="ben")
    memory.catch_up()
    assert links.of("ana") == [LINK]
    receipt = REMOVALS[removal](memory, row)
    assert receipt is None or receipt.removed["links"] == 1
    memory.catch_up()
    assert (links.of("ana"), links.of("ben")) == ([], [LINK])


def test_export_and_restore_cover_it(scratch):
    Links(scratch)
    [row] = scratch.sessions.append("t", [f"See {LINK}"], user_id="ana")
    exported = scratch.export("ana")
    assert exported["links"] == [[row, LINK]]
    with TriMemory(":memory:") as other:
        links = Links(other)
        other.sessions.append("first", ["Hello"], user_id="ben")
        assert other.restore(exported)["links"] == 1
        assert links.export("ana")["links"] == [(other.sessions.entries("t")[0].id, LINK)]


def test_turns_read_each_row_once_and_two_workers_store_it_once(database_url):
    with TriMemory(database_url) as one, TriMemory(database_url) as other:
        links, _ = Links(one), Links(other)
        one.sessions.append("old", ["Hello"], user_id="ana")
        for number in range(6):
            tell(other if number % 3 == 2 else one, f"See {LINK}/{number}" if number % 2 else "Go on")
        assert sorted(links.of("ana")) == [f"{LINK}/{number}" for number in (1, 3, 5)]
        assert len(links.read) == len(set(links.read))


@pytest.mark.parametrize("removal", REMOVALS)
def test_a_removal_while_a_message_is_read_wins(memory, database_url, removal, monkeypatch):
    links = Links(memory)
    [row] = memory.sessions.append("t", [f"See {LINK}"], user_id="ana")

    def derive_then_remove(reading, entries):
        found = Links.derive(links, reading, entries)
        if found:
            with TriMemory(database_url) as other:
                REMOVALS[removal](other, row)
        return found

    monkeypatch.setattr(links, "derive", derive_then_remove)
    memory.catch_up("ana")
    assert (row in links.read, count(memory, "links"), count(memory, "trimemory_chunks")) == (True, 0, 0)


def test_a_usual_turn_writes_nothing_derived_and_what_waits_is_stored_later(scratch):
    scratch.sessions.append("old", ["Hello"], user_id="ana")
    stored = []
    for number in range(12):
        tell(scratch, f"What is {number} times 7?")
        stored.append(count(scratch, "trimemory_chunks"))
    assert stored == [2] * 8 + [16] * 4
    scratch.catch_up()
    assert count(scratch, "trimemory_chunks") == 25


def test_an_encoding_that_waits_is_not_stored_once_another_worker_has_deleted_its_message(database_url):
    with TriMemory(database_url) as one, TriMemory(database_url) as other:
        one.sessions.append("old", ["Hello"], user_id="ana")
        tell(one, "What is 6 times 7?")
        tell(one, "What opens with 4711?")
        row = one.sessions.entries("t")[2].id
        other.delete("ana", row_id(row))
        one.catch_up()
        assert one._db.query("SELECT 1 FROM trimemory_chunks WHERE entry_id = ?", (row,)) == []


def test_an_appended_message_teaches_the_profile_nothing_and_a_deleted_fact_stays_deleted(scratch):
    scratch.sessions.append("old", ["Please answer briefly."], user_id="ana")
    tell(scratch, "Call me Ana.")
    assert list(scratch.profile.get("ana")) == ["name"]
    scratch.profile.delete("ana", "name")
    scratch.catch_up()
    tell(scratch, "Hello again")
    assert scratch.profile.get("ana") == {}


def test_an_upgrade_reads_for_notes_only_what_the_last_release_had_not(tmp_path, monkeypatch):
    (path := tmp_path / "a.db").write_bytes(gzip.decompress((FIXTURES / "0.2.0/memory.db.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as old:
        progress = dict(old.execute("SELECT session_id, last_id FROM trimemory_note_progress"))
    read, find = {}, note_projection.find_notes
    monkeypatch.setattr(note_projection, "find_notes", lambda *given: read.update(given[1]) or find(*given))
    with TriMemory(path) as memory:
        profile = memory.export(USER)["profile"]
        memory.catch_up()
        assert memory.export(USER)["profile"] == profile != {}
    assert progress
    assert [row for row, passage in read.items() if row <= progress.get(passage.thread_id, 0)] == []
