"""Async twins of sync methods, so that each behaviour is written once.

asyncio's default executor has a handful of threads for the whole program, so a few slow calls there hold up all the
others. Here each function has a pool of its own, which starts threads only as calls overlap.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 512  # for each function. They mostly wait, on a shop, a model or the database

_pools: dict[str, ThreadPoolExecutor] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pools.clear)  # a child has none of its parent's threads


async def to_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """As `asyncio.to_thread`, but the call never waits for calls of another function."""
    name = getattr(function, "__qualname__", type(function).__qualname__)
    if name not in _pools:
        _pools.setdefault(name, ThreadPoolExecutor(_THREADS, name))
    call = partial(function, *args, **kwargs)
    return await asyncio.get_running_loop().run_in_executor(_pools[name], copy_context().run, call)


def in_thread(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The same method, or a subclass's, run in a worker thread that inherits the caller's context."""

    @wraps(method)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        bound: Callable[..., T] = getattr(args[0], method.__name__)
        return await to_thread(bound, *args[1:], **kwargs)

    twin.__name__ = f"a{method.__name__}"
    return twin
