"""Keeping the log in step with each checkpoint of a graph that takes messages back, or rewrites a reply."""

from collections.abc import Collection, Sequence
from datetime import datetime

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.serde.types import TASKS

from langgraph_trimemory.compat.checkpoints import starts_a_node
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.control.removal import Remover
from langgraph_trimemory.memory.identity import Run
from langgraph_trimemory.memory.log import states
from langgraph_trimemory.memory.log.log import RECENT, Log
from langgraph_trimemory.memory.log.placeholders import is_placeholder
from langgraph_trimemory.memory.log.states import MESSAGES as MESSAGES
from langgraph_trimemory.memory.log.states import Outline
from langgraph_trimemory.memory.log.states import messages_in as messages_in
from langgraph_trimemory.memory.values import now

_CACHED_IDS = 200_000


class Undoing:
    """Shows the log how a thread's messages change from one checkpoint to the next."""

    def __init__(self, log: Log, remover: Remover) -> None:
        self._log, self._remover = log, remover
        self._outlines: Lru[Outline] = Lru(_CACHED_IDS)

    def note_start(self, run: Run, latest: Checkpoint | None) -> None:
        """Tell the log that a run has read its thread. `latest` is the thread's newest checkpoint, if it read that.

        Such a run undoes nothing by lacking what another run has logged since that checkpoint was taken.
        """
        self._log.note_start(run, datetime.fromisoformat(latest["ts"]) if latest else now())

    def note(self, thread_id: str, checkpoint: Checkpoint) -> None:
        """Note a checkpoint that was just read or written, and so may be the parent of the next."""
        if messages := messages_in(checkpoint["channel_values"].get(MESSAGES)):
            self._outlines.put((thread_id, checkpoint["id"]), Outline.of(messages), min(len(messages), _CACHED_IDS))

    def follow(self, thread_id: str, parent_id: str | None, checkpoint: Checkpoint, *, has_removals: bool) -> None:
        """Follow one step of a run. Unless the thread `has_removals`, no earlier step can have withdrawn a reply."""
        before = self._outlines.pop((thread_id, parent_id))
        self.note(thread_id, checkpoint)
        after = messages_in(checkpoint["channel_values"].get(MESSAGES))
        if before and MESSAGES in checkpoint["channel_values"]:
            self._abandon_undone(thread_id, before, after, is_update=False)
        is_last = is_final(checkpoint)
        if reply := states.changed_reply(before, after):
            has_removals |= self._withdraw_original(thread_id, reply, is_last=is_last)
        ends_with_reply = bool(after) and isinstance(after[-1], AIMessage) and not is_placeholder(after[-1])
        if has_removals and is_last and ends_with_reply:
            self._log.replace_reply(thread_id, self._log.withdrawn(thread_id, after[-1].id), after[-1])

    def follow_update(self, thread_id: str, before: Sequence[BaseMessage], after: Sequence[BaseMessage]) -> None:
        """Follow a change that was made from outside any run."""
        if before:
            self._abandon_undone(thread_id, Outline.of(before), after, is_update=True)

    def log_unanswered(
        self, thread_id: str, user_id: str, scope: str | None, held: Sequence[BaseMessage], withheld: Collection[int]
    ) -> None:
        """Log the messages that a checkpoint holds, if they end with one of a user's that the log lacks."""
        if held and isinstance(held[-1], HumanMessage):
            logged = {entry.message.id for entry in self._log.latest(thread_id, RECENT)}
            if held[-1].id not in logged - {None}:
                self._log.align(thread_id, held, user_id=user_id, scope=scope or "", unlogged=withheld)

    def _abandon_undone(self, thread_id: str, before: Outline, after: Sequence[BaseMessage], is_update: bool) -> None:
        if lost := before.lost_end(after):
            recent = self._log.latest(thread_id, len(lost) + RECENT)
            if rows := states.undone(before, after, recent, is_update=is_update):
                self._log.abandon(thread_id, rows)

    def _withdraw_original(self, thread_id: str, reply: BaseMessage, *, is_last: bool) -> bool:
        """Withdraw the log's last row if it is this reply in other words, and return whether it was."""
        if self._log.is_known_to_end_with(thread_id, reply):
            return False
        for tip in self._log.latest(thread_id, 1):
            if states.is_reworded(tip, reply):
                # Checkpoints are written in the background, so this one may be older than the log's version.
                versions = [each for each in self._log.entries(thread_id, forks=True) if each.message.id == reply.id]
                if len(versions) == 1 or is_last:
                    self._remover.withdraw(thread_id, [tip.id])
                    return True
        return False


def is_final(checkpoint: Checkpoint) -> bool:
    """Return whether no node is to run after the checkpoint."""
    values = checkpoint["channel_values"]
    return not values.get(TASKS) and not any(map(starts_a_node, values))
