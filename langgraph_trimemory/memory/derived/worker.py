"""The process's background thread. It takes turns at its jobs, a short step at a time, and gives way to turns.

A job stores its progress as it goes. So the thread may be stopped between any two steps, as at the end of a script, and
any process can go on from there.
"""

import atexit
import logging
import os
import threading
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager

from langgraph_trimemory.errors import TriMemoryError

logger = logging.getLogger(__name__)

_LONGEST_PAUSE = 0.5  # seconds before each step while turns are running, so that a busy process still gets on
_LAST_STEP = 5  # seconds that an exit waits for the step under way


class Worker:
    """Its thread exists only while there is a job."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._start_afresh()
        atexit.register(self._end)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._pause, after_in_parent=self._resume, after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._changed = threading.Condition()
        self._jobs: dict[tuple[object, Hashable], Iterator[None]] = {}
        self._stepping: object = None  # the owner whose step is under way
        self._holds = 0
        self._is_running = False
        self._has_ended = False

    def submit(self, owner: object, name: Hashable, steps: Iterator[None], *, replaces: bool = False) -> None:
        """Run the steps some time soon. If the owner has a job of that name, they are dropped or take its place."""
        with self._changed:
            if replaces or not self.has(owner, name):
                self._jobs[owner, name] = steps
            if not self._is_running and not self._has_ended:
                self._is_running = True
                threading.Thread(target=self._run, name=self._name, daemon=True).start()

    def has(self, owner: object, name: Hashable) -> bool:
        return (owner, name) in self._jobs

    def backlog(self) -> int:
        """Return the number of jobs. Each is for one user, or one scope of theirs."""
        return len(self._jobs)

    def wait(self, owner: object, names: Collection[Hashable], seconds: float) -> None:
        """Wait until these jobs of the owner's have ended, but no longer than so many seconds."""
        with self._changed:
            self._changed.wait_for(lambda: not any(self.has(owner, name) for name in names), seconds)

    def cancel(self, owner: object) -> None:
        """Drop the owner's jobs, and wait for a step of theirs that is under way."""
        with self._changed:
            self._jobs = {key: steps for key, steps in self._jobs.items() if key[0] is not owner}
            self._changed.wait_for(lambda: self._stepping is not owner)

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """Hold the next step back while this block runs."""
        with self._changed:
            self._holds += 1
        try:
            yield
        finally:
            with self._changed:
                self._holds -= 1
                self._changed.notify_all()

    def _run(self) -> None:
        while job := self._next_job():
            key, steps = job
            is_done = _take_step(steps)
            with self._changed:
                self._stepping = None
                if self._jobs.get(key) is steps:
                    del self._jobs[key]
                    if not is_done:
                        self._jobs[key] = steps  # at the back of the queue
                self._changed.notify_all()

    def _next_job(self) -> tuple[tuple[object, Hashable], Iterator[None]] | None:
        with self._changed:
            self._changed.wait_for(lambda: not self._holds, _LONGEST_PAUSE)
            if self._has_ended or not self._jobs:
                self._is_running = False
                return None
            key = next(iter(self._jobs))
            self._stepping = key[0]
            return key, self._jobs[key]

    def _pause(self) -> None:
        """Keep the thread between two steps, where it holds no lock that a forked child would inherit."""
        self._changed.acquire()
        self._holds += 1
        self._changed.wait_for(lambda: self._stepping is None, _LAST_STEP)
        self._holds -= 1

    def _resume(self) -> None:
        self._changed.notify_all()
        self._changed.release()

    def _end(self) -> None:
        """The interpreter must not shut down around a thread that is inside the encoder."""
        self._has_ended = True
        self._pause()
        self._resume()


def _take_step(steps: Iterator[None]) -> bool:
    """Return whether the job has ended. One that fails is given up, until a turn finds its work undone."""
    try:
        next(steps)
    except StopIteration:
        return True
    except Exception as error:
        cause = error if isinstance(error, TriMemoryError) else type(error).__name__  # another's may quote a user
        logger.warning("Work in the background was stopped, and a later turn will start it again. %s", cause)
        return True
    return False


worker = Worker("trimemory.background")
embedding_worker = Worker("trimemory.embedding")  # it mostly waits for a service, and must not hold up the other
