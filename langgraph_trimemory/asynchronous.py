"""Async twins of sync methods, so that each behaviour is written once."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def in_thread(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The same method, or a subclass's, run in a worker thread that inherits the caller's context."""

    @wraps(method)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        bound: Callable[..., T] = getattr(args[0], method.__name__)
        return await asyncio.to_thread(bound, *args[1:], **kwargs)

    twin.__name__ = f"a{method.__name__}"
    return twin
