"""The turns that went on while the log could not be written. They wait in this process for the user's next turn.

A client that sends its whole history brings such a turn back by itself. These are for one that does not, or that has
moved to another thread.
"""

import logging
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.learning import Learner
from langgraph_trimemory.memory.owners import ErasedError, ErasureGuard, Owners, OwnershipError
from langgraph_trimemory.memory.sessions.log import Log, is_logged
from langgraph_trimemory.memory.sessions.marks import mark
from langgraph_trimemory.memory.sessions.withheld import Withheld

logger = logging.getLogger(__name__)

_MOST_TURNS = 1000
_MOST_USERS = 50_000
_RECENT = 50  # rows among which another worker may have logged the turn


class MissedTurn(NamedTuple):
    """A user's message and what followed it. Of an incognito turn, only the fingerprints will be stored."""

    user_id: str | None
    thread_id: str
    scope: str | None
    messages: Sequence[BaseMessage]
    is_incognito: bool


class Missed:
    """Keeps missed turns, oldest first, and logs them once it can."""

    def __init__(self, owners: Owners, log: Log, withheld: Withheld, learner: Learner) -> None:
        self._owners, self._log, self._withheld, self._learner = owners, log, withheld, learner
        self._waiting: list[tuple[MissedTurn, ErasureGuard | None]] = []
        self._guards: Lru[ErasureGuard] = Lru(_MOST_USERS)  # each user as this process last saw them
        self._lock = threading.Lock()

    def note_user(self, guard: ErasureGuard) -> None:
        """Note a user during a healthy turn, so that a missed one cannot bring them back once they are erased."""
        self._guards.put(guard.user_id, guard)

    def add(self, turn: MissedTurn) -> None:
        with self._lock:
            self._waiting.append((turn, self._guards.get(turn.user_id)))
            if len(self._waiting) > _MOST_TURNS:
                del self._waiting[0]
                logger.warning("More than %d turns wait to be logged, so the oldest was dropped.", _MOST_TURNS)

    def drop(self, user_id: str) -> None:
        """Drop the turns of a user who is being erased."""
        with self._lock:
            self._waiting = [(turn, guard) for turn, guard in self._waiting if turn.user_id != user_id]
        self._guards.pop(user_id)

    def users(self) -> set[str | None]:
        """Return those who have a turn waiting. None stands for the threads that name no user."""
        with self._lock:
            return {turn.user_id for turn, _ in self._waiting}

    def log(self, user_id: str | None, thread_id: str | None = None, given: Sequence[BaseMessage] = ()) -> None:
        """Log the user's missed turns, but for those that a call in this thread was `given`, and will log itself."""
        with self._lock:
            theirs = [entry for entry in self._waiting if entry[0].user_id == user_id]
        if not theirs:
            return
        keys = {mark(message).key for message in given}
        for entry in theirs:
            turn, guard = entry
            is_given = turn.thread_id == thread_id and all(mark(each).key in keys for each in turn.messages)
            try:
                with guard or nullcontext():
                    if turn.is_incognito:
                        self._withheld.add(turn.user_id, turn.thread_id, turn.messages)
                    elif not is_given:
                        self._append(turn)
            except (ErasedError, OwnershipError, InvalidInputError) as error:
                logger.warning("A turn that waited to be logged was dropped. %s", error)
            with self._lock:
                self._waiting = [other for other in self._waiting if other is not entry]

    def _append(self, turn: MissedTurn) -> None:
        """Add what the log lacks of the turn to its end. Later turns may be there by now, and must stay."""
        messages = list(filter(is_logged, turn.messages))
        with self._owners.writing_thread(turn.thread_id, turn.user_id):
            if self._log.without_removed(turn.thread_id, [*messages, *messages[:1]])[: len(messages)] != messages:
                return  # another worker has logged it, and it was deleted since
            logged = [mark(entry.message).key for entry in self._log.latest(turn.thread_id, len(messages) + _RECENT)]
            new = messages[_already_logged([mark(message).key for message in messages], logged) :]
            rows = self._log.append(
                turn.thread_id, new, user_id=turn.user_id, run_id=None, turn=None, metadata=None, scope=turn.scope or ""
            )
        if turn.user_id:
            self._learner.observe_logged(turn.user_id, new, rows)


def _already_logged(keys: list[int], logged: list[int]) -> int:
    """Return how many of the turn's messages the log has: all of them anywhere, or the first few at its end."""
    for start in range(len(logged)):
        found = logged[start : start + len(keys)]
        if found == keys[: len(found)]:
            return len(found)
    return 0
