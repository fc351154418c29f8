"""The transcript of each thread: writing to its tree, and reading its live branch.

Rows are never changed, but for their `live` flag. So a process keeps the shape of each recent thread's tree, and
needs to read only the rows that others have added since.
"""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from secrets import token_hex
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, SystemMessage

from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.db.escaping import escape, unescape
from langgraph_trimemory.memory.identity import identifier
from langgraph_trimemory.memory.owners import Owners, Session
from langgraph_trimemory.memory.sessions.alignment import Mark, Tree, mark
from langgraph_trimemory.memory.sessions.codec import Codec, message_from_json, message_to_json
from langgraph_trimemory.memory.values import Record, timestamp
from langgraph_trimemory.stored_names import stored_in

RECALLED = "trimemory_recalled"  # in `additional_kwargs`, on a message that was put together from memory

_CACHED_ROWS = 100_000  # about 60 MB
_COLUMNS = "id, session_id, user_id, run_id, turn, message, metadata, created_at, parent_id, live"
_INSERTED = "session_id, user_id, run_id, turn, message, metadata, created_at, parent_id, live, batch"


@stored_in("memory.log")
class Entry(Record):
    """One message in the log."""

    id: int
    session_id: str
    user_id: str | None
    run_id: str | None
    turn: int | None
    message: BaseMessage
    metadata: dict[Any, Any] | None
    created_at: datetime  # when the log first saw it
    parent_id: int | None
    live: bool  # False on an abandoned fork


class Alignment(NamedTuple):
    ids: list[int | None]  # the row of each message, or None for one that is not logged
    new: list[int]  # the indexes of the messages that the log had never seen


# For each session, its epoch and its tip. One highest id would not do: on PostgreSQL, ids commit out of order.
Cursor = Mapping[str, tuple[str, int]]


class Changes(NamedTuple):
    entries: list[Entry]
    cursor: Cursor
    restart: bool  # something is gone, so `entries` is everything again


@dataclass
class _Cached:
    tree: Tree = field(default_factory=Tree)
    last: tuple[int, str] = (0, "")  # the newest row's id and batch; a rollback can give its id to another row


class _Row(NamedTuple):
    message: str
    mark: Mark
    created_at: str


class Log:
    def __init__(self, db: Database, owners: Owners, codec: Codec) -> None:
        self._db = db
        self._owners = owners
        self._codec = codec
        self._cache: OrderedDict[str, _Cached] = OrderedDict()
        self._cached_rows = 0
        self._cache_lock = threading.Lock()

    def align(
        self, session_id: object, messages: Sequence[BaseMessage], *, user_id: object, run_id: object = None
    ) -> Alignment:
        """Log what is new among the messages, and make the last one the tip. Doing it again changes nothing."""
        indexes = [index for index, message in enumerate(messages) if is_logged(message)]
        given = [mark(messages[index]) for index in indexes]
        ids: list[int | None] = [None] * len(messages)
        with self._open(session_id, user_id) as (session, cached):
            if not given:
                return Alignment(ids, [])
            known, parent = cached.tree.place(given)
            first_seen = self._first_seen(session.tx, cached.tree, self._move(session, cached.tree, parent))
            rows, new, created = [], [], timestamp()
            for index, its_mark in zip(indexes[len(known) :], given[len(known) :], strict=True):
                # A message that follows an edit needs a row on the new branch, but was said when it was said.
                dates = first_seen.get(its_mark.key)
                if not dates:
                    new.append(index)
                text = self._codec.dumps(message_to_json(messages[index]), strict=False)
                rows.append(_Row(text, its_mark, dates.pop() if dates else created))
            added = self._extend(session, cached, rows, run_id)
        for index, row in zip(indexes, [*known, *added], strict=True):
            ids[index] = row
        return Alignment(ids, new)

    def reply(
        self, session_id: object, parent: int, messages: Sequence[BaseMessage], *, user_id: object, run_id: object
    ) -> None:
        """Log what answers the row `parent`, whatever has been logged since. An equal answer is not repeated."""
        with self._open(session_id, user_id) as (session, cached):
            if parent not in cached.tree:  # the session was cleared meanwhile
                return
            new = list(filter(is_logged, messages))
            while new and (child := cached.tree.child(parent, mark(new[0]))):
                parent, new = child, new[1:]
            self._move(session, cached.tree, parent)
            rows = [_Row(self._codec.dumps(message_to_json(m), strict=False), mark(m), timestamp()) for m in new]
            self._extend(session, cached, rows, run_id)

    def append(
        self,
        session_id: object,
        messages: Sequence[BaseMessage],
        *,
        user_id: object,
        run_id: object,
        turn: int | None,
        metadata: Mapping[str, Any] | None,
    ) -> list[int]:
        """Add the messages after the tip, whatever the log holds."""
        created = timestamp()
        rows = [
            _Row(self._codec.dumps(message_to_json(message), strict=True), mark(message), created)
            for message in messages
            if is_logged(message)
        ]
        notes = None if metadata is None else self._codec.dumps(dict(metadata), strict=True)
        with self._open(session_id, user_id) as (session, cached):
            return self._extend(session, cached, rows, run_id, turn, notes)

    def entries(self, session_id: object, *, forks: bool = False) -> list[Entry]:
        where = "session_id = ?" if forks else "session_id = ? AND live = 1"
        with self._db.read() as tx:
            rows = _select(tx, where, escape(identifier(session_id, "session_id")))
        return self._decode(rows)

    def message(self, row: int) -> BaseMessage | None:
        with self._db.read() as tx:
            return next((entry.message for entry in self._decode(_select(tx, "id = ?", row))), None)

    def changes(self, session_id: object, user_id: str | None, since: Cursor | None) -> Changes:
        """The live rows added since the cursor: of all the user's threads, or with no user, of the one session."""
        column, value = ("session_id", session_id) if user_id is None else ("user_id", user_id)
        key = "" if value is None else escape(identifier(value, column))
        sessions = f"FROM trimemory_sessions WHERE {column} = ? AND tip IS NOT NULL"
        with self._db.read() as tx:
            cursor = {row[0]: (row[1], row[2]) for row in tx.all(f"SELECT session_id, epoch, tip {sessions}", (key,))}
            restart = any(cursor.get(name, ("", 0))[0] != epoch for name, (epoch, _) in (since or {}).items())
            if restart or not since:
                rows = _select(tx, f"session_id IN (SELECT session_id {sessions}) AND live = 1", key)
            else:
                rows = []
                for name, (epoch, _) in cursor.items() - since.items():
                    seen = since.get(name, (epoch, 0))[1]
                    rows += _select(tx, "session_id = ? AND id > ? AND live = 1", name, seen)
                rows.sort(key=lambda row: row[0])
        return Changes(self._decode(rows), cursor, restart)

    def remove(self, tx: Transaction, keys: Sequence[str]) -> dict[str, int]:
        """Delete these sessions' messages, errors and chunks, and count them. The caller holds their locks."""
        tables = {"messages": "agent_memory_messages", "errors": "agent_memory_errors", "chunks": "trimemory_chunks"}
        counts = dict.fromkeys(tables, 0)
        for batch in batches(keys):
            where = f"WHERE session_id IN ({marks(batch)})"
            for name, table in tables.items():
                counts[name] += tx.execute(f"DELETE FROM {table} {where}", batch)
            tx.execute(f"UPDATE trimemory_sessions SET tip = NULL, epoch = ? {where}", (token_hex(8), *batch))
        for key in keys:
            self._take(key)
        return counts

    @contextmanager
    def _open(self, session_id: object, user_id: object) -> Iterator[tuple[Session, _Cached]]:
        """The locked session and its tree. The tree is out of the cache meanwhile, so a failure drops it."""
        with self._owners.session(identifier(session_id, "session_id"), user_id) as session:
            cached = self._refreshed(session, self._take(session.id))
            yield session, cached
            self._keep(session.id, cached)

    def _refreshed(self, session: Session, cached: _Cached) -> _Cached:
        rows = session.tx.all(
            "SELECT id, batch, parent_id, message FROM agent_memory_messages "
            "WHERE session_id = ? AND id >= ? ORDER BY id",
            (session.id, cached.last[0]),
        )
        if len(cached.tree) and (not rows or rows.pop(0)[:2] != cached.last):
            return self._refreshed(session, _Cached())
        for row, batch, parent, message in rows:
            cached.tree.add(row, parent, mark(message_from_json(self._codec.loads(message))))
            cached.last = (row, batch)
        cached.tree.move(session.tip)
        return cached

    def _move(self, session: Session, tree: Tree, tip: int | None) -> list[int]:
        """End the live branch at `tip`. Returns the rows that this abandons."""
        left, joined = tree.move(tip)
        for live, rows in enumerate((left, joined)):
            for batch in batches(rows):
                session.tx.execute(
                    f"UPDATE agent_memory_messages SET live = ? WHERE id IN ({marks(batch)})", (live, *batch)
                )
        if left or joined:
            _set_tip(session, tip, token_hex(8) if left else None)
        return left

    def _first_seen(self, tx: Transaction, tree: Tree, rows: list[int]) -> dict[int, list[str]]:
        """The dates of these rows by their message's key, latest first."""
        dates: dict[int, list[str]] = {}
        for batch in batches(rows[::-1]):
            sql = f"SELECT id, created_at FROM agent_memory_messages WHERE id IN ({marks(batch)}) ORDER BY id DESC"
            for row, created in tx.all(sql, batch):
                dates.setdefault(tree.key(row), []).append(created)
        return dates

    def _extend(
        self,
        session: Session,
        cached: _Cached,
        rows: list[_Row],
        run_id: object,
        turn: int | None = None,
        metadata: str | None = None,
    ) -> list[int]:
        tree, batch, ids = cached.tree, token_hex(8), []
        whose = (session.id, session.owner and escape(session.owner), None if run_id is None else escape(str(run_id)))
        parent = tree.tip
        for message, its_mark, created in rows:
            its_turn = tree.turn(parent) + its_mark.human if turn is None else turn
            values = (*whose, its_turn, message, metadata, created, parent, 1, batch)
            sql = f"INSERT INTO agent_memory_messages ({_INSERTED}) VALUES ({marks(values)}) RETURNING id"
            [(row,)] = session.tx.all(sql, values)
            tree.add(row, parent, its_mark)
            ids.append(parent := row)
        if ids:
            cached.last = (ids[-1], batch)
            tree.move(parent)
            _set_tip(session, parent)
        return ids

    def _decode(self, rows: list[tuple[Any, ...]]) -> list[Entry]:
        return [
            Entry(
                id=row,
                session_id=unescape(session),
                user_id=user and unescape(user),
                run_id=run and unescape(run),
                turn=turn,
                message=message_from_json(self._codec.loads(message)),
                metadata=metadata and self._codec.loads(metadata),
                created_at=datetime.fromisoformat(created),
                parent_id=parent,
                live=live,
            )
            for row, session, user, run, turn, message, metadata, created, parent, live in rows
        ]

    def _take(self, key: str) -> _Cached:
        with self._cache_lock:
            cached = self._cache.pop(key, None) or _Cached()
            self._cached_rows -= len(cached.tree)
            return cached

    def _keep(self, key: str, cached: _Cached) -> None:
        if not len(cached.tree):
            return
        with self._cache_lock:
            self._cache[key] = cached
            self._cached_rows += len(cached.tree)
            while self._cached_rows > _CACHED_ROWS and len(self._cache) > 1:
                self._cached_rows -= len(self._cache.popitem(last=False)[1].tree)


def is_logged(message: BaseMessage) -> bool:
    """Instructions to the model, and what was recalled for it, are no part of the conversation."""
    if type(message) not in (HumanMessage, AIMessage) and (
        isinstance(message, SystemMessage | RemoveMessage) or getattr(message, "role", "") in ("system", "developer")
    ):
        return False
    return RECALLED not in message.additional_kwargs


def _select(tx: Transaction, where: str, *params: object) -> list[tuple[Any, ...]]:
    return tx.all(f"SELECT {_COLUMNS} FROM agent_memory_messages WHERE {where} ORDER BY id", params)


def _set_tip(session: Session, tip: int | None, epoch: str | None = None) -> None:
    session.tx.execute(
        "UPDATE trimemory_sessions SET tip = ?, epoch = COALESCE(?, epoch), updated_at = ? WHERE session_id = ?",
        (tip, epoch, timestamp(), session.id),
    )
