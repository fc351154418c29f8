"""Writes that are worked out from the cache alone, and then saved together with one commit.

A graph saves its tasks' writes, and just after them the next checkpoint. So the writes wait a moment. Whichever call
gets its turn first takes along those that are waiting, and each returns only once its own rows are committed.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import NoReturn

from langgraph_trimemory.db.driver import Condition, Insert, Row

_MOST_ROWS = 64


class UnplannableError(Exception):
    """The work needs to read from the database, or is too large for one statement."""


class Plan:
    """Stands in for a transaction, and collects inserts: one for each table."""

    def __init__(self) -> None:
        self.inserts: dict[str, Insert] = {}
        self._rows = 0

    def insert(self, table: str, rows: Sequence[Row], conflict: str) -> int:
        earlier = self.inserts[table].rows if table in self.inserts else ()
        self.inserts[table] = Insert(table, [*earlier, *rows], conflict)
        self._rows += len(rows)
        if self._rows > _MOST_ROWS:
            raise UnplannableError
        return len(rows)

    def all(self, *query: object) -> NoReturn:
        raise UnplannableError

    one = all


@dataclass(eq=False)
class Waiting:
    """A call that has yet to be saved."""

    subject: Hashable  # calls with the same one write the same rows, which one statement cannot do twice
    change: Callable[..., None]
    only_if: Condition | None = None  # must hold as it is saved
    expects_checkpoint: bool = False  # it is a task's writes, which the graph's next checkpoint usually follows at once
    context: Context = field(default_factory=copy_context)  # the caller's, which its serializer may read
    saved: threading.Event = field(default_factory=threading.Event)


class Queue:
    """The calls that want to write one thread. The one that holds `lock` has its turn."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.waiting: list[Waiting] = []

    def along_with(self, first: Waiting) -> list[Waiting]:
        """This call, and those that can share its commit."""
        batch = {first.subject: first}
        for other in self.waiting.copy():
            if not other.saved.is_set() and other.only_if == first.only_if:
                batch.setdefault(other.subject, other)
        return list(batch.values())
