"""A user's documents. One can be pasted in, or deleted."""

from starlette.responses import Response

from langgraph_trimemory.serve.console.visit import Notice, Visit


def listing(visit: Visit) -> Response:
    user_id = visit.known_user()
    wanted = visit.query.get("q", "").strip().casefold()
    found = [each for each in reversed(visit.memory.documents.list(user_id)) if wanted in each.title.casefold()]
    return visit.show("documents.html", user=user_id, page=visit.paged(found))


def add(visit: Visit) -> Response:
    text = visit.form.get("text", "").encode(errors="replace")  # as bytes, it cannot be taken for a file's name
    added = visit.memory.documents.add(visit.known_user(), text, title=visit.form.get("title"))
    return visit.done(Notice(f"{added.title} was added."))
