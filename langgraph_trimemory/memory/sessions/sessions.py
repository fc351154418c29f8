"""The session log as applications use it: each thread's transcript, and its failed runs."""

import logging
import traceback
from collections.abc import Iterable, Mapping
from datetime import datetime
from secrets import token_hex
from typing import Any

from langchain_core.messages import BaseMessage, MessageLikeRepresentation, convert_to_messages
from langgraph.errors import GraphBubbleUp

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.db import Database
from langgraph_trimemory.db.escaping import escape, unescape
from langgraph_trimemory.errors import InvalidInputError, TriMemoryError, WithheldError
from langgraph_trimemory.memory.identity import identifier
from langgraph_trimemory.memory.owners import ErasedError, Owners, OwnershipError
from langgraph_trimemory.memory.sessions.codec import Codec, message_from_json, message_to_json
from langgraph_trimemory.memory.sessions.log import Entry, Log, is_logged
from langgraph_trimemory.memory.values import Record, timestamp
from langgraph_trimemory.stored_names import stored_in

logger = logging.getLogger(__name__)

_RECORDED = "_trimemory_recorded"
# An interrupt is no failure. The other two must leave nothing in the thread that refused them.
_NOT_FAILURES = (GraphBubbleUp, ErasedError, OwnershipError)


@stored_in("memory.sessions")
class ErrorInfo(Record):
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


class Sessions:
    """A session is a thread: its id is the `thread_id`. A write that names a user claims it, as any call does."""

    def __init__(self, db: Database, owners: Owners, log: Log, codec: Codec) -> None:
        self._db = db
        self._owners = owners
        self._log = log
        self._codec = codec

    def append(
        self,
        session_id: str,
        messages: Iterable[MessageLikeRepresentation],
        *,
        user_id: str | None = None,
        run_id: str | None = None,
        turn: int | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> list[int]:
        """Add messages to the end, all or none, with no other writer's in between. Returns their rows' ids.

        System messages are left out. `turn` defaults to the number of user messages so far.
        """
        if turn is not None and (type(turn) is not int or not 0 <= turn < 2**63):
            raise InvalidInputError("turn must be a whole number, 0 or more.")
        if metadata is not None and not isinstance(metadata, Mapping):
            raise InvalidInputError(f"metadata must be a dict, not a {type(metadata).__name__}.")
        return self._log.append(
            session_id, _messages(messages), user_id=user_id, run_id=run_id, turn=turn, metadata=metadata
        )

    def load(self, session_id: str) -> list[BaseMessage]:
        """The conversation in order, without the forks that were abandoned."""
        return [entry.message for entry in self._log.entries(session_id)]

    def entries(self, session_id: str, *, forks: bool = False) -> list[Entry]:
        """The same messages with their rows' details. With `forks`, the abandoned ones as well."""
        return self._log.entries(session_id, forks=forks)

    def clear(self, session_id: str) -> None:
        """Delete the messages and the errors. The thread keeps its checkpoints and its owner."""
        with self._owners.locked(identifier(session_id, "session_id")) as session:
            self._log.remove(session.tx, [session.id])

    def record_error(
        self,
        session_id: str,
        error: BaseException,
        messages: Iterable[MessageLikeRepresentation] = (),
        *,
        user_id: str | None = None,
        run_id: str | None = None,
    ) -> None:
        """Keep a failed run's error, its stack and its messages. The transcript does not change."""
        if not isinstance(error, BaseException):
            raise InvalidInputError(f"error must be an exception, not a {type(error).__name__}.")
        stack = "".join(traceback.format_exception(error))
        info = {"name": type(error).__name__, "message": str(error), "stack": stack}
        logged = [message_to_json(message) for message in _messages(messages) if is_logged(message)]
        columns = [self._codec.dumps(value, strict=False) for value in (info, logged)]
        run = None if run_id is None else escape(str(run_id))
        with self._owners.session(identifier(session_id, "session_id"), user_id) as session:
            session.tx.execute(
                "INSERT INTO agent_memory_errors (session_id, user_id, run_id, error, messages, created_at) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                (session.id, session.owner and escape(session.owner), run, *columns, timestamp()),
            )

    def errors(self, session_id: str) -> list[FailedRun]:
        """The failed runs, oldest first."""
        session = identifier(session_id, "session_id")
        with self._db.read() as tx:
            rows = tx.all(
                "SELECT id, user_id, run_id, error, messages, created_at FROM agent_memory_errors "
                "WHERE session_id = ? ORDER BY id",
                (escape(session),),
            )
        return [
            FailedRun(
                id=row,
                session_id=session,
                user_id=user and unescape(user),
                run_id=run and unescape(run),
                error=self._codec.loads(error),
                messages=[message_from_json(message) for message in self._codec.loads(messages)],
                created_at=created,
            )
            for row, user, run, error, messages, created in rows
        ]

    def _record_once(
        self,
        session_id: str,
        error: BaseException,
        messages: Iterable[BaseMessage],
        user_id: str | None,
        run_id: object,
    ) -> None:
        """Record a failure that is on its way up, unless a layer below has. This never replaces the failure."""
        if not isinstance(error, Exception) or isinstance(error, _NOT_FAILURES):
            return
        if vars(error).setdefault(_RECORDED, claim := token_hex(8)) != claim:  # two threads may try at once
            return
        if isinstance(error, WithheldError):
            error = error.original
        try:
            self.record_error(session_id, error, messages, user_id=user_id, run_id=str(run_id) if run_id else None)
        except TriMemoryError as refusal:
            logger.warning("A failed run of thread %r could not be recorded. %s", session_id, refusal)

    aappend = in_thread(append)
    aload = in_thread(load)
    aentries = in_thread(entries)
    aclear = in_thread(clear)
    arecord_error = in_thread(record_error)
    aerrors = in_thread(errors)


def _messages(given: Iterable[MessageLikeRepresentation]) -> list[BaseMessage]:
    if isinstance(given, str | BaseMessage | Mapping) or not isinstance(given, Iterable):
        raise InvalidInputError(f"messages must be a list, not a {type(given).__name__}.")
    messages = []
    for index, message in enumerate(given):
        try:
            messages += convert_to_messages([message])
        except (ValueError, TypeError, KeyError, NotImplementedError):
            raise InvalidInputError(
                f"messages[{index}], a {type(message).__name__}, is not a message. "
                "Give LangChain messages, or dicts with a role and content."
            ) from None
    return messages
