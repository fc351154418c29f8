import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from langgraph_trimemory.db import StorageError, connect


@pytest.fixture
def db(database_url):
    with connect(database_url) as database:
        with database.write() as tx:
            tx.execute("CREATE TABLE notes (n BIGINT PRIMARY KEY, text TEXT)")
        yield database


def add(db, n, text=""):
    with db.write() as tx:
        tx.execute("INSERT INTO notes VALUES (?, ?)", (n, text))


def numbers(db):
    with db.read() as tx:
        return [n for (n,) in tx.all("SELECT n FROM notes ORDER BY n")]


def test_an_inner_block_is_undone_with_the_outer_one(db):
    def fail():
        with db.write():
            add(db, 1)
            assert numbers(db) == [1]
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert numbers(db) == []


def test_a_failed_inner_block_is_undone_alone(db):
    with db.write() as tx:
        add(db, 1)
        with pytest.raises(StorageError), db.write():
            tx.executemany("INSERT INTO notes VALUES (?, ?)", [(2, ""), (3, ""), (1, "")])
        add(db, 4)
    assert numbers(db) == [1, 4]


def test_a_write_cannot_join_a_read(db):
    with db.read(), pytest.raises(RuntimeError, match="outer block"):
        add(db, 1)


def test_a_reader_sees_one_snapshot(db, database_url):
    with connect(database_url) as other, db.read():
        assert numbers(db) == []
        add(other, 1)
        assert numbers(db) == []
    assert numbers(db) == [1]


def test_a_lock_makes_read_then_write_atomic(db):
    start = threading.Barrier(4)

    def count(_):
        start.wait()
        for _ in range(10):
            with db.write() as tx:
                tx.lock("notes")
                add(db, len(numbers(db)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    assert numbers(db) == list(range(40))


def test_literals_and_any_text_survive(db):
    texts = ["", "nul\x00", "\ud800", "\ud83d\ude00", "\uffff0000", "'; --%s?", "退款😀"]
    for n, text in enumerate(texts):
        add(db, n, text)
    with db.read() as tx:
        assert [text for (text,) in tx.all("SELECT text FROM notes ORDER BY n")] == texts
        assert tx.one("SELECT '100%?', ?", ("x",)) == ("100%?", "x")


def test_an_error_does_not_quote_the_row(db):
    add(db, 424242)
    with pytest.raises(StorageError) as caught:
        add(db, 424242)
    assert "424242" not in str(caught.value)


def test_a_closed_database_says_so(db):
    db.close()
    db.close()
    with pytest.raises(StorageError, match="closed"):
        numbers(db)
