"""The console's addresses. GET shows a screen, and a POST to the same address does one of its actions."""

from collections.abc import Callable

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.serve.console import approvals, deleting, documents, layers, recall, search, spaces, users
from langgraph_trimemory.serve.console.access import AccessCheck
from langgraph_trimemory.serve.console.visit import Site, Visit
from langgraph_trimemory.serve.pages import static

Handler = Callable[[Visit], Response]


def console_app(site: Site) -> ASGIApp:
    def screen(path: str, show: Handler, **actions: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            if request.method != "POST":
                return await run_in_threadpool(show, Visit(site, request))
            async with request.form(max_files=0) as form:
                fields = {name: str(value).replace("\r\n", "\n") for name, value in form.items()}
            if fields.get("action") not in actions:
                raise HTTPException(400, "This screen has no such action. Nothing was changed.")
            return await run_in_threadpool(_act, Visit(site, request, fields), actions[fields["action"]], show)

        return Route(f"/{site.token}{path}", endpoint, methods=["GET", "POST"] if actions else ["GET"])

    def failure(request: Request, error: Exception) -> Response:
        status, title, text = _described(error)
        return Visit(site, request).show("failure.html", status, title=title, text=text)

    routes = [
        screen("/", lambda visit: RedirectResponse(visit.url("users"))),
        screen("/icon.svg", lambda visit: Response(static("icon.svg"), media_type="image/svg+xml")),
        screen("/users", users.listing),
        screen("/users/{user}", layers.notes, add=layers.add_note, correct=layers.correct_note, delete=deleting.delete),
        screen("/users/{user}/profile", layers.profile, correct=layers.correct_fact, delete=layers.delete_fact),
        screen("/users/{user}/episodes", layers.episodes, delete=deleting.delete),
        screen("/users/{user}/documents", documents.listing, add=documents.add, delete=deleting.delete),
        screen("/users/{user}/errors", layers.errors, delete=deleting.delete),
        screen("/users/{user}/threads", recall.threads),
        screen("/users/{user}/threads/{thread}", recall.thread, delete=deleting.delete),
        screen("/users/{user}/search", search.search, delete=deleting.delete),
        screen("/users/{user}/explain", recall.explain),
        screen("/users/{user}/export", users.export),
        screen("/users/{user}/erase", users.confirm_erasure, erase=users.erase),
        screen("/spaces", spaces.listing, join=spaces.join, leave=spaces.leave),
        screen("/approvals", approvals.listing),
        screen(
            "/approvals/{case}",
            approvals.case,
            check=approvals.check_amount,
            change=approvals.case,
            approve=approvals.approve,
            decline=approvals.decline,
            write=approvals.write,
            close=approvals.close,
        ),
    ]
    handlers = dict.fromkeys([HTTPException, TriMemoryError, Exception], failure)
    return AccessCheck(Starlette(routes=routes, exception_handlers=handlers), site.token)


def _act(visit: Visit, action: Handler, show: Handler) -> Response:
    """An action that is refused shows its screen again, with the reason and with what was typed."""
    site, change = visit.site, (visit.here(), visit.form)
    with site.changing:
        unseen = site.unseen
        if unseen and unseen[0] == change:  # a double click, which must not write to a customer twice
            return unseen[1]
        try:
            response = action(visit)
        except TriMemoryError as error:
            visit.error = str(error)
        else:
            if isinstance(response, RedirectResponse):  # any other answer has changed nothing
                site.unseen = change, response
            return response
    try:
        return show(visit)
    except HTTPException:  # the screen is gone too, as when a colleague has decided its case
        raise HTTPException(409, visit.error) from None


def _described(error: Exception) -> tuple[int, str, str]:
    """The status, the title and the text of its page."""
    if isinstance(error, HTTPException):
        if error.status_code != 404:
            return error.status_code, "That cannot be done", error.detail
        return 404, "Not found", "The console has no such page." if error.detail == "Not Found" else error.detail
    if isinstance(error, TriMemoryError):
        return 500, "The memory could not be read", str(error)
    return 500, "Something went wrong", f"{type(error).__name__}. The terminal that runs the console has the details."
