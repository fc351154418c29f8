"""The API's addresses. Each docstring is also that route's description in OpenAPI."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from langgraph_trimemory.errors import NotFoundError
from langgraph_trimemory.memory import Hit, Note, Receipt
from langgraph_trimemory.serve import searching
from langgraph_trimemory.serve.api.mcp_exchange import McpExchange
from langgraph_trimemory.serve.api.responses import Failure, Limit, Offset, as_json, page_of
from langgraph_trimemory.serve.api.signing_in import SignedInRoute, User
from langgraph_trimemory.serve.conversations import conversations, is_internal
from langgraph_trimemory.serve.mcp_server import McpServer

Kind = Literal["instruction", "fact", "preference"]
Status = Literal["current", "superseded", "ended"]
Day = Annotated[str | None, Query(max_length=50, description="A day or a time, inclusive. Without a zone, in UTC.")]

_LONGEST_SCOPE = 200  # characters
_OPENING = 200  # characters of a thread's first message
_FAILURES: dict[int | str, dict[str, Any]] = {
    401: {"model": Failure, "description": "Nobody is signed in."},
    409: {"model": Failure, "description": "The user was erased during the request."},
    413: {"description": "The body is too large."},
    422: {"model": Failure, "description": "A value cannot be used."},
    503: {"model": Failure, "description": "The database or the encoder cannot be used at the moment."},
}
_UNKNOWN: dict[int | str, dict[str, Any]] = {404: {"model": Failure, "description": "The user has no such id."}}
_COUNT = {"schema": {"type": "integer"}}
_PAGED: dict[int | str, dict[str, Any]] = {
    200: {
        "headers": {
            "X-Pagination-Total": {**_COUNT, "description": "The length of the whole list."},
            "X-Pagination-Next": {**_COUNT, "description": "The next page's offset, if there is one."},
        }
    }
}

router = APIRouter(route_class=SignedInRoute, responses=_FAILURES)


class Correction(BaseModel):
    """The new text of a note."""

    model_config = ConfigDict(extra="forbid")

    text: str = Field(max_length=2000)


class NewNote(Correction):
    """A sentence to keep. An instruction reaches every prompt as the user's standing wish."""

    kind: Kind = "fact"
    scope: str | None = Field(None, max_length=_LONGEST_SCOPE)
    until: datetime | None = None


class Results(BaseModel):
    """What bears on a query, best first."""

    notes: list[Note]
    messages: list[Hit]


class Thread(BaseModel):
    """One of the user's conversations."""

    id: str
    updated_at: datetime
    messages: int
    opening: str = Field(description="The start of its first message.")


@router.get("/notes", response_model=list[Note], responses=_PAGED)
def list_notes(
    user: User, kind: Kind | None = None, status: Status | None = None, limit: Limit = 50, offset: Offset = 0
) -> Response:
    """List the user's notes of every scope, newest first."""
    notes = []
    for note in reversed(user.memory.notes.list(user.id)):
        if kind in (None, note.kind) and status in (None, note.status):
            notes.append(note)
    page, headers = page_of(notes, limit, offset)
    return as_json(page, headers=headers)


@router.post("/notes", response_model=Note, status_code=201)
def add_note(user: User, note: NewNote) -> Response:
    """Keep a sentence. Adding the same note again returns the first."""
    added = user.memory.notes.add(user.id, note.text, kind=note.kind, scope=note.scope, until=note.until)
    return as_json(added, 201)


@router.patch("/notes/{id}", response_model=Note, responses=_UNKNOWN)
def correct_note(user: User, id: str, correction: Correction) -> Response:
    """Correct a note. It keeps its id and its kind, and no prompt quotes its old words."""
    return as_json(user.memory.notes.update(user.id, id, correction.text))


@router.get("/search", response_model=Results)
def search(
    user: User,
    query: Annotated[str, Query(max_length=2000)],
    scope: Annotated[str | None, Query(description="Search only this scope and the unscoped.")] = None,
    since: Day = None,
    until: Day = None,
    limit: Limit = 10,
) -> Response:
    """Find the notes and the messages that bear on a query, in every scope unless one is named."""
    notes, hits = searching.search(user.memory, user.id, query, limit=limit, scope=scope, since=since, until=until)
    return as_json({"notes": notes, "messages": hits})


@router.get("/threads", response_model=list[Thread], responses=_PAGED)
def list_threads(user: User, limit: Limit = 50, offset: Offset = 0) -> Response:
    """List the user's conversations, the latest first."""
    activity = conversations(user.inspector, user.id)
    page, headers = page_of(list(activity), limit, offset)
    threads = []
    for thread_id in page:
        start = user.inspector.transcript(user.id, thread_id, page_size=1)
        opening = start.messages[0].text[:_OPENING] if start.messages else ""
        updated_at = activity[thread_id]
        threads.append({"id": thread_id, "updated_at": updated_at, "messages": start.total, "opening": opening})
    return as_json(threads, headers=headers)


@router.delete("/threads/{id:path}", response_model=Receipt, responses=_UNKNOWN)
def delete_thread(user: User, id: str) -> Response:
    """Delete a conversation, with its checkpoints and all that was derived from it."""
    if id in user.memory.threads(user.id) and is_internal(user.inspector, user.id, id):
        raise NotFoundError("It is no conversation, and the case that waits on it needs it.")
    return as_json(user.memory.delete_thread(user.id, id))


@router.delete("/memories/{id:path}", response_model=Receipt, responses=_UNKNOWN)
def delete_memory(user: User, id: str) -> Response:
    """Delete a note, a message or an episode, and all that was derived from it."""
    return as_json(user.memory.delete(user.id, id))


@router.get("/export", response_model=dict[str, Any])
def export(user: User) -> Response:
    """Download all that is stored of the user."""
    return as_json(user.memory.export(user.id), headers={"Content-Disposition": 'attachment; filename="memory.json"'})


@router.delete("/me", response_model=Receipt)
def forget(user: User) -> Response:
    """Erase all that is remembered of the user."""
    return as_json(user.memory.forget(user.id))


# A client also tries GET and DELETE, and must be told to sign in or that there are no sessions.
@router.api_route("/mcp", methods=["GET", "DELETE"], include_in_schema=False)
@router.post("/mcp")
async def mcp(
    user: User, request: Request, scope: Annotated[str | None, Query(max_length=_LONGEST_SCOPE)] = None
) -> Response:
    """Serve the memory's tools by the Model Context Protocol, over streamable HTTP."""
    body = await request.body()
    server = await run_in_threadpool(McpServer, user.memory, user.id, scope or None, is_remote=True)
    return McpExchange(server, body)
