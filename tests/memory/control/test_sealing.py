import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from langgraph_trimemory import TriMemory
from langgraph_trimemory.memory import episodes
from langgraph_trimemory.memory.control.user_tables import user_tables
from tests.databases import dump
from tests.support.desk import USER, Desk


def live(memory):
    desk = Desk(memory)
    desk.sell()
    desk.say("Call me Zanzibar. I live in Zanzibar.", "Refund ORD-2001, as zanzibar is far", "yes")
    memory.notes.list(USER)
    for topic in ("trips", "pets"):
        memory.episodes.add(USER, topic=topic, summary=f"{topic} in zanzibar")


def as_the_first_release_left_it(memory):
    """With an encrypted log, beside which profiles, episodes and cases are readable."""
    exported, codec = memory.export(USER), memory._backend.codec
    for key, slot in exported["profile"].items():
        memory.store.put(("trimemory", "profile", USER), key, slot, index=False)
    for episode in exported["episodes"]:
        memory.store.put(("trimemory", "episodes", USER), episode["id"], episode, index=episodes.SEARCHED)
    with memory._db.write() as tx:
        for table in user_tables(tx):
            table._rewrite(tx, USER, codec.unseal)
        tx.execute("DELETE FROM trimemory_chores")
    assert dump(memory).lower().count("zanzibar") > 5


def assert_works_and_is_sealed(memory):
    assert "zanzibar" not in dump(memory).lower()
    assert memory.profile.get(USER)["name"].value == "Zanzibar"
    assert [memory.episodes.latest(USER, topic).topic for topic in (None, "trips")] == ["pets", "trips"]
    agent = Desk(memory).agent
    assert agent.resolve(agent.pending()[0].case_id, approved=True, by="sam") == "refunded"


def test_encryption_covers_all_that_a_user_says(database_url, encrypting):
    with TriMemory(database_url, serde=encrypting) as memory:
        live(memory)
        assert_works_and_is_sealed(memory)


def test_what_an_earlier_release_left_readable_is_sealed_by_the_right_key_alone(database_url, encrypting, tmp_path):
    with TriMemory(database_url, serde=encrypting) as memory:
        live(memory)
        as_the_first_release_left_it(memory)
        before = dump(memory)
    with TriMemory(database_url, serde=EncryptedSerializer.from_pycryptodome_aes(key=b"some other key!!")) as memory:
        assert dump(memory) == before
    with TriMemory(database_url, serde=encrypting) as memory:
        assert not any(b"anzibar" in file.read_bytes() for file in tmp_path.iterdir())
        assert_works_and_is_sealed(memory)


def test_a_key_does_not_lock_an_application_that_uses_none_out(tmp_path, encrypting):
    with TriMemory(tmp_path / "a.db") as memory:
        live(memory)
        TriMemory(tmp_path / "a.db", serde=encrypting).close()
        assert memory.profile.get(USER)["name"].value == "Zanzibar"


@pytest.mark.parametrize("encrypted", [False, True])
def test_an_old_episode_is_found_by_its_words(encrypting, encrypted, monkeypatch):
    monkeypatch.setattr(episodes, "_BY_MEANING", 3)
    with TriMemory(":memory:", serde=encrypting if encrypted else None) as memory:
        for summary in ("The lost parcel was sent again", *(f"Watered bed {n}" for n in range(30))):
            memory.episodes.add("ana", topic="task", summary=summary)
        assert memory.episodes.search("ana", "lost parcel")[0].summary == "The lost parcel was sent again"
