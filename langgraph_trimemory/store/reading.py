"""The store's reads: by key, by time, by keywords, by meaning, and the list of namespaces."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from langgraph.store.base import ListNamespacesOp, MatchCondition

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.store import records
from langgraph_trimemory.store.filters import Filter
from langgraph_trimemory.store.records import COLUMNS, LIVE, UNDER, Row
from langgraph_trimemory.store.vectors import Address, Matrices, Vector
from langgraph_trimemory.text.keywords import keywords

Hit = tuple[Row, float | None]

_QUERY_TERMS = 64
_SATURATION, _LENGTH_SHARE = 1.2, 0.75  # BM25's k1 and b
_MOST_PROBED = 2000  # of the nearest vectors, before a filter is run over everything instead


def by_key(tx: Transaction, addresses: Iterable[Address]) -> dict[Address, Row]:
    return {
        row[:2]: Row(*row)
        for namespace, keys in records.by_namespace(addresses).items()
        for batch in batches(keys)
        for row in tx.all(
            f"SELECT {COLUMNS} FROM trimemory_store WHERE namespace = ? AND key IN ({marks(batch)}) AND {LIVE}",
            (namespace, *batch, records.now()),
        )
    }


def by_time(tx: Transaction, bounds: tuple[str, str], wanted: Filter, count: int) -> list[Hit]:
    """The most recently updated first."""
    return [(row, None) for row in islice(_scan(tx, bounds, wanted, min(count, 1 << 30)), count)]


def by_keywords(tx: Transaction, bounds: tuple[str, str], wanted: Filter, count: int, query: str) -> list[Hit]:
    """The items that share a keyword with the query, ranked by BM25."""
    terms = [f" {term} " for term in dict.fromkeys(keywords(query))][:_QUERY_TERMS]
    if not terms:
        return []
    where, params = f"FROM trimemory_store WHERE {UNDER} AND {LIVE}", (*bounds, records.now())
    [(total, usual)] = tx.all(f"SELECT COUNT(terms), AVG(LENGTH(terms)) {where}", params)
    candidates = tx.all(
        f"SELECT namespace, key, terms {where} AND ({' OR '.join(['terms LIKE ?'] * len(terms))})",
        (*params, *(f"%{term}%" for term in terms)),
    )
    scores = np.zeros(len(candidates))
    lengths = np.array([len(row[2]) for row in candidates]) / float(usual or 1)
    damping = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * lengths)
    for term in terms:
        counts = np.array([row[2].count(term) for row in candidates])
        holders = np.count_nonzero(counts)
        scores += math.log1p((total - holders + 0.5) / (holders + 0.5)) * counts / (counts + damping)
    ranked = sorted(zip((-scores).tolist(), (row[:2] for row in candidates), strict=True))
    return list(islice(_hits(tx, ranked, wanted, count), count))


def by_meaning(
    tx: Transaction, bounds: tuple[str, str], wanted: Filter, count: int, matrices: Matrices, query: Vector
) -> list[Hit]:
    """The items that have a vector, ranked by their best cosine. The search is exact."""
    scores = matrices.scores(query)
    probed = 2 * count
    while len(scores):
        everything = probed >= len(scores)
        # All that tie with the last one come too, so that pages never overlap.
        least = -2 if everything else max(np.partition(scores, -probed)[-probed], -2)
        nearest = np.flatnonzero(scores >= least)
        if wanted and probed > _MOST_PROBED:
            passed = {row[:2] for row in _scan(tx, bounds, wanted, 1 << 30)}
            nearest = np.flatnonzero((scores > -2) & np.array([owner in passed for owner in matrices.owners]))
            everything = True
        ranked = sorted(zip((-scores[nearest]).tolist(), map(matrices.owners.__getitem__, nearest), strict=True))
        hits = list(islice(_hits(tx, ranked, wanted, count), count))
        if everything or len(hits) == count:
            return hits
        probed *= 8
    return []


def namespaces(tx: Transaction, op: ListNamespacesOp) -> list[tuple[str, ...]]:
    conditions = op.match_conditions or ()
    prefix = next((list(each.path) for each in conditions if each.match_type == "prefix"), [])
    rows = tx.all(
        f"SELECT namespace FROM trimemory_namespaces AS known WHERE {UNDER} AND EXISTS "
        f"(SELECT 1 FROM trimemory_store WHERE namespace = known.namespace AND {LIVE})",
        (*records.bounds(prefix[: [*prefix, "*"].index("*")]), records.now()),
    )
    found = (records.labels(namespace) for (namespace,) in rows)
    listed = {labels[: op.max_depth] for labels in found if all(_fits(labels, each) for each in conditions)}
    return sorted(listed)[op.offset : op.offset + op.limit]


def _fits(labels: tuple[str, ...], condition: MatchCondition) -> bool:
    kind, pattern = condition
    if kind not in ("prefix", "suffix"):
        raise InvalidInputError(f"A match_type is 'prefix' or 'suffix', not {kind!r}.")
    part = labels[: len(pattern)] if kind == "prefix" else labels[len(labels) - len(pattern) :]
    return len(labels) >= len(pattern) and all(p in ("*", label) for p, label in zip(pattern, part, strict=True))


def _scan(tx: Transaction, bounds: tuple[str, str], wanted: Filter, expected: int) -> Iterator[Row]:
    """The rows that pass the filter, newest first, read in pages that grow."""
    sql = f"SELECT {COLUMNS} FROM trimemory_store WHERE {UNDER} AND {LIVE}{wanted.sql}"
    params = (*bounds, records.now(), *wanted.params)
    offset, size = 0, max(expected, 256) if wanted else expected
    while True:
        page = tx.all(f"{sql} ORDER BY updated_at DESC, namespace, key LIMIT ? OFFSET ?", (*params, size, offset))
        yield from filter(wanted.accepts, map(Row._make, page))
        if len(page) < size:
            return
        offset, size = offset + size, 8 * size


def _hits(tx: Transaction, ranked: list[tuple[float, Address]], wanted: Filter, count: int) -> Iterator[Hit]:
    """Each live item that passes the filter, once, in the order of its negated score."""
    best: dict[Address, float] = {}
    for negated, address in ranked:
        best.setdefault(address, -negated)
    for batch in batches(list(best), max(count, 200) if wanted else count):
        rows = by_key(tx, batch)
        yield from ((rows[at], best[at]) for at in batch if at in rows and wanted.accepts(rows[at]))
