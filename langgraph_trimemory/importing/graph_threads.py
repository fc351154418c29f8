"""The threads of a LangGraph saver: whom their metadata names, and the conversation in their `messages`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import reduce
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.graph.message import add_messages

from langgraph_trimemory.checkpoint import TriMemorySaver, blobs, tables
from langgraph_trimemory.db import Database
from langgraph_trimemory.importing.checkpoints import verbatim
from langgraph_trimemory.importing.records import Conversation, DatedMessage
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.log.standing import is_logged

_CHANNEL = "messages"
NOT_MESSAGES = (ValueError, TypeError, KeyError, NotImplementedError)  # what LangChain raises for other values


class SourceThread(NamedTuple):
    id: str
    users: list[str]  # in the order in which they first ran it
    scopes: list[str]
    is_incognito: bool  # in any of its runs


def source_threads(source: Database) -> list[SourceThread]:
    """LangGraph copies the plain values of a run's `configurable` into the metadata of its checkpoints."""
    with source.read() as tx:
        thread_ids = [name for (name,) in tx.all("SELECT DISTINCT thread_id FROM checkpoints ORDER BY 1")]
    threads = []
    for thread_id in thread_ids:
        with source.read() as tx:
            rows = tx.all("SELECT metadata FROM checkpoints WHERE thread_id = ? ORDER BY checkpoint_id", (thread_id,))
        runs = [json.loads(metadata or "{}") for (metadata,) in rows]
        is_incognito = any(run.get("incognito") for run in runs)
        threads.append(SourceThread(thread_id, _named(runs, "user_id"), _named(runs, "memory_scope"), is_incognito))
    return threads


def _named(runs: list[dict[str, Any]], key: str) -> list[str]:
    names = [str(run[key]) for run in runs if type(run.get(key)) in (str, int)]
    return [name for name in dict.fromkeys(names) if name]


class CheckpointedMessages:
    """Reads the threads that were copied. Only their messages are made into objects, so no other class is needed."""

    def __init__(self, backend: Backend) -> None:
        self._db, self._serde = backend.db, backend.serde
        self._saver = TriMemorySaver(backend.db, serde=verbatim(backend.serde))

    def conversation(self, thread: SourceThread, *, since: datetime | None) -> Conversation | None:
        """As the latest checkpoint has it, unless that is no later than `since`."""
        latest = self._saver.get_tuple(_config(thread.id))
        if latest is None or (since and _time(latest) <= since):
            return None
        held = self._held(latest)
        first_seen = self._first_seen(thread.id) if held else {}
        messages = []
        for position, message in enumerate(held):
            name = _name(message, position)
            if is_logged(message):
                dated = DatedMessage(message.model_copy(update={"id": name}), first_seen.get(name, _time(latest)))
                messages.append(dated)
        return Conversation(thread.id, None, messages, _time(latest), scope=next(iter(thread.scopes), None))

    def _held(self, saved: CheckpointTuple) -> list[BaseMessage]:
        channel: DeltaChannel[Any] = DeltaChannel(lambda held, writes: reduce(add_messages, writes, held), list)
        if _CHANNEL in saved.checkpoint["channel_values"]:
            channel = channel.from_checkpoint(self._objects(saved.checkpoint["channel_values"][_CHANNEL]))
        else:  # a DeltaChannel keeps only its writes, and a snapshot now and then
            history = self._saver.get_delta_channel_history(config=saved.config, channels=[_CHANNEL])[_CHANNEL]
            channel = channel.from_checkpoint(self._objects(history.get("seed")))
            channel.replay_writes([(task, name, self._objects(value)) for task, name, value in history["writes"]])
        held = channel.get()
        # A bare string does not say who wrote it, and LangChain would take it for the user's.
        if not isinstance(held, list | tuple) or any(isinstance(each, str) for each in held):
            raise TypeError("not a list of messages")
        return convert_to_messages(held)

    def _first_seen(self, thread_id: str) -> dict[str, datetime]:
        """The time of the first checkpoint that has each message."""
        with self._db.read() as tx:
            names = sorted(name for namespace, name in tables.keys(tx, thread_id) if not namespace)
        times: dict[str, datetime] = {}
        for name in names:
            saved = self._saver.get_tuple(_config(thread_id, checkpoint_id=name))
            if saved is None:  # pruned
                continue
            with suppress(*NOT_MESSAGES):  # an older state may have had another shape
                for message_name in self._newest_first(saved):
                    if message_name in times:
                        break
                    times[message_name] = _time(saved)
        return times

    def _newest_first(self, saved: CheckpointTuple) -> Iterator[str]:
        """The names of the messages that it holds, or else that were written after it. Each is read when asked for."""
        held = saved.checkpoint["channel_values"].get(_CHANNEL)
        if isinstance(held, list):
            for position in reversed(range(len(held))):
                yield _name(convert_to_messages([self._objects(held[position])])[0], position)
            return
        for _, channel, value in reversed(saved.pending_writes or ()):
            if channel == _CHANNEL:
                written = convert_to_messages(self._objects(value if isinstance(value, list) else [value]))
                yield from (message.id for message in reversed(written) if message.id and is_logged(message))

    def _objects(self, value: object) -> Any:
        return blobs.load(self._serde, self._saver.serde.dumps_typed(value))


def _config(thread_id: str, **more: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, **more}}


def _name(message: BaseMessage, position: int) -> str:
    """A reducer such as `operator.add` gives no ids, and only ever appends."""
    return message.id or f"imported-{position}"


def _time(saved: CheckpointTuple) -> datetime:
    return datetime.fromisoformat(saved.checkpoint["ts"])
