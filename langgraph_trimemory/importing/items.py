"""Reading the tables of SqliteStore and PostgresStore, with each item's times, expiry and vectors."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np
from langgraph.store.base import PutOp

from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.store import records, tables, writing
from langgraph_trimemory.store.records import Put, Vector
from langgraph_trimemory.store.vectors import unit_vectors

_AT_ONCE = 500


def copy_items(source: Database, target: Database) -> Iterator[tuple[int, int]]:
    """Yields the numbers of items read and written, after each transaction. The later of two versions wins."""
    last = ("", "")
    while True:
        with source.read() as tx:
            expiry = "expires_at, ttl_minutes" if "ttl_minutes" in tx.columns("store") else "NULL, NULL"
            page = tx.all(
                f"SELECT prefix, key, value, created_at, updated_at, {expiry} FROM store "
                f"WHERE (prefix, key) > (?, ?) ORDER BY prefix, key LIMIT {_AT_ONCE}",
                last,
            )
            if not page:
                return
            vectors = _vectors(tx, last, page[-1][:2])
        last = page[-1][:2]
        puts = [_put(row, vectors.get(row[:2], [])) for row in page]
        with target.write() as tx:
            present = tables.by_key(tx, (put.address for put in puts))
            newer = [
                put
                for put in puts
                if put.address not in present or (put.times and put.times[1] > present[put.address].updated_at)
            ]
            tables.apply(tx, newer)
        yield len(page), len(newer)


def _put(row: tuple[Any, ...], vectors: list[Vector]) -> Put:
    prefix, key, value, created, updated, expires, minutes = row
    put = writing.prepare(PutOp(tuple(prefix.split(".")), key, json.loads(value), ttl=minutes), ["$"])
    put.times = (_micros(created), _micros(updated), expires and _micros(expires))
    put.vectors = vectors
    return put


def _micros(when: str | datetime) -> int:
    """SQLite's times are text, in UTC if they name no zone."""
    when = datetime.fromisoformat(when) if isinstance(when, str) else when
    return records.microseconds(when if when.tzinfo else when.replace(tzinfo=UTC))


def _vectors(tx: Transaction, after: tuple[str, ...], last: tuple[str, ...]) -> dict[tuple[Any, ...], list[Vector]]:
    found: dict[tuple[Any, ...], list[Vector]] = {}
    if tx.columns("store_vectors"):
        for prefix, key, stored in tx.all(
            "SELECT prefix, key, embedding FROM store_vectors "
            "WHERE (prefix, key) > (?, ?) AND (prefix, key) <= (?, ?) AND embedding IS NOT NULL",
            (*after, *last),
        ):
            # sqlite-vec keeps float32 bytes, and pgvector spells a vector as a JSON list.
            vector = np.frombuffer(stored, "<f4").tolist() if isinstance(stored, bytes) else json.loads(stored)
            found.setdefault((prefix, key), []).extend(unit_vectors([vector], 1, None))
    return found
