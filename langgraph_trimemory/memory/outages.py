"""What a turn and its tools do when its memory fails or is slow: `on_error` and `memory_timeout`."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args

from langchain_core.messages import BaseMessage
from langchain_core.tools import ToolException

from langgraph_trimemory.compat.checks import CompatibilityError
from langgraph_trimemory.db.deadline import within
from langgraph_trimemory.errors import InvalidInputError, TriMemoryError
from langgraph_trimemory.memory.derived.worker import worker
from langgraph_trimemory.memory.owners import ErasedError, OwnershipError

logger = logging.getLogger(__name__)

T = TypeVar("T")

OnError = Literal["raise", "continue"]

# Faults of the application, its model or its libraries, which do not pass. A warning is raised only on request.
_NO_OUTAGE = (OwnershipError, ErasedError, InvalidInputError, ToolException, CompatibilityError, Warning)
_LONGEST = 86_400  # seconds
_CONTINUES = "trimemory_continues"  # in a reply's `response_metadata`


@dataclass(frozen=True)
class Tolerance:
    """An application's choice, checked."""

    on_error: OnError = "raise"
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.on_error not in get_args(OnError):
            raise InvalidInputError(f'on_error must be "raise" or "continue", not {str(self.on_error)[:60]!r}.')
        is_number = isinstance(self.seconds, int | float) and not isinstance(self.seconds, bool)
        if self.seconds is not None and not (is_number and 0 < self.seconds <= _LONGEST):
            raise InvalidInputError(
                f"memory_timeout must be None, or seconds above 0 and up to {_LONGEST:,}, not {self.seconds!r}."
            )

    def metadata(self) -> dict[str, Any]:
        """Return what a reply carries, so that the memory's tools which it calls go on as its turn would."""
        return {_CONTINUES: {"seconds": self.seconds}} if self.on_error == "continue" else {}

    @classmethod
    def of_reply(cls, reply: BaseMessage) -> "Tolerance":
        """Return the choice that the reply carries, or the default."""
        carried = reply.response_metadata.get(_CONTINUES)
        return cls("continue", carried.get("seconds")) if isinstance(carried, dict) else cls()


class Attempts:
    """Runs the steps of one turn that need the memory. They share its `memory_timeout`."""

    def __init__(self, tolerance: Tolerance) -> None:
        self.tolerance = tolerance
        self.continues = tolerance.on_error == "continue"
        self.cause: str | None = None  # of the first step that failed
        self.error_type: str | None = None
        self._seconds_left = tolerance.seconds

    def run(self, step: Callable[[], T]) -> T | None:
        """Return the step's result, or None if it failed and the turn is to go on without it."""
        try:
            with worker.giving_way():
                return self._timed(step)
        except _NO_OUTAGE:
            raise
        except Exception as error:
            if not self.continues:
                raise
            if self.cause is None:
                self.cause, self.error_type = _described(error), type(error).__name__
                logger.warning("A turn goes on without its memory. %s", self.cause)
            return None

    def _timed(self, step: Callable[[], T]) -> T:
        if self._seconds_left is None:
            return step()
        start = time.monotonic()
        try:
            return within(self._seconds_left, step)
        finally:
            self._seconds_left -= time.monotonic() - start


def _described(error: Exception) -> str:
    """Another library's message may quote a user, so only its type is given."""
    name = type(error).__name__
    return f"{name}: {error}" if isinstance(error, TriMemoryError) else name
