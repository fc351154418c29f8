"""Where PostgreSQL connections come from, when the application has no pool to lend."""

import os
import threading
import time
import weakref
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from langgraph_trimemory.db.deadline import seconds_left
from langgraph_trimemory.db.driver import StorageError
from langgraph_trimemory.db.postgres_connection import WatchedConnection, with_defaults

Connection = psycopg.Connection[Any]

_POOL_SIZE = 10
_WAIT_SECONDS = 30.0  # for a free connection


class OneConnection:
    """The application's connection, lent to one thread at a time."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()

    def getconn(self) -> Connection:
        self._lock.acquire()
        return self._connection

    def putconn(self, connection: Connection) -> None:
        self._lock.release()


class OwnPool:
    """A pool that says why it cannot connect, and starts afresh in a forked process.

    When one connection is lost, all that were opened before then are replaced, since each would take as long to fail.
    """

    def __init__(self, conninfo: str, options: dict[str, Any]) -> None:
        parts = conninfo_to_dict(conninfo)
        self._conninfo = conninfo
        self._password = str(options.get("password") or parts.get("password") or "")
        self._options = {**with_defaults(conninfo, options), "autocommit": True, "client_encoding": "UTF8"}
        self._lost_at = 0.0
        self._starting = threading.Lock()
        port = f":{parts['port']}" if "port" in parts else ""
        self.name = f"postgresql://{parts.get('host', '')}{port}/{parts.get('dbname', '')}"
        self._probe()
        self._start()

    def _start(self) -> None:
        self._lent: set[Connection] = set()
        # Giving up early keeps the pool from backing off for minutes; the next call asks it again.
        self._pool: ConnectionPool[Any] = ConnectionPool(
            self._conninfo,
            connection_class=WatchedConnection,
            kwargs=self._options,
            min_size=1,
            max_size=_POOL_SIZE,
            reconnect_timeout=1,
            open=True,
        )
        self.close = weakref.finalize(self, _close, self._pool, os.getpid())
        self._process = os.getpid()  # last, so that no thread of a forked process takes its parent's connections

    def _probe(self) -> None:
        """Connect directly, because a pool only logs the reason for a failure."""
        try:
            WatchedConnection.connect(self._conninfo, **self._options).close()
            return
        except (psycopg.Error, UnicodeError) as error:
            reason = str(error).splitlines()[0].rstrip(".")
        if self._password:
            reason = reason.replace(self._password, "***")
        raise StorageError(
            f"Cannot connect to {self.name}: {reason}. "
            "Check that the server is running, and the host, port, database, user and password in the URL."
        )

    def getconn(self) -> Connection:
        if self._process != os.getpid():
            with self._starting:
                if self._process != os.getpid() and self.close.alive:
                    self._start()
        deadline = time.monotonic() + seconds_left(_WAIT_SECONDS)
        while True:
            try:
                connection: WatchedConnection[Any] = self._pool.getconn(timeout=1)
            except PoolTimeout:
                if time.monotonic() > deadline:
                    raise
            else:
                if connection.opened_at >= self._lost_at:
                    self._lent.add(connection)
                    return connection
                connection.close()
                self._pool.putconn(connection)
                continue
            if not self._lent:
                self._probe()

    def putconn(self, connection: Connection) -> None:
        self._lent.discard(connection)
        if connection.closed and getattr(connection, "opened_at", 0) >= self._lost_at:
            self._lost_at = time.monotonic()
        self._pool.putconn(connection)


def _close(pool: ConnectionPool[Any], process: int) -> None:
    if process == os.getpid():  # a child would end its parent's sessions
        pool.close(timeout=0 if threading.current_thread().name.startswith(pool.name) else 5)
