"""Running the console, on loopback alone."""

import errno
import socket
from secrets import token_urlsafe

import uvicorn

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.serve.console.app import console_app
from langgraph_trimemory.serve.console.visit import Site

_HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """Port 0 takes any that is free."""
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        raise TriMemoryError(
            f"Port {port} {cause}. Choose another with --port, or any free one with --port 0."
        ) from error


class Console:
    """The console of one memory. `url` holds its token, which is new each time."""

    def __init__(self, memory: TriMemory, database: str, listener: socket.socket) -> None:
        site = Site(memory, database, token_urlsafe(24))
        # An access log would hold the token, and what was searched for.
        config = uvicorn.Config(console_app(site), lifespan="off", ws="none", access_log=False, log_level="warning")
        self._server = uvicorn.Server(config)
        self._listener = listener
        self.url = f"http://{_HOST}:{listener.getsockname()[1]}/{site.token}/"

    def run(self) -> None:
        """Until a signal, or `stop`."""
        self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True
