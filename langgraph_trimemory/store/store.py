"""LangGraph's store contract. Texts are embedded before the transaction begins, so no lock waits on a model."""

import asyncio
from collections.abc import Iterable, Sequence

from langgraph.store.base import (
    BaseStore,
    GetOp,
    IndexConfig,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchOp,
    TTLConfig,
    ensure_embeddings,
    validate_op_namespace,
)

from langgraph_trimemory.asynchronous import to_thread
from langgraph_trimemory.db import Target, Transaction
from langgraph_trimemory.db.drop_in import Done, DropIn
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.store import reading, records, tables, writing
from langgraph_trimemory.store.filters import Filter
from langgraph_trimemory.store.records import Address, Vector
from langgraph_trimemory.store.sweeper import Sweeper
from langgraph_trimemory.store.vectors import VectorCache, unit_vectors

_SWEEP_MINUTES = 5


class _Batch:
    """Checked operations, and the texts that they need embedded."""

    def __init__(self, ops: Iterable[Op], fields: Sequence[str]) -> None:
        self.ops = list(ops)
        for op in self.ops:
            _check(op)
        prepared = (writing.prepare(op, fields) for op in self.ops if isinstance(op, PutOp))
        self.puts = list({put.address: put for put in prepared}.values())
        self.texts = list(dict.fromkeys(text for put in self.puts for text in put.texts))
        self.queries = list({op.query for op in self.ops if isinstance(op, SearchOp) and op.query})


class TriMemoryStore(DropIn, BaseStore):
    """A store with filters, expiry, keyword search and exact vector search. It serves sync and async graphs.

    `conn` is what `TriMemorySaver` takes, and `index` and `ttl` are LangGraph's. A batch is all or nothing.
    As in LangGraph's stores, its reads see the items as they were before its puts.
    """

    supports_ttl = True

    def __init__(self, conn: Target, *, index: IndexConfig | None = None, ttl: TTLConfig | None = None) -> None:
        if index and "embed" not in index:
            raise InvalidInputError("`index` needs `embed`. Leave `index` out to search by keywords.")
        self.index_config, self.ttl_config = index, ttl
        self.embeddings = ensure_embeddings(index["embed"]) if index else None
        fields = (index or {}).get("fields") or ["$"]
        self._fields = [fields] if isinstance(fields, str) else fields
        self._vectors = VectorCache()
        self._sweeper: Sweeper | None = None
        super().__init__(conn)
        if ttl and ttl.get("sweep_interval_minutes"):
            self.start_ttl_sweeper()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        batch = _Batch(ops, self._fields)
        embedded: list[list[float]] = []
        if self.embeddings:
            embedded.extend(self.embeddings.embed_documents(batch.texts) if batch.texts else [])
            embedded += [self.embeddings.embed_query(query) for query in batch.queries]
        return self._run(batch, embedded)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        batch = await to_thread(_Batch, ops, self._fields)
        embedded: list[list[float]] = []
        if self.embeddings:
            embedded.extend(await self.embeddings.aembed_documents(batch.texts) if batch.texts else [])
            embedded += await asyncio.gather(*map(self.embeddings.aembed_query, batch.queries))
        return await to_thread(self._run, batch, embedded)

    def sweep_ttl(self) -> Done:
        """Delete the expired items, which no read shows in any case. Returns their number."""
        with self._db.write() as tx:
            return Done(tables.delete_expired(tx))

    def start_ttl_sweeper(self, sweep_interval_minutes: float | None = None) -> Done:
        """Sweep in the background. A store whose `ttl` gives an interval does so from the start."""
        minutes = sweep_interval_minutes or (self.ttl_config or {}).get("sweep_interval_minutes")
        self.stop_ttl_sweeper()
        self._sweeper = Sweeper(self.sweep_ttl, minutes or _SWEEP_MINUTES)
        return Done(True)

    def stop_ttl_sweeper(self, timeout: float | None = None) -> Done:
        """True once the sweeper has ended, and false if it is still at work after `timeout` seconds."""
        return Done(self._sweeper is None or self._sweeper.stop(timeout))

    def close(self) -> None:
        self.stop_ttl_sweeper()
        super().close()

    def _run(self, batch: _Batch, embedded: list[list[float]]) -> list[Result]:
        queries = {}
        if self.index_config:
            count = len(batch.texts)
            vectors = unit_vectors(embedded, count + len(batch.queries), self.index_config.get("dims"))
            by_text = dict(zip(batch.texts, vectors[:count], strict=True))
            queries = dict(zip(batch.queries, vectors[count:], strict=True))
            for put in batch.puts:
                put.vectors = [by_text[text] for text in dict.fromkeys(put.texts)]
        results: list[Result] = [None] * len(batch.ops)
        touched: set[Address] = set()
        if not all(isinstance(op, PutOp) for op in batch.ops):
            with self._db.read() as tx:
                results = [self._read(tx, op, queries, touched) for op in batch.ops]
        if touched:
            with self._db.write() as tx:
                tables.refresh(tx, touched)
        if batch.puts:
            with self._db.write() as tx:
                tables.apply(tx, batch.puts)
        return results

    def _read(self, tx: Transaction, op: Op, queries: dict[str, Vector], touched: set[Address]) -> Result:
        """Adds to `touched` the items whose time to live this read starts again."""
        if isinstance(op, PutOp):
            return None
        if isinstance(op, ListNamespacesOp):
            return reading.namespaces(tx, op)
        if isinstance(op, GetOp):
            rows = tables.by_key(tx, [(records.path(op.namespace), str(op.key))])
            hits: list[reading.Hit] = [(row, None) for row in rows.values()]
        else:
            hits = self._search(tx, op, queries)[op.offset :]
        touched.update(row[:2] for row, _ in hits if op.refresh_ttl and row.ttl is not None)
        items = [row.item(score) for row, score in hits]
        if isinstance(op, SearchOp):
            return items
        fields = ("namespace", "key", "value", "created_at", "updated_at")
        return Item(**{name: getattr(items[0], name) for name in fields}) if items else None

    def _search(self, tx: Transaction, op: SearchOp, queries: dict[str, Vector]) -> list[reading.Hit]:
        scope = (tx, records.bounds(op.namespace_prefix), Filter(op.filter), op.offset + op.limit)
        if not op.limit:
            return []
        if not op.query:
            return reading.by_time(*scope)
        if op.query not in queries:
            return reading.by_keywords(*scope, op.query)
        query = queries[op.query]
        return reading.by_meaning(*scope, self._vectors.under(tx, scope[1], len(query)), query)


def _check(op: Op) -> None:
    if not isinstance(op, GetOp | SearchOp | PutOp | ListNamespacesOp):
        raise InvalidInputError(f"A batch holds store operations, not a {type(op).__name__}.")
    if isinstance(op[0], str):
        raise InvalidInputError(f"A namespace is a tuple of labels, not a string. Pass ({op[0]!r},).")
    validate_op_namespace(op)
    if isinstance(op, SearchOp | ListNamespacesOp):
        for name, value in (("limit", op.limit), ("offset", op.offset)):
            if not isinstance(value, int) or value < 0:
                raise InvalidInputError(f"{name} must be a whole number, 0 or more, not {value!r}.")
