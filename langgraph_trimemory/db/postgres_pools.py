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

Connection = psycopg.Connection[Any]

_POOL_SIZE = 10
_WAIT_SECONDS = 30.0  # for a free connection
_CONNECT_SECONDS = 10


class OneConnection:
    """The application's connection, lent to one thread at a time."""

    max_size = 0  # it cannot be replaced

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()

    def getconn(self) -> Connection:
        self._lock.acquire()
        return self._connection

    def putconn(self, connection: Connection) -> None:
        self._lock.release()


class OwnPool:
    """A pool that says why it cannot connect, and starts afresh in a forked process."""

    max_size = _POOL_SIZE

    def __init__(self, conninfo: str, options: dict[str, Any]) -> None:
        parts = conninfo_to_dict(conninfo)
        self._conninfo = conninfo
        self._password = str(options.get("password") or parts.get("password") or "")
        self._options = {**options, "autocommit": True, "client_encoding": "UTF8"}
        if "connect_timeout" not in parts and "PGCONNECT_TIMEOUT" not in os.environ:
            self._options.setdefault("connect_timeout", _CONNECT_SECONDS)
        port = f":{parts['port']}" if "port" in parts else ""
        self.name = f"postgresql://{parts.get('host', '')}{port}/{parts.get('dbname', '')}"
        self._probe()
        self._start()

    def _start(self) -> None:
        self._process = os.getpid()
        self._lent: set[Connection] = set()
        # Giving up early keeps the pool from backing off for minutes; the next call asks it again.
        self._pool = ConnectionPool(
            self._conninfo,
            kwargs=self._options,
            min_size=1,
            max_size=_POOL_SIZE,
            reconnect_timeout=1,
            open=True,
        )
        self.close = weakref.finalize(self, _close, self._pool, self._process)

    def _probe(self) -> None:
        """Connect directly, because a pool only logs the reason for a failure."""
        try:
            psycopg.connect(self._conninfo, **self._options).close()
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
        if self._process != os.getpid() and self.close.alive:
            self._start()
        deadline = time.monotonic() + seconds_left(_WAIT_SECONDS)
        while True:
            try:
                connection = self._pool.getconn(timeout=1)
            except PoolTimeout:
                if time.monotonic() > deadline:
                    raise
            else:
                self._lent.add(connection)
                return connection
            if not self._lent:
                self._probe()

    def putconn(self, connection: Connection) -> None:
        self._lent.discard(connection)
        self._pool.putconn(connection)


def _close(pool: ConnectionPool[Any], process: int) -> None:
    if process == os.getpid():  # a child would end its parent's sessions
        pool.close(timeout=0 if threading.current_thread().name.startswith(pool.name) else 5)
