"""The memory's HTTP API under /memory, for whoever `auth.py` has signed in."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from httpx import ASGITransport, AsyncClient
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError
from storage import memory

from langgraph_trimemory.memory import OwnershipError
from langgraph_trimemory.serve import create_api

# With "enable_custom_route_auth", the server has run `auth.py` before a request gets here.
api = create_api(memory, authenticate=lambda request: request.user.identity)


@api.middleware("http")
async def delete_the_servers_copies(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
    """The server keeps its own copy of a thread's state and runs, which must go when the memory's does."""
    response = await handle(request)
    is_deletion = request.method == "DELETE" and response.status_code == 200
    if is_deletion and request.scope["route"].name in ("delete_thread", "forget"):
        only = request.path_params.get("id")
        async with signed_in_as(request) as server:
            for thread_id in await threads_of(server):
                if only in (None, thread_id):
                    with suppress(NotFoundError):  # it is gone, or the conversation with its id is another user's
                        await server.threads.delete(thread_id)
    return response


def signed_in_as(request: Request) -> LangGraphClient:
    """Return a client of this process with the user's own rights. That of `get_client()` has everybody's."""
    headers = {"Authorization": request.headers["Authorization"]}
    return LangGraphClient(AsyncClient(transport=ASGITransport(app), base_url="http://api", headers=headers))


async def threads_of(server: LangGraphClient) -> list[str]:
    """Return the ids of the threads that `auth.py` lets this client see."""
    found: list[str] = []
    while page := await server.threads.search(select=["thread_id"], offset=len(found)):
        found += [thread["thread_id"] for thread in page]
    return found


async def not_found(request: Request, error: OwnershipError) -> Response:
    """Answer as the server does for another user's thread."""
    return JSONResponse({"detail": "Thread not found"}, 404)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    await memory.awarm_up()
    yield


app = FastAPI(lifespan=lifespan, openapi_url=None, exception_handlers={OwnershipError: not_found})
app.mount("/memory", api)
