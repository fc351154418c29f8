"""`memory.restore`: an export back into a database, which gives its messages and notes new ids."""

from collections import Counter
from collections.abc import Mapping
from secrets import token_hex
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import empty_checkpoint

from langgraph_trimemory.checkpoint.export import restore_checkpoint
from langgraph_trimemory.compat.checkpoints import is_internal_channel
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import members, values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control import tool_calls
from langgraph_trimemory.memory.control.export_format import (
    Export,
    ExportedEntry,
    ExportedThread,
    checking,
    is_message,
    read_export,
    read_message,
)
from langgraph_trimemory.memory.control.user_tables import user_tables
from langgraph_trimemory.memory.derived.projection import Restoration
from langgraph_trimemory.memory.identity import Space, person
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.codec import message_to_json
from langgraph_trimemory.memory.log.failures import FailedRun
from langgraph_trimemory.memory.log.limits import check_limits
from langgraph_trimemory.memory.log.messages import row_id
from langgraph_trimemory.memory.log.standing import decide_standing
from langgraph_trimemory.memory.log.states import MESSAGES
from langgraph_trimemory.memory.log.tombstones import Tombstone

_KINDS = ("threads", "messages", "notes", "profile", "episodes")


def restore(backend: Backend, exported: Mapping[str, Any]) -> dict[str, int]:
    export = read_export(exported)
    with backend.owners.writing(export.owner) as tx:
        restored = _Restoring(backend, export, Restoration(tx, export.owner, dict(exported))).run()
    return {**dict.fromkeys(_KINDS, 0), **+restored}


class _Restoring:
    def __init__(self, backend: Backend, export: Export, restoration: Restoration) -> None:
        self._backend, self._export, self._restoration = backend, export, restoration
        self._tx, self._user_id = restoration.tx, restoration.user_id
        self._rows, self._ids, self._restored = restoration.rows, restoration.ids, restoration.counts

    def run(self) -> Counter[str]:
        export = self._export
        threads = {name: thread for name, thread in export.threads.items() if self._claim_if_new(name)}
        for name in export.threads.keys() - threads.keys():
            for entry in export.threads[name].messages:
                self._restoration.passed_over |= {row_id(entry.id), entry.message.id} - {None}
        # In the order in which they were said across all threads, which recall goes by.
        entries = [(name, entry) for name, thread in threads.items() for entry in thread.messages]
        for name, entry in sorted(entries, key=lambda pair: pair[1].id):
            self._add_message(name, entry)
        for name, thread in threads.items():
            self._finish_thread(name, thread)
        for projection in self._backend.projections:
            with checking():
                projection.restore(self._restoration)
        for source, thread_id, call_id in export.tool_calls:
            if thread_id in threads and source in self._ids:
                tool_calls.add(self._tx, self._user_id, thread_id, call_id, [self._ids[source]])
        for _, entry in entries:
            self._link_to_sources(entry)
        self._add_tables()
        self._add_members()
        return self._restored

    def _claim_if_new(self, thread_id: str) -> bool:
        """A thread that has a history of its own here is left as it is."""
        with self._backend.owners.writing_thread(thread_id, self._user_id) as thread:
            if thread.member or thread.removals is not None or messages.links(thread.tx, thread_id, 0, 1):
                return False
            return not self._backend.failures.of_thread(thread_id) and not self._backend.checkpointer.latest(thread_id)

    def _add_message(self, thread_id: str, entry: ExportedEntry) -> None:
        check_limits(entry.message)
        if entry.parent_id is not None and self._restoration.threads.get(entry.parent_id) != thread_id:
            raise InvalidInputError(f"In the export, message {entry.id} of thread {thread_id!r} has no parent.")
        codec = self._backend.codec
        row = messages.NewRow(
            session_id=thread_id,
            user_id=self._user_id,
            run_id=entry.run_id,
            turn=entry.turn or 0,
            message=codec.dumps(message_to_json(entry.message), strict=False),
            metadata=None if entry.metadata is None else codec.dumps(entry.metadata, strict=False),
            created_at=values.timestamp(entry.created_at),
            parent_id=None if entry.parent_id is None else self._rows[entry.parent_id],
            batch=token_hex(8),
            scope=entry.scope,
        )
        standing = entry.standing or decide_standing(entry.message)
        self._rows[entry.id] = messages.insert(self._tx, row, standing._replace(derived_from=()))
        self._ids[row_id(entry.id)] = row_id(self._rows[entry.id])
        self._restoration.threads[entry.id] = thread_id
        self._restored["messages"] += entry.live

    def _link_to_sources(self, entry: ExportedEntry) -> None:
        """Record what a reply was derived from, by the ids that those messages and notes have here."""
        if entry.standing and entry.standing.derived_from:
            sources = tuple(self._ids[source] for source in entry.standing.derived_from if source in self._ids)
            messages.set_standing(self._tx, self._rows[entry.id], entry.standing._replace(derived_from=sources))

    def _finish_thread(self, thread_id: str, exported: ExportedThread) -> None:
        backend = self._backend
        with backend.owners.locked(thread_id) as thread:
            messages.set_live(thread.tx, [self._rows[each.id] for each in exported.messages if not each.live], False)
            live = [self._rows[each.id] for each in exported.messages if each.live]
            thread.set_tip(max(live, default=None), new_epoch=True)
            for error in exported.errors:
                run = FailedRun.model_construct(session_id=thread_id, user_id=self._user_id, **dict(error))
                backend.failures.restore(thread.tx, run)
        self._add_checkpoints(thread_id, exported)
        if exported.tombstones:
            tombstones = [
                Tombstone(int(key, 16), message_id, self._rows.get(row or 0), reason)
                for key, message_id, row, reason in exported.tombstones
            ]
            with backend.owners.locked(thread_id) as thread:
                backend.log.tombstones.add(thread, tombstones)
        self._restored["threads"] += bool(exported.messages or exported.errors or exported.state is not None)

    def _add_checkpoints(self, thread_id: str, exported: ExportedThread) -> None:
        saver = self._backend.checkpointer
        try:
            for namespace, packed in exported.checkpoints.items():
                restore_checkpoint(saver, thread_id, namespace, packed)
        except (ValueError, TypeError, LookupError) as error:
            raise InvalidInputError(f"In the export, a checkpoint of thread {thread_id!r} is damaged.") from error
        if exported.checkpoints:
            saver.prune([thread_id])
        elif exported.state is not None:
            checkpoint = empty_checkpoint()
            checkpoint["channel_values"] = _state_of(exported)
            version = saver.get_next_version(None, None)
            checkpoint["channel_versions"] = dict.fromkeys(checkpoint["channel_values"], version)
            config = RunnableConfig(configurable={"thread_id": thread_id, "checkpoint_ns": ""})
            saver.put(
                config, checkpoint, {"source": "update", "step": 0, "parents": {}}, checkpoint["channel_versions"]
            )

    def _add_members(self) -> None:
        """Give a space its members, unless it has some here, since those in the export may have left."""
        space = self._user_id
        if isinstance(space, Space) and not members.of_space(self._tx, space):
            for member in map(person, self._export.members):
                with self._backend.owners.writing(member):
                    members.add(self._tx, space, member)

    def _add_tables(self) -> None:
        for table in user_tables(self._tx):
            rows = (self._export.model_extra or {}).get(table.name, [])
            if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
                raise InvalidInputError(f"In the export, {table.name} must be a list of objects.")
            for row in rows:
                self._restored[table.name] += table.restore(self._restoration, self._backend.codec, row)


def _state_of(exported: ExportedThread) -> dict[str, Any]:
    """From its JSON, which is all that release 0.1.0 exported. The channels that would start a node are left out."""
    state = {
        channel: _with_messages(value)
        for channel, value in (exported.state or {}).items()
        if not is_internal_channel(channel)
    }
    if MESSAGES not in state and exported.messages:  # a DeltaChannel's value was not exported
        state[MESSAGES] = [entry.message for entry in exported.messages if entry.live]
    return state


def _with_messages(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_messages, value))
    return read_message(value) if is_message(value) else value
