"""What a search's `filter` matches. It is decided here and not in SQL, so that no database has a say in it."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.store import records

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}
_OPERATORS = ("$eq", "$ne", *_ORDERINGS)


class Filter:
    def __init__(self, given: Mapping[str, Any] | None) -> None:
        if given is not None and not isinstance(given, Mapping):
            raise InvalidInputError(f"filter must be a dict, not a {type(given).__name__}.")
        self._fields: dict[str, Any] = records.loads(records.dumps(given or {}, "The filter"))
        # Strings that the JSON of any match must contain, which lets the database pass over most rows.
        self.required = [records.dumps(text, "The filter") for text in _required(self._fields)][:8]

    def __bool__(self) -> bool:
        return bool(self._fields)

    def accepts(self, row: records.Row) -> bool:
        return not self._fields or _has(records.loads(row.value), self._fields)


def _required(fields: dict[str, Any]) -> Iterator[str]:
    """Also refuses an unknown operator, whether or not any item would have reached it."""
    for wanted in fields.values():
        if isinstance(wanted, dict) and not _is_operation(wanted):
            yield from _required(wanted)
            continue
        if isinstance(wanted, dict):
            if unknown := [name for name in wanted if name not in _OPERATORS]:
                raise InvalidInputError(f"Unsupported operator {unknown[0]!r}. Use {', '.join(_OPERATORS)}.")
            wanted = wanted.get("$eq")
        if isinstance(wanted, str) and len(wanted) < 1000:
            yield wanted


def _is_operation(wanted: dict[str, Any]) -> bool:
    return any(name.startswith("$") for name in wanted)


def _has(value: object, fields: dict[str, Any]) -> bool:
    return isinstance(value, dict) and all(_meets(_field(value, name), wanted) for name, wanted in fields.items())


def _field(value: Any, name: str) -> Any:
    """A name with dots is a path, unless it is a key. A missing field counts as null."""
    if name in value:
        return value[name]
    for part in name.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def _meets(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, dict):
        return _same(value, wanted)
    if not _is_operation(wanted):
        return _has(value, wanted)
    return all(_compares(value, name, operand) for name, operand in wanted.items())


def _compares(value: Any, name: str, operand: Any) -> bool:
    if name not in _ORDERINGS:
        return _same(value, operand) == (name == "$eq")
    kinds = {type(value), type(operand)}
    return (kinds == {str} or kinds <= {int, float}) and _ORDERINGS[name](value, operand)


def _same(value: Any, other: Any) -> bool:
    """JSON's equality: 1 is 1.0, and is not true."""
    if isinstance(value, list) and isinstance(other, list):
        return len(value) == len(other) and all(map(_same, value, other))
    if isinstance(value, dict) and isinstance(other, dict):
        return value.keys() == other.keys() and all(_same(value[key], other[key]) for key in value)
    return isinstance(value, bool) == isinstance(other, bool) and bool(value == other)
