"""The store's writes. A writer locks the rows of its namespaces first, in one order."""

import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from langgraph.store.base import PutOp, get_text_at_path

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.db.escaping import escape
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.store import records
from langgraph_trimemory.store.vectors import Address, Vector
from langgraph_trimemory.text.keywords import keywords

_MINUTE = 60_000_000  # microseconds
_LONGEST_TTL = 1e9  # minutes
_AT = "namespace = ? AND key = ?"


@dataclass
class Put:
    """A put that has been checked, or with no value, a delete."""

    address: Address
    value: str | None = None
    ttl: int | None = None
    terms: str | None = None
    texts: list[str] = field(default_factory=list)  # to embed
    vectors: list[Vector] = field(default_factory=list)
    times: tuple[int, int, int | None] | None = None  # created, updated and expires, if not now


def prepare(op: PutOp, fields: Sequence[str]) -> Put:
    put = Put((records.path(op.namespace), escape(str(op.key))))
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


def apply(tx: Transaction, puts: Collection[Put]) -> None:
    namespaces = _lock(tx, (put.address[0] for put in puts))
    now = records.now()
    tx.executemany(f"DELETE FROM trimemory_store WHERE {_AT}", [p.address for p in puts if p.value is None])
    tx.executemany(
        "INSERT INTO trimemory_store AS old VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (namespace, key) DO UPDATE "
        "SET created_at = CASE WHEN old.expires_at <= excluded.updated_at THEN excluded.created_at "
        "ELSE old.created_at END, updated_at = excluded.updated_at, expires_at = excluded.expires_at, "
        "ttl = excluded.ttl, terms = excluded.terms, value = excluded.value",
        [
            (*p.address, *(p.times or (now, now, None if p.ttl is None else now + p.ttl)), p.ttl, p.terms, p.value)
            for p in puts
            if p.value is not None
        ],
    )
    changed = {put.address[0] for put in puts if put.vectors}
    for namespace, keys in records.by_namespace(put.address for put in puts).items():
        for batch in batches(keys):
            sql = f"DELETE FROM trimemory_vectors WHERE namespace = ? AND key IN ({marks(batch)})"
            if tx.execute(sql, (namespace, *batch)):
                changed.add(namespace)
    tx.executemany(
        "INSERT INTO trimemory_vectors VALUES (?, ?, ?, ?)",
        [(*put.address, secrets.randbits(63), vector.tobytes()) for put in puts for vector in put.vectors],
    )
    tx.executemany(
        "UPDATE trimemory_namespaces SET stamp = ? WHERE namespace = ?",
        [(secrets.randbits(36), namespace) for namespace in changed],
    )
    filled = {put.address[0] for put in puts if put.value is not None}
    tx.executemany(
        "DELETE FROM trimemory_namespaces WHERE namespace = ? "
        "AND NOT EXISTS (SELECT 1 FROM trimemory_store WHERE namespace = ?)",
        [(namespace, namespace) for namespace in namespaces if namespace not in filled],
    )


def refresh(tx: Transaction, addresses: Collection[Address]) -> None:
    """Start these items' time to live again, unless it has run out."""
    _lock(tx, (namespace for namespace, _ in addresses))
    now = records.now()
    sql = f"UPDATE trimemory_store SET expires_at = ? + ttl WHERE {_AT} AND expires_at > ?"
    tx.executemany(sql, [(now, *address, now) for address in addresses])


def delete_where(tx: Transaction, condition: str, params: Sequence[object]) -> int:
    """Delete the items that meet a condition, with their vectors. Returns how many there were."""
    sql = f"FROM trimemory_store WHERE {condition}"
    locked = set(_lock(tx, (row[0] for row in tx.all(f"SELECT DISTINCT namespace {sql}", params))))
    doomed = [Put(row) for row in tx.all(f"SELECT namespace, key {sql}", params) if row[0] in locked]
    apply(tx, doomed)
    return len(doomed)


def _lock(tx: Transaction, namespaces: Iterable[str]) -> list[str]:
    ordered = sorted(set(namespaces))
    tx.executemany(
        "INSERT INTO trimemory_namespaces AS known VALUES (?, 0) "
        "ON CONFLICT (namespace) DO UPDATE SET stamp = known.stamp",
        [(namespace,) for namespace in ordered],
    )
    return ordered
