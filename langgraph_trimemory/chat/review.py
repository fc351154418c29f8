"""Holding an agent's logged replies against its final state, in which middleware may have redacted or blocked them."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from weakref import WeakKeyDictionary, ref

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.chat.caller import Caller
from langgraph_trimemory.compat.agent_runs import agent_run
from langgraph_trimemory.compat.run_end import Ending, loop_of, messages_of, on_end
from langgraph_trimemory.memory import ErasedError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.log.marks import Mark
from langgraph_trimemory.memory.log.states import UnconfirmedReply, messages_in, taken_back
from langgraph_trimemory.memory.outages import Attempts, Tolerance

_reviews: WeakKeyDictionary[object, dict[tuple[int, str], "ReplyReview"]] = WeakKeyDictionary()  # by the run's loop


class ReplyReview:
    """Takes out of the log those replies of one run that the run's state has not kept."""

    def __init__(self, backend: Backend, caller: Caller, loop: object) -> None:
        self._backend, self._thread_id = backend, str(caller.thread_id)
        self._loop = ref(loop)
        self._guard = backend.owners.guard(caller.user_id)
        self._unconfirmed: dict[int, UnconfirmedReply] = {}  # by row

    def expect(self, logged: Mapping[int, Mark]) -> None:
        """Note the replies that have just been logged, by row."""
        before = [message.id for message in self._state_messages()]
        for row, its_mark in logged.items():
            self._unconfirmed[row] = UnconfirmedReply(its_mark, before)

    def confirm(self) -> None:
        """Accept the replies that the state has at the start of a later call, since they have passed the middleware."""
        if self._unconfirmed:
            gone = taken_back(self._unconfirmed, self._state_messages())
            self._unconfirmed = {row: self._unconfirmed[row] for row in gone}

    def settle(self, ending: Ending) -> None:
        """Withdraw the replies that the run has taken back, and log the one that was shown in their place."""
        messages = messages_in(ending.messages)
        gone = taken_back(self._unconfirmed, messages)
        if not gone:
            return
        # A run that was cut short may have a reply in its pending writes, and go on with it later.
        is_certain = any(gone.values()) or ending.is_complete
        with suppress(ErasedError), self._guard:
            self._backend.remover.withdraw(self._thread_id, gone, everywhere=is_certain)
            if isinstance(messages[-1], AIMessage | ToolMessage):
                self._backend.log.replace_reply(self._thread_id, list(gone), messages[-1])

    def _state_messages(self) -> list[BaseMessage]:
        return messages_in(messages_of(self._loop()))


def review_of(backend: Backend, caller: Caller, config: RunnableConfig, tolerance: Tolerance) -> ReplyReview | None:
    """Return the review of the run that makes this call, or None outside `create_agent`.

    Only there does every reply go to the state. Another graph may keep it elsewhere, or not at all.
    """
    if caller.thread_id is None or agent_run(config) is None:
        return None
    loop = loop_of(config)
    if loop is None:
        return None
    reviews = _reviews.setdefault(loop, {})
    key = (id(backend), caller.thread_id)
    if key not in reviews:
        review = reviews[key] = ReplyReview(backend, caller, loop)
        on_end(loop, lambda ending: Attempts(tolerance).run(partial(review.settle, ending)))
    return reviews[key]
