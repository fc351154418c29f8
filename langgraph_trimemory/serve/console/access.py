"""Who may use the console: a browser on this machine that has the token, on one of the console's own pages.

The token is the first part of every path. A cookie would be sent to every other server on this machine as well.
"""

import re
from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from langgraph_trimemory.serve.pages import render

# With any port, since an SSH tunnel may change it. Any other name may be another site's, pointed at this machine.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # with "no-referrer", a form would send no Origin
    "X-Content-Type-Options": "nosniff",
}


class AccessCheck:
    """ASGI middleware that refuses all other requests, and tells the browser to load and run nothing."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if reason := self._refusal(scope):
            await HTMLResponse(render("refused.html", reason=reason), 403)(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not _LOOPBACK.fullmatch(host):
            return "The console answers only at 127.0.0.1 or localhost."
        token = scope["path"].removeprefix("/").partition("/")[0]
        if not compare_digest(token.encode(errors="replace"), self._token.encode()):
            return "This address lacks the console's token, which is new at each start."
        only_reads = scope["method"] in ("GET", "HEAD")
        if origin != f"http://{host}" and not (origin is None and only_reads):
            return "This request did not come from one of the console's own pages."
        return None
