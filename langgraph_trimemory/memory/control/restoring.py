"""`memory.restore`: an export back into a database, which gives its messages and notes new ids."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from secrets import token_hex
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import empty_checkpoint

from langgraph_trimemory.checkpoint.export import restore_checkpoint
from langgraph_trimemory.compat.checkpoints import is_internal_channel
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control import tool_calls
from langgraph_trimemory.memory.control.export_format import (
    Export,
    ExportedEntry,
    ExportedNote,
    ExportedRecords,
    ExportedThread,
    is_message,
    read_export,
    read_message,
)
from langgraph_trimemory.memory.control.user_tables import user_tables
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.derived.records import EPISODES, PROFILE, Place
from langgraph_trimemory.memory.episodes import SEARCHED
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.codec import message_to_json
from langgraph_trimemory.memory.log.failures import FailedRun
from langgraph_trimemory.memory.log.limits import check_limits
from langgraph_trimemory.memory.log.messages import row_id
from langgraph_trimemory.memory.log.standing import decide_standing
from langgraph_trimemory.memory.log.tombstones import Tombstone
from langgraph_trimemory.memory.undoing import MESSAGES

_KINDS = ("threads", "messages", "notes", "profile", "episodes")


def restore(backend: Backend, exported: Mapping[str, Any]) -> dict[str, int]:
    export = read_export(exported)
    with backend.owners.writing(export.user_id) as tx:
        restored = _Restoring(backend, tx, export).run()
    return {**dict.fromkeys(_KINDS, 0), **+restored}


class _Restoring:
    def __init__(self, backend: Backend, tx: Transaction, export: Export) -> None:
        self._backend, self._tx, self._export = backend, tx, export
        self._user_id = export.user_id
        self._rows: dict[int, int] = {}  # each message's new row, by its old one
        self._ids: dict[str, str] = {}  # the same for the ids of hits and notes
        self._threads: dict[str, str] = {}  # each restored message's thread, by its old id
        self._passed_over: set[str | None] = set()  # the ids of the messages of threads that are here already
        self._restored: Counter[str] = Counter()

    def run(self) -> Counter[str]:
        export = self._export
        threads = {name: thread for name, thread in export.threads.items() if self._claim_if_new(name)}
        for name in export.threads.keys() - threads.keys():
            for entry in export.threads[name].messages:
                self._passed_over |= {row_id(entry.id), entry.message.id} - {None}
        # In the order in which they were said across all threads, which recall goes by.
        entries = [(name, entry) for name, thread in threads.items() for entry in thread.messages]
        for name, entry in sorted(entries, key=lambda pair: pair[1].id):
            self._add_message(name, entry)
        for name, thread in threads.items():
            self._finish_thread(name, thread)
        for note in export.notes:
            self._add_note(note)
        for scope, records in [(None, export), *export.scopes.items()]:
            self._add_records(scope, records)
        for source, thread_id, call_id in export.tool_calls:
            if thread_id in threads and source in self._ids:
                tool_calls.add(self._tx, self._user_id, thread_id, call_id, [self._ids[source]])
        for _, entry in entries:
            self._link_to_sources(entry)
        self._add_tables()
        return self._restored

    def _claim_if_new(self, thread_id: str) -> bool:
        """A thread that has a history of its own here is left as it is."""
        with self._backend.owners.writing_thread(thread_id, self._user_id) as thread:
            if thread.removals is not None or messages.links(thread.tx, thread_id, 0, 1):
                return False
            return not self._backend.failures.of_thread(thread_id) and not self._backend.checkpointer.latest(thread_id)

    def _add_message(self, thread_id: str, entry: ExportedEntry) -> None:
        check_limits(entry.message)
        if entry.parent_id is not None and self._threads.get(row_id(entry.parent_id)) != thread_id:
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
        self._ids[row_id(entry.id)], self._threads[row_id(entry.id)] = row_id(self._rows[entry.id]), thread_id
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

    def _add_note(self, exported: ExportedNote) -> None:
        """The unsure ones, which no export lists, are found in their messages again."""
        author = exported.author or ("user" if exported.message_id else "application")
        note = Noted(exported.text, exported.kind, "", 1.0, exported.created_at, scope=exported.scope, author=author)
        notes = self._backend.notes
        if exported.message_id is None:
            known = len(notes.stored(self._user_id))
            self._ids[exported.id] = notes.add(self._user_id, note).id
            self._restored["notes"] += len(notes.stored(self._user_id)) - known
        elif exported.message_id in self._threads and exported.span:
            row = self._rows[int(exported.message_id.removeprefix("log:"))]
            thread_id = self._threads[exported.message_id]
            note = replace(note, message=row, span=exported.span, thread_id=thread_id, is_verbatim=author == "user")
            self._ids[exported.id] = replace(note, number=notes.tables.insert(self._tx, self._user_id, note)).id
            self._restored["notes"] += 1

    def _add_records(self, scope: str | None, exported: ExportedRecords) -> None:
        records = self._backend.user_records
        profile, episodes = Place(PROFILE, self._user_id, scope), Place(EPISODES, self._user_id, scope)
        for key, slot in exported.profile.items():
            for name in ("history", "candidates"):
                # Such a thread's facts are here too, unless they have been deleted since.
                slot[name] = [fact for fact in slot[name] if fact["message_id"] not in self._passed_over]
                for fact in slot[name]:
                    fact["message_id"] = self._ids.get(fact["message_id"], fact["message_id"])
            slot["seen"] = [self._ids.get(each, each) for each in slot["seen"]]
            if (slot["history"] or slot["candidates"]) and records.get(profile, key) is None:
                records.put(profile, key, slot)
                self._restored[PROFILE] += 1
        for episode in exported.episodes:
            if records.get(episodes, episode.id) is None:
                records.put(episodes, episode.id, values.stored(episode), SEARCHED)
                self._restored[EPISODES] += 1

    def _add_tables(self) -> None:
        for table in user_tables(self._tx):
            rows = (self._export.model_extra or {}).get(table.name, [])
            if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
                raise InvalidInputError(f"In the export, {table.name} must be a list of objects.")
            for row in map(dict, rows):
                if table.name == "refunds":  # release 0.1.0 exported no key, and had one refund for each order
                    row.setdefault("idempotency_key", f"restored:{row.get('order_id')}")
                if table.name == "answered":
                    row["reply_id"] = self._rows.get(row.get("reply_id", 0))
                    if row["reply_id"] is None:
                        continue
                self._restored[table.name] += table.restore(self._tx, self._backend.codec, self._user_id, row)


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
