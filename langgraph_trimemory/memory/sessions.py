"""The session log as applications use it: each thread's transcript, and its failed runs."""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.messages import BaseMessage, MessageLikeRepresentation, convert_to_messages

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.identity import identifier
from langgraph_trimemory.memory.log.failures import ErrorInfo as ErrorInfo  # it is stored under this module's name
from langgraph_trimemory.memory.log.failures import FailedRun
from langgraph_trimemory.memory.log.messages import Entry


class Sessions:
    """A session is a thread: its id is the `thread_id`. A write that names a user claims it, as any call does."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._log, self._failures = backend.log, backend.failures

    def append(
        self,
        session_id: str,
        messages: Iterable[MessageLikeRepresentation],
        *,
        user_id: str | None = None,
        run_id: str | None = None,
        turn: int | None = None,
        metadata: Mapping[str, Any] | None = None,
        scope: str | None = None,
    ) -> list[int]:
        """Add messages to the end, all or none, with no other writer's in between. Returns their rows' ids.

        System messages are left out. `turn` defaults to the number of user messages so far.
        """
        if turn is not None and (type(turn) is not int or not 0 <= turn < 2**63):
            raise InvalidInputError("turn must be a whole number, 0 or more.")
        if metadata is not None and not isinstance(metadata, Mapping):
            raise InvalidInputError(f"metadata must be a dict, not a {type(metadata).__name__}.")
        return self._log.append(
            session_id,
            read_messages(messages),
            user_id=user_id,
            run_id=run_id,
            turn=turn,
            metadata=metadata,
            scope=scope,
        )

    def load(self, session_id: str) -> list[BaseMessage]:
        """The conversation in order, without the forks that were abandoned."""
        return [entry.message for entry in self._log.entries(session_id)]

    def entries(self, session_id: str, *, forks: bool = False) -> list[Entry]:
        """The same messages with their rows' details. With `forks`, the abandoned ones as well."""
        return [entry.public() for entry in self._log.entries(session_id, forks=forks)]

    def clear(self, session_id: str) -> None:
        """Delete the messages, what was learned from them, and the errors. None of them is logged again.

        The thread keeps its checkpoints and its owner.
        """
        with self._backend.owners.locked(identifier(session_id, "session_id")) as thread:
            self._backend.missed.drop_thread(thread.id)
            self._backend.remover.clear(thread.id)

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
        self._failures.record(identifier(session_id, "session_id"), error, read_messages(messages), user_id, run_id)

    def errors(self, session_id: str) -> list[FailedRun]:
        """The failed runs, oldest first."""
        return self._failures.of_thread(identifier(session_id, "session_id"))

    aappend = in_thread(append)
    aload = in_thread(load)
    aentries = in_thread(entries)
    aclear = in_thread(clear)
    arecord_error = in_thread(record_error)
    aerrors = in_thread(errors)


def read_messages(given: Iterable[MessageLikeRepresentation]) -> list[BaseMessage]:
    """Return them as LangChain messages, or raise an error that names the one at fault."""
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
