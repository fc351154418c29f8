"""SQLite, through sqlite-utils: one connection, used by one thread at a time.

Other processes are kept in step by the write-ahead log and a busy timeout. A write begins as immediate,
because a deferred transaction that finds another writer fails at once instead of waiting. Every commit is
synced to disk.
"""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import sqlite_utils
from sqlite_utils.db import TransactionError

from langgraph_trimemory.db.deadline import DeadlineError, seconds_left
from langgraph_trimemory.db.driver import Insert, Row, StorageError, Transaction
from langgraph_trimemory.errors import InvalidInputError

BUSY_SECONDS = 60.0
_OLDEST = (3, 35)  # the first with RETURNING
# Emptying the log keeps writers out while it waits for readers. So it waits briefly, and lets them in between tries.
_TRY_MILLISECONDS = 20
_PAUSE_SECONDS = 0.08
_LOG_PAGES = 100  # SQLite's default lets the log reach 4 MB, more than a thread of 1,000 turns takes

_ADVICE = {
    sqlite3.SQLITE_FULL: "The disk is full. Free some space and try again; what was saved before is intact.",
    sqlite3.SQLITE_IOERR: "The disk may be full or failing. Check its free space and quotas, and try again.",
    sqlite3.SQLITE_READONLY: "It is read-only. Give this user write access to the file and to its folder.",
    sqlite3.SQLITE_CANTOPEN: "Check that its folder exists, and that this user may read and write there.",
    sqlite3.SQLITE_NOTADB: "It was left untouched. Give the path of a SQLite database, or of a new file.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup, or try the `.recover` command of `sqlite3`.",
    sqlite3.SQLITE_BUSY: "Another connection holds a transaction open. End it and try again.",
    sqlite3.SQLITE_TOOBIG: "A single value may take at most 1 GB. Keep larger ones outside the database.",
}


class SqliteDriver(Transaction):
    types: Mapping[str, str] = {
        "blob": "BLOB",
        "clustered": "WITHOUT ROWID",
        "float": "REAL",
        "json": "TEXT",
        "key": "TEXT",
        "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
    }

    def __init__(
        self, source: Path | sqlite3.Connection | None, *, mode: str = "rwc", timeout: float = BUSY_SECONDS
    ) -> None:
        """Open a file in one of SQLite's URI modes, or memory for None, or borrow a connection."""
        _check_version()
        self.joined = False
        self._timeout = timeout
        self._path = source.absolute() if isinstance(source, Path) else None
        self._lock = threading.RLock()
        self._process, self._leaving = os.getpid(), threading.Lock()
        self._uri = f"{self._path.as_uri()}?mode={mode}" if self._path else None
        self.is_borrowed = isinstance(source, sqlite3.Connection)
        self.name = "the given SQLite connection" if self.is_borrowed else str(source or ":memory:")
        self._in_transaction = False
        try:
            if isinstance(source, sqlite3.Connection):
                self._adopt(source)
            else:
                self._connect()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _connect(self) -> None:
        connection = sqlite3.connect(
            self._uri or ":memory:", self._timeout, isolation_level=None, check_same_thread=False, uri=True
        )
        self._disconnect = weakref.finalize(self, connection.close)
        self._disconnect.atexit = False  # a daemon thread may still be in the middle of a statement
        try:
            self._adopt(connection)
            self._db.execute("PRAGMA synchronous = FULL")
            self._db.execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES}")
            self._db.execute(f"PRAGMA journal_size_limit = {2 * 4096 * _LOG_PAGES}")
        except sqlite3.Error:
            self._disconnect()
            raise

    def _adopt(self, connection: sqlite3.Connection) -> None:
        self._db = _wrap(connection)
        self._db.execute("PRAGMA secure_delete = ON")
        self._cursor = connection.cursor()
        self._cursor.row_factory = None  # whatever the application chose for its own queries

    def begin(self, write: bool) -> "SqliteDriver":
        self._take_connection()
        try:
            self.joined = self._db.conn.in_transaction
            if not self.joined and write:
                self._begin_writing()
            elif not self.joined:
                self.execute("BEGIN")
        except BaseException as error:
            self._lock.release()
            if isinstance(error, sqlite3.Error):
                raise self._explain(error) from error
            raise
        self._in_transaction = True
        return self

    def _take_connection(self) -> None:
        if self._process != os.getpid():
            self._leave_parent()
        if not self._lock.acquire(timeout=seconds_left(threading.TIMEOUT_MAX)):
            raise DeadlineError

    def _begin_writing(self) -> None:
        """Wait for another writer no longer than the caller will, since no other thread can read meanwhile."""
        seconds = seconds_left(self._timeout)
        with self._busy_timeout(int(1000 * seconds)) if seconds < self._timeout else nullcontext():
            self.execute("BEGIN IMMEDIATE")

    @contextmanager
    def _busy_timeout(self, milliseconds: int) -> Iterator[None]:
        [(usual,)] = self.all("PRAGMA busy_timeout")
        self.execute(f"PRAGMA busy_timeout = {milliseconds}")
        try:
            yield
        finally:
            self.execute(f"PRAGMA busy_timeout = {usual}")

    def _leave_parent(self) -> None:
        """A forked process inherits a connection but not its file locks, so it needs one of its own."""
        with self._leaving:  # several of its threads may come at once
            if self._process != os.getpid():
                self._lock = threading.RLock()
                if self._uri and self._disconnect.alive:
                    self._disconnect()
                    self._connect()
                self._process = os.getpid()

    def release(self) -> None:
        self._in_transaction = False
        try:
            if not self.joined and self._db.conn.in_transaction:
                self.execute("ROLLBACK")
        finally:
            self._lock.release()

    def execute(self, sql: str, params: Sequence[Any] = ()) -> int:
        try:
            self._require_transaction()
            return self._cursor.execute(sql, params).rowcount
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._require_transaction()
            self._db.conn.executemany(sql, rows)
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        try:
            self._require_transaction()
            return self._cursor.execute(sql, params).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def lock(self, name: str) -> None:
        """A writer has the whole database to itself already."""

    def columns(self, table: str) -> list[str]:
        return [name for (name,) in self.all("SELECT name FROM pragma_table_info(?)", (table,))]

    def _require_transaction(self) -> None:
        # After some errors SQLite rolls back by itself, and would commit each later statement on its own.
        if self._in_transaction and not self._db.conn.in_transaction:
            raise StorageError(f"A transaction on {self.name} was rolled back before its end. Try again.")

    def query(self, sql: str, params: Sequence[Any]) -> list[Row]:
        self._take_connection()
        try:
            return self.all(sql, params)
        finally:
            self._lock.release()

    def insert_if(self, update: str, params: Sequence[Any], inserts: Sequence[Insert]) -> bool:
        self.begin(write=True)
        try:
            # Inside the application's transaction, all or nothing takes the savepoint that `Database.write` sets.
            if self.joined or not self.execute(update, params):
                return False
            for insert in inserts:
                self.insert(*insert)
            self.execute("COMMIT")
            return True
        finally:
            self.release()

    def configure(self) -> None:
        deadline = time.monotonic() + self._timeout
        with self._lock:
            # Changing the journal needs an exclusive lock, for which the busy timeout does not wait.
            while not self._db.conn.in_transaction:
                try:
                    self._db.execute("PRAGMA journal_mode = WAL").fetchall()
                    return
                except sqlite3.Error as error:
                    if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise self._explain(error) from error
                    time.sleep(0.01)

    def scrub(self, rewrite: bool) -> None:
        try:
            if self._path is None:
                self._scrub(rewrite)
                return
            # On a connection of its own, so that this one goes on serving.
            with closing(SqliteDriver(self._path, mode="rw", timeout=self._timeout)) as other:
                other._scrub(rewrite)
        except StorageError as error:
            room = " Rewriting the file takes free space of up to twice its size." if "disk" in str(error) else ""
            raise StorageError(
                f"The rows are deleted, but the database's files may still hold their text. {error}{room}"
            ) from error

    def _scrub(self, rewrite: bool) -> None:
        if rewrite:
            try:
                # `secure_delete` misses a few of the copies that are left when rows move between pages.
                with self._lock:
                    self.execute("VACUUM")
            except StorageError:
                with suppress(StorageError):
                    self._empty_log()  # the unfinished copy is in it, and may be what fills the disk
                raise
        deadline = time.monotonic() + self._timeout
        while not self._empty_log():
            if time.monotonic() > deadline:
                raise StorageError(f"Cannot empty the log of {self.name}. {_ADVICE[sqlite3.SQLITE_BUSY]}")
            time.sleep(_PAUSE_SECONDS)

    def _empty_log(self) -> bool:
        """Move the log's pages into the file, and cut it to nothing. False if somebody is still using it."""
        with self._lock, self._busy_timeout(_TRY_MILLISECONDS):
            [(busy, _, _)] = self.all("PRAGMA wal_checkpoint(TRUNCATE)")
        return not busy

    def close(self) -> None:
        if not self.is_borrowed:
            with self._lock:
                self._disconnect()

    def _explain(self, error: sqlite3.Error) -> StorageError:
        advice = _ADVICE.get(_code(error), "")
        if "same thread" in str(error):
            advice = "LangGraph saves from other threads: connect with `check_same_thread=False`."
        elif "closed database" in str(error):
            advice = "Open it again, or keep this call inside the `with` block."
        return StorageError(f"Cannot use {self.name}: {str(error).rstrip('.')}. {advice}".strip())


def _check_version() -> None:
    if sqlite3.sqlite_version_info < _OLDEST:
        raise StorageError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and {_OLDEST[0]}.{_OLDEST[1]} or later is needed. "
            "Upgrade the system's SQLite library, use a newer build of Python, or give a postgresql:// URL."
        )


def _wrap(connection: sqlite3.Connection) -> sqlite_utils.Database:
    try:
        return sqlite_utils.Database(connection, recursive_triggers=False, execute_plugins=False)
    except TransactionError as error:
        raise InvalidInputError(
            "A SQLite connection made with `autocommit=` cannot be used. Leave that out, or pass the path."
        ) from error


def _code(error: sqlite3.Error) -> int:
    """The primary result code, which is the low byte of the extended one."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
