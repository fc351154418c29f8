"""What a kind of memory must do so that turns, `catch_up`, delete, expire, clear, export, restore and forget cover it.

A new kind is one subclass, usually of `CursorProjection`, and one more entry in the list that `Backend` makes.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Generic, NamedTuple, TypeVar

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches
from langgraph_trimemory.memory.derived import cursors
from langgraph_trimemory.memory.derived.reading import Pace, Reading
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.passages import USER, logged_passage
from langgraph_trimemory.memory.log.tombstones import Reason

T = TypeVar("T")

InView = Callable[[str | None], bool]  # whether the caller may see a scope

_PAGE = 500  # messages whose text is held at a time


class Source(NamedTuple):
    """Words that something may have been learned from."""

    text: str  # a message, or one sentence of it
    ids: Collection[str | None]  # under which that message may be known


class Cut(NamedTuple):
    """A logged message that has been removed, in whole or in part."""

    entry: LogEntry  # as it was
    rest: str  # the text that is left of it
    reason: Reason


@dataclass
class Loss:
    """What one owner has lost in a transaction. Each projection, in turn, adds what it has removed because of that."""

    tx: Transaction
    owner: str | None
    cuts: dict[int, Cut] = field(default_factory=dict)  # by row
    words: list[Source] = field(default_factory=list)  # the user's
    ids: list[str] = field(default_factory=list)  # of all that has gone, since a tool's call may repeat it
    threads: set[str] = field(default_factory=set)  # that have been deleted whole
    counts: Counter[str] = field(default_factory=Counter)  # by the name that the receipt gives

    def cut(self, entry: LogEntry, rest: str, reason: Reason, sentence: str | None = None) -> None:
        """Record that the message has gone, or just this sentence of it."""
        original = self.cuts[entry.id].entry if entry.id in self.cuts else entry
        self.cuts[entry.id] = Cut(original, rest, reason)
        self.ids.append(entry.message_id)
        if entry.standing.author == USER:
            self.words.append(Source(sentence or logged_passage(entry).text, {entry.message_id, entry.message.id}))


@dataclass
class Restoration:
    """An export whose messages have been logged again, under new ids."""

    tx: Transaction
    user_id: str
    exported: Mapping[str, Any]
    rows: dict[int, int] = field(default_factory=dict)  # each message's new row, by its old one
    threads: dict[int, str] = field(default_factory=dict)  # and its thread
    ids: dict[str, str] = field(default_factory=dict)  # the new ids of messages and notes, by their old ones
    passed_over: set[str | None] = field(default_factory=set)  # the ids of messages whose thread was here already
    counts: Counter[str] = field(default_factory=Counter)  # of what was new


class Projection(ABC):
    """One kind of memory that is made from the log. Every method but the first two is called with the owner locked."""

    def catch_up(self, reading: Reading) -> Iterator[None]:
        """Take in the rows that are new, as far as the reading allows. Yield wherever it is safe to stop."""
        yield from ()

    @abstractmethod
    def export(self, user_id: str) -> dict[str, Any]:
        """Return its keys of the user's export. One that is only a cache of the log has none."""

    @abstractmethod
    def restore(self, restoration: Restoration) -> None:
        """Store what it finds under its keys of an export, unless that is here already."""

    @abstractmethod
    def remove(self, loss: Loss) -> None:
        """Remove all that came from what was lost."""

    @abstractmethod
    def erase(self, tx: Transaction, user_id: str, thread_ids: Sequence[str]) -> dict[str, int]:
        """Delete all that it has of the user, who owns these threads. Return the counts for the receipt."""

    def delete(self, loss: Loss, user_id: str, id_: str, in_view: InView) -> Mapping[int, str] | None:
        """Delete its item of that id, or return None. Return, by row, any sentence that must go with the item.

        An empty sentence stands for the whole message.
        """
        return None

    def expire(self, loss: Loss, user_id: str, cutoff: datetime) -> None:
        """Remove what came from a conversation before the cutoff, and has no message to go with."""
        return

    def adopt(self, tx: Transaction, thread_id: str, user_id: str) -> None:
        """Give the user what it has made of a thread that had no owner."""
        return

    def seal(self, user_id: str) -> None:
        """Encrypt what an earlier release has left readable."""
        return


class CursorProjection(Projection, Generic[T]):
    """A projection that reads each row once, in its thread's order, and stores what it finds there.

    What it finds is stored together with its cursor, and only if the message is still as it was read.
    """

    name: str  # of its cursor
    needs_encoder = False
    adds_rows = False  # to the log, which the projections after it are to read
    step = 16  # rows that it reads in one step in the background

    def is_wanted(self, reading: Reading) -> bool:
        """Return whether this reading is to move it on at all."""
        return True

    def affordable(self, reading: Reading, entries: list[LogEntry]) -> list[LogEntry]:
        """Return those of the entries that the allowance covers. Of each thread they must be the first."""
        return entries

    @abstractmethod
    def derive(self, reading: Reading, entries: list[LogEntry]) -> Mapping[int, T]:
        """Return what these entries give, by row. It holds no lock, so it may be slow."""

    @abstractmethod
    def store(self, tx: Transaction, owner: str | None, found: T) -> None:
        """Store what one entry gave, unless a restoring has stored it already."""

    def catch_up(self, reading: Reading) -> Iterator[None]:
        if not self.is_wanted(reading):
            return
        past = reading.rows_past(reading.cursor(self.name))
        rows = sorted(row for theirs in past.values() for row in theirs)
        most = reading.allowance.take_rows(len(rows))
        if most < len(rows):  # what the user says now must not wait behind other threads
            rows = past.get(reading.whose.thread_id or "", [])[:most]
        stalled: set[str] = set()
        for page in batches(rows, self.step if reading.pace is Pace.BACKGROUND else _PAGE):
            entries = [entry for entry in reading.entries(page) if entry.session_id not in stalled]
            taken = self.affordable(reading, entries)
            taken_rows = {entry.id for entry in taken}
            stalled.update(entry.session_id for entry in entries if entry.id not in taken_rows)
            self._apply(reading, taken)
            yield

    def _apply(self, reading: Reading, entries: list[LogEntry]) -> None:
        found = self.derive(reading, entries)
        if not found:
            reading.advance(self.name, entries)
            return
        with reading.writing({entry.session_id for entry in entries}) as (tx, owner, intact):
            entries = [entry for entry in entries if entry.session_id in intact]
            # Another worker may have come first, and what it stored may have been deleted since.
            stored = cursors.read(tx, self.name, list({entry.session_id for entry in entries}))
            for entry in entries:
                if entry.id in found and entry.id > stored.get(entry.session_id, 0):
                    self.store(tx, owner, found[entry.id])
            reading.advance(self.name, entries)
        if self.adds_rows:
            reading.refresh()


def is_before(moment: datetime | None, cutoff: datetime) -> bool:
    """Return whether the moment is known and earlier. One that names no zone is in UTC."""
    return moment is not None and moment.replace(tzinfo=moment.tzinfo or UTC) < cutoff
