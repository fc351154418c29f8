"""A PostgreSQL connection that looks for the primary, and does not wait for ever on a silent network.

TCP's keepalives find a peer that has gone. They do not find a proxy that takes every byte and passes none on. A plain
limit on a statement's time would, but it would also end a long migration. So when an answer is late, a second
connection asks the server whether it is still at work on it.
"""

import os
import time
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, Self, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import Row, tuple_row

T = TypeVar("T")
Steps = Generator[Any, Any, T]  # psycopg's: it yields what it waits for on the socket, and is sent what is ready

_PATIENCE, _LONGEST_PATIENCE = 3.0, 30.0  # seconds of silence before the server is asked. They double each time
_IN_FLIGHT = 0.5  # seconds for an answer that set out while the server was being asked
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,  # milliseconds
}
# A session that has answered, or never heard the question, waits for its client.
_AT_WORK = (
    "SELECT pg_backend_pid(), EXISTS "
    "(SELECT 1 FROM pg_stat_activity WHERE pid = {pid} AND wait_event_type IS DISTINCT FROM 'Client')"
)

# The server's side of the keepalives, so that it frees the locks of a worker that has vanished.
SERVER_KEEPALIVES = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"


def with_defaults(conninfo: str, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options for `connect`, with our timeouts and keepalives wherever the application has set none."""
    chosen = set(conninfo_to_dict(conninfo))
    if "PGCONNECT_TIMEOUT" in os.environ:
        chosen.add("connect_timeout")
    defaults = {name: value for name, value in _DEFAULTS.items() if name not in chosen}
    return {**defaults, **options}


class WatchedConnection(psycopg.Connection[Row]):
    """Closes itself, and raises, when its server has gone silent."""

    opened_at: float
    _connect_again: Callable[..., "WatchedConnection[Any]"]
    _is_asking = False  # about another connection

    @classmethod
    def connect(cls, conninfo: str = "", **options: Any) -> Self:
        """Connect. Of several hosts, take one that may be written to, if there is one."""
        settings = {**conninfo_to_dict(conninfo), **options}
        has_chosen = "target_session_attrs" in settings or "PGTARGETSESSIONATTRS" in os.environ
        connection = None
        if "," in f"{settings.get('host')}{settings.get('hostaddr')}" and not has_chosen:
            try:
                connection = super().connect(conninfo, target_session_attrs="read-write", **options)
            except psycopg.OperationalError as error:
                if "read-only" not in str(error):
                    raise
        if connection is None:
            connection = super().connect(conninfo, **options)
        info = connection.info
        same_server = {"host": info.host, "hostaddr": info.hostaddr, "port": info.port, "target_session_attrs": "any"}
        connection._connect_again = partial(cls.connect, conninfo, **{**options, **same_server})
        connection.opened_at = time.monotonic()
        return connection

    def wait(self, gen: Steps[T], *args: Any, **kwargs: Any) -> T:
        """Do as psycopg does. All its exchanges with the server go through here."""
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, steps: Steps[T]) -> Steps[T]:
        """Pass the steps through. Ten times a second psycopg reports that nothing is ready, and we look at the time."""
        try:
            awaited = next(steps)
            patience, is_lost = _PATIENCE, False
            due = time.monotonic() + patience
            while True:
                ready = yield awaited
                if ready:
                    due, is_lost = time.monotonic() + patience, False
                elif time.monotonic() > due:
                    if is_lost or self._is_asking:
                        self.pgconn.finish()
                        raise psycopg.OperationalError("the server has stopped answering")
                    is_lost = not self._may_yet_answer()
                    patience = min(2 * patience, _LONGEST_PATIENCE)
                    due = time.monotonic() + (_IN_FLIGHT if is_lost else patience)
                awaited = steps.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _may_yet_answer(self) -> bool:
        """Ask the server, on a new connection. Where it can be reached but cannot tell, the answer is yes."""
        try:
            other = self._connect_again()
        except psycopg.OperationalError as error:
            return "FATAL" in str(error)  # the server's own refusal, as when it has too many clients
        other._is_asking = True
        try:
            [(pid, is_at_work)] = other.cursor(row_factory=tuple_row).execute(
                _AT_WORK.format(pid=self.info.backend_pid).encode(), prepare=False
            )
            # A pooler greets its client with a process id of its own making, which the server does not know.
            return bool(is_at_work or pid != other.info.backend_pid)
        except psycopg.Error:  # as in the queue of a busy pooler
            return True
        finally:
            other.close()
