"""An item as a row: its namespace, its times and its JSON."""

import dataclasses
import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from datetime import time as time_of_day
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from langgraph.store.base import SearchItem
from numpy.typing import NDArray
from pydantic import BaseModel

from langgraph_trimemory.errors import InvalidInputError

Vector = NDArray[np.float32]
Address = tuple[str, str]  # an item's namespace, as a path, and its key
Bounds = tuple[str, str]  # the first path under a prefix, and the first beyond it

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DEEPEST = 200


class Row(NamedTuple):
    namespace: str
    key: str
    created_at: int
    updated_at: int
    ttl: int | None
    value: str

    def item(self, score: float | None = None) -> SearchItem:
        created, updated = (_EPOCH + micros * _MICROSECOND for micros in (self.created_at, self.updated_at))
        return SearchItem(labels(self.namespace), self.key, loads(self.value), created, updated, score)


@dataclasses.dataclass
class Put:
    """A put that has been checked, or with no value, a delete."""

    address: Address
    value: str | None = None
    ttl: int | None = None
    terms: str | None = None
    texts: list[str] = dataclasses.field(default_factory=list)  # to embed
    vectors: list[Vector] = dataclasses.field(default_factory=list)
    times: tuple[int, int, int | None] | None = None  # created, updated and expires, if not now


def now() -> int:
    return time.time_ns() // 1000


def microseconds(when: datetime) -> int:
    return (when - _EPOCH) // _MICROSECOND


def path(namespace: Sequence[str]) -> str:
    return "".join(f"{label}." for label in namespace)


def labels(stored: str) -> tuple[str, ...]:
    return tuple(stored.split(".")[:-1])


def bounds(prefix: Sequence[str]) -> Bounds:
    """They rest on "/" being the character after "."."""
    start = path(prefix)
    return (start, start[:-1] + "/") if prefix else ("", "\U0010ffff" * 8)


def by_namespace(addresses: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for namespace, key in addresses:
        grouped.setdefault(namespace, []).append(key)
    return grouped


def dumps(value: object, name: str) -> str:
    """JSON, in which dates, decimals, UUIDs, enums, dataclasses and models take their usual form."""
    try:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_spell)
        # What nearly fills the stack here could not be read back from a deeper call.
        if text.count("[") + text.count("{") > _DEEPEST and _depth(value) > _DEEPEST:
            raise RecursionError
    except RecursionError:
        raise InvalidInputError(f"{name} is nested more than {_DEEPEST} levels deep. Flatten it.") from None
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"{name} must be made of JSON's types: {error}.") from None
    return text


def loads(text: str) -> Any:
    return json.loads(text)


def leaves(value: object) -> Iterator[str]:
    """The strings and numbers in a JSON value, without its keys."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from leaves(part)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while level := [part for part in level if isinstance(part, Mapping | list | tuple)]:
        depth += 1
        level = [inner for part in level for inner in (part.values() if isinstance(part, Mapping) else part)]
    return depth


def _spell(value: Any) -> object:
    if isinstance(value, date | time_of_day):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, BaseModel):
        return value.model_dump()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if type(value).__module__ == "numpy":
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not one")
