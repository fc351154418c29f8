"""Finding a user, and what is done to all of their memory at once: export and erasure."""

import json
import re

from starlette.responses import Response

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import Receipt
from langgraph_trimemory.serve.console.visit import Notice, Visit
from langgraph_trimemory.serve.conversations import conversations
from langgraph_trimemory.serve.pages import owner_name, visible


def listing(visit: Visit) -> Response:
    everyone = visit.memory.users()
    wanted = visit.query.get("q", "").strip().casefold()
    found = [user_id for user_id in everyone if wanted in user_id.casefold()]
    found.sort(key=lambda user_id: (user_id.casefold() != wanted, not user_id.casefold().startswith(wanted)))
    page = visit.paged(found)
    activity = {user_id: list(conversations(visit.site.inspector, user_id).values()) for user_id in page.items}
    return visit.show("users.html", page=page, activity=activity, everyone=len(everyone))


def export(visit: Visit) -> Response:
    user_id = visit.known_user()
    name = re.sub(r"[^\w@.-]+", "_", owner_name(user_id), flags=re.ASCII)[:100]
    headers = {"Content-Disposition": f'attachment; filename="memory-{name}.json"'}
    return Response(json.dumps(visit.memory.export(user_id), indent=2), headers=headers, media_type="application/json")


def confirm_erasure(visit: Visit) -> Response:
    user_id = visit.known_user()
    return visit.show("erase.html", user=user_id, threads=len(conversations(visit.site.inspector, user_id)))


def erase(visit: Visit) -> Response:
    user_id = visit.known_user()
    if visit.form.get("confirmation", "").split() != visible(owner_name(user_id)).split():  # as the page shows it
        raise InvalidInputError("That is not this user's id, so nothing was erased.")
    visit.site.traced = None
    return visit.done(receipt_notice(f"{owner_name(user_id)} was erased.", visit.memory.forget(user_id)), "users")


def receipt_notice(text: str, receipt: Receipt) -> Notice:
    removed = [f"{kind.replace('_', ' ')} {count:,}" for kind, count in receipt.removed.items() if count]
    details = [f"Removed: {', '.join(removed)}."] if removed else []
    for kind, kept in receipt.kept.items():
        details.append(f"Kept: {kind.replace('_', ' ')} {kept.count:,}. {kept.reason}")
    return Notice(text, details)
