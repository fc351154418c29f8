"""Async twins of sync methods, so that each behaviour is written once.

asyncio's default executor has a handful of threads for the whole program, so a few slow calls there hold up all the
others. Here each function has a bounded pool of its own, which starts threads as calls overlap and ends them when idle.

`ThreadPoolExecutor` never ends an idle thread, and anyio ends one only when another call comes, so the pool is ours.
"""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from functools import partial, wraps
from threading import Condition, Thread
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

DATABASE_THREADS = 16  # for a function that waits on the database alone. More would only queue for its connections

_THREADS = 512  # for any other function, since each of its calls may be waiting on a shop or a model
_IDLE_SECONDS = 0.1  # also the longest that an idle thread delays the program's exit


class _Pool:
    """Runs jobs in the order of their arrival, on at most `size` threads.

    The threads are not daemons, so a program does not exit before its jobs are done.
    """

    def __init__(self, name: str, size: int) -> None:
        self._name = name
        self._size = size
        self._jobs: deque[Callable[[], None]] = deque()
        self._threads = 0
        self._idle_threads = 0
        self._has_jobs = Condition()

    def submit(self, job: Callable[[], None]) -> None:
        """Queue a job, and start a thread for it unless one is free or the pool is full."""
        with self._has_jobs:
            if len(self._jobs) >= self._idle_threads and self._threads < self._size:
                Thread(target=self._work, name=self._name, daemon=False).start()
                self._threads += 1
            self._jobs.append(job)
            self._has_jobs.notify()

    def _work(self) -> None:
        while job := self._next_job():
            job()

    def _next_job(self) -> Callable[[], None] | None:
        """Wait for a job. If none comes, count this thread out of the pool and return None."""
        with self._has_jobs:
            self._idle_threads += 1
            self._has_jobs.wait_for(lambda: self._jobs, _IDLE_SECONDS)
            self._idle_threads -= 1
            if self._jobs:
                return self._jobs.popleft()
            self._threads -= 1
            return None


# How many workers are waiting for this code. Each depth has its own pools, so no call queues behind its own caller.
_depth = ContextVar("trimemory_worker_depth", default=0)

_pools: dict[tuple[str, int], _Pool] = {}  # by the function's name and the depth
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pools.clear)  # a child has none of its parent's threads


async def to_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Do as `asyncio.to_thread` does, but never wait for the calls of another function."""
    return await _run_in_pool(_pool_of(function, _THREADS), partial(function, *args, **kwargs))


def in_thread(method: Callable[P, T], threads: int = _THREADS) -> Callable[P, Coroutine[Any, Any, T]]:
    """Return an async twin that runs the method, or a subclass's, in one of at most `threads` worker threads."""

    @wraps(method)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        bound: Callable[..., T] = getattr(args[0], method.__name__)
        return await _run_in_pool(_pool_of(bound, threads), partial(bound, *args[1:], **kwargs))

    twin.__name__ = f"a{method.__name__}"
    return twin


def _pool_of(function: Callable[..., object], size: int) -> _Pool:
    name = getattr(function, "__qualname__", type(function).__qualname__)
    key = (name, _depth.get())
    return _pools.get(key) or _pools.setdefault(key, _Pool(name, size))


async def _run_in_pool(pool: _Pool, call: Callable[[], T]) -> T:
    """Run the call in a copy of the caller's context. If it is cancelled before it starts, it never runs."""
    future: Future[T] = Future()
    context = copy_context()
    context.run(_depth.set, _depth.get() + 1)

    def job() -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            result = context.run(call)
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)

    pool.submit(job)
    return await asyncio.wrap_future(future)
