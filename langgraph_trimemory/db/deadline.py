"""A limit on how long a caller waits for some work, which the work's own waits for the database then keep to.

A thread cannot be stopped from outside. So the work runs in a thread of its own, and is left behind if it is late.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from langgraph_trimemory.db.driver import StorageError

T = TypeVar("T")

_deadline: ContextVar[float | None] = ContextVar("trimemory_deadline", default=None)


class DeadlineError(StorageError):
    """The memory took longer than its caller would wait."""

    def __str__(self) -> str:
        return "The memory did not answer within memory_timeout. Check its database, or call memory.warm_up() first."


def within(seconds: float, work: Callable[[], T], stopped: Future[Any] | None = None) -> T:
    """Return the work's result, or raise `DeadlineError` after so many seconds, or as soon as `stopped` is done."""
    if seconds <= 0:
        raise DeadlineError
    result: Future[T] = Future()

    def run() -> None:
        _deadline.set(time.monotonic() + seconds)
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), name="trimemory.timed", daemon=True).start()
    wait([result] if stopped is None else [result, stopped], seconds, FIRST_COMPLETED)
    if not result.done():
        raise DeadlineError
    return result.result()


def seconds_left(usual: float) -> float:
    """Return how long this code may wait: as usual, unless its deadline comes sooner."""
    deadline = _deadline.get()
    return usual if deadline is None else min(usual, max(deadline - time.monotonic(), 0))


def refuse_if_late() -> None:
    """Stop work whose caller has gone on without it."""
    if seconds_left(1) == 0:
        raise DeadlineError
