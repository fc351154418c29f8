"""Checking a put, and finding the keywords and the texts by which its item is searched."""

from collections.abc import Sequence

from langgraph.store.base import PutOp, get_text_at_path

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.store import records
from langgraph_trimemory.store.records import Put
from langgraph_trimemory.text.keywords import keywords

_MINUTE = 60_000_000  # microseconds
_LONGEST_TTL = 1e9  # minutes


def prepare(op: PutOp, fields: Sequence[str]) -> Put:
    put = Put((records.path(op.namespace), str(op.key)))
    if op.value is None:
        return put
    if not op.namespace:
        raise InvalidInputError("An item's namespace needs at least one label.")
    put.value = records.dumps(op.value, f"The value of {op.key!r}")
    if op.ttl is not None:
        if not isinstance(op.ttl, int | float) or not abs(op.ttl) <= _LONGEST_TTL:
            raise InvalidInputError(f"ttl must be a number of minutes, or None for no expiry, not {op.ttl!r}.")
        put.ttl = round(op.ttl * _MINUTE)
    if op.index is not False:
        value = records.loads(put.value)
        words: list[str] = []
        for path in op.index if isinstance(op.index, list | tuple) else fields:
            texts = get_text_at_path(value, path)
            put.texts += texts
            words += records.leaves(value) if path == "$" else texts
        put.terms = "".join(f" {term} " for term in keywords("\n".join(words), characters=True))
    return put
