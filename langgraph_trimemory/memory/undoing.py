"""Keeping the log in step with a graph that takes messages back out of its state.

To undo the end of a conversation abandons it. To trim its start, as a summary does, leaves it to be recalled.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.checkpoint.base import Checkpoint
from langgraph.graph.message import add_messages
from langgraph.types import Overwrite

from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.control.removal import Remover
from langgraph_trimemory.memory.sessions.log import Log, is_logged
from langgraph_trimemory.memory.sessions.marks import Mark, mark

MESSAGES = "messages"  # the channel

_CACHED_IDS = 200_000
_RECENT = 50  # rows that may have been logged since a checkpoint was taken


class _Outline(NamedTuple):
    """Of one checkpoint's messages. It holds none of their text."""

    ids: list[str | None]
    last_reply: Mark | None  # if a reply ends them
    last_text: int  # a hash of the last one's text


class Undoing:
    def __init__(self, log: Log, remover: Remover) -> None:
        self._log, self._remover = log, remover
        self._outlines: Lru[_Outline] = Lru(_CACHED_IDS)

    def note(self, thread_id: str, checkpoint: Checkpoint) -> None:
        """Of a checkpoint that was just read or written, and so may be the parent of the next."""
        if messages := messages_in(checkpoint["channel_values"].get(MESSAGES)):
            self._outlines.put((thread_id, checkpoint["id"]), _outline(messages), min(len(messages), _CACHED_IDS))

    def follow(self, thread_id: str, parent_id: str | None, checkpoint: Checkpoint) -> None:
        before = self._outlines.pop((thread_id, parent_id))
        self.note(thread_id, checkpoint)
        if before and MESSAGES in checkpoint["channel_values"]:
            self._settle(thread_id, before, messages_in(checkpoint["channel_values"][MESSAGES]), is_update=False)

    def follow_update(self, thread_id: str, before: Sequence[BaseMessage], after: Sequence[BaseMessage]) -> None:
        """Of a change that was made from outside any run."""
        if before:
            self._settle(thread_id, _outline(before), after, is_update=True)

    def _settle(self, thread_id: str, before: _Outline, after: Sequence[BaseMessage], is_update: bool) -> None:
        if before.ids[-1] is None:
            return
        last = next((message for message in reversed(after) if message.id == before.ids[-1]), None)
        if last is None:
            self._abandon_undone(thread_id, before, after, is_update)
        elif before.last_reply and not is_update and hash(last.text) != before.last_text:
            # A guard has rewritten it. A person's edit of a tool call leaves the text, and is no reason to delete.
            entries = self._log.latest(thread_id, _RECENT)
            if rows := [
                entry.id for entry in entries if not entry.deleted and mark(entry.message) == before.last_reply
            ]:
                self._remover.withdraw(thread_id, rows)

    def _abandon_undone(self, thread_id: str, before: _Outline, after: Sequence[BaseMessage], is_update: bool) -> None:
        staying = {message.id for message in after if is_logged(message)}
        kept = max((place + 1 for place, each in enumerate(before.ids) if each in staying), default=0)
        gone = set(before.ids[kept:])
        undone = [entry for entry in self._log.latest(thread_id, len(gone) + _RECENT) if entry.message.id in gone]
        turns = sum(isinstance(entry.message, HumanMessage) for entry in undone)
        if kept == 0:  # to empty the state is to trim it, unless someone takes back its only turn
            is_undoing = is_update and turns <= 1 and not staying
        else:  # a summary may follow the opening message, in place of all the rest
            is_undoing = turns <= 1 or not staying.difference(before.ids)
        if undone and is_undoing:
            self._log.rewind(thread_id, undone[0].parent_id, user_id=None)


def messages_in(value: Any, writes: Iterable[Any] = ()) -> list[BaseMessage]:
    """Those of a channel's value, or of a DeltaChannel's snapshot and the writes since."""
    value = getattr(value, "value", value)
    messages = [each for each in value if isinstance(each, BaseMessage)] if isinstance(value, list | tuple) else []
    for write in writes:
        if isinstance(write, Overwrite):
            messages, write = [], write.value
        with suppress(ValueError, TypeError, NotImplementedError):  # the channel's own reducer may allow more
            messages = cast(list[BaseMessage], add_messages(cast(Any, messages), write))
    return messages


def _outline(messages: Sequence[BaseMessage]) -> _Outline:
    last = messages[-1]
    reply = mark(last) if isinstance(last, AIMessage) else None
    return _Outline([message.id for message in messages], reply, hash(last.text))
