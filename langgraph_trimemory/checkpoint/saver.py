"""LangGraph's checkpointer contract, on top of the rows of a thread."""

from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.asynchronous import DATABASE_THREADS, in_thread, to_thread
from langgraph_trimemory.checkpoint import rows, tables, upkeep
from langgraph_trimemory.checkpoint.plans import Waiting
from langgraph_trimemory.checkpoint.threads import Thread, Threads
from langgraph_trimemory.db import Target, Transaction
from langgraph_trimemory.db.driver import Condition
from langgraph_trimemory.db.drop_in import DropIn
from langgraph_trimemory.errors import InvalidInputError

_LISTED = 500  # checkpoints whose keys `list` reads at a time


class _Parent(dict[str, Any]):
    """A `parent_config`. Unlike the same config from elsewhere, it also finds a checkpoint that pruning has hidden.

    LangGraph's server rebuilds a `DeltaChannel` by following these with `aget_tuple`, and needs the hidden ones.
    """


class TriMemorySaver(DropIn, BaseCheckpointSaver[Any]):
    """A checkpointer whose storage grows in line with the conversation. It serves sync and async graphs.

    `conn` is a SQLite path, ":memory:", a postgresql:// URL, a `sqlite3` connection, or a psycopg connection or
    pool. Any number of threads and processes may share the database.
    """

    def __init__(self, conn: Target, *, serde: SerializerProtocol | None = None) -> None:
        DropIn.__init__(self, conn)
        BaseCheckpointSaver.__init__(self, serde=serde)
        self._threads = Threads(self._db)
        self._clones: dict[object, BaseCheckpointSaver[Any]] = {}

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._load(*_address(config), hidden_too=isinstance(config, _Parent))

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """Newest first. No transaction is open between two results, so the loop may use the saver."""
        found = (self._load(*address) for address in self._addresses(config, filter, before))
        yield from islice((saved for saved in found if saved), None if limit is None else max(limit, 0))

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        listed = self.list(config, filter=filter, before=before, limit=limit)
        while saved := await to_thread(next, listed, None):
            yield saved

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        self._save_checkpoint(config, checkpoint, metadata, new_versions)
        return config_of(config, checkpoint)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self._save_writes(config, writes, task_id, task_path)

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        thread_id, ns, checkpoint_id = _address(config)
        with self._db.read() as tx:
            if not (found := tables.find(tx.all, thread_id, ns, checkpoint_id)):
                return {channel: {"writes": []} for channel in channels}
            with self._threads.reading(tx, thread_id, found.thread, self.serde) as thread:
                return rows.read_history(tx, thread, ns, found.parent_id, channels)

    def delete_thread(self, thread_id: str) -> None:
        self.prune([thread_id], strategy="delete")

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        with self._db.write() as tx:
            upkeep.delete_runs(tx, _keys(run_ids, "run_ids"))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Copy the whole history to a thread that has none."""
        with self._db.write() as tx:
            upkeep.copy(tx, str(source_thread_id), str(target_thread_id))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """Keep each namespace's latest checkpoint, or with "delete", nothing. Unused items are freed."""
        if strategy not in ("keep_latest", "delete", "delete_all"):
            raise InvalidInputError(f"strategy must be 'keep_latest' or 'delete', not {strategy!r}.")
        with self._db.write() as tx:
            for thread_id in _keys(thread_ids, "thread_ids"):
                (upkeep.keep_latest if strategy == "keep_latest" else upkeep.delete)(tx, thread_id)

    def get_next_version(self, current: str | int | float | None, channel: None) -> str | int | float:
        """Strings that sort with those of LangGraph's savers, so that an imported thread can go on."""
        if isinstance(current, int | float):
            return current + 1
        return f"{int((current or '0').partition('.')[0]) + 1:032}"

    def with_allowlist(self, extra_allowlist: Collection[tuple[str, ...]]) -> BaseCheckpointSaver[Any]:
        # A graph asks on every run, and a new serializer each time would make every turn a cold one.
        key = (self.serde, frozenset(extra_allowlist))
        if key not in self._clones:
            self._clones[key] = super().with_allowlist(extra_allowlist)
        return self._clones[key]

    # A type checker holds an assigned function to the base class's `self`, unlike a method.
    aget_tuple = in_thread(get_tuple, DATABASE_THREADS)  # type: ignore[arg-type]
    aput = in_thread(put, DATABASE_THREADS)  # type: ignore[arg-type]
    aput_writes = in_thread(put_writes, DATABASE_THREADS)  # type: ignore[arg-type]
    aget_delta_channel_history = in_thread(get_delta_channel_history)  # type: ignore[arg-type]
    adelete_thread = in_thread(delete_thread)  # type: ignore[arg-type]
    adelete_for_runs = in_thread(delete_for_runs)  # type: ignore[arg-type]
    acopy_thread = in_thread(copy_thread)  # type: ignore[arg-type]
    aprune = in_thread(prune)  # type: ignore[arg-type]

    def _save_checkpoint(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
        only_if: Condition | None = None,
    ) -> bool:
        """Do as `put`, and return whether it was done. With a condition, it is done in one statement or not at all."""
        thread_id, ns, parent_id = _address(config)
        key = (ns, checkpoint["id"])
        metadata = get_checkpoint_metadata(config, metadata)

        def change(tx: Transaction, thread: Thread) -> None:
            rows.write_checkpoint(tx, thread, key, parent_id, checkpoint, metadata, new_versions)

        return self._threads.write(thread_id, self.serde, Waiting(key, change, only_if))

    def _save_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str,
        only_if: Condition | None = None,
    ) -> bool:
        """Do as `put_writes`, and return whether it was done."""
        thread_id, ns, checkpoint_id = _address(config)
        if checkpoint_id is None:
            raise InvalidInputError("put_writes needs a `checkpoint_id` in the config's `configurable`.")
        numbered = [
            rows.Write(task_path, task_id, WRITES_IDX_MAP.get(channel, index), channel, value)
            for index, (channel, value) in enumerate(writes)
        ]
        key = (ns, checkpoint_id)

        def change(tx: Transaction, thread: Thread) -> None:
            rows.write_writes(tx, thread, key, numbered)

        # Only a graph's task has a path. No checkpoint follows its error or its interrupt.
        expects_checkpoint = bool(task_path) and all(write.idx >= 0 for write in numbered)
        return self._threads.write(thread_id, self.serde, Waiting((key, task_id), change, only_if, expects_checkpoint))

    def _load(self, thread_id: str, ns: str, name: str | None, *, hidden_too: bool = False) -> CheckpointTuple | None:
        if self._threads.is_cached(thread_id, self.serde):
            found = tables.find(self._db.query, thread_id, ns, name, hidden_too=hidden_too)
            if found is None:
                return None
            read = partial(_read, thread_id, ns, found)
            if not found.has_writes and (
                saved := self._threads.read_from_cache(thread_id, found.thread, self.serde, read)
            ):
                return saved
        with self._db.read() as tx:
            found = tables.find(tx.all, thread_id, ns, name, hidden_too=hidden_too)
            if found is None:
                return None
            with self._threads.reading(tx, thread_id, found.thread, self.serde) as thread:
                return _read(thread_id, ns, found, tx, thread)

    def _addresses(
        self, config: RunnableConfig | None, wanted: dict[str, Any] | None, before: RunnableConfig | None
    ) -> Iterator[tuple[str, str, str]]:
        given = (config or {}).get("configurable") or {}
        conditions = {
            "thread_id = ?": given.get("thread_id"),
            "checkpoint_ns = ?": given.get("checkpoint_ns"),
            "checkpoint_id = ?": given.get("checkpoint_id") or None,
            "checkpoint_id < ?": ((before or {}).get("configurable") or {}).get("checkpoint_id") or None,
        }
        stated = {condition: str(value) for condition, value in conditions.items() if value is not None}
        last = None
        while True:
            with self._db.read() as tx:
                page = tables.page(tx, stated, last, _LISTED)
            for name, thread_id, ns, body in page:
                metadata = rows.read_body(self.serde, body)[1] if wanted else {}
                if all(metadata.get(key) == value for key, value in (wanted or {}).items()):
                    yield thread_id, ns, name
            if len(page) < _LISTED:
                return
            last = page[-1]


def _read(thread_id: str, ns: str, found: tables.Found, tx: Transaction, thread: Thread) -> CheckpointTuple:
    thread.items.continue_after(found.highest_item)
    checkpoint, metadata = rows.read_checkpoint(tx, thread, (ns, found.name), found.layout, found.body)
    writes = rows.read_writes(tx, thread, ns, {found.name: None})[found.name] if found.has_writes else []
    parent = cast(RunnableConfig, _Parent(_config(thread_id, ns, found.parent_id))) if found.parent_id else None
    return CheckpointTuple(_config(thread_id, ns, found.name), checkpoint, metadata, parent, writes)


def thread_of(config: RunnableConfig) -> str:
    thread_id = (config.get("configurable") or {}).get("thread_id")
    if thread_id is None:
        raise InvalidInputError('A checkpointer needs a thread: pass {"configurable": {"thread_id": ...}}.')
    return str(thread_id)


def config_of(parent: RunnableConfig, checkpoint: Checkpoint) -> RunnableConfig:
    """Return the config of a checkpoint that was saved under this one."""
    thread_id, ns, _ = _address(parent)
    return _config(thread_id, ns, checkpoint["id"])


def _address(config: RunnableConfig) -> tuple[str, str, str | None]:
    """The thread, the namespace and the checkpoint."""
    thread_id = thread_of(config)
    ns, name = (config["configurable"].get(key) for key in ("checkpoint_ns", "checkpoint_id"))
    return thread_id, ns or "", str(name) if name else None


def _config(thread_id: str, ns: str, name: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": ns, "checkpoint_id": name}}


def _keys(ids: Iterable[object], name: str) -> Sequence[str]:
    """Sorted, so that two callers take their locks in one order."""
    if isinstance(ids, str):
        raise InvalidInputError(f"{name} must be a list, not one string. Pass [{ids!r}].")
    return sorted({str(each) for each in ids})
