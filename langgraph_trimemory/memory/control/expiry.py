"""`memory.expire`: removing what is older than a given age, a bounded batch in each transaction."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.types import INTERRUPT

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import owners, values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control.doomed import Doomed
from langgraph_trimemory.memory.control.receipt import Kept, Receipt, leave_no_trace, receipt
from langgraph_trimemory.memory.control.removal import Removal
from langgraph_trimemory.memory.control.user_tables import user_tables
from langgraph_trimemory.memory.episodes import Episode
from langgraph_trimemory.memory.recall.passages import logged_passage
from langgraph_trimemory.memory.records import EPISODES
from langgraph_trimemory.memory.sessions import failures, messages
from langgraph_trimemory.memory.sessions.clearing import empty_log
from langgraph_trimemory.memory.sessions.log import is_logged
from langgraph_trimemory.memory.sessions.placeholders import is_placeholder
from langgraph_trimemory.memory.sessions.tombstones import Reason

_BATCH = 1000  # messages in one transaction
_PAGE = 500  # messages read at a time
_KINDS = ("messages", "notes", "profile", "episodes", "errors")
_OPEN = "These threads wait for an answer or a decision, or belong to a case that is open."

Batch = dict[str, Doomed]  # by thread


class _DryRunError(Exception):
    """Undoes the transaction that it leaves."""


def expire(backend: Backend, older_than: timedelta, user_id: str | None, *, dry_run: bool) -> Receipt:
    expiry = _Expiry(backend, _cutoff(older_than), dry_run)
    with backend.db.read() as tx:
        users = [user_id] if user_id else owners.all_users(tx)
        unowned = [] if user_id else owners.unowned_threads(tx)
    for user in users:
        expiry.of_user(user)
    for thread_id in unowned:
        expiry.of_threads(None, [thread_id], set())
    kept = {} if dry_run else leave_no_trace(backend)
    if expiry.open_threads:
        kept["threads"] = Kept(count=expiry.open_threads, reason=_OPEN)
    return receipt(user_id or "", {**dict.fromkeys(_KINDS, 0), **+expiry.removed}, kept)


class _Expiry:
    def __init__(self, backend: Backend, cutoff: datetime, dry_run: bool) -> None:
        self._backend, self._cutoff, self._dry_run = backend, cutoff, dry_run
        self.removed: Counter[str] = Counter()
        self.open_threads = 0

    def of_user(self, user_id: str) -> None:
        backend = self._backend
        with backend.db.read() as tx:
            threads = [thread.thread_id for thread in owners.threads_of(tx, user_id)]
            in_use = {name for table in user_tables(tx) for name in table.open_threads(tx, backend.codec, user_id)}
        # The facts go first and are counted here alone, so that a dry run counts none of them twice.
        with self._removing(user_id, None) as removal:
            self._remove_records(removal, user_id)
        facts = self.removed["profile"]
        self.of_threads(user_id, threads, in_use)
        if self._dry_run:
            self.removed["profile"] = facts

    def of_threads(self, user_id: str | None, threads: Sequence[str], in_use: set[str]) -> None:
        idle = [thread_id for thread_id in threads if thread_id not in in_use and not self._waits(thread_id)]
        self.open_threads += len(threads) - len(idle)
        for batch in self._batches(idle):
            with self._removing(user_id, threads[0]) as removal:
                for thread_id, doomed in batch.items():
                    self._remove_from(removal, thread_id, doomed)

    def _batches(self, threads: Sequence[str]) -> Iterator[Batch]:
        batch: Batch = {}
        size = 0
        for thread_id in threads:
            for doomed in self._old_messages(thread_id):
                batch[thread_id] = doomed
                size += 1 + len(doomed.rows) + len(doomed.unlogged)
                if size >= _BATCH:
                    yield batch
                    batch, size = {}, 0
        if batch:
            yield batch

    def _old_messages(self, thread_id: str) -> Iterator[Doomed]:
        """Each but the last is a full batch. The last has those that only the checkpoints hold."""
        rows: set[int] = set()
        logged: set[str | None] = set()
        after = 0
        while True:
            with self._backend.db.read() as tx:
                page = messages.page(tx, self._backend.codec, thread_id, after, _PAGE)
            for entry in page:
                logged.add(entry.message.id)
                if not entry.deleted and self._is_old(logged_passage(entry).created_at):
                    rows.add(entry.id)
                if len(rows) == _BATCH:
                    yield Doomed(Reason.EXPIRED, rows)
                    rows = set()
            if len(page) < _PAGE:
                break
            after = page[-1].id
        logged.discard(None)
        unlogged = [message for message in self._checkpointed(thread_id) if message.id not in logged]
        with self._backend.db.read() as tx:
            has_errors = failures.count(tx, thread_id)
        if rows or unlogged or has_errors:
            yield Doomed(Reason.EXPIRED, rows, unlogged)

    def _checkpointed(self, thread_id: str) -> list[BaseMessage]:
        """A message has no date in a checkpoint. But all that an old checkpoint holds is at least as old."""
        held = self._backend.checkpointer.messages_as_of(thread_id, self._cutoff)
        return [message for message in held if is_logged(message) and not is_placeholder(message)]

    def _remove_from(self, removal: Removal, thread_id: str, doomed: Doomed) -> None:
        with self._backend.owners.locked(thread_id) as thread:
            removal.removed["errors"] += failures.expire(thread.tx, thread_id, self._cutoff)
            if doomed.rows or doomed.unlogged:
                removal.remove(thread_id, replace(doomed, kept_texts=self._own_texts(thread_id)))
        if doomed.rows and all(entry.deleted for entry in self._backend.log.entries(thread_id, forks=True)):
            with self._backend.owners.locked(thread_id) as thread:
                empty_log(self._backend.log, thread)

    def _own_texts(self, thread_id: str) -> set[str]:
        """The state's values that are plain text, such as the plan that a user picked by typing its name.

        Text within a larger value, such as the request of a closed case, is a copy, and expires with its message.
        """
        state = self._backend.checkpointer.latest_state(thread_id) or {}
        return {value for name, value in state.items() if isinstance(value, str) and not name.startswith("__")}

    def _remove_records(self, removal: Removal, user_id: str) -> None:
        """What came from a conversation. What the application set has no words of the user's, or no thread."""
        backend = self._backend
        removal.removed["profile"] += backend.slots.unlearn(
            user_id, lambda fact: fact.source is not None and self._is_old(fact.updated_at)
        )
        loose = [note for note in backend.notes.stored(user_id) if note.message is None]
        removal.remove_notes([note for note in loose if note.author != "application" and self._is_old(note.created_at)])
        for place in backend.user_records.places(EPISODES, user_id):
            for episode in map(Episode.model_validate, backend.user_records.items(place).values()):
                if episode.thread is not None and self._is_old(episode.created_at):
                    backend.user_records.delete(place, episode.id)
                    removal.removed["episodes"] += 1
        with backend.db.write() as tx:
            for table in user_tables(tx):
                removal.removed[table.name] += table.expire(tx, user_id, self._cutoff)

    def _waits(self, thread_id: str) -> bool:
        """To replace the messages of a run that waits would change what its user is asked to approve."""
        saved = self._backend.checkpointer.latest(thread_id)
        if saved is None:
            return False
        is_interrupted = any(channel == INTERRUPT for _, channel, _ in saved.pending_writes or ())
        return is_interrupted or _has_open_case(saved.checkpoint["channel_values"].get("open"))

    def _is_old(self, moment: datetime | None) -> bool:
        return moment is not None and moment.replace(tzinfo=moment.tzinfo or UTC) < self._cutoff

    @contextmanager
    def _removing(self, user_id: str | None, thread_id: str | None) -> Iterator[Removal]:
        with suppress(_DryRunError), self._backend.db.write():
            with self._backend.remover.removing(user_id, thread_id) as removal:
                yield removal
            self.removed += removal.removed
            if self._dry_run:
                raise _DryRunError


def _has_open_case(cases: object) -> bool:
    """The support agent keeps those that wait for its customer in the state."""
    return isinstance(cases, list) and any(isinstance(case, dict) and "case_id" in case for case in cases)


def _cutoff(older_than: timedelta) -> datetime:
    if not isinstance(older_than, timedelta) or older_than < timedelta(0):
        raise InvalidInputError(f"older_than must be a timedelta of 0 or more, not {older_than!r}.")
    earliest = datetime(1000, 1, 1, tzinfo=UTC)
    return values.now() - min(older_than, values.now() - earliest)
