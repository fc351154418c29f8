"""How the API answers: with JSON that no cache keeps, a page of a list at a time, and a status for each error."""

import json
import logging
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

from fastapi import Query, Request, Response
from fastapi.encoders import jsonable_encoder
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.errors import InvalidInputError, NotFoundError
from langgraph_trimemory.memory import ErasedError, OwnershipError
from langgraph_trimemory.serve.api.signing_in import SignInError
from langgraph_trimemory.serve.outages import outage_notice

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
Limit = Annotated[int, Query(ge=1, le=200, description="The most to return.")]
Offset = Annotated[int, Query(ge=0, description="How many to skip. A reply's `X-Pagination-Next` gives the next one.")]


class Failure(BaseModel):
    """Why a request was not carried out."""

    detail: str


def as_json(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Return the content as ASCII JSON, since stored text may hold a lone surrogate, which UTF-8 cannot."""
    body = json.dumps(content, default=jsonable_encoder)
    return Response(body, status, {"Cache-Control": "no-store", **(headers or {})}, "application/json")


def page_of(items: Sequence[Item], limit: int, offset: int) -> tuple[Sequence[Item], dict[str, str]]:
    """Return one page of the items, and the headers with which LangGraph's server also says what follows."""
    headers = {"X-Pagination-Total": str(len(items))}
    if offset + limit < len(items):
        headers["X-Pagination-Next"] = str(offset + limit)
    return items[offset : offset + limit], headers


async def of_invalid_request(request: Request, error: RequestValidationError) -> Response:
    """Name each field at fault, without repeating its value."""
    faults: Sequence[Any] = error.errors()
    lines = [f"{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}." for fault in faults[:10]]
    return as_json(Failure.model_construct(detail=" ".join(lines)), 422)


async def of_our_error(request: Request, error: TriMemoryError) -> Response:
    """Give the error its status, and tell the client what it can put right."""
    if isinstance(error, NotFoundError | OwnershipError):
        status, detail = 404, "You have nothing with this id. It may have been deleted already."
    elif isinstance(error, InvalidInputError):
        status, detail = 422, str(error)
    elif isinstance(error, ErasedError):
        status, detail = 409, "Your memory was erased while this request ran, so it has changed nothing."
    elif isinstance(error, SignInError):
        logger.error("%s", error)
        status, detail = 500, str(error)
    else:
        status, detail = 503, outage_notice(error)
    return as_json(Failure.model_construct(detail=detail), status)
