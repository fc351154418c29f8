"""From whatever names a database to an open one."""

import os
import re
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union
from urllib.parse import parse_qsl
from weakref import WeakValueDictionary

from langgraph_trimemory.db.database import Database
from langgraph_trimemory.db.driver import Driver, StorageError
from langgraph_trimemory.db.sqlite import BUSY_SECONDS, SqliteDriver
from langgraph_trimemory.errors import InvalidInputError, TriMemoryError

if TYPE_CHECKING:
    from psycopg import Connection
    from psycopg_pool import AsyncConnectionPool, ConnectionPool

Target: TypeAlias = Union[
    str,
    os.PathLike[str],
    sqlite3.Connection,
    "Connection[Any]",
    "ConnectionPool[Any]",
    "AsyncConnectionPool[Any]",
    Database,
]

_SQLITE_URL = re.compile(r"sqlite(?:\+\w+)?:///")
_MODES = ["ro", "rw", "rwc"]  # each allows more than the one before
_LONGEST_TIMEOUT = 86_400  # seconds; SQLite counts milliseconds in 32 bits
_POSTGRES_URL = re.compile(r"\s*postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_POSTGRES_SETTINGS = re.compile(r"(?:^|\s)(?:host|hostaddr|dbname|user|password|service)\s*=")
# Taking one of these for a path would put a password into a file's name, or into an error message.
_OTHER_URL = re.compile(r".*://|[^/\\]{2,}:.*@|\s*(?:postgres(?:ql)?|file):|postgres(?:ql)?//", re.IGNORECASE)

# A saver and a store that are given one connection must take turns on it.
_borrowed: WeakValueDictionary[int, Database] = WeakValueDictionary()
_borrowed_lock = threading.Lock()


def connect(target: Target, *, create: bool = True) -> Database:
    """Open a database and bring its tables up to date.

    With `create=False`, one that does not hold this package's tables yet is an error, and is left as it was.
    """
    if isinstance(target, Database):
        return target
    if isinstance(target, str | os.PathLike) or type(target).__name__ == "AsyncConnectionPool":
        database = Database(_driver(target, "rwc" if create else "rw"), create=create)
    else:
        with _borrowed_lock:
            database = _borrowed.get(id(target)) or Database(_driver(target, "rw"), create=create)
            _borrowed[id(target)] = database
        if hasattr(target, "getconn") and getattr(target, "closed", False):
            return database  # an application often opens its pool later, as it starts to serve
    try:
        database.setup()
    except BaseException:
        database.close()
        raise
    return database


def connect_foreign(target: Target) -> Database:
    """Open another program's database to read it. No table is made, and a file is opened read-only."""
    return Database(_driver(target, "ro"), foreign=True)


def _driver(target: object, mode: str) -> Driver:
    if isinstance(target, sqlite3.Connection):
        return SqliteDriver(target)
    if isinstance(target, os.PathLike):
        target = os.fspath(target)
    if isinstance(target, str):
        if url := _POSTGRES_URL.match(target):
            return _postgres(f"postgresql://{target[url.end() :].strip()}")
        if url := _SQLITE_URL.match(target):
            return _sqlite_url(target[url.end() :], mode)
        if _POSTGRES_SETTINGS.search(target):
            return _postgres(target)
        return _sqlite(target, mode)
    if any(kind.__module__.startswith("psycopg") for kind in type(target).__mro__):
        return _postgres(target)
    raise InvalidInputError(
        f"A {type(target).__module__}.{type(target).__name__} does not name a database. Pass a path, "
        "a postgresql:// URL, a sqlite3 connection or a psycopg pool; each serves async calls too."
    )


def _sqlite_url(rest: str, mode: str) -> Driver:
    """Open what follows `sqlite:///`: a path, and perhaps options."""
    name, mark, query = rest.partition("?")
    # Release 0.1.0 took the options for a part of the name, and such a file holds somebody's data.
    if not mark or os.path.isfile(os.path.expanduser(rest)):  # noqa: PTH111, PTH113 (Path's raise for odd names)
        return _sqlite(rest, mode)
    timeout = BUSY_SECONDS
    for option, value in parse_qsl(query, keep_blank_values=True):
        if option == "timeout":
            timeout = _seconds(value)
        elif option == "mode" and value in _MODES:
            mode = min(mode, value, key=_MODES.index)
        elif option != "check_same_thread":  # any thread may use the database in any case
            raise InvalidInputError(
                f"The SQLite URL's option {option!r} is not understood. "
                "Use timeout=SECONDS, or mode=ro, rw or rwc. For a file with `?` in its name, give a plain path."
            )
    return _sqlite(name, mode, timeout)


def _seconds(value: str) -> float:
    with suppress(ValueError):
        if 0 <= float(value) <= _LONGEST_TIMEOUT:
            return float(value)
    raise InvalidInputError(f"The SQLite URL has timeout={value!r}. Give seconds, from 0 to {_LONGEST_TIMEOUT}.")


def _sqlite(name: str, mode: str, timeout: float = BUSY_SECONDS) -> Driver:
    if name == ":memory:":
        return SqliteDriver(None)
    if not name.strip() or "\x00" in name or _OTHER_URL.match(name):
        raise InvalidInputError(
            'The database must be the path of a SQLite file, ":memory:", '
            "or a URL of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
        )
    path = Path(name).expanduser()
    try:
        if path.is_dir():
            raise StorageError(f"{path} is a folder. Give the path of a file, such as {path / 'agent.db'}.")
        if mode != "rwc" and not path.exists():
            raise StorageError(f"There is no database at {path}. Check the path.")
        # SQLite takes a file of one byte for an empty database, and would overwrite it.
        if path.exists() and path.stat().st_size == 1 and path.read_bytes() != b"S":
            raise StorageError(f"Cannot use {path}: file is not a database. Give the path of a new file.")
    except OSError as error:
        raise StorageError(f"Cannot use {path}: {error.strerror}. Check the path and its rights.") from error
    return SqliteDriver(path, mode=mode, timeout=timeout)


def _postgres(source: object) -> Driver:
    try:
        from langgraph_trimemory.db.postgres import PostgresDriver
    except ImportError as error:
        raise TriMemoryError(
            "PostgreSQL needs the extra [postgres], which is: pip install 'psycopg[binary]' psycopg-pool"
        ) from error
    return PostgresDriver(source)
