"""`memory.expire`: removing what is older than a given age, in a time that grows in line with what is stored.

To remove anything from a thread reads all of it, so a thread is never divided between transactions. To finish a
transaction reads all of its user's index and notes, so a user has only a bounded number of them.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.types import INTERRUPT

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import owners, values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control.receipt import (
    Kept,
    Receipt,
    cache_owners,
    empty_write_ahead_log,
    erase_cached,
    kept_in_state,
    receipt,
)
from langgraph_trimemory.memory.control.removal import Removal
from langgraph_trimemory.memory.control.state_fields import is_state_key
from langgraph_trimemory.memory.control.user_tables import user_tables
from langgraph_trimemory.memory.derived.projection import is_before
from langgraph_trimemory.memory.log import failures, messages
from langgraph_trimemory.memory.log.clearing import empty_log
from langgraph_trimemory.memory.log.criteria import Criteria
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.passages import logged_passage
from langgraph_trimemory.memory.log.placeholders import is_placeholder
from langgraph_trimemory.memory.log.redaction import Field
from langgraph_trimemory.memory.log.standing import is_logged
from langgraph_trimemory.memory.log.tombstones import Reason

_BATCH = 1000  # messages, which a transaction gathers before it ends
_MOST_BATCHES = 20  # for one user
_PAGE = 500  # messages read at a time
_KINDS = ("messages", "notes", "profile", "episodes", "errors")
_OPEN = "These threads wait for an answer or a decision, or belong to a case that is open."

Batch = dict[str, Criteria]  # by thread


class _DryRunError(Exception):
    """Undoes the transaction that it leaves."""


def expire(backend: Backend, older_than: timedelta, user_id: str | None, *, dry_run: bool) -> Receipt:
    """Remove what is older from one user's memory, or with no user, from everyone's and from unowned threads."""
    expiry = _Expiry(backend, _cutoff(older_than), dry_run)
    try:
        if user_id:
            expiry.of_user(user_id)
        else:
            expiry.of_everyone()
    finally:  # a second attempt would not know whose batches this one has committed
        if expiry.cache_owners:
            erase_cached(expiry.cache_owners)

    kept = kept_in_state(expiry.kept_fields)
    if expiry.open_threads:
        kept["threads"] = Kept(count=expiry.open_threads, reason=_OPEN)
    if not dry_run:  # even if nothing went, since an earlier attempt may have been stopped short of this
        backend.remover.remove_withdrawn_searches()
        kept |= empty_write_ahead_log(backend)
    return receipt(user_id or "", {**dict.fromkeys(_KINDS, 0), **+expiry.removed}, kept)


class _Expiry:
    """One call of `expire`, with what it has removed and left so far."""

    def __init__(self, backend: Backend, cutoff: datetime, dry_run: bool) -> None:
        self._backend, self._cutoff, self._dry_run = backend, cutoff, dry_run
        self._tables = user_tables(backend.db.lookups)
        self.removed: Counter[str] = Counter()
        self.open_threads = 0
        self.kept_fields: set[tuple[str, str]] = set()
        self.cache_owners: set[str] = set()  # the users and threads that have lost something

    def of_everyone(self) -> None:
        """Expire each user, and then each thread that has none."""
        with self._backend.db.read() as tx:
            users = owners.all_owners(tx)
            unowned = owners.unowned_threads(tx)
        for user_id in users:
            self.of_user(user_id)
        for thread_id in unowned:
            self._of_threads(None, [thread_id], set())

    def of_user(self, user_id: str) -> None:
        """Expire the user's records, and then their threads."""
        in_use = set()
        with self._backend.db.read() as tx:
            threads = [thread.thread_id for thread in owners.threads_of(tx, user_id)]
            for table in self._tables:
                in_use |= table.open_threads(tx, self._backend.codec, user_id)
        with self._removing(user_id, None) as removal:
            self._remove_records(removal, user_id)
        self._of_threads(user_id, threads, in_use)

    def _of_threads(self, user_id: str | None, threads: Sequence[str], in_use: set[str]) -> None:
        """Expire those of the threads that wait for nobody. With no user there is just one."""
        idle = [thread_id for thread_id in threads if thread_id not in in_use and not self._waits(thread_id)]
        self.open_threads += len(threads) - len(idle)
        for batch in self._batches(idle):
            with self._removing(user_id, threads[0]) as removal:
                expired = {}
                for thread_id, criteria in batch.items():
                    expired[thread_id] = self._remove_from(removal, thread_id, criteria)
                self._remove_from_copies(removal, expired)

    def _batches(self, threads: Sequence[str]) -> Iterator[Batch]:
        """Yield what is old in these threads, in as many parts as there are to be transactions."""
        fewest_threads = len(threads) / _MOST_BATCHES
        batch: Batch = {}
        size = 0
        for thread_id in threads:
            criteria = self._old_messages(thread_id)
            if criteria.rows or criteria.unlogged or failures.count(self._backend.db.lookups, thread_id):
                batch[thread_id] = criteria
                size += 1 + len(criteria.rows) + len(criteria.unlogged)
            if size >= _BATCH and len(batch) >= fewest_threads:
                yield batch
                batch, size = {}, 0
        if batch:
            yield batch

    def _old_messages(self, thread_id: str) -> Criteria:
        """Return the thread's old rows, and the old messages that only its checkpoints hold."""
        rows = set()
        logged_ids = set()
        for entry in self._entries(thread_id):
            if entry.message.id is not None:
                logged_ids.add(entry.message.id)
            if not entry.deleted and is_before(logged_passage(entry).created_at, self._cutoff):
                rows.add(entry.id)
        unlogged = []
        # A message has no date in a checkpoint. But all that an old checkpoint holds is at least as old.
        for message in self._backend.checkpointer.messages_as_of(thread_id, self._cutoff):
            if message.id not in logged_ids and is_logged(message) and not is_placeholder(message):
                unlogged.append(message)
        return Criteria(Reason.EXPIRED, rows, unlogged)

    def _entries(self, thread_id: str) -> Iterator[LogEntry]:
        """Yield the thread's rows, abandoned or not. No transaction is open between two pages."""
        after = 0
        while True:
            page = messages.page(self._backend.db.lookups, self._backend.codec, thread_id, after, _PAGE)
            yield from page
            if len(page) < _PAGE:
                return
            after = page[-1].id

    def _remove_from(self, removal: Removal, thread_id: str, criteria: Criteria) -> list[BaseMessage]:
        """Remove the thread's old errors and messages, and return those. A log of mere placeholders is emptied."""
        originals = []
        with self._backend.owners.locked(thread_id) as thread:
            removal.removed["errors"] += failures.expire(thread.tx, thread_id, self._cutoff)
            if criteria.rows or criteria.unlogged:
                criteria = replace(criteria, kept_fields=self._current_fields(thread_id))
                originals = removal.remove_from_thread(thread_id, criteria)
            if criteria.rows and all(entry.deleted for entry in self._entries(thread_id)):
                empty_log(self._backend.log, thread)
        return originals

    def _remove_from_copies(self, removal: Removal, expired: Mapping[str, Sequence[BaseMessage]]) -> None:
        """Remove the messages that have expired in each of these threads from the checkpoints of its copies."""
        for thread_id, held in removal.copies.still_holding(expired):
            criteria = Criteria(Reason.EXPIRED, unlogged=held, kept_fields=self._current_fields(thread_id))
            removal.remove_from_thread(thread_id, criteria, is_copy=True)

    def _current_fields(self, thread_id: str) -> set[Field]:
        """Return the keys of the latest state whose value is a text, such as an address that the user typed.

        The application still works with these. Text within a larger value, such as the request of a closed case, is a
        copy, and expires with its message.
        """
        state = self._backend.checkpointer.latest_state(thread_id) or {}
        return {(name, value) for name, value in state.items() if isinstance(value, str) and is_state_key(name)}

    def _remove_records(self, removal: Removal, user_id: str) -> None:
        """Remove what is old and has no message to go with. What the application set stays."""
        for projection in self._backend.projections:
            projection.expire(removal.loss, user_id, self._cutoff)
        for table in self._tables:
            removal.removed[table.name] += table.expire(removal.loss.tx, user_id, self._cutoff)

    def _waits(self, thread_id: str) -> bool:
        """Return whether a run or a case waits for someone. To expire it would change what they are to approve."""
        saved = self._backend.checkpointer.latest(thread_id)
        if saved is None:
            return False
        is_interrupted = any(channel == INTERRUPT for _, channel, _ in saved.pending_writes or ())
        return is_interrupted or any(table.is_open_in(saved.checkpoint["channel_values"]) for table in self._tables)

    @contextmanager
    def _removing(self, user_id: str | None, thread_id: str | None) -> Iterator[Removal]:
        """Yield the removal of one transaction, and count what it takes. A dry run then undoes it."""
        with suppress(_DryRunError), self._backend.db.write() as tx:
            if self._dry_run and user_id and thread_id:  # the records have been counted, and then put back
                with self._backend.remover.removing(user_id) as uncounted:
                    self._remove_records(uncounted, user_id)
            with self._backend.remover.removing(user_id, thread_id) as removal:
                yield removal
            self.removed += removal.removed
            self.kept_fields |= removal.kept_fields
            if self._dry_run:
                raise _DryRunError
            if removal.has_removed and removal.owner is not None:
                self.cache_owners |= cache_owners(tx, removal.owner)
            elif removal.has_removed and thread_id is not None:
                self.cache_owners.add(thread_id)


def _cutoff(older_than: timedelta) -> datetime:
    """Return the moment before which all is old."""
    if not isinstance(older_than, timedelta) or older_than < timedelta(0):
        raise InvalidInputError(f"older_than must be a timedelta of 0 or more, not {older_than!r}.")
    earliest = datetime(1000, 1, 1, tzinfo=UTC)
    return values.now() - min(older_than, values.now() - earliest)
