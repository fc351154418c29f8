"""Checks that a private name is still where it is read from. Each runs once in a process, at the first read."""

import os
import sys
import warnings
from collections.abc import Callable
from contextvars import Context
from threading import RLock

from langgraph_trimemory.errors import TriMemoryError

GRAPHS, TOOL_NODES, AGENTS = "langgraph.pregel", "langgraph.prebuilt", "langchain.agents"


class CompatibilityError(TriMemoryError):
    """An installed library has moved a private name, without which the memory would keep or lose the wrong things."""


class Check:
    """A trial of one private read, to be called before each such read.

    `works` tries the read, and `loss` says what would go wrong without it. The trial waits until the program has
    imported `module`, so it never loads a framework that is not in use. If it fails, every read raises, or there is
    one warning where the check is not `vital`.
    """

    def __init__(self, name: str, works: Callable[[], bool], *, module: str, loss: str, vital: bool = True) -> None:
        self._name = name
        self._works = works
        self._module = module
        self._loss = loss
        self._is_vital = vital
        self._is_settled = False
        self._locks: dict[int, RLock] = {}  # by process, since a fork may copy a lock that is held

    def __call__(self) -> None:
        if self._is_settled or self._module not in sys.modules:
            return
        with self._locks.setdefault(os.getpid(), RLock()):
            if not self._is_settled:
                self._try()
                self._is_settled = True

    def _try(self) -> None:
        cause = None
        try:
            # In an empty context, a sample run is no part of the application's run.
            if Context().run(self._works):
                return
        except Exception as error:
            if isinstance(error, RuntimeError) and "shutdown" in str(error):
                return  # Python is exiting and refuses a graph its threads, but a last write must still go through
            cause = error
        report_move(self._name, self._module, self._loss, vital=self._is_vital, cause=cause)


def report_move(name: str, module: str, loss: str, *, vital: bool = True, cause: Exception | None = None) -> None:
    """Raise an error, or warn if the name is not vital, with what is lost and the way out."""
    library = module.partition(".")[0]
    message = (
        f"With this version of {library}, langgraph-trimemory cannot read {name}, so {loss}. "
        f"Upgrade langgraph-trimemory, or go back to a version of {library} that worked."
    )
    if vital:
        raise CompatibilityError(message) from cause
    warnings.warn(message, stacklevel=1)
