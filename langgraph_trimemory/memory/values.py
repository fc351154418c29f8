"""What the records of every layer share: their base, their clock, and the check of what goes into them."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.store import records


class Record(BaseModel):
    """Frozen. Unknown fields are ignored, so that a worker can read what a newer one has stored."""

    model_config = ConfigDict(frozen=True)


R = TypeVar("R", bound=BaseModel)


def now() -> datetime:
    return datetime.now(UTC)


def timestamp(moment: datetime | None = None) -> str:
    """Return the moment, or the present, in a form that sorts as text."""
    return (moment or now()).astimezone(UTC).isoformat(timespec="microseconds")


def build(kind: type[R], /, **fields: object) -> R:
    """Validate a caller's arguments. Pydantic's own error would quote them, and they may be a user's words."""
    try:
        return kind(**fields)
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise InvalidInputError(f"Invalid {kind.__name__}. {faults}.") from None


def plain(value: object, name: str) -> Any:
    """Return a copy made of JSON's types, as it will come back from the store."""
    return records.loads(records.dumps(value, name))


def stored(record: BaseModel) -> dict[str, Any]:
    """Return the record as a value for the store. Pydantic's own JSON would refuse a lone surrogate."""
    value: dict[str, Any] = plain(record.model_dump(), f"The {type(record).__name__.lower()}")
    return value


def _not_empty(name: str) -> str:
    """Refuse an empty name. Pydantic's own check would also refuse a lone surrogate, which an id may have."""
    if not name:
        raise ValueError("it is empty")
    return name


Name = Annotated[str, AfterValidator(_not_empty)]
