"""A thread that deletes expired items from time to time."""

import logging
import threading
import weakref
from collections.abc import Callable

from langgraph_trimemory.errors import InvalidInputError, TriMemoryError

logger = logging.getLogger(__name__)


class Sweeper:
    """It holds the store weakly, and so ends with a store that nobody closed."""

    def __init__(self, sweep: Callable[[], object], minutes: float) -> None:
        if not isinstance(minutes, int | float) or not minutes > 0:
            raise InvalidInputError(f"sweep_interval_minutes must be above 0, not {minutes!r}.")
        self._sweep = weakref.WeakMethod(sweep, lambda _: self._stopped.set())
        self._seconds = min(60 * minutes, threading.TIMEOUT_MAX)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="trimemory-sweeper", daemon=True)
        self._thread.start()

    def stop(self, timeout: float | None) -> bool:
        self._stopped.set()
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _run(self) -> None:
        while not self._stopped.wait(self._seconds):
            try:
                (self._sweep() or self._stopped.set)()
            except TriMemoryError as error:
                logger.warning("Expired items were not deleted, and wait for the next sweep. %s", error)
