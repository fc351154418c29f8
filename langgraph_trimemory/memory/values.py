"""What the records of every layer share: their base, their clock, and the check of what goes into them."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from typing import Any, TypeVar
from uuid import UUID

from pydantic import BaseModel, ConfigDict, ValidationError

from langgraph_trimemory.errors import InvalidInputError


class Record(BaseModel):
    """Frozen. Unknown fields are ignored, so that a worker can read what a newer one has stored."""

    model_config = ConfigDict(frozen=True)


R = TypeVar("R", bound=BaseModel)


def now() -> datetime:
    return datetime.now(UTC)


def timestamp() -> str:
    """The present, in a form that sorts as text."""
    return now().isoformat(timespec="microseconds")


def build(kind: type[R], **fields: object) -> R:
    """Validate a caller's arguments. Pydantic's own error would quote them, and they may be a user's words."""
    try:
        return kind(**fields)
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise InvalidInputError(f"Invalid {kind.__name__}. {faults}.") from None


def plain(value: object, name: str) -> Any:
    """A copy made of JSON's types, as it will come back from the store. Decimals and dates become strings."""
    try:
        return json.loads(json.dumps(value, default=_spell, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"{name} must be made of JSON's types: {error}.") from None


def _spell(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, BaseModel):
        return value.model_dump()
    raise TypeError(f"{type(value).__name__} is not one")
