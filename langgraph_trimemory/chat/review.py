"""Holding an agent's logged replies against its final state, in which middleware may have redacted or blocked them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from weakref import WeakKeyDictionary

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.chat import authors
from langgraph_trimemory.chat.caller import Caller
from langgraph_trimemory.chat.run_end import Ending, loop_of, on_end
from langgraph_trimemory.memory import ErasedError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.sessions.marks import Mark, mark

_reviews: WeakKeyDictionary[object, dict[tuple[int, str], "Review"]] = WeakKeyDictionary()  # by the run's loop


class Review:
    """Of one run."""

    def __init__(self, backend: Backend, caller: Caller) -> None:
        self._backend, self._caller = backend, caller
        self._guard = backend.owners.guard(caller.user_id)
        self._unconfirmed: dict[int, Mark] = {}  # by row

    def expect(self, logged: Mapping[int, Mark]) -> None:
        self._unconfirmed.update(logged)

    def confirm(self, rows: Iterable[int | None]) -> None:
        """These came back in a later call, so they have passed the middleware."""
        for row in self._unconfirmed.keys() & set(rows):
            del self._unconfirmed[row]

    def settle(self, ending: Ending) -> None:
        if not self._unconfirmed:
            return
        final = list(map(mark, ending.messages))
        keys, ids = {each.key for each in final}, {each.id for each in final} - {None}
        gone = {row: each for row, each in self._unconfirmed.items() if each.key not in keys}
        is_rewritten = any(each.id in ids for each in gone.values())
        # A state that has lost the user's messages too was trimmed, and nothing in it was blocked.
        if not gone or not (is_rewritten or any(isinstance(each, HumanMessage) for each in ending.messages)):
            return
        with suppress(ErasedError), self._guard:
            # A run that was cut short may have a reply in its pending writes, and go on with it later.
            is_certain = is_rewritten or ending.is_complete
            self._backend.remover.withdraw(str(self._caller.thread_id), gone, everywhere=is_certain)
            self._log_shown(min(gone), ending.messages[-1])

    def _log_shown(self, withdrawn: int, last: BaseMessage) -> None:
        """What the user got in the place of that row, if nothing else has been logged there."""
        log, (user_id, thread_id, _, scope) = self._backend.log, self._caller
        parents = [entry.parent_id for entry in log.by_id([withdrawn])]
        for tip in log.latest(str(thread_id), 1):
            if tip.id in parents and isinstance(last, AIMessage | ToolMessage) and mark(tip.message) != mark(last):
                log.reply(thread_id, tip.id, [last], user_id=user_id, run_id=tip.run_id, scope=scope or "")


def review_of(backend: Backend, caller: Caller, config: RunnableConfig) -> Review | None:
    """Only in `create_agent` does every reply go to the state. Another graph may keep it elsewhere, or not at all."""
    if caller.thread_id is None or authors.agent_run(config) is None or (loop := loop_of(config)) is None:
        return None
    reviews, key = _reviews.setdefault(loop, {}), (id(backend), caller.thread_id)
    if key not in reviews:
        reviews[key] = Review(backend, caller)
        on_end(loop, reviews[key].settle)
    return reviews[key]
