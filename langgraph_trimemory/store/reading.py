"""The store's reads: by key, by time, by keywords, by meaning, and the list of namespaces."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from langgraph.store.base import ListNamespacesOp, MatchCondition

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.store import records, tables
from langgraph_trimemory.store.filters import Filter
from langgraph_trimemory.store.records import Address, Bounds, Row, Vector
from langgraph_trimemory.store.vectors import Matrices
from langgraph_trimemory.text import bm25
from langgraph_trimemory.text.keywords import keywords, stored_forms

Hit = tuple[Row, float | None]

_QUERY_TERMS = 64
_MOST_PROBED = 2000  # of the nearest vectors, before a filter is run over everything instead


def by_time(tx: Transaction, bounds: Bounds, wanted: Filter, count: int) -> list[Hit]:
    """The most recently updated first."""
    return [(row, None) for row in islice(_scan(tx, bounds, wanted, min(count, 1 << 30)), count)]


def by_keywords(tx: Transaction, bounds: Bounds, wanted: Filter, count: int, query: str) -> list[Hit]:
    """The items that share a keyword with the query, ranked by BM25."""
    forms = dict.fromkeys(form for term in keywords(query) for form in stored_forms(term))
    terms = [f" {form} " for form in forms][:_QUERY_TERMS]
    if not terms:
        return []
    total, usual, candidates = tables.with_terms(tx, bounds, terms)
    lengths = np.array([len(row[2]) for row in candidates]) / usual
    scores = np.zeros(len(candidates))
    for term in terms:
        scores += bm25.term_scores([row[2].count(term) for row in candidates], lengths, total)
    ranked = sorted(zip((-scores).tolist(), (row[:2] for row in candidates), strict=True))
    return list(islice(_hits(tx, ranked, wanted, count), count))


def by_meaning(
    tx: Transaction, bounds: Bounds, wanted: Filter, count: int, matrices: Matrices, query: Vector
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
    found = map(records.labels, tables.namespaces(tx, records.bounds(prefix[: [*prefix, "*"].index("*")])))
    listed = {labels[: op.max_depth] for labels in found if all(_fits(labels, each) for each in conditions)}
    return sorted(listed)[op.offset : op.offset + op.limit]


def _fits(labels: tuple[str, ...], condition: MatchCondition) -> bool:
    kind, pattern = condition
    if kind not in ("prefix", "suffix"):
        raise InvalidInputError(f"A match_type is 'prefix' or 'suffix', not {kind!r}.")
    part = labels[: len(pattern)] if kind == "prefix" else labels[len(labels) - len(pattern) :]
    return len(labels) >= len(pattern) and all(p in ("*", label) for p, label in zip(pattern, part, strict=True))


def _scan(tx: Transaction, bounds: Bounds, wanted: Filter, expected: int) -> Iterator[Row]:
    """The rows that pass the filter, newest first, read in pages that grow."""
    now = records.now()
    offset, size = 0, max(expected, 256) if wanted else expected
    while True:
        page = tables.newest(tx, bounds, wanted.required, now, size, offset)
        yield from filter(wanted.accepts, page)
        if len(page) < size:
            return
        offset, size = offset + size, 8 * size


def _hits(tx: Transaction, ranked: list[tuple[float, Address]], wanted: Filter, count: int) -> Iterator[Hit]:
    """Each live item that passes the filter, once, in the order of its negated score."""
    best: dict[Address, float] = {}
    for negated, address in ranked:
        best.setdefault(address, -negated)
    for batch in batches(list(best), max(count, 200) if wanted else count):
        rows = tables.by_key(tx, batch)
        yield from ((rows[at], best[at]) for at in batch if at in rows and wanted.accepts(rows[at]))
