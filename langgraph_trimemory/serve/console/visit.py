"""One request to the console, as its screens see it."""

import math
import threading
from collections.abc import Mapping, Sequence
from secrets import token_hex
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from langgraph_trimemory import TriMemory
from langgraph_trimemory.chat import Excerpt, Inspector
from langgraph_trimemory.memory import Space
from langgraph_trimemory.serve.pages import render
from langgraph_trimemory.support import Approvals

PAGE_SIZE = 50


class Notice(NamedTuple):
    """What a change did, for the page that follows it."""

    text: str
    details: Sequence[str] = ()
    is_warning: bool = False
    typed: Mapping[str, str] = {}  # the fields that the change did not use, which that page shows again
    elsewhere: Sequence[Excerpt] = ()  # the places that still have the words of what was deleted


class Traced(NamedTuple):
    """The words of what was deleted last, while they stand elsewhere. A page carries only the key."""

    key: str
    words: str


class Page(NamedTuple):
    """A part of a long list."""

    items: Sequence[Any]
    page: int
    pages: int
    total: int


class Site:
    """What all requests share."""

    def __init__(self, memory: TriMemory, database: str, token: str) -> None:
        self.memory = memory
        self.inspector = Inspector(memory)
        self.approvals = Approvals(memory)
        self.database = database  # its name, for the header
        self.token = token
        self.notices: dict[str, Notice] = {}  # kept here, so that a link cannot make one up
        self.traced: Traced | None = None
        self.changing = threading.Lock()
        self.unseen: tuple[object, Response] | None = None  # the last change and its answer, until that is shown


class Visit:
    def __init__(self, site: Site, request: Request, form: Mapping[str, str] | None = None) -> None:
        self.site, self.memory = site, site.memory
        self.ids = {name: _id_of(segment) for name, segment in request.path_params.items()}
        self.query = {name: value for name, value in request.query_params.items() if value.strip()}
        self.form = form or {}
        self.cookies = request.cookies
        self.error: str | None = None  # why what was asked for could not be done
        self._path = request.url.path
        self._notice = site.notices.pop(self.query.pop("done", ""), None)
        if self._notice:
            site.unseen = None
            self.form = form or self._notice.typed

    def known_user(self) -> str:
        """Return the user or the space whose screen this is."""
        user_id = self.ids["user"]
        for owner in (*self.memory.users(), *map(Space, self.memory.spaces.list())):
            if owner == user_id:
                return owner
        raise HTTPException(404, f"Nothing is remembered of {user_id!r}. They may have been erased.")

    def page_number(self) -> int:
        typed = self.query.get("page", "1")
        return max(int(typed), 1) if typed.isdecimal() and len(typed) < 10 else 1

    def paged(self, items: Sequence[Any], size: int = PAGE_SIZE) -> Page:
        pages = max(math.ceil(len(items) / size), 1)
        number = min(self.page_number(), pages)
        return Page(items[(number - 1) * size : number * size], number, pages, len(items))

    def url(self, *segments: str, **query: object) -> str:
        return _with_query("/".join(["", self.site.token, *map(_segment_of, segments)]), query)

    def here(self, **changes: object) -> str:
        """This page's address, with other values in its query. None takes one out."""
        return _with_query(self._path, {**self.query, **changes})

    def show(self, template: str, status: int | None = None, **values: object) -> Response:
        html = render(template, visit=self, url=self.url, notice=self._notice, **values)
        return HTMLResponse(html, status or (400 if self.error else 200))

    def done(self, notice: Notice, *segments: str) -> Response:
        """Go on to that screen, or back to this one, so that reloading it changes nothing again."""
        key = token_hex(4)
        self.site.notices[key] = notice
        return RedirectResponse(self.url(*segments, done=key) if segments else self.here(done=key, edit=None), 303)


def _with_query(path: str, query: Mapping[str, object]) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


def _segment_of(identifier: str) -> str:
    """An id as one part of a path. A server would decode `%2F` and a browser resolve `..`, so the escape is `~`."""
    quoted = quote(identifier, safe="@:", errors="surrogatepass").replace("~", "%7E")
    if quoted in (".", ".."):
        quoted = quoted.replace(".", "%2E")
    return quoted.replace("%", "~")


def _id_of(segment: str) -> str:
    try:
        return unquote(segment.replace("~", "%"), errors="surrogatepass")
    except UnicodeDecodeError:
        return segment
