"""Who may use the server, and what each of them may see."""

import asyncio
import json
import os
from secrets import compare_digest

from langgraph_sdk import Auth
from storage import is_anothers

# Such as {"a long random token": "u_001"}. In production, verify your identity provider's tokens here.
USERS: dict[str, str] = json.loads(os.environ["API_TOKENS"])

auth = Auth()


@auth.authenticate
async def authenticate(authorization: str | None) -> Auth.types.MinimalUserDict:
    for token, user_id in USERS.items():
        if compare_digest((authorization or "").encode(), f"Bearer {token}".encode()):
            return {"identity": user_id}
    raise Auth.exceptions.HTTPException(status_code=401, detail="Send a valid token.")


@auth.on
async def own_things_only(ctx: Auth.types.AuthContext, value: dict) -> dict:
    """The server keeps its own copy of each thread's state, which only its handlers can guard."""
    # A client chooses its threads' ids, and the memory may have a conversation that the server does not know.
    # The memory guards deletion itself, and lets whoever has left a space delete their own turns.
    thread_id = value.get("thread_id")
    if thread_id and ctx.action != "delete" and await asyncio.to_thread(is_anothers, thread_id, ctx.user.identity):
        raise Auth.exceptions.HTTPException(status_code=404, detail="Thread not found")
    owner = {"owner": ctx.user.identity}
    value.setdefault("metadata", {}).update(owner)
    return owner


@auth.on.assistants.read
async def any_assistant(ctx: Auth.types.AuthContext, value: dict) -> bool:
    return True


@auth.on.assistants.search
async def listed_assistants(ctx: Auth.types.AuthContext, value: dict) -> dict:
    """List the server's own assistants and this user's, and none that another user has made."""
    return {"$or": [{"created_by": "system"}, {"owner": ctx.user.identity}]}


@auth.on.store
async def own_namespace_only(ctx: Auth.types.AuthContext, value: dict) -> bool:
    """The store also holds everyone's profile and episodes, under the namespace "trimemory"."""
    return tuple(value.get("namespace") or ())[:2] == ("users", ctx.user.identity)
