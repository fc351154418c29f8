"""Holding an agent's logged replies against its final state, in which middleware may have redacted or blocked them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.chat import authors
from langgraph_trimemory.chat.caller import Caller
from langgraph_trimemory.chat.run_end import Ending, loop_of, messages_of, on_end
from langgraph_trimemory.memory import ErasedError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.sessions.marks import Mark, mark

_reviews: WeakKeyDictionary[object, dict[tuple[int, str], "Review"]] = WeakKeyDictionary()  # by the run's loop


class _Reply(NamedTuple):
    mark: Mark
    before: list[str | None]  # the ids of the messages that the state had when it was given

    def is_trimmed(self, ids: set[str | None]) -> bool:
        """Whether what led to it has left the state too, as with a summary. That may spare the opening message."""
        return ids.isdisjoint(self.before[-1:]) and ids.isdisjoint(self.before[1:])


class Review:
    """Of one run."""

    def __init__(self, backend: Backend, caller: Caller, loop: object) -> None:
        self._backend, self._thread_id = backend, str(caller.thread_id)
        self._loop = ref(loop)
        self._guard = backend.owners.guard(caller.user_id)
        self._unconfirmed: dict[int, _Reply] = {}  # by row

    def expect(self, logged: Mapping[int, Mark]) -> None:
        before = [message.id for message in messages_of(self._loop())]
        self._unconfirmed.update({row: _Reply(its_mark, before) for row, its_mark in logged.items()})

    def confirm(self) -> None:
        """At the start of a later call: what the state has now has passed the middleware."""
        if self._unconfirmed:
            self._unconfirmed = self._taken_back(messages_of(self._loop()))

    def settle(self, ending: Ending) -> None:
        gone = self._taken_back(ending.messages)
        if not gone:
            return
        ids = {message.id for message in ending.messages} - {None}
        is_rewritten = any(reply.mark.id in ids for reply in gone.values())
        # A run that was cut short may have a reply in its pending writes, and go on with it later.
        is_certain = is_rewritten or ending.is_complete
        with suppress(ErasedError), self._guard:
            self._backend.remover.withdraw(self._thread_id, gone, everywhere=is_certain)
            if isinstance(shown := ending.messages[-1], AIMessage | ToolMessage):
                self._backend.log.replace_reply(self._thread_id, list(gone), shown)

    def _taken_back(self, messages: Sequence[BaseMessage]) -> dict[int, _Reply]:
        """The replies that this state has in other words, or has lost though it was not trimmed."""
        ids = {message.id for message in messages} - {None}
        gone = {}
        for row, reply in self._unconfirmed.items():
            # An earlier turn may have had the same answer, which says nothing of this one.
            before = set(reply.before)
            since = [message for message in messages if message.id not in before or message.id == reply.mark.id]
            is_standing = any(mark(message).key == reply.mark.key for message in since)
            if not is_standing and (reply.mark.id in ids or not reply.is_trimmed(ids)):
                gone[row] = reply
        return gone


def review_of(backend: Backend, caller: Caller, config: RunnableConfig) -> Review | None:
    """Only in `create_agent` does every reply go to the state. Another graph may keep it elsewhere, or not at all."""
    if caller.thread_id is None or authors.agent_run(config) is None or (loop := loop_of(config)) is None:
        return None
    reviews, key = _reviews.setdefault(loop, {}), (id(backend), caller.thread_id)
    if key not in reviews:
        reviews[key] = Review(backend, caller, loop)
        on_end(loop, reviews[key].settle)
    return reviews[key]
