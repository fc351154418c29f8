"""Each thread's failed runs, and their table, `agent_memory_errors`."""

import logging
import traceback
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from secrets import token_hex

from langchain_core.messages import BaseMessage
from langgraph.errors import GraphBubbleUp

from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.errors import TriMemoryError, WithheldError
from langgraph_trimemory.memory.log import messages as table
from langgraph_trimemory.memory.log.codec import Codec, message_from_json, message_to_json
from langgraph_trimemory.memory.log.limits import MessageLimitError, broken_limit
from langgraph_trimemory.memory.log.log import RECENT
from langgraph_trimemory.memory.log.marks import mark
from langgraph_trimemory.memory.log.own_tools import as_logged
from langgraph_trimemory.memory.log.redaction import Redaction
from langgraph_trimemory.memory.log.standing import is_logged
from langgraph_trimemory.memory.log.tombstones import Tombstones
from langgraph_trimemory.memory.owners import ErasedError, LockedThread, Owners, OwnershipError
from langgraph_trimemory.memory.values import Record, timestamp
from langgraph_trimemory.stored_names import stored_in

logger = logging.getLogger(__name__)

ID_PREFIX = "error:"

_INSERT = (
    "INSERT INTO agent_memory_errors (session_id, user_id, run_id, error, messages, created_at) "
    "VALUES (?, ?, ?, ?, ?, ?)"
)
_RECORDED = "_trimemory_recorded"

_REFUSALS = (ErasedError, OwnershipError, MessageLimitError)  # they must leave nothing in the thread that refused them


@stored_in("memory.sessions")
class ErrorInfo(Record):
    """An exception, as text."""

    name: str
    message: str
    stack: str


@stored_in("memory.sessions")
class FailedRun(Record):
    """An error, with the messages that the run was working on."""

    id: int
    session_id: str
    user_id: str | None
    run_id: str | None
    error: ErrorInfo
    messages: list[BaseMessage]
    created_at: datetime

    @property
    def error_id(self) -> str:
        """The id that `memory.delete` takes."""
        return f"{ID_PREFIX}{self.id}"


class Failures:
    """Keeps and reads the failed runs."""

    def __init__(self, db: Database, owners: Owners, codec: Codec, tombstones: Tombstones) -> None:
        self._db = db
        self._owners = owners
        self._codec = codec
        self._tombstones = tombstones

    def record(
        self, thread_id: str, error: BaseException, messages: Iterable[BaseMessage], user_id: object, run_id: object
    ) -> None:
        """Keep a failed run. A message that is past the log's limits is left out."""
        stack = "".join(traceback.format_exception(error))
        info = {"name": type(error).__name__, "message": str(error), "stack": stack}
        logged = [as_logged(message) for message in messages if is_logged(message) and not broken_limit(message)]
        with self._owners.writing_thread(thread_id, user_id) as thread:
            # The run may have begun before one of its messages was deleted.
            columns = self._columns(info, Redaction(self._tombstones.of_thread(thread).in_state)(logged))
            run = None if run_id is None else str(run_id)
            thread.tx.execute(_INSERT, (thread.id, thread.owner, run, *columns, timestamp()))
            self._stop_waiting(thread, logged)

    def record_once(
        self,
        thread_id: str,
        error: BaseException,
        messages: Iterable[BaseMessage],
        user_id: str | None,
        run_id: object = None,
    ) -> None:
        """Record a failure that is on its way up, unless a layer below has. This never replaces the failure."""
        if isinstance(error, _REFUSALS):
            return
        if vars(error).setdefault(_RECORDED, claim := token_hex(8)) != claim:  # two threads may try at once
            return
        if isinstance(error, WithheldError):
            error = error.original
        try:
            if isinstance(error, Exception) and not isinstance(error, GraphBubbleUp):
                self.record(thread_id, error, messages, user_id, run_id or None)
            else:  # a call that was interrupted or cancelled has not failed, but it will not answer either
                with self._owners.locked(thread_id) as thread:
                    self._stop_waiting(thread, list(filter(is_logged, messages)))
        except TriMemoryError as refusal:
            logger.warning("A failed run of thread %r could not be recorded. %s", thread_id, refusal)

    def restore(self, tx: Transaction, run: FailedRun) -> None:
        columns = self._columns(dict(run.error), run.messages)
        tx.execute(_INSERT, (run.session_id, run.user_id, run.run_id, *columns, timestamp(run.created_at)))

    def redact(self, tx: Transaction, thread_id: str, redaction: Redaction) -> int:
        """Apply the redaction to the thread's failed runs, and return how many it changed."""
        changed = 0
        for run in self.of_thread(thread_id):
            before = [dict(run.error), run.messages]
            if (after := redaction(before)) is not before:
                columns = self._columns(*after)
                tx.execute("UPDATE agent_memory_errors SET error = ?, messages = ? WHERE id = ?", (*columns, run.id))
                changed += 1
        return changed

    def of_thread(self, thread_id: str) -> list[FailedRun]:
        with self._db.read() as tx:
            rows = tx.all(
                "SELECT id, user_id, run_id, error, messages, created_at FROM agent_memory_errors "
                "WHERE session_id = ? ORDER BY id",
                (thread_id,),
            )
        return [
            FailedRun(
                id=row,
                session_id=thread_id,
                user_id=user,
                run_id=run,
                error=self._codec.loads(error),
                messages=[message_from_json(message) for message in self._codec.loads(messages)],
                created_at=created,
            )
            for row, user, run, error, messages, created in rows
        ]

    def _stop_waiting(self, thread: LockedThread, messages: Sequence[BaseMessage]) -> None:
        """Note that the last message will get no reply, so that a history without it is an edit."""
        if not messages:
            return
        key = mark(messages[-1]).key
        for entry in table.latest(thread.tx, self._codec, thread.id, RECENT):
            if mark(entry.message).key == key:
                table.set_awaited(thread.tx, entry.id, None)

    def _columns(self, error: Mapping[str, str], messages: Iterable[BaseMessage]) -> list[str]:
        return [self._codec.dumps(value, strict=False) for value in (error, list(map(message_to_json, messages)))]


def adopt(tx: Transaction, thread_id: str, user_id: str) -> None:
    tx.execute("UPDATE agent_memory_errors SET user_id = ? WHERE session_id = ?", (user_id, thread_id))


def erase(tx: Transaction, thread_ids: Sequence[str]) -> int:
    sql = "DELETE FROM agent_memory_errors WHERE session_id IN"
    return sum(tx.execute(f"{sql} ({marks(batch)})", batch) for batch in batches(thread_ids))


def delete(tx: Transaction, run: FailedRun) -> int:
    return tx.execute("DELETE FROM agent_memory_errors WHERE id = ?", (run.id,))


def expire(tx: Transaction, thread_id: str, before: datetime) -> int:
    sql = "DELETE FROM agent_memory_errors WHERE session_id = ? AND created_at < ?"
    return tx.execute(sql, (thread_id, timestamp(before)))


def count(tx: Transaction, thread_id: str) -> int:
    return int(tx.all("SELECT COUNT(*) FROM agent_memory_errors WHERE session_id = ?", (thread_id,))[0][0])
