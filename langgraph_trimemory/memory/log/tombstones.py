"""What was removed from each thread, in `trimemory_tombstones`.

A client or a run that is under way still holds the old history, and will send it again. So each removed message
leaves a tombstone with its key and its id, by which it is known, and replaced once more.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.log import messages, placeholders
from langgraph_trimemory.memory.log.codec import Codec
from langgraph_trimemory.memory.log.marks import Mark, mark
from langgraph_trimemory.memory.owners import LockedThread

_CACHED = 200_000  # tombstones, about 60 MB


class Reason(StrEnum):
    """Why a message was removed."""

    DELETED = "deleted"
    SENTENCE = "sentence"  # one sentence was deleted, and the message's row has the rest
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"  # a reply that middleware redacted or blocked
    REPEATED = "repeated"  # it names what was deleted: a search's result, or the request to forget it
    CLEARED = "cleared"  # it is not logged again, but the thread's state keeps it
    SPARED = "spared"  # no removal: another message with the same words, which stays


class Tombstone(NamedTuple):
    """What a removed message is known by."""

    key: int
    message_id: str | None
    row: int | None  # None if the log has no row for it
    reason: Reason


class Removed:
    """The tombstones of one thread."""

    def __init__(self, tombstones: Iterable[Tombstone] = (), rests: Mapping[int, BaseMessage] | None = None) -> None:
        self.tombstones = list(tombstones)
        self._rests = rests or {}  # by row, what is left of the messages that lost a sentence
        self._by_key: defaultdict[int, list[Tombstone]] = defaultdict(list)
        self._by_id: dict[tuple[int, str | None], Tombstone] = {}
        self._by_row: defaultdict[int | None, list[Tombstone]] = defaultdict(list)
        self._spared: set[tuple[int, str | None]] = set()
        self._cleared: defaultdict[int, set[str | None]] = defaultdict(set)  # ids, by key
        for each in self.tombstones:
            if each.reason == Reason.SPARED:
                self._spared.add((each.key, each.message_id))
                continue
            if each.row is None:
                self._cleared[each.key].add(each.message_id)
            if each.reason != Reason.CLEARED:
                self._by_key[each.key].append(each)
                self._by_id[each.key, each.message_id] = each
                self._by_row[each.row].append(each)

    def __bool__(self) -> bool:
        return bool(self.tombstones)

    def of_row(self, row: int) -> Sequence[Tombstone]:
        return self._by_row.get(row, ())

    def known_as(self, given: Mark) -> Mark:
        """Return the mark with the key that its tombstone has, if that one hashed a lone surrogate as it was."""
        exact = given.exact_key
        if exact is not None and (exact in self._by_key or exact in self._cleared):
            return given._replace(key=exact)
        return given

    def by_id(self, given: Mark) -> Tombstone | None:
        return None if given.id is None else self._by_id.get((self.known_as(given).key, given.id))

    def by_words(self, given: Mark) -> Tombstone | None:
        """Return the tombstone with the same words, for a message that may have been given a new id on its way."""
        key = self.known_as(given).key
        same = self._by_key.get(key)
        return same[-1] if same and (key, given.id) not in self._spared else None

    def find(self, given: Mark, *, is_old: bool) -> Tombstone | None:
        """Return the tombstone of a message that has come again. Words alone count only if it was said in the past."""
        return self.by_id(given) or (self.by_words(given) if is_old else None)

    def cleared(self, given: Sequence[Mark]) -> set[int]:
        """Return the places of those that were cleared. With no id to go by, they must open the history."""
        current = current_turn(given)
        places, is_opening = set(), True
        for place, each in enumerate(given):
            ids = self._cleared.get(each.key, ())
            is_said_again = each.id is not None and each[:2] in self._spared
            is_opening = is_opening and bool(ids) and place < current and not is_said_again
            if is_opening or (each.id is not None and each.id in ids):
                places.add(place)
        return places

    def stand_in(self, message: BaseMessage, tombstone: Tombstone) -> BaseMessage:
        rest = self._rests.get(tombstone.row or 0)
        if rest and not placeholders.is_placeholder(rest):
            return message.model_copy(update={"content": rest.content})
        latest = self._by_row.get(tombstone.row, [tombstone])[-1] if tombstone.row else tombstone
        return placeholder_for(message, latest.reason)

    def in_state(self, message: BaseMessage, is_current: bool) -> BaseMessage:
        """Return the message as a checkpoint may hold it. What `is_current` was just said, if its id is new."""
        given = mark(message)
        tombstone = self.find(given, is_old=not is_current)
        if tombstone is None:
            return message
        is_users_wish = given.human and tombstone.reason in (Reason.DELETED, Reason.SENTENCE)
        if is_users_wish or given.id in (None, tombstone.message_id):
            return self.stand_in(message, tombstone)
        return message


NOTHING = Removed()


class Tombstones:
    """Reads and writes the tombstones, and keeps those of recent threads in this process."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._cache: Lru[Removed] = erasable(Lru(_CACHED))
        self._last_known: Lru[list[Tombstone]] = Lru(_CACHED)  # by thread. They hold no text

    def of_thread(self, thread: LockedThread) -> Removed:
        return self.read(thread.tx, thread.id, thread.removals)

    def read(self, tx: Transaction, thread_id: str, stamp: int | None) -> Removed:
        """Return the thread's tombstones. `stamp` is its `removals`, so a thread that never had one costs no query."""
        if stamp is None:
            self._last_known.pop(thread_id)
            return NOTHING
        removed = self._cache.get((thread_id, stamp))
        if removed is None:
            removed = self._load(tx, "session_id = ?", (thread_id,))
            self._cache.put((thread_id, stamp), removed, min(len(removed.tombstones) + 1, _CACHED), owner=thread_id)
        self._note(thread_id, removed.tombstones)
        return removed

    def last_known(self, thread_id: str | None) -> Removed:
        """Return the thread's tombstones as this process last read or wrote them, for when the database is down."""
        return Removed(self._last_known.get(thread_id) or ())

    def deleted_by(self, tx: Transaction, user_id: str) -> Removed:
        """Return what the user has had deleted, from any thread."""
        return self._load(
            tx, "user_id = ? AND reason IN (?, ?)", (user_id, Reason.DELETED.value, Reason.SENTENCE.value)
        )

    def add(self, thread: LockedThread, tombstones: Iterable[Tombstone]) -> None:
        added = list(dict.fromkeys(tombstones))
        self._note(thread.id, [*(self._last_known.get(thread.id) or ()), *added])
        by_reason = defaultdict(list)
        for tombstone in added:
            by_reason[tombstone.reason].append(tombstone[:3])
        thread.tx.executemany(
            "INSERT INTO trimemory_tombstones (session_id, user_id, reason, data) VALUES (?, ?, ?, ?)",
            [(thread.id, thread.owner, why.value, self._codec.seal(json.dumps(by_reason[why]))) for why in by_reason],
        )
        thread.note_removal()

    def _note(self, thread_id: str, tombstones: list[Tombstone]) -> None:
        self._last_known.put(thread_id, tombstones, min(len(tombstones) + 1, _CACHED))

    def _load(self, tx: Transaction, where: str, params: Sequence[object]) -> Removed:
        tombstones = []
        for reason, data in tx.all(f"SELECT reason, data FROM trimemory_tombstones WHERE {where} ORDER BY id", params):
            for key, message_id, row in json.loads(self._codec.unseal(data)):
                tombstones.append(Tombstone(key, message_id, row, Reason(reason)))
        logged = messages.existing(tx, [each.row for each in tombstones if each.row])
        tombstones = [each if each.row in logged else each._replace(row=None) for each in tombstones]
        partial = [each.row for each in tombstones if each.row and each.reason == Reason.SENTENCE]
        return Removed(tombstones, {entry.id: entry.message for entry in messages.by_id(tx, self._codec, partial)})


def placeholder_for(message: BaseMessage, reason: Reason) -> BaseMessage:
    if reason == Reason.REPEATED:
        return placeholders.without_own_calls(message)
    return placeholders.placeholder(message, placeholders.EXPIRED if reason == Reason.EXPIRED else placeholders.DELETED)


def current_turn(given: Sequence[Mark]) -> int:
    """Return the place of the user's newest message, or with none, 0."""
    return next((place for place in reversed(range(len(given))) if given[place].human), 0)


def adopt(tx: Transaction, thread_id: str, user_id: str) -> None:
    """Give the user the thread's tombstones, but for those of another user's deleted thread that had the same id."""
    tx.execute("DELETE FROM trimemory_tombstones WHERE session_id = ? AND user_id <> ?", (thread_id, user_id))
    tx.execute("UPDATE trimemory_tombstones SET user_id = ? WHERE session_id = ?", (user_id, thread_id))


def erase_user(tx: Transaction, user_id: str) -> None:
    """Delete the user's tombstones, also those of threads that are gone."""
    tx.execute("DELETE FROM trimemory_tombstones WHERE user_id = ?", (user_id,))


def erase(tx: Transaction, thread_ids: Sequence[str]) -> None:
    for batch in batches(thread_ids):
        tx.execute(f"DELETE FROM trimemory_tombstones WHERE session_id IN ({marks(batch)})", batch)
