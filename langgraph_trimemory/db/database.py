"""Transactions that nest, over either database.

Each thread has at most one transaction open on a `Database`. A block inside another joins it, so a caller can
make the changes of several layers atomic without those layers knowing.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Self, TypeVar, cast

from langgraph_trimemory.db.driver import Driver, DriverTransaction, Insert, Row, StorageError, Transaction
from langgraph_trimemory.db.escaping import EscapingTransaction, escaped, unescaped
from langgraph_trimemory.db.migrations import migrate

__all__ = ["Database", "Transaction", "batches", "marks"]

T = TypeVar("T")

_BATCH = 500  # values in one `IN (...)`, far below either database's limit on parameters


class _Open(threading.local):
    session: DriverTransaction | None = None
    writing = False


class _Lookups:
    """The reading half of a transaction, with each statement as one of its own."""

    def __init__(self, db: "Database") -> None:
        self.all = db.query

    one = Transaction.one


class Database:
    """A SQLite or PostgreSQL database. Safe to share between threads, and to use after a fork.

    A `foreign` one is another program's: it gets no tables of ours, and its text is read as it stands.
    """

    def __init__(self, driver: Driver, *, create: bool = True, foreign: bool = False) -> None:
        self._driver = driver
        self._create = create
        self._foreign = foreign
        self._ready = foreign
        self._open = _Open()
        self._setup_lock = threading.Lock()

    @property
    def name(self) -> str:
        """The path, or the URL without its password."""
        return self._driver.name

    @property
    def is_borrowed(self) -> bool:
        """Whether it is a single connection of the application's, whose open transaction any statement would join."""
        return self._driver.is_borrowed

    def setup(self) -> None:
        """Bring the tables up to date. The first transaction does this if nobody has."""
        with self._setup_lock:
            if not self._ready:
                migrate(self._driver, self._transaction, create=self._create)
                self._ready = True

    def read(self) -> AbstractContextManager[Transaction]:
        """A consistent view of the database."""
        if not self._ready:
            self.setup()
        return self._transaction(False)

    def write(self) -> AbstractContextManager[Transaction]:
        """All or nothing. Inside another `write`, an exception undoes the inner block alone."""
        if not self._ready:
            self.setup()
        return self._transaction(True)

    @property
    def in_transaction(self) -> bool:
        return self._open.session is not None

    def query(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        """The rows of one SELECT, in fewer steps than a `read` takes."""
        if self._ready and not self._foreign and not self.in_transaction:
            rows = self._driver.query(sql, escaped(params))
            if rows is not None:
                return unescaped(rows)
        with self.read() as tx:
            return tx.all(sql, params)

    @property
    def lookups(self) -> Transaction:
        """In place of a `read`, for statements that need no common view. On a server it saves two round trips."""
        return cast(Transaction, _Lookups(self))

    def insert_if(self, update: str, params: Sequence[Any], inserts: Sequence[Insert]) -> bool:
        """Run an UPDATE and, if it changes a row, the inserts, all or nothing. Call it outside any transaction.

        After False, make the change in a `write`, in a way that is safe even if this one took effect.
        """
        stored = [Insert(table, list(map(escaped, rows)), conflict) for table, rows, conflict in inserts]
        return self._driver.insert_if(update, escaped(params), stored)

    def scrub(self, *, rewrite: bool = True) -> None:
        """Clear deleted rows out of a SQLite file and its log. Call it outside any transaction.

        Rows are overwritten as they are deleted, so without `rewrite` this only empties the log, at a cost that does
        not grow with the file. That misses the rare copy which SQLite left behind when it moved a row to another
        page. After a `StorageError` nothing is lost, and another call finishes the work.
        """
        if self.in_transaction:
            raise RuntimeError("scrub() cannot run inside a transaction")
        self._driver.scrub(rewrite)

    def close(self) -> None:
        """Close the connections that were opened here. The application's own stay open."""
        self._driver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Database({self.name!r})"

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Transaction]:
        current = self._open
        outer = current.session
        if outer is not None and write and not current.writing:
            raise RuntimeError("write() cannot join a read(); open the outer block with write()")
        session = outer or self._driver.begin(write)
        tx = session if self._foreign else EscapingTransaction(session)
        try:
            if outer is None:
                current.session, current.writing = session, write
            if outer is None and not session.joined:
                yield tx
                session.execute("COMMIT")
            elif write:
                with _savepoint(session):
                    yield tx
            else:
                yield tx
        finally:
            if outer is None:
                current.session = None
                session.release()


@contextmanager
def _savepoint(tx: Transaction) -> Iterator[None]:
    tx.execute("SAVEPOINT trimemory")
    try:
        yield
    except BaseException:
        # A full disk or a lost connection has ended the whole transaction, savepoint included.
        with suppress(StorageError):
            tx.execute("ROLLBACK TO trimemory")
            tx.execute("RELEASE trimemory")
        raise
    tx.execute("RELEASE trimemory")


def batches(values: Sequence[T], size: int = _BATCH) -> Iterator[Sequence[T]]:
    """Slices that are short enough to be the parameters of one statement."""
    return (values[start : start + size] for start in range(0, len(values), size))


def marks(values: Sequence[object]) -> str:
    """One placeholder for each value."""
    return ", ".join("?" * len(values))
