"""The transcript of each thread: writing to its tree, and reading its live branch."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.db import Database
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.identity import identifier, scope_of
from langgraph_trimemory.memory.owners import Owners, has_other_threads, removals_of
from langgraph_trimemory.memory.sessions import messages as table
from langgraph_trimemory.memory.sessions.branches import Branches, Unsaved
from langgraph_trimemory.memory.sessions.codec import Codec, message_to_json
from langgraph_trimemory.memory.sessions.limits import check_limits
from langgraph_trimemory.memory.sessions.marks import Mark, mark
from langgraph_trimemory.memory.sessions.messages import Entry, Origin
from langgraph_trimemory.memory.sessions.own_tools import as_logged
from langgraph_trimemory.memory.sessions.resent import place, without_removed
from langgraph_trimemory.memory.sessions.tombstones import Reason, Removed, Tombstone, Tombstones
from langgraph_trimemory.memory.sessions.trees import CachedTree
from langgraph_trimemory.memory.values import timestamp

RECALLED = "trimemory_recalled"  # in `additional_kwargs`, on a message that was put together for one prompt

# In `response_metadata`, on a tool's call or result that LangChain has emptied for one prompt. That is no edit.
_EMPTIED = "context_editing"
_CACHED_ROWS = 100_000  # about 60 MB
_RECENT = 50  # rows beyond a call's own, among which `find` looks

Unlearn = Callable[[str, Sequence[Entry]], object]  # is given a user, and messages of theirs that were abandoned


class Alignment(NamedTuple):
    ids: list[int | None]  # the row of each message, or None for one that is not logged
    new: list[int]  # the indexes of the messages that the live branch did not have
    messages: list[BaseMessage]  # as they were given, but for a placeholder in place of each that was removed
    replaced: int | None = None  # the row of the last reply, if that came back with its id and other words
    has_returned: bool = False  # a removed message came again as if it were new, so a checkpoint may hold it


class Log:
    """A `scope` of None is that of the graph run which makes the call, and "" is none."""

    def __init__(self, db: Database, owners: Owners, codec: Codec, unlearn: Unlearn) -> None:
        self._db = db
        self._owners = owners
        self._codec = codec
        self._unlearn = unlearn
        self._trees: Lru[CachedTree] = erasable(Lru(_CACHED_ROWS))
        self.tombstones = Tombstones(codec)

    def align(
        self,
        session_id: object,
        messages: Sequence[BaseMessage],
        *,
        user_id: object,
        run_id: object = None,
        scope: str | None = None,
        unlogged: Collection[int] = (),
    ) -> Alignment:
        """Log what is new among the messages, and make the last one the tip. Doing it again changes nothing.

        `unlogged` are the indexes of messages that must not be logged.
        """
        loggable = [index for index, message in enumerate(messages) if is_logged(message) and index not in unlogged]
        marks = {index: mark(messages[index]) for index in loggable}
        ids: list[int | None] = [None] * len(messages)
        with self._open(session_id, user_id, len(marks)) as branches:
            for index in loggable:
                if _EMPTIED in messages[index].response_metadata:
                    marks[index] = branches.cached.tree.live_mark(messages[index].id) or marks[index]
            placed = place(branches, self.tombstones, messages, marks)
            if not placed.known and not placed.unknown:
                return Alignment(ids, [], placed.messages)
            replaced = self._replaced_reply(branches, placed.parent, [marks[index] for index in placed.unknown[:1]])
            branches.move(placed.parent)
            new = [index for index, row in placed.known.items() if row in branches.joined]

            earlier, rows = branches.origins_left(), []
            scopes = self._scopes(branches, [marks[index] for index in placed.unknown], scope_of(scope))
            for index, its_scope in zip(placed.unknown, scopes, strict=True):
                # A message that follows an edit needs a row on the new branch, but was said when it was said.
                origins = earlier.get(mark(placed.messages[index]).key)
                if not origins:
                    new.append(index)
                origin = origins.pop() if origins else Origin(timestamp(), its_scope)
                rows.append(self._unsaved(placed.messages[index], origin))
            added = dict(zip(placed.unknown, branches.extend(rows, run_id), strict=True))
            if placed.returned:
                again = [each._replace(row=added[index]) for index, each in placed.returned.items()]
                self.tombstones.add(branches.thread, again)
        for index, row in (placed.known | added).items():
            ids[index] = row
        return Alignment(ids, new, placed.messages, replaced, bool(placed.returned))

    def reply(
        self,
        session_id: object,
        parent: int,
        messages: Sequence[BaseMessage],
        *,
        user_id: object,
        run_id: object,
        scope: str | None = None,
    ) -> dict[int, Mark]:
        """Log what answers the row `parent`, and return the rows. An equal answer is not repeated.

        If the user has spoken again meanwhile, none of that is abandoned for the reply's sake.
        """
        with self._open(session_id, user_id) as branches:
            if not branches.cached.holds(branches.thread, parent):  # the session was cleared meanwhile
                return {}
            tree, origin = branches.cached.tree, Origin(timestamp(), scope_of(scope))
            rows = [self._unsaved(message, origin) for message in messages if is_logged(message)]
            tip, since = tree.tip, tree.live_after(parent) if tree.is_live(parent) else []
            if rows and since and (tree.is_human(since[0]) or tree.is_late(since[0])):
                branches.extend([rows[0]._replace(answers=parent), *rows[1:]], run_id)
                return branches.added
            is_overtaken = not tree.is_live(parent) or any(map(tree.is_human, since))

            logged = {}
            while rows and (child := tree.child(parent, rows[0].mark)):
                parent, logged[child] = child, rows.pop(0).mark
            branches.move(parent)
            branches.extend(rows, run_id)
            if is_overtaken:  # its question was edited away, or the user went on from another answer
                branches.move(tip)
            return logged | branches.added

    def replace_reply(self, session_id: str, withdrawn: Sequence[int], shown: BaseMessage) -> None:
        """Log what the user got in the place of these rows, if the thread now ends where one of them was."""
        if not withdrawn:
            return
        with self._owners.locked(session_id):
            originals = {entry.parent_id: entry for entry in self.by_id(withdrawn)}
            for tip in self.latest(session_id, 1):
                if tip.id in originals and mark(shown) != mark(tip.message):
                    run_id, scope = originals[tip.id].run_id, originals[tip.id].scope or ""
                    self.reply(session_id, tip.id, [shown], user_id=None, run_id=run_id, scope=scope)

    def result(self, session_id: str, result: ToolMessage, *, user_id: object) -> dict[int, Mark]:
        """Log a tool's result after the reply that called it, if that reply still ends the thread."""
        with self._open(session_id, user_id) as branches:
            for entry in reversed(table.latest(branches.thread.tx, self._codec, branches.thread.id, _RECENT)):
                message = entry.message
                if not isinstance(message, ToolMessage) or message.tool_call_id == result.tool_call_id:
                    calls = message.tool_calls if isinstance(message, AIMessage) else []
                    if any(call["id"] == result.tool_call_id for call in calls):
                        branches.extend([self._unsaved(result, Origin(timestamp(), entry.scope))], entry.run_id)
                    break
            return branches.added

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
        scope: str | None = None,
    ) -> list[int]:
        """Add the messages after the tip, whatever the log holds. `dates` are when each was said, if not now."""
        times = [timestamp()] * len(messages) if dates is None else list(map(timestamp, dates))
        scope, rows = scope_of(scope), []
        for message, time in zip(messages, times, strict=True):
            if is_logged(message):
                rows.append(self._unsaved(message, Origin(time, scope), strict=True))
        details = None if metadata is None else self._codec.dumps(dict(metadata), strict=True)
        with self._open(session_id, user_id) as branches:
            return branches.extend(rows, run_id, turn, details)

    def rewind(self, session_id: object, row: int | None, *, user_id: object) -> None:
        """End the live branch at this row, or with None, abandon all of it."""
        with self._open(session_id, user_id) as branches:
            if row is None:
                branches.cached.read_whole(branches.thread)
            if row is None or branches.cached.holds(branches.thread, row):
                branches.move(row)

    def entries(self, session_id: object, *, forks: bool = False) -> list[Entry]:
        return table.of_thread(self._db.lookups, self._codec, identifier(session_id, "session_id"), forks=forks)

    def latest(self, session_id: str, count: int) -> list[Entry]:
        """The end of the live branch, oldest first."""
        return table.latest(self._db.lookups, self._codec, session_id, count)

    def by_id(self, rows: Sequence[int]) -> list[Entry]:
        """Those that still exist, oldest first."""
        return table.by_id(self._db.lookups, self._codec, rows)

    def find(self, session_id: str, messages: Sequence[BaseMessage]) -> list[int | None]:
        """The rows of messages that were logged lately, by someone else than the caller. Writes nothing."""
        rows = {mark(entry.message).key: entry.id for entry in self.latest(session_id, len(messages) + _RECENT)}
        return [rows.get(mark(message).key) if is_logged(message) else None for message in messages]

    def without_removed(self, session_id: str, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """With a placeholder in place of each that was removed, for a call that logs nothing."""
        return without_removed(self._removed(session_id), messages)

    def withdrawn(self, session_id: str, message_id: str | None) -> list[int]:
        """The rows of the replies with this id that middleware has redacted or blocked."""
        named = [each for each in self._removed(session_id).tombstones if each.message_id == message_id]
        return [each.row for each in named if each.row and each.reason == Reason.WITHDRAWN]

    def holds_more(self, user_id: str | None, session_id: str | None, rows: Sequence[int | None]) -> bool:
        """Whether there is anything to recall beyond these live rows of the thread."""
        if user_id and has_other_threads(self._db.lookups, user_id, session_id):
            return True
        return bool(session_id and table.live_row_from_end(self._db.lookups, session_id, len(set(rows) - {None})))

    def drop_cached(self, thread_ids: Sequence[str]) -> None:
        for thread_id in thread_ids:
            self._trees.pop(thread_id)

    @contextmanager
    def _open(self, session_id: object, user_id: object, given: int = 0) -> Iterator[Branches]:
        """The locked thread and its tree. The tree is out of the cache meanwhile, so a failure drops it."""
        with self._owners.writing_thread(identifier(session_id, "session_id"), user_id) as thread:
            removed, cached = self.tombstones.of_thread(thread), self._trees.pop(thread.id)
            if cached is None or cached.removed is not removed:
                cached = CachedTree(self._codec, removed)
            cached.refresh(thread, given)
            branches = Branches(thread, cached)
            yield branches
            if thread.owner and (unsaid := branches.unsaid()):
                self._unlearn(thread.owner, table.by_id(thread.tx, self._codec, unsaid))
            again = [each for each in branches.added.values() if removed.by_words(each) and not removed.by_id(each)]
            if again := [each for each in again if each.human or each.id is None]:
                self.tombstones.add(thread, [Tombstone(each.key, each.id, None, Reason.SPARED) for each in again])
            self._trees.put(thread.id, cached, min(len(cached.tree) + 1, _CACHED_ROWS), owner=thread.id)

    def _removed(self, session_id: str) -> Removed:
        with self._db.read() as tx:
            return self.tombstones.read(tx, session_id, removals_of(tx, session_id))

    def _replaced_reply(self, branches: Branches, parent: int | None, following: Sequence[Mark]) -> int | None:
        tree = branches.cached.tree
        if not following or following[0].id is None or parent is None or not tree.is_live(parent):
            return None
        if tree.tip is None or tree.live_after(parent) != [tree.tip]:
            return None
        [last] = table.by_id(branches.thread.tx, self._codec, [tree.tip])
        return last.id if isinstance(last.message, AIMessage) and last.message.id == following[0].id else None

    def _scopes(self, branches: Branches, new: Sequence[Mark], scope: str | None) -> list[str | None]:
        """Of each new message. One that ends an earlier turn has the scope of that turn, whatever this call's is."""
        tip = branches.cached.tree.tip
        first_turn = next((at for at, each in enumerate(new) if each.human), 0)
        if tip is None or first_turn == 0:
            return [scope] * len(new)
        earlier = table.origins(branches.thread.tx, [tip])[tip].scope
        return [earlier] * first_turn + [scope] * (len(new) - first_turn)

    def _unsaved(self, message: BaseMessage, origin: Origin, *, strict: bool = False) -> Unsaved:
        check_limits(message)
        return Unsaved(self._codec.dumps(message_to_json(as_logged(message)), strict=strict), mark(message), origin)


def is_logged(message: BaseMessage) -> bool:
    """Instructions to the model, and what was recalled for it, are no part of the conversation."""
    if type(message) not in (HumanMessage, AIMessage) and (
        isinstance(message, SystemMessage | RemoveMessage) or getattr(message, "role", "") in ("system", "developer")
    ):
        return False
    return RECALLED not in message.additional_kwargs
