"""The checkpointer of a `TriMemory`: it keeps each thread to its owner, and records the runs that fail."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata, CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import ERROR

from langgraph_trimemory.checkpoint.saver import TriMemorySaver, thread_of
from langgraph_trimemory.db import Database
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.identity import resolve_user, running_thread
from langgraph_trimemory.memory.owners import Owners
from langgraph_trimemory.memory.sessions.failures import Failures


class OwnedSaver(TriMemorySaver):
    def __init__(self, db: Database, serde: SerializerProtocol | None, owners: Owners, failures: Failures) -> None:
        super().__init__(db, serde=serde)
        self._owners = owners
        self._failures = failures
        self._early_errors: Lru[Sequence[BaseException]] = Lru(1000)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        thread, user = thread_of(config), resolve_user(config)
        saved = super().get_tuple(config)
        # Looking at an empty thread leaves no trace. The run's first write claims it.
        owner = self._owners.claim(thread, user) if saved else self._owners.check(thread, user)
        if running_thread() != thread:  # a run starts by reading its thread
            self._owners.runs.put(thread, self._owners.guard(owner))
        return saved

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """With a user and no thread, the checkpoints of that user's threads."""
        user = resolve_user(config)
        if config and user and config.get("configurable", {}).get("thread_id") is not None:
            self._owners.check(thread_of(config), user)
        elif user:
            listed = super().list(config, filter=filter, before=before)
            return islice((each for each in listed if self._owners.owner(thread_of(each.config)) == user), limit)
        return super().list(config, filter=filter, before=before, limit=limit)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        with self._as_owner(config):
            saved = super().put(config, checkpoint, metadata, new_versions)
            for error in self._early_errors.pop(checkpoint["id"]) or ():
                self._record(config, checkpoint, error)
            return saved

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        with self._as_owner(config):
            super().put_writes(config, writes, task_id, task_path)
            for error in (value for channel, value in writes if channel == ERROR):
                if saved := super().get_tuple(config):
                    self._record(config, saved.checkpoint, error)
                else:  # the checkpoint with the run's messages is still on its way
                    name = config["configurable"]["checkpoint_id"]
                    self._early_errors.put(name, [*(self._early_errors.get(name) or ()), error])

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """The copy has the owner of the original."""
        with self._owners.locked(str(source_thread_id)) as source:
            self._owners.claim(str(target_thread_id), source.owner)
            super().copy_thread(source_thread_id, target_thread_id)

    def latest_state(self, thread_id: str) -> dict[str, Any] | None:
        """The values of the thread's latest checkpoint. Unlike `get_tuple`, this claims nothing and starts no run."""
        saved = super().get_tuple({"configurable": {"thread_id": thread_id}})
        return saved.checkpoint["channel_values"] if saved else None

    def drop_cached(self) -> None:
        self._threads.cache.clear()

    @contextmanager
    def _as_owner(self, config: RunnableConfig) -> Iterator[None]:
        thread = thread_of(config)
        guard = self._owners.runs.get(thread)
        with guard or nullcontext(), self._owners.writing_thread(thread, resolve_user(config)) as locked:
            yield
            if locked.owner and not (guard and guard.user_id):
                self._owners.runs.put(thread, self._owners.guard(locked.owner))

    def _record(self, config: RunnableConfig, checkpoint: Checkpoint, error: BaseException) -> None:
        held = checkpoint["channel_values"].get("messages")
        messages = [each for each in held if isinstance(each, BaseMessage)] if isinstance(held, Sequence) else []
        run_id = (config.get("metadata") or {}).get("run_id")
        self._failures.record_once(thread_of(config), error, messages, resolve_user(config), run_id)
