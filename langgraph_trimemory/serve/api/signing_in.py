"""Asking the application who has sent a request."""

import inspect
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, NamedTuple
from uuid import UUID

from fastapi import Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.chat import Inspector

_USER = "trimemory.user_id"  # its key in a request's scope


class SignedIn(NamedTuple):
    """The user of a request, with the memory that the app serves."""

    id: str
    memory: TriMemory
    inspector: Inspector


class SignedInRoute(APIRoute):
    """A route that answers nobody who is not signed in. A dependency would run only after the body was parsed."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_signed_in(request: Request) -> Response:
            request.scope[_USER] = await _user_of(request)
            return await handle(request)

        return handle_signed_in


async def _user_of(request: Request) -> str:
    """Return the id that `authenticate` gives. A sync one may wait for a database, so it runs in a thread."""
    answer = await run_in_threadpool(request.app.state.authenticate, request)
    if inspect.isawaitable(answer):
        answer = await answer
    if answer is None or answer is False or answer == "":
        raise HTTPException(401, "Nobody is signed in.", {"WWW-Authenticate": "Bearer"})
    # As text, True or an object would be one id for everybody.
    if answer is True or not isinstance(answer, str | int | UUID):
        raise SignInError(f"authenticate must return a user's id or None, not a {type(answer).__name__}.")
    return answer if isinstance(answer, str) else str(answer)


class SignInError(TriMemoryError):
    """The application's `authenticate` has returned something that is no user's id."""


async def _signed_in(request: Request) -> SignedIn:
    return SignedIn(request.scope[_USER], request.app.state.memory, request.app.state.inspector)


User = Annotated[SignedIn, Depends(_signed_in)]
