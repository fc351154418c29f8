"""Keeping the log in step with a graph that takes messages back out of its state.

To undo the end of a conversation abandons it. To trim its start, as a summary does, leaves it to be recalled.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, cast

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.serde.types import TASKS
from langgraph.types import Overwrite

from langgraph_trimemory.compat.checkpoints import starts_a_node
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.control.removal import Remover
from langgraph_trimemory.memory.identity import Run
from langgraph_trimemory.memory.log.log import Log
from langgraph_trimemory.memory.log.placeholders import is_placeholder
from langgraph_trimemory.memory.log.standing import is_logged
from langgraph_trimemory.memory.values import now

MESSAGES = "messages"  # the channel

_CACHED_IDS = 200_000
_RECENT = 50  # rows that may have been logged since a checkpoint was taken


class _Outline(NamedTuple):
    """Of one checkpoint's messages. It holds none of their text."""

    ids: list[str | None]
    last_text: int  # a hash of the last one's text


class Undoing:
    def __init__(self, log: Log, remover: Remover) -> None:
        self._log, self._remover = log, remover
        self._outlines: Lru[_Outline] = Lru(_CACHED_IDS)

    def note_start(self, run: Run, latest: Checkpoint | None) -> None:
        """Tell the log that a run has read its thread. `latest` is the thread's newest checkpoint, if it read that.

        Such a run undoes nothing by lacking what another run has logged since that checkpoint was taken.
        """
        self._log.note_start(run, datetime.fromisoformat(latest["ts"]) if latest else now())

    def note(self, thread_id: str, checkpoint: Checkpoint) -> None:
        """Of a checkpoint that was just read or written, and so may be the parent of the next."""
        if messages := messages_in(checkpoint["channel_values"].get(MESSAGES)):
            self._outlines.put((thread_id, checkpoint["id"]), _outline(messages), min(len(messages), _CACHED_IDS))

    def follow(self, thread_id: str, parent_id: str | None, checkpoint: Checkpoint) -> None:
        before = self._outlines.pop((thread_id, parent_id))
        self.note(thread_id, checkpoint)
        messages = messages_in(checkpoint["channel_values"].get(MESSAGES))
        if before and MESSAGES in checkpoint["channel_values"]:
            self._abandon_undone(thread_id, before, messages, is_update=False)
        is_final = _is_final(checkpoint)
        if reply := _changed_reply(before, messages):
            self._withdraw_original(thread_id, reply, is_final=is_final)
        if is_final and messages:
            self._log_if_rewritten(thread_id, messages[-1])

    def follow_update(self, thread_id: str, before: Sequence[BaseMessage], after: Sequence[BaseMessage]) -> None:
        """Of a change that was made from outside any run."""
        if before:
            self._abandon_undone(thread_id, _outline(before), after, is_update=True)

    def _withdraw_original(self, thread_id: str, reply: BaseMessage, *, is_final: bool) -> None:
        """If the log ends with this reply in other words, a guard has rewritten it.

        A person's edit of a tool call leaves the text, and is no reason to delete.
        """
        tip = next(iter(self._log.latest(thread_id, 1)), None)
        if tip and tip.message.id == reply.id and tip.message.text != reply.text and not tip.deleted:
            # Checkpoints are written in the background, so this one may be older than the log's version.
            versions = [entry for entry in self._log.entries(thread_id, forks=True) if entry.message.id == reply.id]
            if len(versions) == 1 or is_final:
                self._remover.withdraw(thread_id, [tip.id])

    def _log_if_rewritten(self, thread_id: str, last: BaseMessage) -> None:
        if isinstance(last, AIMessage) and not is_placeholder(last):
            self._log.replace_reply(thread_id, self._log.withdrawn(thread_id, last.id), last)

    def _abandon_undone(self, thread_id: str, before: _Outline, after: Sequence[BaseMessage], is_update: bool) -> None:
        if before.ids[-1] is None or any(message.id == before.ids[-1] for message in reversed(after)):
            return
        staying = {message.id for message in after if is_logged(message)}
        kept = max((place + 1 for place, each in enumerate(before.ids) if each in staying), default=0)
        gone = set(before.ids[kept:])
        recent = self._log.latest(thread_id, len(gone) + _RECENT)
        undone = [entry for entry in recent if entry.message.id in gone]
        turns = sum(isinstance(entry.message, HumanMessage) for entry in undone)
        if kept == 0:  # to empty the state is to trim it, unless someone takes back its only turn
            is_undoing = is_update and turns <= 1 and not staying
        else:  # a summary may follow the opening message, in place of all the rest
            is_undoing = turns <= 1 or not staying.difference(before.ids)
        if not undone or not is_undoing:
            return
        rows = [entry.id for entry in undone]
        if is_update and kept and not turns:  # an earlier update may have taken out the question
            question = next((entry for entry in recent if entry.id == undone[0].parent_id), undone[0])
            if isinstance(question.message, HumanMessage) and question.message.id not in {*staying, None}:
                rows.append(question.id)
        self._log.abandon(thread_id, rows)


def messages_in(value: Any, writes: Iterable[Any] = ()) -> list[BaseMessage]:
    """Those of a channel's value, or of a DeltaChannel's snapshot and the writes since."""
    from langgraph.graph.message import add_messages  # slow to import, and a program with no graph never comes here

    value = getattr(value, "value", value)
    messages = [each for each in value if isinstance(each, BaseMessage)] if isinstance(value, list | tuple) else []
    for write in writes:
        if isinstance(write, Overwrite):
            messages, write = [], write.value
        with suppress(ValueError, TypeError, NotImplementedError):  # the channel's own reducer may allow more
            messages = cast(list[BaseMessage], add_messages(cast(Any, messages), write))
    return messages


def _outline(messages: Sequence[BaseMessage]) -> _Outline:
    return _Outline([message.id for message in messages], hash(messages[-1].text))


def _changed_reply(before: _Outline | None, messages: Sequence[BaseMessage]) -> BaseMessage | None:
    """The newest reply, if this step has added it or may have changed its text."""
    reply = next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)
    if reply is None or reply.id is None or is_placeholder(reply):
        return None
    if before is None:  # the thread's first checkpoint, which may be a whole run's
        return reply if reply is messages[-1] else None
    is_new = reply.id not in before.ids
    return reply if is_new or (reply.id == before.ids[-1] and hash(reply.text) != before.last_text) else None


def _is_final(checkpoint: Checkpoint) -> bool:
    """Whether no node is to run after it."""
    values = checkpoint["channel_values"]
    return not values.get(TASKS) and not any(map(starts_a_node, values))
