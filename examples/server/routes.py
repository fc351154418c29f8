"""The memory's HTTP API under /memory, for whoever `auth.py` has signed in."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from langgraph_sdk import get_client
from storage import memory

from langgraph_trimemory.serve import create_api

# With "enable_custom_route_auth", the server has run `auth.py` before a request gets here.
api = create_api(memory, authenticate=lambda request: request.user.identity)
server = get_client()  # it calls this process, with nobody signed in, and so sees every user's threads


@api.middleware("http")
async def delete_the_servers_copies(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
    """The server keeps its own copy of a thread's state and runs, which must go when the memory's does."""
    response = await handle(request)
    if response.status_code == 200 and request.scope["route"].name in ("delete_thread", "forget"):
        only = request.path_params.get("id")
        for thread_id in await threads_of(request.user.identity):
            if only in (None, thread_id):
                await server.threads.delete(thread_id)
    return response


async def threads_of(user_id: str) -> list[str]:
    """Return the ids of the threads that `auth.py` has marked as this user's."""
    found: list[str] = []
    while page := await server.threads.search(metadata={"owner": user_id}, select=["thread_id"], offset=len(found)):
        found += [thread["thread_id"] for thread in page]
    return found


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    await memory.awarm_up()
    yield


app = FastAPI(lifespan=lifespan, openapi_url=None)
app.mount("/memory", api)
