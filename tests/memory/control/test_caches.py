"""A removal takes its words out of this process's caches, and leaves what they hold for other users."""

import gc
from datetime import timedelta

import pytest

from langgraph_trimemory.db import StorageError
from langgraph_trimemory.memory.control import expiry
from langgraph_trimemory.memory.memory import backend_of
from tests.graphs import thread
from tests.memory.control.talk import Scripted, agent, ana, delete_hit, tell

REMOVALS = {
    "delete": lambda memory: memory.delete("ana", memory.sessions.entries("t")[0].message_id),
    "tool": lambda memory: memory.tools()[2].invoke({"id": memory.sessions.entries("t")[0].message_id}, ana()),
    "expire": lambda memory: memory.expire(timedelta(0), user_id="ana"),
    "forget": lambda memory: memory.forget("ana"),
}


def holders_of(word):
    """The texts in this process that hold the word."""
    gc.collect()
    parts = [part for holder in gc.get_objects() for part in gc.get_referents(holder)]
    # The collector does not list a dict or a tuple that holds nothing but texts.
    parts += [inner for part in parts if type(part) in (dict, tuple) for inner in gc.get_referents(part)]
    return [part for part in parts if type(part) is str and word in part and part is not word]


@pytest.mark.parametrize("removal", REMOVALS)
def test_no_cache_holds_the_removed_words(scratch, removal):
    word = f"kravdraa{removal}"[::-1]
    tell(scratch, f"I am allergic to {word}.")
    scratch.checkpointer.copy_thread("t", "copy")
    tell(scratch, "Hello", "copy")
    scratch.checkpointer.delete_thread("copy")
    scratch.sessions.clear("copy")
    assert word in tell(scratch, "What am I allergic to?", "later")
    assert holders_of(word)
    REMOVALS[removal](scratch)
    assert holders_of(word) == []


def test_nor_when_an_expiry_fails_halfway(scratch, monkeypatch):
    def fail(self, removal, user_id):
        if user_id == "ben":
            raise StorageError("The disk is full.")

    word = "kravdraaflah"[::-1]
    tell(scratch, f"I am allergic to {word}.")
    scratch.sessions.append("b", ["Hello"], user_id="ben")
    monkeypatch.setattr(expiry._Expiry, "_remove_records", fail)
    with pytest.raises(StorageError):
        scratch.expire(timedelta(0))
    assert holders_of(word) == []


@pytest.mark.parametrize("removal", REMOVALS)
def test_another_users_index_notes_trees_and_threads_stay_cached(scratch, removal):
    def ben_says(text, name):
        agent(scratch, Scripted()).invoke({"messages": [text]}, thread(name, user_id="ben"))

    backend = backend_of(scratch)
    caches = [backend.indexes._cache, backend.notes._cache, backend.log._trees, backend.log.tombstones._cache]
    caches.append(scratch.checkpointer._threads.cache)
    ben_says("My hamster is Quokka", "b1")
    delete_hit(scratch, "hamster", "ben")
    ben_says("I live in Lisbon.", "b1")
    ben_says("Where do I live?", "b2")
    before = [dict(cache._entries) for cache in caches]
    assert all(before)

    tell(scratch, "I am allergic to peanuts.")
    tell(scratch, "What am I allergic to?", "later")
    REMOVALS[removal](scratch)
    assert [dict(cache._entries) for cache in caches] == before
