"""Deleting one thing, and then showing where else its words stand, so that a secret can be followed to the end."""

from secrets import token_hex

from starlette.responses import Response

from langgraph_trimemory.serve.console.users import receipt_notice
from langgraph_trimemory.serve.console.visit import Traced, Visit


def delete(visit: Visit) -> Response:
    """Delete what the form names. If it was itself one of those other places, go on with the first one's words."""
    site, user_id, id_ = visit.site, visit.known_user(), visit.form.get("id", "")
    traced = site.traced
    if traced is None or traced.key != visit.form.get("traced"):
        traced = Traced(token_hex(4), site.inspector.text_of(user_id, id_) or "")
    notice = receipt_notice("It was deleted.", visit.memory.delete(user_id, id_))
    site.traced = None
    if not traced.words.strip():
        return visit.done(notice)
    places = site.inspector.occurrences(user_id, traced.words, exact=False)
    if not places:
        return visit.done(notice._replace(details=[*notice.details, "Its words were found nowhere else."]))
    site.traced = traced
    return visit.done(notice._replace(elsewhere=places))
