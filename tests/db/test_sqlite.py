"""What only SQLite has: its version, its URLs, and files to scrub."""

import resource
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from langgraph_trimemory import TriMemoryError, TriMemoryStore
from langgraph_trimemory.db import StorageError, connect
from tests.processes import in_process


def test_an_old_sqlite_is_refused_before_a_file_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(TriMemoryError, match=r"SQLite 3\.34\.1, and 3\.35 or later"):
        TriMemoryStore(tmp_path / "a.db")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("scheme", ["sqlite", "sqlite+aiosqlite"])
def test_a_urls_options_are_no_part_of_the_name(tmp_path, scheme):
    with connect(f"{scheme}:///{tmp_path}/q.db?timeout=5&check_same_thread=false") as db, db.read() as tx:
        assert tx.one("PRAGMA busy_timeout") == (5000,)
    assert [file.name for file in tmp_path.iterdir()] == ["q.db"]


def test_a_url_may_open_a_file_to_read_only(tmp_path):
    url = f"sqlite:///{tmp_path}/q.db"
    with pytest.raises(StorageError, match="no database"):
        TriMemoryStore(f"{url}?mode=ro")
    with TriMemoryStore(url) as store:
        store.put(("a",), "k", {"n": 1})
    with TriMemoryStore(f"{url}?mode=ro") as store:
        assert store.get(("a",), "k").value == {"n": 1}
        with pytest.raises(StorageError, match="read-only"):
            store.put(("a",), "k", {"n": 2})


@pytest.mark.parametrize("option", ["timeout=soon", "timeout=-1", "timeout=nan", "timeout", "mode=fast", "colour=red"])
def test_a_wrong_option_is_named(tmp_path, option):
    with pytest.raises(TriMemoryError, match=option.partition("=")[0]):
        connect(f"sqlite:///{tmp_path}/q.db?{option}")
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_was_named_after_its_options_still_opens(tmp_path):
    with TriMemoryStore(tmp_path / "q.db?timeout=5") as store:
        store.put(("a",), "k", {"n": 1})
    with TriMemoryStore(f"sqlite:///{tmp_path}/q.db?timeout=5") as store:
        assert store.get(("a",), "k").value == {"n": 1}


def add_and_delete(db, kept=0):
    db.setup()
    db.scrub(rewrite=False)  # or the migrations could fill the log just so far that SQLite empties it by itself
    with db.write() as tx:
        tx.execute("CREATE TABLE notes (text TEXT)")
        tx.executemany("INSERT INTO notes VALUES (?)", [("zanzibar " * 1000,), ("zanzibar",), ("x" * kept,)])
    with db.write() as tx:
        tx.execute("DELETE FROM notes WHERE text LIKE 'z%'")


def traces(folder):
    """In another process: closing a file here would drop the locks that SQLite holds on it."""
    return in_process(files_with_the_text, folder)


def files_with_the_text(folder):
    return [file.name for file in folder.iterdir() if b"zanzibar" in file.read_bytes()]


@pytest.mark.parametrize("rewrite", [True, False])
@pytest.mark.parametrize("borrowed", [True, False])
def test_scrub_leaves_no_deleted_text_in_the_files(tmp_path, rewrite, borrowed):
    with closing(sqlite3.connect(tmp_path / "a.db")) as own:
        own.execute("PRAGMA secure_delete = OFF")  # the default of most builds
        with connect(own if borrowed else tmp_path / "a.db") as db:
            add_and_delete(db)
            assert traces(tmp_path)
            db.scrub(rewrite=rewrite)
            assert traces(tmp_path) == []
            assert (own.execute("PRAGMA freelist_count").fetchone() == (0,)) == rewrite


@pytest.mark.parametrize("rewrite", [True, False])
def test_others_read_and_write_while_scrub_waits_for_a_reader(tmp_path, rewrite):
    with connect(tmp_path / "a.db") as db, connect(tmp_path / "a.db") as slow, ThreadPoolExecutor(1) as pool:
        add_and_delete(db)
        with slow.read() as reading:
            reading.all("SELECT * FROM notes")
            scrubbing = pool.submit(db.scrub, rewrite=rewrite)
            for _ in range(5):
                time.sleep(0.05)
                with db.write() as tx:
                    tx.execute("INSERT INTO notes VALUES ('more')")
                with db.read() as tx:
                    assert tx.all("SELECT * FROM notes")
            assert not scrubbing.done()
        scrubbing.result()
        assert traces(tmp_path) == []


def test_scrub_gives_up_on_a_reader_who_stays_and_can_be_run_again(tmp_path):
    with connect(f"sqlite:///{tmp_path}/a.db?timeout=0.1") as db, connect(tmp_path / "a.db") as slow:
        add_and_delete(db)
        with slow.read() as reading:
            reading.all("SELECT * FROM notes")
            with pytest.raises(StorageError, match=r"may still hold their text.*Another connection"):
                db.scrub(rewrite=False)
        db.scrub(rewrite=False)
        assert traces(tmp_path) == []


def scrub_on_a_full_disk(path):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with connect(path) as db:
        add_and_delete(db, kept=2 << 20)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
        with pytest.raises(StorageError, match=r"may still hold their text.*disk (is|may be) full.*twice its size"):
            db.scrub()
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        db.scrub()
        with db.read() as tx:
            return tx.all("SELECT length(text) FROM notes"), files_with_the_text(path.parent)


def test_scrub_names_a_full_disk_and_can_be_run_again(tmp_path):
    assert in_process(scrub_on_a_full_disk, tmp_path / "a.db") == ([(2 << 20,)], [])
