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
        user_id, thread_id, _, scope = self._caller
        with suppress(ErasedError), self._guard:
            # A run that was cut short may have a reply in its pending writes, and go on with it later.
            tip = self._backend.remover.withdraw(str(thread_id), gone, everywhere=is_rewritten or ending.is_complete)
            if tip is not None and (shown := self._shown_instead(tip, ending.messages[-1])):
                self._backend.log.reply(thread_id, tip, [shown], user_id=user_id, run_id=None, scope=scope or "")

    def _shown_instead(self, tip: int, last: BaseMessage) -> BaseMessage | None:
        is_logged = any(mark(entry.message).key == mark(last).key for entry in self._backend.log.by_id([tip]))
        return last if isinstance(last, AIMessage | ToolMessage) and not is_logged else None


def review_of(backend: Backend, caller: Caller, config: RunnableConfig) -> Review | None:
    """Only in `create_agent` does every reply go to the state. Another graph may keep it elsewhere, or not at all."""
    if caller.thread_id is None or authors.agent_run(config) is None or (loop := loop_of(config)) is None:
        return None
    reviews, key = _reviews.setdefault(loop, {}), (id(backend), caller.thread_id)
    if key not in reviews:
        reviews[key] = Review(backend, caller)
        on_end(loop, reviews[key].settle)
    return reviews[key]
