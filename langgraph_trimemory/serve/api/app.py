"""The API's routes, its limits and its errors, put together as one app."""

from collections.abc import Callable

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.chat import Inspector
from langgraph_trimemory.serve.api import responses, routes
from langgraph_trimemory.version import installed_version

_LARGEST_BODY = 64 << 10  # bytes. The longest note fits, with every character escaped


def api_app(memory: TriMemory, authenticate: Callable[[Request], object]) -> FastAPI:
    """Return the app. It has no lifespan, since a mounted app's is never run."""
    app = FastAPI(
        title="TriMemory",
        summary="What is remembered of the user who is signed in.",
        version=installed_version(),
        docs_url=None,  # these two pages load their scripts from another site
        redoc_url=None,
        max_body_size=_LARGEST_BODY,
        telemetry={"tracing": False, "logs": False},  # they would hold what a user has searched for or typed
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            RequestValidationError: responses.of_invalid_request,
            TriMemoryError: responses.of_our_error,
        },
    )
    app.state.memory = memory
    app.state.inspector = Inspector(memory)
    app.state.authenticate = authenticate
    app.include_router(routes.router)
    return app
