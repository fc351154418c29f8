"""The checkpointer of a `TriMemory`.

It keeps each thread to its owner, stores no message that was deleted, tells the log of what a graph has undone, and
records the runs that fail.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime
from itertools import islice
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata, CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import ERROR

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.checkpoint.saver import TriMemorySaver, config_of, thread_of
from langgraph_trimemory.compat.server import is_ending_stateless_run
from langgraph_trimemory.db import Database
from langgraph_trimemory.db.driver import Condition
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.authentication import Authentication
from langgraph_trimemory.memory.identity import Space, current_run, named_space, optional_identifier, run_of, setting
from langgraph_trimemory.memory.log.failures import Failures
from langgraph_trimemory.memory.log.incognito import mark_incognito
from langgraph_trimemory.memory.log.redaction import Redaction
from langgraph_trimemory.memory.log.tombstones import Tombstones
from langgraph_trimemory.memory.log.withheld import Withheld
from langgraph_trimemory.memory.owners import Owners, OwnershipError, threads_of
from langgraph_trimemory.memory.undoing import MESSAGES, Undoing, is_final, messages_in


class OwnedSaver(TriMemorySaver):
    """A `TriMemorySaver` whose threads are those of the log."""

    def __init__(
        self,
        db: Database,
        serde: SerializerProtocol | None,
        authentication: Authentication,
        owners: Owners,
        failures: Failures,
        tombstones: Tombstones,
        withheld: Withheld,
        undoing: Undoing,
    ) -> None:
        super().__init__(db, serde=serde)
        self.delete_conversation: Callable[[str], None] | None = None  # `TriMemory` sets it
        self._authentication = authentication
        self._user_of = authentication.user_of_checkpoint
        self._owners = owners
        self._withheld = withheld
        self._failures = failures
        self._tombstones = tombstones
        self._undoing = undoing
        self._early_errors: Lru[Sequence[BaseException]] = erasable(Lru(1000))
        erasable(self._threads.cache)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        run, user = run_of(config), self._user_of(config)
        saved = super().get_tuple(config)
        # Looking at an empty thread leaves no trace. The run's first write claims it.
        if space := named_space(config):
            self._owners.audience(user, run.thread_id, space)
            if saved:
                self._owners.share(run.thread_id, user, space)
        if current_run() == run:
            (self._owners.claim if saved else self._owners.check)(run.thread_id, user)
        else:  # a run starts by reading its thread
            self._owners.begin_run(run, user, claims=saved is not None)
            if run.control:
                is_latest = not config["configurable"].get("checkpoint_id")
                self._undoing.note_start(run, saved.checkpoint if saved and is_latest else None)
        if saved and _is_root(config):
            self._undoing.note(run.thread_id, saved.checkpoint)
        return saved

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """List the checkpoints as any saver does. With a user and no thread, they are those of that user's threads.

        It is a generator, so that `alist` reads nothing on the event loop.
        """
        user = self._user_of(config)
        if config and user and config.get("configurable", {}).get("thread_id") is not None:
            self._owners.check(thread_of(config), user)
        elif config and user:
            listed = self._list_of_user(user, config, filter, before)
            yield from islice(listed, None if limit is None else max(limit, 0))
            return
        yield from super().list(config, filter=filter, before=before, limit=limit)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        condition = self._condition_for(config)
        if condition and self._save_checkpoint(config, checkpoint, metadata, new_versions, condition):
            with self._owners.runs.get(run_of(config)) or nullcontext():
                return self._after_saving(config, checkpoint, metadata)
        with self._as_owner(config) as redaction:
            if metadata.get("source") == "loop" and _is_incognito(config):
                self._withhold(config, checkpoint["channel_values"].get(MESSAGES))
            if redaction:
                checkpoint = {**checkpoint, "channel_values": redaction(checkpoint["channel_values"])}
            self._save_checkpoint(config, checkpoint, metadata, new_versions)
            saved = self._after_saving(config, checkpoint, metadata)
            if metadata.get("source") == "update" or is_final(checkpoint):
                self._log_unanswered(saved, config)
            return saved

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        errors = [value for channel, value in writes if channel == ERROR]
        condition = self._condition_for(config)
        if condition and not errors and self._save_writes(config, writes, task_id, task_path, condition):
            return
        with self._as_owner(config) as redaction:
            if _is_incognito(config):  # a DeltaChannel stores nothing but its writes
                self._withhold(config, dict(writes).get(MESSAGES))
            stored = [(channel, redaction(value)) for channel, value in writes] if redaction else writes
            self._save_writes(config, stored, task_id, task_path)
            for error in errors:
                if saved := super().get_tuple(config):
                    self._record(config, saved.checkpoint, error)
                    self._log_unanswered(saved.config, config)
                else:  # the checkpoint with the run's messages is still on its way
                    name = config["configurable"]["checkpoint_id"]
                    waiting = [*(self._early_errors.get(name) or ()), error]
                    self._early_errors.put(name, waiting, owner=thread_of(config))

    def delete_thread(self, thread_id: str) -> None:
        """Delete the checkpoints. LangGraph's server has no other way to delete a thread, so for it the rest goes too.

        The server also deletes the thread of each stateless run. Nobody has asked for that to be forgotten.
        """
        is_asked_for = self._authentication.is_for_server and not is_ending_stateless_run(str(thread_id))
        if is_asked_for and self.delete_conversation:
            self.delete_conversation(str(thread_id))
        else:
            super().delete_thread(thread_id)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Copy a thread. The copy has the owner of the original."""
        with self._owners.locked(str(source_thread_id)) as source:
            owner = self._owners.claim(str(target_thread_id), source.owner)
            if source.owner and owner != source.owner:
                raise OwnershipError(f"Thread {target_thread_id!r} is shared, so no private thread is copied into it.")
            super().copy_thread(source_thread_id, target_thread_id)

    def latest(self, thread_id: str, namespace: str = "") -> CheckpointTuple | None:
        """Return the newest checkpoint. Unlike `get_tuple`, this claims nothing and starts no run."""
        return super().get_tuple({"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace}})

    def latest_state(self, thread_id: str) -> dict[str, Any] | None:
        saved = self.latest(thread_id)
        return saved.checkpoint["channel_values"] if saved else None

    def messages_as_of(self, thread_id: str, moment: datetime) -> Sequence[BaseMessage]:
        """Return the messages of the last checkpoint before that moment."""
        thread = RunnableConfig(configurable={"thread_id": thread_id, "checkpoint_ns": ""})
        before = RunnableConfig(configurable={"checkpoint_id": _first_id_at(moment)})
        for saved in super().list(thread, before=before, limit=1):
            if datetime.fromisoformat(saved.checkpoint["ts"]) < moment:
                return self._messages(saved)
        return []

    def _condition_for(self, config: RunnableConfig) -> Condition | None:
        """Return what lets a run save without its user's lock: the thread is still theirs, and has lost nothing.

        A removal or an erasure changes the stamp of the thread's checkpoints, so it either sees the write or stops it.
        """
        run = run_of(config)
        guard = self._owners.runs.get(run)
        if run.control is None or guard is None or _is_incognito(config):
            return None
        return self._owners.undisturbed.get(run) if self._user_of(config) in (None, guard.user_id) else None

    def _after_saving(
        self, parent: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata
    ) -> RunnableConfig:
        """Tell the log of a checkpoint that was just saved, and return its config."""
        saved = config_of(parent, checkpoint)
        for error in self._early_errors.pop(checkpoint["id"]) or ():
            self._record(parent, checkpoint, error)
        if _is_root(parent):
            self._follow(parent, saved, checkpoint, metadata)
        return saved

    @contextmanager
    def _as_owner(self, config: RunnableConfig) -> Iterator[Redaction | None]:
        """Lock the thread for its owner. Yield what takes its removed messages out of a value, if it has any."""
        run = run_of(config)
        guard = self._owners.runs.get(run)
        self._owners.share(thread_of(config), self._user_of(config), named_space(config))
        with guard or nullcontext(), self._owners.writing_thread(thread_of(config), self._user_of(config)) as locked:
            if locked.removals is not None:
                self._owners.undisturbed.pop(run)
            removed = self._tombstones.of_thread(locked)
            yield Redaction(removed.in_state) if removed else None
            if locked.owner and not (guard and guard.user_id):
                self._owners.runs.put(run, self._owners.guard(locked.owner))

    def _list_of_user(
        self, user: str, config: RunnableConfig, wanted: dict[str, Any] | None, before: RunnableConfig | None
    ) -> Iterator[CheckpointTuple]:
        """The addresses are merged first, so that only the checkpoints which are asked for are loaded."""
        with self._db.read() as tx:
            threads = [thread.thread_id for thread in threads_of(tx, user)]
        configs = [
            RunnableConfig(configurable={**config.get("configurable", {}), "thread_id": name}) for name in threads
        ]
        listed = [self._addresses(each, wanted, before) for each in configs]
        for address in heapq.merge(*listed, key=lambda address: (address[2], *address[:2]), reverse=True):
            if saved := self._load(*address):
                yield saved

    def _follow(
        self, parent: RunnableConfig, saved: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata
    ) -> None:
        thread_id, parent_id = thread_of(parent), parent["configurable"].get("checkpoint_id")
        if metadata.get("source") != "update":
            has_removals = self._owners.undisturbed.get(run_of(parent)) is None
            self._undoing.follow(thread_id, parent_id, checkpoint, has_removals=has_removals)
        elif parent_id and (old := super().get_tuple(parent)) and (new := super().get_tuple(saved)):
            # This covers a DeltaChannel too, whose value a run cannot afford to put together at each step.
            self._undoing.follow_update(thread_id, self._messages(old), self._messages(new))

    def _messages(self, saved: CheckpointTuple) -> Sequence[BaseMessage]:
        values = saved.checkpoint["channel_values"]
        if MESSAGES in values or MESSAGES not in saved.checkpoint["channel_versions"]:
            return messages_in(values.get(MESSAGES))
        history = self.get_delta_channel_history(config=saved.config, channels=[MESSAGES])[MESSAGES]
        return messages_in(history.get("seed"), [value for _, _, value in history["writes"]])

    def _log_unanswered(self, saved: RunnableConfig, config: RunnableConfig) -> None:
        """Log what a member has said that no model has answered. The next call would take it for its own member's."""
        user, thread_id = self._user_of(config), thread_of(config)
        if user and _is_root(config) and not _is_incognito(config) and isinstance(self._owners.owner(thread_id), Space):
            latest = super().get_tuple(saved)
            messages = self._messages(latest) if latest else []
            scope = optional_identifier(setting("memory_scope", config), "memory_scope")
            withheld = self._withheld.find(user, thread_id, messages)
            self._undoing.log_unanswered(thread_id, user, scope, messages, withheld)

    def _withhold(self, config: RunnableConfig, value: object) -> None:
        """Note what the user has just said incognito, since the run may end before any model is called."""
        said = mark_incognito(messages_in(value))
        self._withheld.add(self._user_of(config), thread_of(config), said)

    def _record(self, config: RunnableConfig, checkpoint: Checkpoint, error: BaseException) -> None:
        if not _is_incognito(config):
            user, thread = self._user_of(config), thread_of(config)
            messages = self._withheld.without(user, thread, messages_in(checkpoint["channel_values"].get(MESSAGES)))
            run_id = (config.get("metadata") or {}).get("run_id")
            self._failures.record_once(thread, error, messages, user, run_id)


def _is_incognito(config: RunnableConfig) -> bool:
    """It is for the chat layer to refuse an unclear value. A graph without one may use the name for its own ends."""
    return setting("incognito", config) is True


def _is_root(config: RunnableConfig) -> bool:
    return not config["configurable"].get("checkpoint_ns")


def _first_id_at(moment: datetime) -> str:
    """A checkpoint's id is a version 6 UUID, which starts with its time in units of 100 ns since 1582."""
    ticks = f"{max(int(moment.timestamp() * 10**7) + 0x01B21DD213814000, 0):015x}"
    return f"{ticks[:8]}-{ticks[8:12]}-6{ticks[12:]}"
