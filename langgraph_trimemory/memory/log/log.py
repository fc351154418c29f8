"""The transcript of each thread: writing to its tree, and reading its live rows."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.compat.tasks import current_task
from langgraph_trimemory.db import Database
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.identity import Run, Space, current_run, identifier, scope_of
from langgraph_trimemory.memory.log import messages as table
from langgraph_trimemory.memory.log.branches import Branches, Unsaved
from langgraph_trimemory.memory.log.codec import Codec, message_to_json
from langgraph_trimemory.memory.log.concurrency import Writer
from langgraph_trimemory.memory.log.documents import follow_edit
from langgraph_trimemory.memory.log.limits import check_limits
from langgraph_trimemory.memory.log.marks import Mark, mark
from langgraph_trimemory.memory.log.messages import LogEntry, Origin
from langgraph_trimemory.memory.log.own_tools import as_logged
from langgraph_trimemory.memory.log.reconcile import Changes, reconcile
from langgraph_trimemory.memory.log.resent import without_removed
from langgraph_trimemory.memory.log.standing import (
    SPEAKER,
    decide_standing,
    is_logged,
    other_speakers,
    standing_in_space,
)
from langgraph_trimemory.memory.log.tombstones import Reason, Removed, Tombstone, Tombstones
from langgraph_trimemory.memory.log.trees import CachedTree
from langgraph_trimemory.memory.members import no_member
from langgraph_trimemory.memory.owners import LockedThread, Owners, has_messages, removals_of
from langgraph_trimemory.memory.values import now, timestamp

# In `response_metadata`, on a tool's call or result that LangChain has emptied for one prompt. That is no edit.
_EMPTIED = "context_editing"
_CACHED_ROWS = 100_000  # about 60 MB
_STARTING_RUNS = 10_000
RECENT = 50  # rows beyond a call's own, among which its messages are looked for

Unlearn = Callable[[str, Sequence[LogEntry]], object]  # is given a user, and messages of theirs that were abandoned


class Alignment(NamedTuple):
    """A call's messages, once the log has taken them in."""

    ids: list[int | None]  # the row of each message, or None for one that is not logged
    new: list[int]  # the indexes of the messages that no live row had
    messages: list[BaseMessage]  # as they were given, but for a placeholder in place of each that was removed
    replaced: int | None = None  # the row of the last reply, if that came back with its id and other words
    has_returned: bool = False  # a removed message came again as if it were new, so a checkpoint may hold it


class Log:
    """The log of every thread. A `scope` of None is that of the graph run which makes the call, and "" is none."""

    def __init__(self, db: Database, owners: Owners, codec: Codec, unlearn: Unlearn) -> None:
        self._db = db
        self._owners = owners
        self._codec = codec
        self._unlearn = unlearn
        self._trees: Lru[CachedTree] = erasable(Lru(_CACHED_ROWS))
        self._starts: Lru[datetime] = Lru(_STARTING_RUNS)
        self.tombstones = Tombstones(codec)

    def note_start(self, run: Run, moment: datetime) -> None:
        """Note the moment as of which a graph's run knows its thread. Its first call edits nothing that came later."""
        self._starts.put(run, moment)

    def align(
        self,
        session_id: object,
        messages: Sequence[BaseMessage],
        *,
        user_id: object,
        run_id: object = None,
        scope: str | None = None,
        unlogged: Collection[int] = (),
        began: datetime | None = None,
    ) -> Alignment:
        """Log what is new among the messages, and abandon what they edit. Doing it again changes nothing.

        `unlogged` are the indexes of messages that must not be logged. `began` is when the caller made the call, if
        that was before now. Unless the messages end with a reply, `reply` or a recorded failure should follow.
        """
        writer = Writer(self._starts.pop(current_run()) or began or now(), current_task())
        loggable = [index for index, message in enumerate(messages) if is_logged(message) and index not in unlogged]
        marks = {index: mark(messages[index]) for index in loggable}
        with self._open(session_id, user_id, len(marks)) as branches:
            thread, cached = branches.thread, branches.cached
            if isinstance(thread.owner, Space) and thread.member is None:
                raise no_member(None)
            for index in loggable:
                if marks[index].exact_key is not None:
                    marks[index] = cached.removed.known_as(marks[index])
                if _EMPTIED in messages[index].response_metadata:
                    marks[index] = cached.tree.live_mark(messages[index].id) or marks[index]
            changes = reconcile(thread, cached, self.tombstones, messages, marks, writer)
            return self._apply(branches, changes, run_id, scope_of(scope))

    def reply(
        self,
        session_id: object,
        parent: int,
        messages: Sequence[BaseMessage],
        *,
        user_id: object,
        run_id: object,
        scope: str | None = None,
        quoted: Sequence[str] = (),
    ) -> dict[int, Mark]:
        """Log what answers the row `parent`, and return the rows. An equal answer is not repeated.

        A reply abandons nothing that was logged while it was written. It is live if its question still is.
        `quoted` are the ids of the messages and notes that its prompt recalled.
        """
        with self._open(session_id, user_id) as branches:
            if not branches.cached.holds(branches.thread, parent):  # the session was cleared meanwhile
                return {}
            tree, rows = branches.cached.tree, []
            for message in filter(is_logged, messages):
                standing = decide_standing(message)._replace(derived_from=tuple(quoted), member=branches.thread.member)
                rows.append(self._unsaved(message, Origin(timestamp(), scope_of(scope), standing)))
            is_live, logged = parent in tree.live, {}
            while rows:
                child = tree.child(parent, rows[0].mark.key, rows[0].mark.id)
                if child is None or tree.mark(child).key != rows[0].mark.key:  # the equal answer may be deleted
                    break
                parent, logged[child] = child, rows.pop(0).mark
            added = branches.extend(parent, rows, run_id)
            if is_live:
                branches.change(revived=tree.abandoned_path(parent))
            else:
                branches.change(abandoned=added)
            return logged | branches.added

    def replace_reply(self, session_id: str, withdrawn: Sequence[int], shown: BaseMessage) -> None:
        """Log what the user got in the place of these rows, if the question of one of them has no other answer."""
        if not withdrawn:
            return
        with self._owners.locked(session_id):
            recent = self.latest(session_id, RECENT)
            answered = {entry.parent_id for entry in recent if not mark(entry.message).human}
            originals = {entry.parent_id: entry for entry in self.by_id(withdrawn)}
            for question in reversed(recent):
                if question.id in originals and question.id not in answered:
                    if mark(shown) != mark(question.message):
                        run_id, scope = originals[question.id].run_id, originals[question.id].scope or ""
                        self.reply(session_id, question.id, [shown], user_id=None, run_id=run_id, scope=scope)
                    return

    def result(self, session_id: str, result: ToolMessage, *, user_id: object) -> dict[int, Mark]:
        """Log a tool's result after the reply that called it, if only other results have followed that reply."""
        with self._open(session_id, user_id) as branches:
            recent = table.latest(branches.thread.tx, self._codec, branches.thread.id, RECENT)
            last = _awaiting_result(recent, result.tool_call_id)
            if last and branches.cached.holds(branches.thread, last.id):
                origin = Origin(timestamp(), last.scope, decide_standing(result)._replace(member=last.standing.member))
                branches.extend(last.id, [self._unsaved(result, origin)], last.run_id)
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
            rows = self._with_speakers(branches.thread, list(filter(is_logged, messages)), rows)
            return branches.extend(branches.thread.tip, rows, run_id, turn, details)

    def rewind(self, session_id: object, row: int | None, *, user_id: object) -> None:
        """Make this row live and abandon what follows it, or with None, abandon everything."""
        with self._open(session_id, user_id) as branches:
            if row is None:
                branches.cached.read_whole(branches.thread)
            elif not branches.cached.holds(branches.thread, row):
                return
            tree = branches.cached.tree
            revived = tree.abandoned_path(row)
            following = tree.live_children(tree.parent(revived[0]) if revived else row)
            abandoned = [each for first in following for each in tree.live_branch(first)]
            branches.change(abandoned=abandoned, revived=revived)

    def abandon(self, session_id: str, rows: Sequence[int]) -> None:
        """Abandon these rows with all that follows them. What was written beside them stays."""
        with self._open(session_id, None) as branches:
            held = [row for row in rows if branches.cached.holds(branches.thread, row)]
            tree = branches.cached.tree
            abandoned: set[int] = set()
            for row in sorted(tree.live.intersection(held)):
                if row not in abandoned:
                    abandoned.update(tree.live_branch(row))
            branches.change(abandoned=list(abandoned))

    def entries(self, session_id: object, *, forks: bool = False) -> list[LogEntry]:
        return table.of_thread(self._db.lookups, self._codec, identifier(session_id, "session_id"), forks=forks)

    def latest(self, session_id: str, count: int) -> list[LogEntry]:
        """Return the newest live rows, oldest first."""
        return table.latest(self._db.lookups, self._codec, session_id, count)

    def by_id(self, rows: Sequence[int]) -> list[LogEntry]:
        """Return those of the rows that still exist, oldest first."""
        return table.by_id(self._db.lookups, self._codec, rows)

    def find(self, session_id: str, messages: Sequence[BaseMessage]) -> list[int | None]:
        """Return the rows of messages that were logged lately, by someone else than the caller. Write nothing."""
        rows = {mark(entry.message).key: entry.id for entry in self.latest(session_id, len(messages) + RECENT)}
        return [rows.get(mark(message).key) if is_logged(message) else None for message in messages]

    def members(self, session_id: str, rows: Sequence[int | None]) -> dict[int, str]:
        """Return the member in whose turn each of these rows of a shared thread was written, by its index."""
        members = table.members(self._db.lookups, session_id, min(filter(None, rows), default=0))
        return {index: members[row] for index, row in enumerate(rows) if row in members}

    def without_removed(self, session_id: str, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """Return the messages with a placeholder for each that was removed, for a call that logs nothing."""
        return without_removed(self._removed(session_id), messages)

    def withdrawn(self, session_id: str, message_id: str | None) -> list[int]:
        """Return the rows of the replies with this id that middleware has redacted or blocked."""
        named = [each for each in self._removed(session_id).tombstones if each.message_id == message_id]
        return [each.row for each in named if each.row and each.reason == Reason.WITHDRAWN]

    def has_messages(self, owner: str) -> bool:
        """Return whether any thread of the user, or of the space, has a live row."""
        return has_messages(self._db.lookups, owner)

    def is_longer_than(self, session_id: str, count: int) -> bool:
        """Return whether the thread has more than so many live rows."""
        return table.live_row_from_end(self._db.lookups, session_id, count) is not None

    def is_known_to_end_with(self, session_id: str, message: BaseMessage) -> bool:
        """Return whether the thread ended with this very message when this process last wrote to it."""
        cached = self._trees.get(session_id)
        return cached is not None and cached.tree.ends_with(mark(message))

    def drop_cached(self, thread_ids: Sequence[str]) -> None:
        for thread_id in thread_ids:
            self._trees.pop(thread_id)

    @contextmanager
    def _open(self, session_id: object, user_id: object, given: int = 0) -> Iterator[Branches]:
        """Yield the locked thread with its tree. The tree is out of the cache meanwhile, so a failure drops it."""
        with self._owners.writing_thread(identifier(session_id, "session_id"), user_id) as thread:
            removed, cached = self.tombstones.of_thread(thread), self._trees.pop(thread.id)
            if cached is None or cached.removed is not removed:
                cached = CachedTree(self._codec, removed)
            cached.refresh(thread, given)
            branches = Branches(thread, cached)
            yield branches
            follow_edit(thread, branches.left, branches.joined)
            if thread.owner and (unsaid := branches.unsaid()):
                self._unlearn(thread.owner, table.by_id(thread.tx, self._codec, unsaid))
            again = [each for each in branches.added.values() if removed.by_words(each) and not removed.by_id(each)]
            if again := [each for each in again if each.human or each.id is None]:
                self.tombstones.add(thread, [Tombstone(each.key, each.id, None, Reason.SPARED) for each in again])
            cached.updated_at = thread.updated_at
            self._trees.put(thread.id, cached, min(len(cached.tree) + 1, _CACHED_ROWS), owner=thread.id)

    def _removed(self, session_id: str) -> Removed:
        with self._db.read() as tx:
            return self.tombstones.read(tx, session_id, removals_of(tx, session_id))

    def _apply(self, branches: Branches, changes: Changes, run_id: object, scope: str | None) -> Alignment:
        """Write what `reconcile` has found."""
        thread, messages = branches.thread, changes.messages
        branches.change(abandoned=changes.abandoned, revived=changes.revived)
        new = [index for index, row in changes.known.items() if row in branches.joined]

        earlier, rows = branches.origins_left(), []
        for index, its_scope in zip(changes.unknown, _scopes(thread, changes, scope), strict=True):
            # A message that follows an edit, or has moved, needs a new row, but was said when it was said.
            origins = earlier.get(mark(messages[index]).key)
            if not origins:
                new.append(index)
            origin = origins.pop() if origins else Origin(timestamp(), its_scope)
            rows.append(self._unsaved(messages[index], origin))

        rows = self._with_speakers(thread, [messages[index] for index in changes.unknown], rows)
        last = max([*changes.known, *changes.unknown], default=None)
        if last is not None and not isinstance(messages[last], AIMessage):
            if rows:
                rows[-1] = rows[-1]._replace(awaited_at=timestamp())
            elif changes.parent is not None:
                table.set_awaited(thread.tx, changes.parent, timestamp())
        added = dict(zip(changes.unknown, branches.extend(changes.parent, rows, run_id), strict=True))
        if changes.returned:
            self.tombstones.add(thread, [each._replace(row=added[index]) for index, each in changes.returned.items()])

        ids: list[int | None] = [None] * len(messages)
        for index, row in (changes.known | added).items():
            ids[index] = row
        rewritten = table.by_id(thread.tx, self._codec, [changes.rewritten] if changes.rewritten else [])
        replaced = next((entry.id for entry in rewritten if isinstance(entry.message, AIMessage)), None)
        return Alignment(ids, new, messages, replaced, bool(changes.returned))

    def _with_speakers(
        self, thread: LockedThread, messages: Sequence[BaseMessage], rows: list[Unsaved]
    ) -> list[Unsaved]:
        """Return the rows of these new messages, with another speaker as the author of each that is one's."""
        if isinstance(thread.owner, Space):
            standings = standing_in_space(messages, [row.standing for row in rows], thread.member)
            return [row._replace(standing=standing) for row, standing in zip(rows, standings, strict=True)]
        if not any(isinstance(message, HumanMessage) and message.name for message in messages):
            return rows
        opening = [entry.message for entry in table.first_of_user(thread.tx, self._codec, thread.id)]
        rows = list(rows)
        for index in other_speakers([*opening, *messages], thread.owner):
            if (new := index - len(opening)) >= 0:
                rows[new] = rows[new]._replace(standing=rows[new].standing._replace(author=SPEAKER))
        return rows

    def _unsaved(self, message: BaseMessage, origin: Origin, *, strict: bool = False) -> Unsaved:
        check_limits(message)
        stored = self._codec.dumps(message_to_json(as_logged(message)), strict=strict)
        return Unsaved(stored, mark(message), origin, origin.standing or decide_standing(message))


def _scopes(thread: LockedThread, changes: Changes, scope: str | None) -> list[str | None]:
    """Return the scope of each new message. One that ends an earlier turn has that turn's, whatever this call's is."""
    new = [mark(changes.messages[index]) for index in changes.unknown]
    first_turn = next((at for at, each in enumerate(new) if each.human), 0)
    if changes.parent is None or first_turn == 0:
        return [scope] * len(new)
    earlier = table.origins(thread.tx, [changes.parent])[changes.parent].scope
    return [earlier] * first_turn + [scope] * (len(new) - first_turn)


def _awaiting_result(entries: Sequence[LogEntry], call_id: str) -> LogEntry | None:
    """Return the newest reply that makes this call, or the last result after it, unless the call is dealt with."""
    last = None
    for entry in entries:
        message = entry.message
        if isinstance(message, AIMessage) and any(call["id"] == call_id for call in message.tool_calls):
            last = entry
        elif last and entry.parent_id == last.id and not isinstance(message, HumanMessage):
            is_other_result = isinstance(message, ToolMessage) and message.tool_call_id != call_id
            last = entry if is_other_result else None
    return last
