"""`create_api`, which can be imported without its extra, and then says what to install."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING
from uuid import UUID

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.errors import InvalidInputError

if TYPE_CHECKING:
    from fastapi import FastAPI, Request

UserId = str | int | UUID
Authenticate = Callable[["Request"], UserId | Awaitable[UserId | None] | None]


def create_api(memory: TriMemory, *, authenticate: Authenticate) -> "FastAPI":
    """Return a FastAPI app with which a signed-in user sees, corrects, exports and deletes their own memory.

    `authenticate` is given each request, and returns the id of its user, or None if nobody is signed in. It may be
    async. The app has no accounts of its own, and no part of a request can name another user.
    """
    if not isinstance(memory, TriMemory):
        raise InvalidInputError(f"memory must be a TriMemory, not a {type(memory).__name__}.")
    if not callable(authenticate):
        raise InvalidInputError(
            f"authenticate must be a function, not a {type(authenticate).__name__}. It is given each request, and "
            "returns the id of the user who is signed in, or None."
        )
    try:
        from langgraph_trimemory.serve.api.app import api_app
    except ModuleNotFoundError as error:
        raise TriMemoryError(
            f"{error.name} is missing. `create_api` needs the extra [api], which is: pip install -U fastapi mcp"
        ) from error
    return api_app(memory, authenticate)
