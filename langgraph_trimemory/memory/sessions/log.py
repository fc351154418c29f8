"""The transcript of each thread: writing to its tree, and reading its live branch."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from secrets import token_hex
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage

from langgraph_trimemory.db import Database
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.identity import identifier
from langgraph_trimemory.memory.owners import LockedThread, Owners, has_other_threads
from langgraph_trimemory.memory.sessions import messages as table
from langgraph_trimemory.memory.sessions.alignment import Mark, Tree, mark
from langgraph_trimemory.memory.sessions.codec import Codec, message_to_json
from langgraph_trimemory.memory.sessions.limits import check_limits
from langgraph_trimemory.memory.sessions.messages import Entry
from langgraph_trimemory.memory.sessions.trees import CachedTree
from langgraph_trimemory.memory.values import timestamp

RECALLED = "trimemory_recalled"  # in `additional_kwargs`, on a message that was put together for one prompt

_CACHED_ROWS = 100_000  # about 60 MB
_RECENT = 50  # rows beyond a call's own, among which `find` looks


class Alignment(NamedTuple):
    ids: list[int | None]  # the row of each message, or None for one that is not logged
    new: list[int]  # the indexes of the messages that the log had never seen


class _Unsaved(NamedTuple):
    message: str
    mark: Mark
    created_at: str


class Log:
    def __init__(self, db: Database, owners: Owners, codec: Codec) -> None:
        self._db = db
        self._owners = owners
        self._codec = codec
        self._trees: Lru[CachedTree] = Lru(_CACHED_ROWS)

    def align(
        self, session_id: object, messages: Sequence[BaseMessage], *, user_id: object, run_id: object = None
    ) -> Alignment:
        """Log what is new among the messages, and make the last one the tip. Doing it again changes nothing."""
        indexes = [index for index, message in enumerate(messages) if is_logged(message)]
        given = [mark(messages[index]) for index in indexes]
        ids: list[int | None] = [None] * len(messages)
        with self._open(session_id, user_id, len(given)) as (thread, cached):
            if not given:
                return Alignment(ids, [])
            known, parent = cached.place(thread, given)
            first_seen = _first_seen(thread, cached.tree, _move(thread, cached.tree, parent))
            rows, new, now = [], [], timestamp()
            for index, its_mark in zip(indexes[len(known) :], given[len(known) :], strict=True):
                # A message that follows an edit needs a row on the new branch, but was said when it was said.
                dates = first_seen.get(its_mark.key)
                if not dates:
                    new.append(index)
                rows.append(self._unsaved(messages[index], dates.pop() if dates else now))
            added = _extend(thread, cached, rows, run_id)
        for index, row in zip(indexes, [*known, *added], strict=True):
            ids[index] = row
        return Alignment(ids, new)

    def reply(
        self, session_id: object, parent: int, messages: Sequence[BaseMessage], *, user_id: object, run_id: object
    ) -> None:
        """Log what answers the row `parent`, whatever has been logged since. An equal answer is not repeated."""
        with self._open(session_id, user_id) as (thread, cached):
            if not cached.holds(thread, parent):  # the session was cleared meanwhile
                return
            new = list(filter(is_logged, messages))
            while new and (child := cached.tree.child(parent, mark(new[0]))):
                parent, new = child, new[1:]
            _move(thread, cached.tree, parent)
            _extend(thread, cached, [self._unsaved(message, timestamp()) for message in new], run_id)

    def result(self, session_id: str, result: ToolMessage, *, user_id: object) -> None:
        """Log a tool's result after the reply that called it, if that reply still ends the thread."""
        with self._open(session_id, user_id) as (thread, cached):
            for entry in reversed(table.latest(thread.tx, self._codec, thread.id, _RECENT)):
                message = entry.message
                if not isinstance(message, ToolMessage) or message.tool_call_id == result.tool_call_id:
                    calls = message.tool_calls if isinstance(message, AIMessage) else []
                    if any(call["id"] == result.tool_call_id for call in calls):
                        _extend(thread, cached, [self._unsaved(result, timestamp())], entry.run_id)
                    return

    def append(
        self,
        session_id: object,
        messages: Sequence[BaseMessage],
        *,
        user_id: object,
        run_id: object,
        turn: int | None,
        metadata: Mapping[str, Any] | None,
        dates: Sequence[datetime] | None = None,
    ) -> list[int]:
        """Add the messages after the tip, whatever the log holds. `dates` are when each was said, if not now."""
        times = [timestamp()] * len(messages) if dates is None else list(map(timestamp, dates))
        dated = zip(messages, times, strict=True)
        rows = [self._unsaved(message, time, strict=True) for message, time in dated if is_logged(message)]
        details = None if metadata is None else self._codec.dumps(dict(metadata), strict=True)
        with self._open(session_id, user_id) as (thread, cached):
            return _extend(thread, cached, rows, run_id, turn, details)

    def entries(self, session_id: object, *, forks: bool = False) -> list[Entry]:
        with self._db.read() as tx:
            return table.of_thread(tx, self._codec, identifier(session_id, "session_id"), forks=forks)

    def by_id(self, rows: Sequence[int]) -> list[Entry]:
        """Those that still exist, oldest first."""
        with self._db.read() as tx:
            return table.by_id(tx, self._codec, rows)

    def find(self, session_id: str, messages: Sequence[BaseMessage]) -> list[int | None]:
        """The rows of messages that were logged lately, by someone else than the caller. Writes nothing."""
        with self._db.read() as tx:
            recent = table.latest(tx, self._codec, session_id, len(messages) + _RECENT)
        rows = {mark(entry.message).key: entry.id for entry in recent}
        return [rows.get(mark(message).key) if is_logged(message) else None for message in messages]

    def holds_more(self, user_id: str | None, session_id: str | None, rows: Sequence[int | None]) -> bool:
        """Whether there is anything to recall beyond these live rows of the thread."""
        with self._db.read() as tx:
            if user_id and has_other_threads(tx, user_id, session_id):
                return True
            return bool(session_id and table.live_row_from_end(tx, session_id, len(set(rows) - {None})))

    def drop_cached(self, thread_ids: Sequence[str]) -> None:
        for thread_id in thread_ids:
            self._trees.pop(thread_id)

    @contextmanager
    def _open(self, session_id: object, user_id: object, given: int = 0) -> Iterator[tuple[LockedThread, CachedTree]]:
        """The locked thread and its tree. The tree is out of the cache meanwhile, so a failure drops it."""
        with self._owners.writing_thread(identifier(session_id, "session_id"), user_id) as thread:
            cached = self._trees.pop(thread.id) or CachedTree(self._codec)
            cached.refresh(thread, given)
            yield thread, cached
            self._trees.put(thread.id, cached, min(len(cached.tree) + 1, _CACHED_ROWS))

    def _unsaved(self, message: BaseMessage, created_at: str, *, strict: bool = False) -> _Unsaved:
        check_limits(message)
        return _Unsaved(self._codec.dumps(message_to_json(message), strict=strict), mark(message), created_at)


def is_logged(message: BaseMessage) -> bool:
    """Instructions to the model, and what was recalled for it, are no part of the conversation."""
    if type(message) not in (HumanMessage, AIMessage) and (
        isinstance(message, SystemMessage | RemoveMessage) or getattr(message, "role", "") in ("system", "developer")
    ):
        return False
    return RECALLED not in message.additional_kwargs


def _move(thread: LockedThread, tree: Tree, tip: int | None) -> list[int]:
    """End the live branch at `tip`. Returns the rows that this abandons."""
    left, joined = tree.move(tip)
    table.set_live(thread.tx, left, False)
    table.set_live(thread.tx, joined, True)
    if left or joined:
        thread.set_tip(tip, new_epoch=True)
    return left


def _first_seen(thread: LockedThread, tree: Tree, rows: list[int]) -> dict[int, list[str]]:
    """The dates of these rows by their message's key, latest first."""
    dates: dict[int, list[str]] = {}
    for row, created_at in sorted(table.dates(thread.tx, rows).items(), reverse=True):
        dates.setdefault(tree.key(row), []).append(created_at)
    return dates


def _extend(
    thread: LockedThread,
    cached: CachedTree,
    rows: list[_Unsaved],
    run_id: object,
    turn: int | None = None,
    metadata: str | None = None,
) -> list[int]:
    """Add the rows after the tip. Returns their ids."""
    tree, batch, run = cached.tree, token_hex(8), None if run_id is None else str(run_id)
    parent, ids = tree.tip, []
    for message, its_mark, created_at in rows:
        its_turn = tree.turn(parent) + its_mark.human if turn is None else turn
        new = table.NewRow(thread.id, thread.owner, run, its_turn, message, metadata, created_at, parent, batch)
        row = table.insert(thread.tx, new)
        tree.add(row, parent, its_mark)
        ids.append(row)
        parent = row
    if ids:
        cached.last = (ids[-1], batch)
        tree.move(parent)
        thread.set_tip(parent)
    return ids
