"""The first step of a turn: finding the call's messages in the log, and adding those that are new."""

import warnings
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from langchain_core.messages import BaseMessage

from langgraph_trimemory.chat.call import Call
from langgraph_trimemory.chat.review import ReplyReview, review_of
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.log.resent import without_removed
from langgraph_trimemory.memory.outages import Tolerance


@dataclass(frozen=True)
class Intake:
    """A call's messages, as the log knows them."""

    messages: Sequence[BaseMessage]  # with a placeholder in place of each that was deleted
    rows: Sequence[int | None]  # None for a message that the log does not hold
    new: Collection[int] = ()  # the indexes of those that this call has added
    is_withheld: bool = False  # the turn is incognito, or goes on with one that was
    guard: AbstractContextManager[object] = field(default_factory=nullcontext)  # against writing back an erased user
    review: ReplyReview | None = None

    @classmethod
    def unlogged(cls, messages: Sequence[BaseMessage], *, is_withheld: bool = False) -> "Intake":
        return cls(messages, [None] * len(messages), is_withheld=is_withheld)


def take_in(backend: Backend, call: Call, tolerance: Tolerance) -> Intake:
    """Return the call's messages with their rows. A call that is on the record logs its new ones first."""
    user_id, thread_id = call.caller.user_id, call.caller.thread_id
    if call.is_logged and thread_id is not None:
        return _log(backend, call, thread_id, tolerance)
    if call.is_logged:
        warnings.warn(
            "This call has `memory` but no thread_id, so it is not remembered. "
            'Pass {"configurable": {"thread_id": ...}}, or record=False.',
            stacklevel=1,
        )
    messages = call.messages
    if call.caller.space:
        backend.owners.audience(user_id, thread_id, call.caller.space)
    if thread_id is not None:
        backend.owners.check(thread_id, user_id)
        messages = backend.log.without_removed(thread_id, messages)
    if call.is_incognito and not call.is_side_call:
        backend.withheld.add_call(user_id, thread_id, messages)
        return Intake.unlogged(messages, is_withheld=True)
    if call.is_incognito or thread_id is None:
        return Intake.unlogged(messages)
    return Intake(messages, backend.log.find(thread_id, messages))


def look_ahead(backend: Backend, call: Call) -> None:
    """Read who owns the thread and what was deleted from it. A database that refuses writes may still tell that."""
    if call.caller.space:
        backend.owners.audience(call.caller.user_id, call.caller.thread_id, call.caller.space)
    if call.caller.thread_id is not None:
        backend.owners.check(call.caller.thread_id, call.caller.user_id)
        backend.log.without_removed(call.caller.thread_id, [])


def last_known(backend: Backend, call: Call) -> Intake:
    """Return the call's messages less those that this process knows to be deleted. It asks no database."""
    if call.caller.thread_id is not None:
        backend.owners.check_last_known(call.caller.thread_id, call.caller.user_id)
    messages = without_removed(backend.log.tombstones.last_known(call.caller.thread_id), call.messages)
    return Intake.unlogged(messages, is_withheld=call.is_incognito and not call.is_side_call)


def _log(backend: Backend, call: Call, thread_id: str, tolerance: Tolerance) -> Intake:
    user_id, scope = call.caller.user_id, call.caller.scope or ""
    guard, review = backend.owners.guard(user_id), review_of(backend, call.caller, call.config, tolerance)
    backend.owners.share(thread_id, user_id, call.caller.space)
    backend.missed.log(user_id, thread_id, call.messages)
    backend.missed.note_user(guard)
    withheld = backend.withheld.find(user_id, thread_id, call.messages)
    with guard:
        aligned = backend.log.align(
            thread_id,
            call.messages,
            user_id=user_id,
            run_id=call.run_id,
            scope=scope,
            unlogged=withheld,
            began=call.began,
        )
        if review:
            review.confirm()
        if aligned.replaced is not None:
            backend.remover.withdraw(thread_id, [aligned.replaced], everywhere=False)
        if aligned.has_returned:
            backend.remover.redact_checkpoints(thread_id)
        if user_id and aligned.new:
            _learn(backend, user_id, aligned.messages, aligned.ids, aligned.new, withheld)
    is_withheld = len(call.messages) - 1 in withheld
    return Intake(aligned.messages, aligned.ids, aligned.new, is_withheld, guard, review)


def _learn(
    backend: Backend,
    user_id: str,
    messages: Sequence[BaseMessage],
    rows: Sequence[int | None],
    new: Collection[int],
    withheld: Collection[int],
) -> None:
    """Learn from the new messages. The turn before them is passed too, as it may say what "that" is."""
    indexes = [index for index in range(max(min(new) - 2, 0), len(messages)) if index not in withheld]
    added = set(new)
    new_rows = [rows[index] if index in added else None for index in indexes]
    backend.learner.observe_logged(user_id, [messages[index] for index in indexes], new_rows)
