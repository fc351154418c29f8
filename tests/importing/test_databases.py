import dataclasses
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.postgres import PostgresStore
from langgraph.store.sqlite import SqliteStore
from langgraph.store.sqlite.base import VECTOR_MIGRATIONS
from langgraph.types import Command

from langgraph_trimemory import TriMemoryError, TriMemorySaver, TriMemoryStore
from langgraph_trimemory.importing import import_database
from tests.checkpoint.test_contract import put
from tests.databases import dump
from tests.graphs import delta_graph, echo_graph, say, texts, thread
from tests.store.test_vectors import INDEX, embed


@dataclasses.dataclass
class Basket:
    apples: int


@pytest.fixture(params=["SqliteSaver", "PostgresSaver"])
def source(request, tmp_path):
    """A URL, with LangGraph's saver and store for it."""
    if request.param == "SqliteSaver":
        yield str(tmp_path / "source.db"), SqliteSaver, SqliteStore
    else:
        server = request.getfixturevalue("postgres_server")
        yield (url := server.create_database()), PostgresSaver, PostgresStore
        server.drop_database(url)


def everything(saver):
    return sorted(saver.list(None), key=lambda saved: saved.checkpoint["id"])


def test_a_database_comes_over_whole_and_goes_on(source, database_url):
    url, saver_type, store_type = source
    with saver_type.from_conn_string(url) as theirs, store_type.from_conn_string(url) as their_store:
        theirs.setup()
        their_store.setup()
        for text in [*"abcdefgh", "pause"]:
            say(echo_graph(theirs), text)
            delta_graph(theirs).invoke({"log": [text]}, thread("delta"))
        their_store.put(("users", "ana"), "city", {"name": "Lima"})
        their_store.put(("users", "ana"), "cart", {"n": 1}, ttl=60)
        before, items, steps = everything(theirs), their_store.search((), refresh_ttl=False), []

        assert import_database(url, database_url, progress=lambda *step: steps.append(step)) == (len(before), 2)
        assert steps[-1] == (len(before) + 2,) * 2
        assert everything(theirs) == before
        log = delta_graph(theirs).get_state(thread("delta")).values["log"]

    with TriMemorySaver(database_url) as saver, TriMemoryStore(database_url) as store:
        assert everything(saver) == before
        for item in items:
            ours = store.get(item.namespace, item.key)
            assert (ours.value, ours.updated_at) == (
                item.value,
                item.updated_at.replace(tzinfo=item.updated_at.tzinfo or ours.updated_at.tzinfo),
            )
        assert [item.key for item in store.search((), query="lima")] == ["city"]
        assert delta_graph(saver).invoke({"log": ["i"]}, thread("delta"))["log"] == [*log, "i", "seen 19"]
        echo_graph(saver).invoke(Command(resume="resumed"), thread())
        store.put(("users", "ana"), "city", {"name": "Oslo"})

        assert import_database(url, database_url) == (0, 0)
        assert texts(echo_graph(saver))[-3:] == ["re: h", "pause", "re: resumed"]
        assert store.get(("users", "ana"), "city").value == {"name": "Oslo"}


def test_a_database_can_be_its_own_target(source):
    url, saver_type, _ = source
    with saver_type.from_conn_string(url) as theirs:
        theirs.setup()
        say(echo_graph(theirs), "hi")
    import_database(url, url)
    with TriMemorySaver(url) as saver:
        assert texts(echo_graph(saver)) == ["hi", "re: hi"]


def test_objects_survive_though_their_class_is_missing_during_the_import(tmp_path, monkeypatch):
    source, target = tmp_path / "source.db", tmp_path / "target.db"
    with SqliteSaver.from_conn_string(str(source)) as theirs:
        put(theirs, thread(checkpoint_ns=""), {"x": [Basket(3)]})
    before = source.read_bytes()
    with monkeypatch.context() as patch:
        patch.delattr(sys.modules[__name__], "Basket")
        import_database(source, target)
    assert source.read_bytes() == before
    with TriMemorySaver(target) as saver:
        assert saver.get(thread())["channel_values"] == {"x": [Basket(3)]}


def test_an_encrypted_source_needs_its_key_and_stays_encrypted(tmp_path, encrypting):
    source, target = tmp_path / "source.db", tmp_path / "target.db"
    with closing(sqlite3.connect(source, check_same_thread=False)) as connection:
        say(echo_graph(SqliteSaver(connection, serde=encrypting)), "zanzibar")
    with pytest.raises(TriMemoryError, match="key"):
        import_database(source, target)
    import_database(source, target, serde=encrypting)
    with TriMemorySaver(target, serde=encrypting) as saver:
        assert texts(echo_graph(saver)) == ["zanzibar", "re: zanzibar"]
        assert "zanzibar" not in dump(saver)


def test_vectors_come_over_without_being_embedded_again(tmp_path):
    with SqliteStore.from_conn_string(str(tmp_path / "source.db")) as theirs:
        # Its own vector search needs an extension that many builds of Python cannot load.
        theirs.setup()
        theirs.conn.executescript(VECTOR_MIGRATIONS[0])
        for key in "abc":
            theirs.put(("docs",), key, {"t": key})
            row = (key, np.float32(embed([key])[0]).tobytes())
            theirs.conn.execute("INSERT INTO store_vectors VALUES ('docs', ?, 't', ?, NULL, NULL)", row)
    import_database(tmp_path / "source.db", tmp_path / "target.db")
    with TriMemoryStore(tmp_path / "target.db", index=INDEX) as store:
        [best] = store.search(("docs",), query="b", limit=1)
    assert (best.key, best.score) == ("b", pytest.approx(1))


def test_a_wrong_source_makes_no_target(tmp_path):
    TriMemorySaver(tmp_path / "ours.db").close()
    for name, cause in [("missing.db", "no database"), ("ours.db", "source first")]:
        with pytest.raises(TriMemoryError, match=cause):
            import_database(tmp_path / name, tmp_path / "target.db")
    assert not (tmp_path / "target.db").exists()
