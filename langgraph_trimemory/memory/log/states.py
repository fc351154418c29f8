"""What a graph's state says of the log: which rows it has undone or taken back. No database here.

A call shows the log only what a model is to be sent, and `reconcile` reads that. A guard or an `update_state` acts when
no call follows, so the checkpointer and the end of an agent's run bring their state here.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.types import Overwrite

from langgraph_trimemory.memory.log.marks import Mark, mark, rewritten
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.placeholders import is_placeholder
from langgraph_trimemory.memory.log.standing import is_logged

MESSAGES = "messages"  # the channel


class Outline(NamedTuple):
    """What is kept of one state's messages, to compare the next with. It holds none of their text."""

    ids: list[str | None]
    last_text: int  # a hash of the last one's text

    @classmethod
    def of(cls, messages: Sequence[BaseMessage]) -> "Outline":
        return cls([message.id for message in messages], hash(messages[-1].text))

    def lost_end(self, after: Sequence[BaseMessage]) -> Sequence[str | None]:
        """Return the ids at the end of this state that the later one has lost."""
        if self.ids[-1] is None or any(message.id == self.ids[-1] for message in reversed(after)):
            return []
        staying = _logged_ids(after)
        kept = len(self.ids)
        while kept and self.ids[kept - 1] not in staying:
            kept -= 1
        return self.ids[kept:]


class UnconfirmedReply(NamedTuple):
    """A logged reply that middleware may still change."""

    mark: Mark
    before: list[str | None]  # the ids of the messages that the state had when it was given

    def is_trimmed(self, ids: set[str | None]) -> bool:
        """Return whether what led to it has left the state too, as with a summary, which may spare the opening."""
        return ids.isdisjoint(self.before[-1:]) and ids.isdisjoint(self.before[1:])


def messages_in(value: Any, writes: Iterable[Any] = ()) -> list[BaseMessage]:
    """Return the messages of a channel's value, or of a DeltaChannel's snapshot and the writes since."""
    from langgraph.graph.message import add_messages  # slow to import, and a program with no graph never comes here

    value = getattr(value, "value", value)
    messages = [each for each in value if isinstance(each, BaseMessage)] if isinstance(value, list | tuple) else []
    for write in writes:
        if isinstance(write, Overwrite):
            messages, write = [], write.value
        with suppress(ValueError, TypeError, NotImplementedError):  # the channel's own reducer may allow more
            messages = cast(list[BaseMessage], add_messages(cast(Any, messages), write))
    return messages


def undone(before: Outline, after: Sequence[BaseMessage], recent: Sequence[LogEntry], *, is_update: bool) -> list[int]:
    """Return the rows, among the log's `recent` ones, that the state has undone.

    To undo the end of a conversation abandons it. To trim its start, as a summary does, leaves it to be recalled.
    """
    lost, staying = set(before.lost_end(after)), _logged_ids(after)
    entries = [entry for entry in recent if entry.message.id in lost]
    turns = sum(isinstance(entry.message, HumanMessage) for entry in entries)
    keeps_start = not lost.issuperset(before.ids)
    is_summarised = turns > 1 and not staying.issubset(before.ids)  # a summary may follow the opening message
    if not entries or is_summarised:
        return []
    takes_back_only_turn = is_update and turns <= 1 and not staying
    if not keeps_start and not takes_back_only_turn:  # otherwise, to empty the state is to trim it
        return []
    rows = [entry.id for entry in entries]
    if is_update and keeps_start and not turns:  # an earlier update may have taken out the question
        question = next((entry for entry in recent if entry.id == entries[0].parent_id), entries[0])
        if isinstance(question.message, HumanMessage) and question.message.id not in {*staying, None}:
            rows.append(question.id)
    return rows


def changed_reply(before: Outline | None, after: Sequence[BaseMessage]) -> BaseMessage | None:
    """Return the state's newest reply, if this step has added it or may have changed its text."""
    reply = next((message for message in reversed(after) if isinstance(message, AIMessage)), None)
    if reply is None or reply.id is None or is_placeholder(reply):
        return None
    if before is None:  # the thread's first checkpoint, which may be a whole run's
        return reply if reply is after[-1] else None
    if reply.id not in before.ids:
        return reply
    return reply if reply.id == before.ids[-1] and hash(reply.text) != before.last_text else None


def is_reworded(logged: LogEntry, reply: BaseMessage) -> bool:
    """Return whether a guard has rewritten the logged reply. A person's edit of a tool call leaves its text."""
    is_rewritten = bool(rewritten({logged.id: mark(logged.message)}, [mark(reply)]))
    return is_rewritten and not logged.deleted and logged.message.text != reply.text


def taken_back(replies: Mapping[int, UnconfirmedReply], state: Sequence[BaseMessage]) -> dict[int, bool]:
    """Return the rows of the replies that the state has not kept, each with whether it has it in other words.

    A reply that the state has lost by being trimmed was not taken back.
    """
    ids = {message.id for message in state} - {None}
    gone = {}
    for row, reply in replies.items():
        # An earlier turn may have had the same answer, which says nothing of this one.
        before = set(reply.before) - {reply.mark.id}
        since = [mark(message) for message in state if message.id not in before]
        if any(each.key == reply.mark.key for each in since):
            continue
        is_rewritten = bool(rewritten({row: reply.mark}, since))
        if is_rewritten or not reply.is_trimmed(ids):
            gone[row] = is_rewritten
    return gone


def _logged_ids(messages: Sequence[BaseMessage]) -> set[str | None]:
    return {message.id for message in messages if is_logged(message)}
