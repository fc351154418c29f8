"""What a database must provide for transactions and migrations to be written once above it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple, Protocol

from langgraph_trimemory.errors import TriMemoryError

Row = tuple[Any, ...]


class StorageError(TriMemoryError):
    """The database could not be opened, read or written."""


class Condition(NamedTuple):
    """A part of a WHERE clause."""

    sql: str
    params: Row


class Insert(NamedTuple):
    table: str
    rows: Sequence[Row]
    conflict: str


def values(rows: Sequence[Row]) -> str:
    return _values(len(rows), len(rows[0]))


@lru_cache(maxsize=256)
def _values(count: int, width: int) -> str:
    row = ", ".join("?" * width)
    return "VALUES " + ", ".join([f"({row})"] * count)


class Transaction(Protocol):
    """Statements that take effect together. Placeholders are `?`, and JSON goes in and comes out as text."""

    def execute(self, sql: str, params: Sequence[Any] = ()) -> int:
        """Run a statement, and return the number of rows that it changed."""

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    def insert(self, table: str, rows: Sequence[Row], conflict: str) -> int:
        """Insert whole rows in one statement, which ends with the `conflict` clause."""
        return self.execute(f"INSERT INTO {table} {values(rows)} {conflict}", list(chain.from_iterable(rows)))

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]: ...

    def one(self, sql: str, params: Sequence[Any] = ()) -> Row | None:
        rows = self.all(sql, params)
        return rows[0] if rows else None

    def lock(self, name: str) -> None:
        """Keep other writers that ask for this name waiting until the transaction ends."""

    def columns(self, table: str) -> list[str]:
        """The columns of a table; none if there is no such table."""


class DriverTransaction(Transaction, Protocol):
    """A transaction as its owner sees it."""

    joined: bool  # it runs inside a transaction that the application opened on its own connection

    def release(self) -> None:
        """Give the connection back, rolling back what was begun here and not committed."""


class Driver(Protocol):
    name: str  # for messages; never holds a password
    is_borrowed: bool  # it is one connection of the application's, on which that may run transactions too
    types: Mapping[str, str]  # the placeholders of the schema files

    def begin(self, write: bool) -> DriverTransaction: ...

    def query(self, sql: str, params: Sequence[Any]) -> list[Row] | None:
        """`Database.query` with no `BEGIN` and `COMMIT`. None if it must be tried again in a transaction."""

    def insert_if(self, update: str, params: Sequence[Any], inserts: Sequence[Insert]) -> bool:
        """`Database.insert_if` in the fewest steps."""

    def configure(self) -> None:
        """Make the lasting settings. Called only once the database is known to be usable."""

    def scrub(self, rewrite: bool) -> None: ...

    def close(self) -> None: ...
