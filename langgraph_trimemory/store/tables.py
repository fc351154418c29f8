"""Every statement on the store's four tables. A writer locks the rows of its namespaces first, in one order."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import ormsgpack

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.db.driver import Row as Fields
from langgraph_trimemory.store import records
from langgraph_trimemory.store.records import Address, Bounds, Put, Row

_COLUMNS = "namespace, key, created_at, updated_at, ttl, value"
_LIVE = "(expires_at IS NULL OR expires_at > ?)"
_UNDER = "namespace >= ? AND namespace < ?"
_AT = "namespace = ? AND key = ?"
_CHANGES_KEPT = 256  # for each namespace; a cache that is further behind compares all its ids instead


class Change(NamedTuple):
    """The ids of the vectors that a write added and removed."""

    added: list[int]
    removed: list[int]


# Reading


def by_key(tx: Transaction, addresses: Iterable[Address]) -> dict[Address, Row]:
    found: dict[Address, Row] = {}
    for namespace, keys in records.by_namespace(addresses).items():
        for batch in batches(keys):
            sql = f"SELECT {_COLUMNS} FROM trimemory_store WHERE namespace = ? AND key IN ({marks(batch)}) AND {_LIVE}"
            found |= {row[:2]: Row(*row) for row in tx.all(sql, (namespace, *batch, records.now()))}
    return found


def newest(tx: Transaction, bounds: Bounds, containing: Sequence[str], now: int, size: int, offset: int) -> list[Row]:
    """A page of the items whose JSON contains all of these texts, the most recently updated first."""
    holds_texts = " AND value LIKE ? ESCAPE '!'" * len(containing)
    rows = tx.all(
        f"SELECT {_COLUMNS} FROM trimemory_store WHERE {_UNDER} AND {_LIVE}{holds_texts} "
        "ORDER BY updated_at DESC, namespace, key LIMIT ? OFFSET ?",
        (*bounds, now, *map(_anywhere, containing), size, offset),
    )
    return list(map(Row._make, rows))


def with_terms(tx: Transaction, bounds: Bounds, terms: Sequence[str]) -> tuple[int, float, list[Fields]]:
    """How many items have keywords, their mean length, and the address and keywords of those with any of `terms`."""
    where, params = f"FROM trimemory_store WHERE {_UNDER} AND {_LIVE}", (*bounds, records.now())
    [(total, usual)] = tx.all(f"SELECT COUNT(terms), AVG(LENGTH(terms)) {where}", params)
    holds_any = " OR ".join(["terms LIKE ?"] * len(terms))
    rows = tx.all(f"SELECT namespace, key, terms {where} AND ({holds_any})", (*params, *map(_anywhere, terms)))
    return total, float(usual or 1), rows


def namespaces(tx: Transaction, bounds: Bounds) -> list[str]:
    rows = tx.all(
        f"SELECT namespace FROM trimemory_namespaces AS known WHERE {_UNDER} AND EXISTS "
        f"(SELECT 1 FROM trimemory_store WHERE namespace = known.namespace AND {_LIVE})",
        (*bounds, records.now()),
    )
    return [namespace for (namespace,) in rows]


def count_naming(tx: Transaction, label: str, outside: Bounds) -> int:
    """The items whose namespace has a label that ends in this one."""
    sql = f"SELECT COUNT(*) FROM trimemory_store WHERE NOT ({_UNDER}) AND namespace LIKE ? ESCAPE '!'"
    [(count,)] = tx.all(sql, (*outside, _anywhere(records.path([label]))))
    return int(count)


def vectors_stamp(tx: Transaction, bounds: Bounds) -> object:
    """It changes whenever a vector under these bounds does."""
    return tx.one(f"SELECT SUM(stamp) FROM trimemory_namespaces WHERE {_UNDER}", bounds)


def stamps(tx: Transaction, bounds: Bounds) -> dict[str, int]:
    """By namespace. One that has never had a vector has the stamp 0, and is left out."""
    return dict(tx.all(f"SELECT namespace, stamp FROM trimemory_namespaces WHERE {_UNDER} AND stamp <> 0", bounds))


def changes(tx: Transaction, namespace: str, since: int, until: int) -> list[Change] | None:
    """What led from one of a namespace's stamps to another. None if a part of that is not on record."""
    rows = tx.all(
        "SELECT stamp_before, stamp_after, ids FROM trimemory_vector_changes WHERE namespace = ? AND number >= "
        "(SELECT MAX(number) FROM trimemory_vector_changes WHERE namespace = ? AND stamp_before = ?) ORDER BY number",
        (namespace, namespace, since),
    )
    found = []
    for before, after, ids in rows:
        if before != since:
            return None
        found.append(Change(*ormsgpack.unpackb(ids)))
        since = after
    return found if since == until else None


def vector_ids(tx: Transaction, bounds: Bounds) -> list[int]:
    return [number for (number,) in tx.all(f"SELECT id FROM trimemory_vectors WHERE {_UNDER}", bounds)]


def vectors(tx: Transaction, ids: Sequence[int]) -> Iterator[Fields]:
    """The id, namespace, key and bytes of each."""
    for batch in batches(ids):
        yield from tx.all(
            f"SELECT id, namespace, key, vector FROM trimemory_vectors WHERE id IN ({marks(batch)})", batch
        )


# Writing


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
    for namespace, change in _replace_vectors(tx, puts).items():
        _record(tx, namespace, change)
    filled = {put.address[0] for put in puts if put.value is not None}
    emptied = [(namespace, namespace) for namespace in namespaces if namespace not in filled]
    if_empty = "WHERE namespace = ? AND NOT EXISTS (SELECT 1 FROM trimemory_store WHERE namespace = ?)"
    tx.executemany(f"DELETE FROM trimemory_namespaces {if_empty}", emptied)
    tx.executemany(f"DELETE FROM trimemory_vector_changes {if_empty}", emptied)


def _replace_vectors(tx: Transaction, puts: Collection[Put]) -> dict[str, Change]:
    """Returns the change to each namespace that has one."""
    changed: dict[str, Change] = defaultdict(lambda: Change([], []))
    for namespace, keys in records.by_namespace(put.address for put in puts).items():
        for batch in batches(keys):
            sql = f"DELETE FROM trimemory_vectors WHERE namespace = ? AND key IN ({marks(batch)}) RETURNING id"
            for (number,) in tx.all(sql, (namespace, *batch)):
                changed[namespace].removed.append(number)
    rows = [(*put.address, secrets.randbits(63), vector.tobytes()) for put in puts for vector in put.vectors]
    tx.executemany("INSERT INTO trimemory_vectors VALUES (?, ?, ?, ?)", rows)
    for namespace, _, number, _ in rows:
        changed[namespace].added.append(number)
    return changed


def _record(tx: Transaction, namespace: str, change: Change) -> None:
    """Give the namespace a new stamp, and note what led to it."""
    stamp = 1 + secrets.randbits(36)
    [(number,)] = tx.all(
        "INSERT INTO trimemory_vector_changes SELECT namespace, "
        "(SELECT COALESCE(MAX(number), 0) + 1 FROM trimemory_vector_changes WHERE namespace = ?), stamp, ?, ? "
        "FROM trimemory_namespaces WHERE namespace = ? RETURNING number",
        (namespace, stamp, ormsgpack.packb(list(change)), namespace),
    )
    tx.execute("UPDATE trimemory_namespaces SET stamp = ? WHERE namespace = ?", (stamp, namespace))
    if number > _CHANGES_KEPT:
        sql = "DELETE FROM trimemory_vector_changes WHERE namespace = ? AND number <= ?"
        tx.execute(sql, (namespace, number - _CHANGES_KEPT))


def refresh(tx: Transaction, addresses: Collection[Address]) -> None:
    """Start these items' time to live again, unless it has run out."""
    _lock(tx, (namespace for namespace, _ in addresses))
    now = records.now()
    sql = f"UPDATE trimemory_store SET expires_at = ? + ttl WHERE {_AT} AND expires_at > ?"
    tx.executemany(sql, [(now, *address, now) for address in addresses])


def delete_expired(tx: Transaction) -> int:
    return _delete_where(tx, "expires_at <= ?", (records.now(),))


def delete_under(tx: Transaction, bounds: Bounds) -> int:
    return _delete_where(tx, _UNDER, bounds)


def _delete_where(tx: Transaction, condition: str, params: Sequence[object]) -> int:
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


def _anywhere(text: str) -> str:
    """A pattern for `LIKE ? ESCAPE '!'` that matches wherever the text stands."""
    literal = text.replace("!", "!!").replace("%", "!%").replace("_", "!_")
    return f"%{literal}%"
