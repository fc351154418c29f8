"""The threads of one user that `copy_thread` made of one another, and the messages that they share."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import tables
from langgraph_trimemory.checkpoint.rewriting import StoredThread
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.memory.log.matcher import Originals
from langgraph_trimemory.memory.log.redaction import messages_within
from langgraph_trimemory.memory.owners import threads_of


class Copies:
    """The copies among an owner's threads, which are looked up once in a transaction. With no owner there are none."""

    def __init__(self, tx: Transaction, owner: str | None, serde: SerializerProtocol) -> None:
        self._tx, self._owner, self._serde = tx, owner, serde

    def of(self, thread_id: str) -> list[str]:
        """Return the other threads that were copied from this one, or this one from them."""
        group = self._group_of.get(thread_id, set())
        return sorted(group - {thread_id})

    def still_holding(self, removed: Mapping[str, Sequence[BaseMessage]]) -> Iterator[tuple[str, list[BaseMessage]]]:
        """Yield each thread whose checkpoints hold messages that were `removed` from its copies, with those messages.

        Each thread is read once, however many copies it has.
        """
        for group in self._groups:
            originals = Originals(message for thread_id in sorted(group) for message in removed.get(thread_id, ()))
            if not originals:
                continue
            for thread_id in sorted(group):
                if held := originals.among(self._checkpointed(thread_id)):
                    yield thread_id, held

    @cached_property
    def _groups(self) -> list[set[str]]:
        """The threads of each origin that has more than one."""
        if self._owner is None:
            return []
        thread_ids = [thread.thread_id for thread in threads_of(self._tx, self._owner)]
        by_origin = defaultdict(set)
        for thread_id, origin in tables.origins(self._tx, thread_ids):
            by_origin[origin].add(thread_id)
        return [group for group in by_origin.values() if len(group) > 1]

    @cached_property
    def _group_of(self) -> dict[str, set[str]]:
        """The group of each thread that is in one."""
        by_thread: dict[str, set[str]] = {}
        for group in self._groups:
            by_thread |= dict.fromkeys(group, group)
        return by_thread

    def _checkpointed(self, thread_id: str) -> Iterator[BaseMessage]:
        """Yield each message that the thread's checkpoints hold."""
        if stored := StoredThread.locked(self._tx, thread_id, self._serde):
            for value in stored.values():
                yield from messages_within(value)
