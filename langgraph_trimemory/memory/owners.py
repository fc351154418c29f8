"""Who owns each thread, and the locks that keep a user's writes in step with their erasure.

Every write for a user holds that user's lock, and so does `forget`. A thread with no owner has a lock of its own.
A call that began before an erasure would write the conversation back when it ends. So each user has a random token,
which erasure deletes: a call notes the token as it starts, and its writes are refused once the token is gone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from secrets import token_hex
from typing import NamedTuple, Self

from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.db.escaping import escape, unescape
from langgraph_trimemory.errors import TriMemoryError
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.identity import identifier, optional_identifier, running_thread
from langgraph_trimemory.memory.values import timestamp

_RUNS = 100_000  # threads whose latest graph run this process keeps a watch for


class OwnershipError(TriMemoryError):
    """The thread belongs to another user."""


class ErasedError(TriMemoryError):
    """The user was forgotten while this call was running, so what it wanted to save was not saved."""


class Watch(NamedTuple):
    """A user as a call found them. Inside `with watch:`, writes for them fail if they were erased since."""

    owners: "Owners"
    user_id: str | None
    token: str | None

    def __enter__(self) -> Self:
        _watches.set((*_watches.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _watches.set(_watches.get()[:-1])


class Session(NamedTuple):
    """A thread's row, with its lock held."""

    tx: Transaction
    id: str  # escaped for SQL
    owner: str | None
    tip: int | None


_watches: ContextVar[tuple[Watch, ...]] = ContextVar("trimemory_watches", default=())


class Owners:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.runs: Lru[Watch] = Lru(_RUNS)

    def owner(self, thread_id: object) -> str | None:
        with self._db.read() as tx:
            return _read(tx, escape(identifier(thread_id, "thread_id")))[0]

    def check(self, thread_id: object, user_id: str | None) -> str | None:
        """The thread's owner, who must be this user if both are known. Claims nothing."""
        owner = self.owner(thread_id)
        _refuse_others(str(thread_id), owner, user_id)
        return owner

    def claim(self, thread_id: object, user_id: object) -> str | None:
        """Give an unowned thread to the user, or refuse one that is another's. Returns the owner."""
        user = optional_identifier(user_id, "user_id")
        owner = self.check(thread_id, user)
        if owner is None and user is not None:
            with self.session(thread_id, user):
                return user
        return owner

    def watch(self, user_id: object) -> Watch:
        """Note the user as they are now. Take it as a call starts, and enter it around that call's writes."""
        user = optional_identifier(user_id, "user_id")
        if user is None:
            return Watch(self, None, None)
        with self._db.read() as tx:
            token = _token(tx, user)
        if token is None:
            with self.writing(user) as tx:
                token = _token(tx, user)
        return Watch(self, user, token)

    @contextmanager
    def writing(self, user_id: str) -> Iterator[Transaction]:
        """A transaction in which to write something of this user's."""
        with self._db.write() as tx:
            lock_user(tx, user_id)
            token = _token(tx, user_id)
            self._refuse_erased(user_id, token)
            if token is None:
                tx.execute("INSERT INTO trimemory_users VALUES (?, ?)", (escape(user_id), token_hex(8)))
            yield tx

    @contextmanager
    def locked(self, thread_id: object) -> Iterator[Session]:
        """Keep a thread's other writers, and its erasure, waiting. Makes no row for an unknown thread."""
        key = escape(identifier(thread_id, "thread_id"))
        with self._db.write() as tx:
            held: str | bool | None = False
            owner, tip = _read(tx, key)
            while owner != held:  # it may have been claimed or erased during the wait
                held = owner
                if owner is None:
                    tx.lock(f"session:{key}")
                else:
                    lock_user(tx, owner)
                owner, tip = _read(tx, key)
            yield Session(tx, key, owner, tip)

    @contextmanager
    def session(self, thread_id: object, user_id: object) -> Iterator[Session]:
        """A transaction in which to write to a thread, which is claimed for the user if one is named."""
        thread, user = identifier(thread_id, "thread_id"), optional_identifier(user_id, "user_id")
        key = escape(thread)
        if user is None:
            with self.locked(thread) as session:
                # A run that names nobody may have begun on the thread of someone who was erased since.
                for watched in {watch.user_id for watch in self._watching() if watch.user_id}:
                    self._refuse_erased(watched, _token(session.tx, watched))
                if session.owner is None:
                    _insert(session.tx, key)
                yield session
            return
        with self.writing(user) as tx:
            owner, tip = _read(tx, key)
            if owner is None:
                tx.lock(f"session:{key}")
                owner, tip = _read(tx, key)
            _refuse_others(thread, owner, user)
            if owner is None:
                _insert(tx, key)
                for table in ("trimemory_sessions", "agent_memory_messages", "agent_memory_errors"):
                    tx.execute(f"UPDATE {table} SET user_id = ? WHERE session_id = ?", (escape(user), key))
            yield Session(tx, key, user, tip)

    def _refuse_erased(self, user_id: str, token: str | None) -> None:
        if any(watch.user_id == user_id and watch.token != token for watch in self._watching()):
            raise ErasedError(
                f"User {user_id!r} was erased while this call was running, so nothing more of it is saved. "
                "A new call starts afresh."
            )

    def _watching(self) -> list[Watch]:
        """The watches that were entered, and that of the graph run which this code is a node of."""
        watches = (*_watches.get(), self.runs.get(running_thread()))
        return [watch for watch in watches if watch and watch.owners is self]


def lock_user(tx: Transaction, user_id: str) -> None:
    tx.lock(f"user:{escape(user_id)}")


def _token(tx: Transaction, user_id: str) -> str | None:
    row = tx.one("SELECT token FROM trimemory_users WHERE user_id = ?", (escape(user_id),))
    return row[0] if row else None


def _read(tx: Transaction, key: str) -> tuple[str | None, int | None]:
    owner, tip = tx.one("SELECT user_id, tip FROM trimemory_sessions WHERE session_id = ?", (key,)) or (None, None)
    return owner and unescape(owner), tip


def _insert(tx: Transaction, key: str) -> None:
    created = timestamp()
    tx.execute(
        "INSERT INTO trimemory_sessions (session_id, epoch, created_at, updated_at) VALUES (?, ?, ?, ?) "
        "ON CONFLICT DO NOTHING",
        (key, token_hex(8), created, created),
    )


def _refuse_others(thread_id: str, owner: str | None, user_id: str | None) -> None:
    if owner is not None and user_id is not None and owner != user_id:
        raise OwnershipError(
            f"Thread {thread_id!r} belongs to another user than {user_id!r}. Give each user threads of their own."
        )
