"""Importing a database of LangGraph's. The source is only read, and what the target holds already is left alone."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.db import Database, Target, connect
from langgraph_trimemory.db.migrations import LANGGRAPH_TABLES
from langgraph_trimemory.db.targets import connect_foreign
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.importing.checkpoints import copy_checkpoints
from langgraph_trimemory.importing.graph_threads import NOT_MESSAGES, CheckpointedMessages, SourceThread, source_threads
from langgraph_trimemory.importing.items import copy_items
from langgraph_trimemory.importing.learning import fill_profile
from langgraph_trimemory.importing.ledger import Ledger
from langgraph_trimemory.importing.report import ImportReport, Progress, no_progress
from langgraph_trimemory.importing.threads import RUN_ID, log_conversation
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.log.limits import MessageLimitError
from langgraph_trimemory.memory.memory import TriMemory, backend_of
from langgraph_trimemory.memory.owners import OwnershipError

logger = logging.getLogger(__name__)

COPYING = "Copying"


class Imported(NamedTuple):
    """What was new to the target."""

    checkpoints: int
    items: int


def import_database(
    source: Target,
    target: Target,
    *,
    serde: SerializerProtocol | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Imported:
    """Copy all that a SqliteSaver, PostgresSaver, SqliteStore or PostgresStore wrote. It can be run again.

    A thread whose metadata names a user becomes theirs, and its messages are logged. Unlike `import_memory`, this
    loads no encoder, so it leaves the notes and the index to that user's next turns.

    `serde` is the source's, if it had one, and is used for the target too. `progress` is told how many of how
    many rows are done.
    """

    def on_step(step: str, done: int, total: int) -> None:
        if progress and step == COPYING:
            progress(done, total)

    with ExitStack() as stack:
        foreign = stack.enter_context(open_source(source))
        memory = TriMemory(stack.enter_context(open_target(target)), serde=serde)
        backend = backend_of(stack.enter_context(memory))
        report, users = copy_database(foreign, backend, None, on_step)
        for user in users:
            fill_profile(backend, user, no_progress)
    for fault in report.skipped:
        logger.warning("%s", fault)
    return Imported(report.added["checkpoints"], report.added["items"])


@contextmanager
def open_source(source: Target) -> Iterator[Database]:
    with connect_foreign(source) as foreign:
        if not _sizes(foreign):
            raise InvalidInputError(
                f"{foreign.name} holds no table of LangGraph's savers or stores. Give the source first. "
                "To move users from one memory to another, use `export` and `restore`."
            )
        yield foreign


def open_target(target: Target) -> Database:
    with warnings.catch_warnings():  # it may be the source itself, whose warning says to do just this
        warnings.filterwarnings("ignore", ".*trimemory import")
        return connect(target)


def copy_database(
    source: Database, backend: Backend, user_id: str | None, progress: Progress
) -> tuple[ImportReport, list[str]]:
    """Also returns the users who own its threads."""
    report, sizes = ImportReport("langgraph"), _sizes(source)
    threads = source_threads(source) if "checkpoints" in sizes else []
    # Owners come first, so that a copy that is cut short leaves no thread open to another user.
    owners = _claim(backend, threads, user_id, report)
    done, total = 0, sum(sizes.values())

    def count(steps: Iterator[tuple[int, int]]) -> int:
        nonlocal done
        copied = 0
        for read, written in steps:
            done, copied = done + read, copied + written
            progress(COPYING, done, max(done, total))
        return copied

    report.added["checkpoints"] = count(copy_checkpoints(source, backend.db, backend.serde, [*owners])) if owners else 0
    report.added["items"] = count(copy_items(source, backend.db)) if "store" in sizes else 0

    owned = [(thread, owner) for thread in threads if (owner := owners.get(thread.id))]
    reader = CheckpointedMessages(backend)
    for number, (thread, owner) in enumerate(owned, 1):
        report.added["messages"] += _log_thread(backend, reader, thread, owner, report)
        progress("Logging the messages", number, len(owned))
    return report, sorted({owner for _, owner in owned})


def _sizes(source: Database) -> dict[str, int]:
    """The rows in each of LangGraph's tables that it has."""
    with source.read() as tx:
        tables = [table for table, mark in LANGGRAPH_TABLES.items() if mark in tx.columns(table)]
        return {table: tx.all(f"SELECT COUNT(*) FROM {table}")[0][0] for table in tables}


def _claim(
    backend: Backend, threads: list[SourceThread], user_id: str | None, report: ImportReport
) -> dict[str, str | None]:
    """The threads to copy, each with the user whose it is in the source."""
    others = {user for thread in threads for user in thread.users} - {user_id}
    owners: dict[str, str | None] = {}
    for thread in threads:
        if not thread.id:  # LangGraph's savers take the empty id, but nobody can own it
            owners[thread.id] = None
            continue
        owner = thread.users[0] if thread.users else None
        if owner is None and user_id and others:
            report.skipped.append(
                f"Thread {thread.id!r} was copied but has no owner: it names nobody, and the source has other users "
                f"than {user_id!r}."
            )
        elif owner is None:
            owner = user_id
        try:
            backend.owners.claim(thread.id, owner)
            owners[thread.id] = owner
        except OwnershipError:
            report.skipped.append(f"Thread {thread.id!r} was not copied: here it belongs to another than {owner!r}.")
    return owners


def _log_thread(
    backend: Backend, reader: CheckpointedMessages, thread: SourceThread, owner: str, report: ImportReport
) -> int:
    """Returns the number of messages logged."""
    if thread.is_incognito:
        report.left_out["incognito threads"] += 1
        return 0
    if any(entry.run_id != RUN_ID for entry in backend.log.entries(thread.id)):
        return 0  # it has been through the chat layer, which keeps its log from then on
    if len(thread.users) > 1 or len(thread.scopes) > 1:
        fault = "its metadata names several users or scopes"
    else:
        try:
            since = Ledger(backend, owner).thread(thread.id).updated_at
            conversation = reader.conversation(thread, since=since)
        except NOT_MESSAGES:
            fault = "its `messages` are not a list of chat messages"
        else:
            if conversation is None or not conversation.messages:
                return 0
            try:
                return log_conversation(backend, owner, thread.id, conversation, {"source": report.source})
            except MessageLimitError:
                fault = "one of its messages is too large for the log"
    report.skipped.append(f"Thread {thread.id!r} belongs to {owner!r} but will not be recalled: {fault}.")
    return 0
