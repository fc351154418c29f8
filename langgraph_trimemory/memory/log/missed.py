"""The turns that went on while the log could not be written. They wait in this process for the user's next turn.

A client that sends its whole history brings such a turn back by itself. These are for one that does not, or that has
moved to another thread.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langgraph_trimemory.db.deadline import within
from langgraph_trimemory.errors import InvalidInputError, TriMemoryError
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.log.log import Log
from langgraph_trimemory.memory.log.marks import mark
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.standing import is_logged
from langgraph_trimemory.memory.log.withheld import Withheld
from langgraph_trimemory.memory.owners import ErasedError, ErasureGuard, Owners, OwnershipError

logger = logging.getLogger(__name__)

_MOST_TURNS = 1000
_MOST_USERS = 50_000
_RECENT = 50  # rows among which another worker may have logged the turn
_PATIENCE = 5  # seconds for which an attempt that is no turn's waits for the database

Learn = Callable[[str, Sequence[BaseMessage], Sequence[int]], object]  # is given a user, messages and their rows


class MissedTurn(NamedTuple):
    """A user's message and what followed it. An incognito call is kept whole, and leaves only its fingerprints."""

    user_id: str | None
    thread_id: str | None  # only an incognito call may have none
    scope: str | None
    messages: Sequence[BaseMessage]
    is_incognito: bool
    space: Space | None  # that the call named
    began: datetime
    guard: ErasureGuard | None  # its user as this process had last seen them by then, if it had


class Missed:
    """Keeps missed turns, oldest first, and logs them once it can."""

    def __init__(self, owners: Owners, log: Log, withheld: Withheld, learn: Learn) -> None:
        self._owners, self._log, self._withheld, self._learn = owners, log, withheld, learn
        self._waiting: list[MissedTurn] = []
        self._guards: Lru[ErasureGuard] = Lru(_MOST_USERS)  # each user as this process last saw them
        self._lock = threading.Lock()

    def note_user(self, guard: ErasureGuard) -> None:
        """Note a user during a healthy turn, so that a missed one cannot bring them back once they are erased."""
        self._guards.put(guard.user_id, guard)

    def last_guard(self, user_id: str | None) -> ErasureGuard | None:
        """Return the user as they were last noted."""
        return self._guards.get(user_id)

    def add(self, turn: MissedTurn) -> None:
        with self._lock:
            self._waiting.append(turn)
            if len(self._waiting) > _MOST_TURNS:
                del self._waiting[0]
                logger.warning("More than %d turns wait to be logged, so the oldest was dropped.", _MOST_TURNS)

    def drop(self, user_id: str) -> None:
        """Drop the turns of a user who is being erased."""
        with self._lock:
            self._waiting = [each for each in self._waiting if each.user_id != user_id]
        self._guards.pop(user_id)

    def drop_thread(self, thread_id: str) -> None:
        """Drop the turns of a thread that is being cleared. What was said incognito must still be known again."""
        with self._lock:
            self._waiting = [each for each in self._waiting if each.is_incognito or each.thread_id != thread_id]

    def backlog(self) -> int:
        """Return the number of turns that wait."""
        return len(self._waiting)

    def users(self) -> set[str | None]:
        """Return those who have a turn waiting. None stands for the threads that name no user."""
        return {turn.user_id for turn in self._copy()}

    def log(self, user_id: str | None, thread_id: str | None = None, given: Sequence[BaseMessage] = ()) -> None:
        """Log the user's missed turns, but for those that a call in this thread was `given`, and will log itself.

        Everyone's incognito calls come first, since one that named no user may be this user's.
        """
        for turn in self._copy():
            if turn.is_incognito:
                with self._settling(turn):
                    self._withheld.add_call(turn.user_id, turn.thread_id, turn.messages)
        theirs = [turn for turn in self._copy() if turn.user_id == user_id and not turn.is_incognito]
        if theirs and thread_id is not None:
            given = self._withheld.without(user_id, thread_id, given)
        keys = {mark(message).key for message in given} if theirs else set()
        for turn in theirs:
            with self._settling(turn):
                if turn.thread_id != thread_id or any(mark(each).key not in keys for each in turn.messages):
                    self._append(str(turn.thread_id), turn)

    def try_to_log(self, user_id: str | None = None) -> None:
        """Log the missed turns of this user, or of everyone, unless the database is still out."""
        users = [each for each in self.users() if user_id in (None, each)]
        if not users:
            return

        def log_all() -> None:
            for user in users:
                self.log(user)

        try:
            within(_PATIENCE, log_all)
        except TriMemoryError:
            logger.warning("Turns that were missed in an outage could still not be logged: %d.", self.backlog())

    def _copy(self) -> list[MissedTurn]:
        with self._lock:
            return list(self._waiting)

    @contextmanager
    def _settling(self, turn: MissedTurn) -> Iterator[None]:
        """Take the turn off the list once the block has logged it, or has shown that it never can."""
        try:
            with turn.guard or nullcontext():
                yield
        except (ErasedError, OwnershipError, InvalidInputError) as error:
            logger.warning("A turn that waited to be logged was dropped. %s", error)
        with self._lock:
            self._waiting = [other for other in self._waiting if other is not turn]

    def _append(self, thread_id: str, turn: MissedTurn) -> None:
        """Add what the log lacks of the turn to its end. Later turns may be there by now, and must stay."""
        messages = list(filter(is_logged, turn.messages))
        if not messages:
            return
        self._owners.share(thread_id, turn.user_id, turn.space)
        with self._owners.writing_thread(thread_id, turn.user_id):
            if self._log.without_removed(thread_id, [*messages, *messages[:1]])[: len(messages)] != messages:
                return  # another worker has logged it, and it was deleted since
            recent = self._log.latest(thread_id, len(messages) + _RECENT)
            new = messages[_already_logged(messages, recent, turn.began) :]
            rows = self._log.append(
                thread_id, new, user_id=turn.user_id, run_id=None, turn=None, metadata=None, scope=turn.scope or ""
            )
        if turn.user_id:
            self._learn(turn.user_id, new, rows)


def _already_logged(messages: Sequence[BaseMessage], recent: Sequence[LogEntry], began: datetime) -> int:
    """Return how many of the turn's messages the log has: all of them anywhere, or the first few at its end.

    The same words under other ids, from before the turn began, are an earlier turn's.
    """
    keys = [mark(message).key for message in messages]
    logged = [mark(entry.message).key for entry in recent]
    for start in range(len(logged)):
        found = logged[start : start + len(keys)]
        if found != keys[: len(found)]:
            continue
        last = recent[start + len(found) - 1]
        has_its_id = last.message.id is not None and last.message.id == messages[len(found) - 1].id
        if len(found) < len(keys) or has_its_id or last.created_at >= began:
            return len(found)
    return 0
