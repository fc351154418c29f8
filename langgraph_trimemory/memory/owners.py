"""The users and their threads: who owns each, where its log ends, and the locks that keep writes and erasure in step.

Every write for a user holds that user's lock, and so does `forget`. A thread with no owner has a lock of its own.
A call that began before an erasure would write the conversation back when it ends. So each user has a random token,
which erasure deletes: a call notes the token as it starts, and its writes are refused once the token is gone.
Deleting a thread replaces the token too, but keeps the old one, so that only writes to that thread are refused.

A space is an owner as a user is. A member writes in its threads under their own lock, and then the space's.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from secrets import randbits, token_hex
from typing import NamedTuple, Self

from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.db.deadline import refuse_if_late
from langgraph_trimemory.db.driver import Condition
from langgraph_trimemory.errors import InvalidInputError, TriMemoryError
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.identity import OwnershipError as OwnershipError
from langgraph_trimemory.memory.identity import Run, Space, current_run, identifier, optional_identifier, space_of
from langgraph_trimemory.memory.members import OF_USER, no_member
from langgraph_trimemory.memory.values import timestamp

Adopt = Callable[[Transaction, str, str], None]  # gives a thread's rows in another table to a user

DOCUMENT_THREAD = "trimemory:document:"  # starts the id of each thread that holds a document, and no conversation
OWNER_OF_THREAD = "SELECT user_id FROM trimemory_sessions WHERE session_id = ?"  # a subquery for other tables

_RUNS = 50_000  # the latest graph runs, for each of which this process keeps a guard
_THREADS = 200_000  # the latest threads, whose owners this process knows during an outage

_IS_UNDISTURBED = (
    "EXISTS (SELECT 1 FROM trimemory_sessions JOIN trimemory_users USING (user_id) "
    "WHERE session_id = ? AND user_id = ? AND token = ? AND removals IS NULL)"
)


class ErasedError(TriMemoryError):
    """The user was forgotten, or the thread deleted, while this call was running, so nothing more of it was saved."""


class ErasureGuard(NamedTuple):
    """A user as a call found them. Inside `with guard:`, writes for them fail if they were erased since."""

    owners: "Owners"
    user_id: str | None
    token: str | None

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])


@dataclass
class LockedThread:
    """A thread's row, with its lock held."""

    tx: Transaction
    id: str
    owner: str | None
    tip: int | None
    removals: int | None  # random, and new after each removal. None if nothing was ever removed
    updated_at: str | None  # when its tip was last set
    member: str | None = None  # who writes, if the thread is a space's

    def note_removal(self) -> None:
        """Tell every process that what it has cached of the thread's messages is out of date."""
        self.removals = randbits(62)
        self.tx.execute(
            "UPDATE trimemory_sessions SET removals = ?, epoch = ? WHERE session_id = ?",
            (self.removals, token_hex(8), self.id),
        )

    def note_change(self) -> None:
        """Tell every process that a row has changed, though nothing was removed."""
        self.tx.execute("UPDATE trimemory_sessions SET epoch = ? WHERE session_id = ?", (token_hex(8), self.id))

    def set_tip(self, tip: int | None, *, new_epoch: bool = False) -> None:
        """A new epoch tells every process that the live branch has done something else than grow."""
        self.tip, self.updated_at = tip, timestamp()
        self.tx.execute(
            "UPDATE trimemory_sessions SET tip = ?, epoch = COALESCE(?, epoch), updated_at = ? WHERE session_id = ?",
            (tip, token_hex(8) if new_epoch else None, self.updated_at, self.id),
        )


class Head(NamedTuple):
    """Where a thread's log stands."""

    epoch: str
    tip: int


class _Stored(NamedTuple):
    """A thread's row, which is all None for an unknown thread, with its user's token."""

    owner: str | None
    tip: int | None = None
    removals: int | None = None
    updated_at: str | None = None
    token: str | None = None
    member: str | None = None  # the user, if the owner is a space of theirs

    def locked(self, tx: Transaction, thread_id: str) -> LockedThread:
        return LockedThread(tx, thread_id, self.owner, self.tip, self.removals, self.updated_at, self.member)


class Audience(NamedTuple):
    """Whose memory a call may draw on, given who reads its reply."""

    owner: str | None  # the space of a shared thread, and otherwise the user
    spaces: tuple[Space, ...] = ()  # those that a private thread draws on as well


class ThreadRow(NamedTuple):
    """A thread as it is listed."""

    thread_id: str
    user_id: str | None
    updated_at: str | None


_entered: ContextVar[tuple[ErasureGuard, ...]] = ContextVar("trimemory_guards", default=())


class Owners:
    """Says who owns each thread, and opens the transactions in which a user's memory is written."""

    def __init__(self, db: Database, adopters: Sequence[Adopt]) -> None:
        self._db = db
        self._adopters = adopters
        self.runs: Lru[ErasureGuard] = Lru(_RUNS)
        self.undisturbed: Lru[Condition] = Lru(_RUNS)  # by run: it holds while the run may write with no more checks
        self._last_known: Lru[str | None] = Lru(_THREADS)  # each thread's owner

    def owner(self, thread_id: object) -> str | None:
        return _read(self._db.lookups, identifier(thread_id, "thread_id")).owner

    def audience(self, user_id: str | None, thread_id: str | None, space: Space | None) -> Audience:
        """Return whose memory a call in this thread that names this space may draw on now. Refuse an outsider."""
        rows = self._db.lookups.all(
            "SELECT thread.user_id, space FROM (SELECT 1) AS one "
            "LEFT JOIN trimemory_sessions AS thread ON session_id = ? "
            f"LEFT JOIN ({OF_USER}) AS member ON 1 = 1 ORDER BY space",
            (thread_id or "", user_id or ""),
        )
        owner, spaces = rows[0][0], tuple(filter(None, (space_of(each) for _, each in rows)))
        shared = space_of(owner) or space
        if shared is None:
            return Audience(user_id, spaces)
        if shared not in spaces and shared != user_id:  # an inspection may be of the space itself
            raise no_member(user_id)
        if space and owner not in (None, space):
            raise OwnershipError(f"Thread {thread_id!r} does not belong to {space!r}. Start a new thread for it.")
        return Audience(shared)

    def check(self, thread_id: object, user_id: str | None) -> str | None:
        """Return the thread's owner, who must be this user or a space of theirs if both are known. Claims nothing."""
        stored = _read(self._db.lookups, identifier(thread_id, "thread_id"), user_id)
        self._last_known.put(thread_id, stored.owner)
        _refuse_others(str(thread_id), stored, user_id)
        return stored.owner

    def check_last_known(self, thread_id: str, user_id: str | None) -> None:
        """Refuse a thread that was another user's when this process last saw it. It asks no database."""
        owner = self._last_known.get(thread_id)
        if not isinstance(owner, Space):  # whose members only the database knows
            _refuse_others(thread_id, _Stored(owner), user_id)

    def claim(self, thread_id: object, user_id: object) -> str | None:
        """Give an unowned thread to the user, or refuse one that is another's. Return the owner."""
        user = optional_identifier(user_id, "user_id")
        owner = self.check(thread_id, user)
        if owner is None and user is not None:
            with self.writing_thread(thread_id, user) as thread:
                return thread.owner
        return owner

    def share(self, thread_id: str, user_id: str | None, space: Space | None) -> None:
        """Give an unowned thread to the space that a member names, if they name one. Refuse any other's thread."""
        if space is not None and self.owner(thread_id) != space:
            self.audience(user_id, thread_id, space)
            with self.writing_thread(thread_id, space):
                self.audience(user_id, thread_id, space)  # the space may have been forgotten during the wait

    def begin_run(self, run: Run, user_id: str | None, *, claims: bool) -> None:
        """Refuse a run on another's thread, and note its user as they are now. With `claims` it gets an unowned one."""
        stored = _read(self._db.lookups, identifier(run.thread_id, "thread_id"), user_id)
        _refuse_others(run.thread_id, stored, user_id)
        if isinstance(stored.owner, Space):
            if run.control and user_id is None:
                raise no_member(None)
            self.runs.put(run, self.guard(stored.owner))
            return
        if stored.owner is not None:
            guard = ErasureGuard(self, stored.owner, stored.token) if stored.token else self.guard(stored.owner)
        elif claims:
            guard = self.guard(self.claim(run.thread_id, user_id))
        else:
            guard = self.guard(user_id if run.control else None)
        self.runs.put(run, guard)
        if stored.owner is not None and stored.removals is None:
            self.undisturbed.put(run, Condition(_IS_UNDISTURBED, (run.thread_id, stored.owner, guard.token)))

    def guard(self, user_id: object) -> ErasureGuard:
        """Note the user as they are now. Take it as a call starts, and enter it around that call's writes."""
        user = optional_identifier(user_id, "user_id")
        if user is None:
            return ErasureGuard(self, None, None)
        of_run = self.runs.get(current_run())
        if of_run and of_run.user_id == user:  # which holds for all that the run writes
            return of_run
        token = _token(self._db.lookups, user)
        if token is None:
            with self.writing(user) as tx:
                token = _token(tx, user)
        return ErasureGuard(self, user, token)

    @contextmanager
    def writing(self, user_id: str) -> Iterator[Transaction]:
        """Open a transaction in which to write something of this user's."""
        with self._db.write() as tx:
            lock_user(tx, user_id)
            self._admit(tx, user_id, _token(tx, user_id))
            yield tx

    @contextmanager
    def locked(self, thread_id: object) -> Iterator[LockedThread]:
        """Keep a thread's other writers, and its erasure, waiting. Makes no row for an unknown thread."""
        thread = identifier(thread_id, "thread_id")
        with self._db.write() as tx:
            held: str | bool | None = False
            stored = _read(tx, thread)
            while stored.owner != held:  # it may have been claimed or erased during the wait
                held = stored.owner
                if stored.owner is None:
                    tx.lock(f"session:{thread}")
                else:
                    lock_user(tx, stored.owner)
                stored = _read(tx, thread)
            yield stored.locked(tx, thread)

    @contextmanager
    def locked_archive(self, user_id: str | None, thread_id: str | None) -> Iterator[tuple[Transaction, str | None]]:
        """Lock the user, or with no user the thread, to write what is derived from their messages. Gives the owner."""
        if user_id is None:
            with self.locked(thread_id) as thread:
                yield thread.tx, thread.owner
        else:
            with self._db.write() as tx:
                lock_user(tx, user_id)
                yield tx, user_id

    @contextmanager
    def writing_thread(self, thread_id: object, user_id: object) -> Iterator[LockedThread]:
        """Open a transaction in which to write to a thread, which is claimed for the user if one is named.

        A turn that has stopped waiting for the lock writes nothing, since later turns may have been logged by then.
        """
        thread, user = identifier(thread_id, "thread_id"), optional_identifier(user_id, "user_id")
        if user is None:
            _refuse_document(thread)
            with self.locked(thread) as locked:
                # A run that names nobody may have begun on the thread of someone who was erased since.
                for guarded in {guard.user_id for guard in self._guards() if guard.user_id}:
                    self._refuse_erased(locked.tx, guarded, _token(locked.tx, guarded), thread)
                refuse_if_late()
                if locked.owner is None:
                    _insert(locked.tx, thread)
                yield locked
            return
        with self._db.write() as tx:
            lock_user(tx, user)
            stored = _read(tx, thread, user)
            self._admit(tx, user, stored.token, thread)
            if stored.owner is None:
                tx.lock(f"session:{thread}")
                stored = _read(tx, thread, user)
            if stored.owner and stored.member:
                lock_user(tx, stored.owner)
                stored = _read(tx, thread, user)
                if stored.member is None:
                    raise no_member(user)
            _refuse_others(thread, stored, user)
            for space in {guard.user_id for guard in self._guards() if isinstance(guard.user_id, Space)}:
                self._refuse_erased(tx, space, _token(tx, space), thread)
            refuse_if_late()
            locked = stored._replace(owner=stored.owner or user).locked(tx, thread)
            if stored.owner is None:
                _insert(tx, thread)
                tx.execute("UPDATE trimemory_sessions SET user_id = ? WHERE session_id = ?", (user, thread))
                for adopt in self._adopters:
                    adopt(tx, thread, user)
                if _was_deleted(tx, user, thread):  # so it has tombstones
                    locked.note_removal()
            yield locked
        self._last_known.put(thread, locked.owner)

    def _admit(self, tx: Transaction, user_id: str, token: str | None, thread_id: str | None = None) -> None:
        """Refuse a user who was erased during this call, and give a new one a token."""
        self._refuse_erased(tx, user_id, token, thread_id)
        if token is None:
            tx.execute("INSERT INTO trimemory_users VALUES (?, ?)", (user_id, token_hex(8)))

    def _refuse_erased(self, tx: Transaction, user_id: str, token: str | None, thread_id: str | None) -> None:
        for guard in self._guards():
            if guard.user_id != user_id or guard.token == token:
                continue
            deleted = _deleted_since(tx, user_id, guard.token)
            if not deleted or thread_id in deleted:
                loss = f"Thread {thread_id!r} was deleted" if deleted else f"{user_id!r} was erased"
                raise ErasedError(
                    f"{loss} while this call was running, so nothing more of it is saved. A new call starts afresh."
                )

    def _guards(self) -> list[ErasureGuard]:
        """Return the guards that were entered, and that of the graph run which this code is a node of."""
        guards = (*_entered.get(), self.runs.get(current_run()))
        return [guard for guard in guards if guard and guard.owners is self]


def lock_user(tx: Transaction, user_id: str) -> None:
    tx.lock(f"user:{user_id}")


def all_owners(tx: Transaction) -> list[str]:
    """Return the users and the spaces."""
    return [space_of(owner) or owner for (owner,) in tx.all("SELECT user_id FROM trimemory_users ORDER BY user_id")]


def threads_of(tx: Transaction, user_id: str | None) -> list[ThreadRow]:
    """Return the user's threads, or with no user all of them, oldest first."""
    whose, params = ("", ()) if user_id is None else ("WHERE user_id = ?", (user_id,))
    sql = f"SELECT session_id, user_id, updated_at FROM trimemory_sessions {whose} ORDER BY created_at, session_id"
    return [ThreadRow._make(row) for row in tx.all(sql, params) if not row[0].startswith(DOCUMENT_THREAD)]


def document_threads(tx: Transaction, user_id: str) -> list[str]:
    """Return the threads that hold the user's documents."""
    sql = "SELECT session_id FROM trimemory_sessions WHERE user_id = ? AND session_id LIKE ?"
    return [name for (name,) in tx.all(sql, (user_id, f"{DOCUMENT_THREAD}%")) if name.startswith(DOCUMENT_THREAD)]


def add_document_thread(tx: Transaction, thread_id: str, user_id: str) -> LockedThread:
    """Make a thread for a document of the user, whose lock the caller holds."""
    _insert(tx, thread_id)
    tx.execute("UPDATE trimemory_sessions SET user_id = ? WHERE session_id = ?", (user_id, thread_id))
    return LockedThread(tx, thread_id, user_id, None, None, None)


def erase_document_threads(tx: Transaction, thread_ids: Sequence[str]) -> None:
    tx.executemany("DELETE FROM trimemory_sessions WHERE session_id = ?", [(name,) for name in thread_ids])


def heads(tx: Transaction, user_id: str | None, thread_id: str | None) -> dict[str, Head]:
    """Return the head of each of the user's threads that has messages, or with no user, of the one thread."""
    column, value = ("session_id", thread_id) if user_id is None else ("user_id", user_id)
    sql = f"SELECT session_id, epoch, tip FROM trimemory_sessions WHERE {column} = ? AND tip IS NOT NULL"
    return {thread: Head(epoch, tip) for thread, epoch, tip in tx.all(sql, (value,))}


def epochs(tx: Transaction, user_id: str | None, thread_ids: Sequence[str]) -> dict[str, str]:
    """Return the epoch of each of these threads that has messages, and is the user's if one is named."""
    sql = "SELECT session_id, user_id, epoch FROM trimemory_sessions WHERE tip IS NOT NULL AND session_id IN"
    rows = [row for batch in batches(thread_ids) for row in tx.all(f"{sql} ({marks(batch)})", batch)]
    return {thread_id: epoch for thread_id, owner, epoch in rows if user_id in (None, owner)}


def removals_of(tx: Transaction, thread_id: str) -> int | None:
    return _read(tx, thread_id).removals


def unowned_threads(tx: Transaction) -> list[str]:
    return [name for (name,) in tx.all("SELECT session_id FROM trimemory_sessions WHERE user_id IS NULL")]


def has_messages(tx: Transaction, user_id: str) -> bool:
    return bool(tx.one("SELECT 1 FROM trimemory_sessions WHERE user_id = ? AND tip IS NOT NULL LIMIT 1", (user_id,)))


def erase_user(tx: Transaction, user_id: str) -> None:
    for table in ("trimemory_sessions", "trimemory_deleted_threads", "trimemory_users"):
        tx.execute(f"DELETE FROM {table} WHERE user_id = ?", (user_id,))


def erase_thread(thread: LockedThread) -> None:
    """Delete the thread's row, and stop the calls that are under way from writing to it again."""
    tx, owner = thread.tx, thread.owner
    tx.execute("DELETE FROM trimemory_sessions WHERE session_id = ?", (thread.id,))
    if owner is not None:
        sql = "INSERT INTO trimemory_deleted_threads (user_id, session_id, token) VALUES (?, ?, ?)"
        tx.execute(sql, (owner, thread.id, _token(tx, owner)))
        tx.execute("UPDATE trimemory_users SET token = ? WHERE user_id = ?", (token_hex(8), owner))


def _was_deleted(tx: Transaction, user_id: str, thread_id: str) -> bool:
    sql = "SELECT 1 FROM trimemory_deleted_threads WHERE user_id = ? AND session_id = ? LIMIT 1"
    return bool(tx.one(sql, (user_id, thread_id)))


def _deleted_since(tx: Transaction, user_id: str, token: str | None) -> set[str]:
    """Return the threads that were deleted since the user had this token. There are none if the user was erased."""
    rows = tx.all(
        "SELECT session_id FROM trimemory_deleted_threads WHERE user_id = ? "
        "AND id >= (SELECT id FROM trimemory_deleted_threads WHERE user_id = ? AND token = ?)",
        (user_id, user_id, token),
    )
    return {thread_id for (thread_id,) in rows}


def _token(tx: Transaction, user_id: str) -> str | None:
    row = tx.one("SELECT token FROM trimemory_users WHERE user_id = ?", (user_id,))
    return row[0] if row else None


def _read(tx: Transaction, thread_id: str, user_id: str | None = None) -> _Stored:
    """Return the thread's row, with the token of this user, or else of its owner."""
    [(owner, *others)] = tx.all(
        "SELECT thread.user_id, tip, removals, updated_at, token, member.user_id FROM (SELECT 1) AS one "
        "LEFT JOIN trimemory_sessions AS thread ON session_id = ? "
        "LEFT JOIN trimemory_users AS person ON person.user_id = COALESCE(?, thread.user_id) "
        f"LEFT JOIN ({OF_USER}) AS member ON space = thread.user_id",
        (thread_id, user_id, user_id),
    )
    return _Stored(space_of(owner) or owner, *others)


def _insert(tx: Transaction, thread_id: str) -> None:
    created = timestamp()
    tx.execute(
        "INSERT INTO trimemory_sessions (session_id, epoch, created_at, updated_at) VALUES (?, ?, ?, ?) "
        "ON CONFLICT DO NOTHING",
        (thread_id, token_hex(8), created, created),
    )


def _refuse_document(thread_id: str) -> None:
    if thread_id.startswith(DOCUMENT_THREAD):
        raise InvalidInputError(f"A thread_id may not start with {DOCUMENT_THREAD!r}, which is kept for documents.")


def _refuse_others(thread_id: str, stored: _Stored, user_id: str | None) -> None:
    _refuse_document(thread_id)
    if user_id is None or stored.owner in (None, user_id) or stored.member:
        return
    if isinstance(stored.owner, Space):
        raise no_member(user_id)
    raise OwnershipError(
        f"Thread {thread_id!r} belongs to another user than {user_id!r}. Give each user threads of their own."
    )
