"""One call of a model, from the caller's messages to the logged reply."""

import warnings
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, nullcontext, suppress
from itertools import takewhile
from typing import Any

from langchain_core.callbacks import CallbackManagerForChainRun
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config, patch_config, set_config_context
from langchain_core.tracers import LangChainTracer

from langgraph_trimemory.asynchronous import to_thread
from langgraph_trimemory.chat import authors
from langgraph_trimemory.chat.caller import Caller, caller_of
from langgraph_trimemory.chat.prompt import PromptBuilder, Request
from langgraph_trimemory.chat.recalling import REPORT
from langgraph_trimemory.chat.record import RECORD
from langgraph_trimemory.chat.review import review_of
from langgraph_trimemory.memory import ErasedError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.identity import is_incognito
from langgraph_trimemory.memory.recall.passages import UNRECALLED, USER, logged_passage, passage_of
from langgraph_trimemory.memory.sessions.incognito import incognito_turns, mark_incognito
from langgraph_trimemory.memory.sessions.own_tools import has_forgotten


class Call:
    """Making one logs the messages and builds the prompt. `finish` or `fail` must follow."""

    def __init__(
        self,
        builder: PromptBuilder,
        messages: Sequence[BaseMessage],
        config: RunnableConfig,
        *,
        record: bool,
        schemas: str,
        context: object = None,
    ) -> None:
        backend = builder.backend
        self._caller = caller_of(config, context, backend)
        self._is_incognito = is_incognito(config, context)
        if self._is_incognito and record:
            mark_incognito(messages)
        # The log of the agent that delegated has the task and its result already.
        is_delegated = authors.is_delegated(config)
        self._wants_record = record and not is_delegated and not self._is_incognito
        self._withholds = record and not is_delegated and self._is_incognito
        self._backend = backend
        self._others = [] if is_delegated else authors.added_in_run(messages, config)
        self._given = authors.marked(messages, self._others, all_=is_delegated)
        self._run, self._run_id = authors.agent_run(config), _run_id(config)
        self._guard: AbstractContextManager[object] = nullcontext()
        if backend and not self._is_incognito:
            self._guard = backend.owners.guard(self._caller.user_id)
        self._review = review_of(backend, self._caller, config) if backend and self._wants_record else None
        self._rows: Sequence[int | None] = [None] * len(messages)
        self._unlogged = incognito_turns(messages)
        self.replies: list[BaseMessage] = []

        self._trace = _start_trace(config, messages)
        self.config = patch_config(config, callbacks=self._trace.get_child()) if self._trace else config
        try:
            if backend:
                with set_config_context(self.config) as inside:
                    inside.run(self._take_in, backend)
            caller = self._caller
            if self._is_incognito:
                builder, caller = builder.without_memory(), Caller(zone=caller.zone)
            self.prompt = builder.build(Request(self._given, self._rows, self.config, caller, schemas))
        except Exception as error:
            self.fail(error)
            raise

    @property
    def metadata(self) -> dict[str, Any]:
        """What goes on the reply."""
        known = {"run": self._run, "others": self._others, "incognito": self._is_incognito or self._withholds}
        metadata = {REPORT: self.prompt.report, RECORD: self.prompt.record.model_copy(update=known).dump()}
        turn = takewhile(lambda message: not isinstance(message, HumanMessage), reversed(self._given))
        # "I have forgotten that you have diabetes" must not be what is recalled from now on.
        return {**metadata, UNRECALLED: True} if any(map(has_forgotten, turn)) else metadata

    def stamp(self, reply: object) -> None:
        """Note a reply, and put the report and the record on it."""
        if isinstance(reply, AIMessage):
            reply.response_metadata = {**reply.response_metadata, **self.metadata}
        if isinstance(reply, BaseMessage):
            self.replies.append(reply)

    def finish(self) -> None:
        user_id, thread_id, _, scope = self._caller
        parent = next((row for row in reversed(self._rows) if row is not None), None)
        if self._backend and self._withholds:
            self._backend.withheld.add(user_id, thread_id, self.replies)
        elif self._backend and self._wants_record and parent is not None and self.replies:
            with suppress(ErasedError), self._guard:
                logged = self._backend.log.reply(
                    thread_id, parent, self.replies, user_id=user_id, run_id=self._run_id, scope=scope or ""
                )
                if self._review:
                    self._review.expect(logged)
        if self._trace:
            self._trace.on_chain_end({"messages": self.replies, REPORT: self.prompt.report})

    def fail(self, error: BaseException) -> None:
        user_id, thread_id, *_ = self._caller
        if self._backend and thread_id and self._wants_record:
            messages = self._backend.withheld.without(user_id, thread_id, self._given)
            with self._guard:
                self._backend.failures.record_once(thread_id, error, messages, user_id, self._run_id)
        if self._trace:
            self._trace.on_chain_error(error)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.fail(error)
            raise
        self.finish()

    @asynccontextmanager
    async def arunning(self) -> AsyncIterator[None]:
        try:
            yield
        except BaseException as error:
            await to_thread(self.fail, error)
            raise
        await to_thread(self.finish)

    def _take_in(self, backend: Backend) -> None:
        """Find the messages in the log, adding those that are new unless this is a side call."""
        user_id, thread_id, *_ = self._caller
        if thread_id is None:
            if self._wants_record:
                warnings.warn(
                    "This call has `memory` but no thread_id, so it is not remembered. "
                    'Pass {"configurable": {"thread_id": ...}}, or record=False.',
                    stacklevel=1,
                )
        elif not self._wants_record:
            backend.owners.check(thread_id, user_id)
            self._given = backend.log.without_removed(thread_id, self._given)
            self._rows = backend.log.find(thread_id, self._given)
        else:
            self._unlogged = backend.withheld.find(user_id, thread_id, self._given)
            with self._guard:
                self._log(backend, thread_id)
            self._withholds = len(self._given) - 1 in self._unlogged  # it goes on with an incognito turn
        if self._withholds:
            unlogged = [message for message, row in zip(self._given, self._rows, strict=True) if row is None]
            backend.withheld.add(user_id, thread_id, [*unlogged, *self._given[-1:]])
        if self._is_incognito:
            self._rows = [None] * len(self._given)

    def _log(self, backend: Backend, thread_id: str) -> None:
        user_id, scope = self._caller.user_id, self._caller.scope or ""
        aligned = backend.log.align(
            thread_id, self._given, user_id=user_id, run_id=self._run_id, scope=scope, unlogged=self._unlogged
        )
        self._rows, self._given = aligned.ids, aligned.messages
        if self._review:
            self._review.confirm()
        if aligned.replaced is not None:
            backend.remover.withdraw(thread_id, [aligned.replaced], everywhere=False)
        if aligned.has_returned:
            backend.remover.redact_checkpoints(thread_id)
        if user_id and aligned.new:
            self._learn(backend, user_id, aligned.new)

    def _learn(self, backend: Backend, user_id: str, new: list[int]) -> None:
        """From those of the new messages that are the user's own."""
        rows = [self._rows[index] or 0 for index in new]
        entries = {entry.id: entry for entry in backend.log.by_id(rows)}
        own = {}
        for index in range(max(min(new) - 2, 0), len(self._given)):
            if index not in self._unlogged and (passage := passage_of(self._given[index])).role == USER:
                own[index] = passage
        before = ""
        for index, passage in own.items():
            if entry := entries.get(self._rows[index] or 0):
                # A history that arrives all at once must not cost a model call for each of its messages.
                is_last = index == next(reversed(own))
                backend.learner.observe(user_id, logged_passage(entry), row=entry.id, before=before, extract=is_last)
            before = passage.text


def _run_id(config: RunnableConfig) -> object:
    return config.get("run_id") or config.get("metadata", {}).get("run_id")


def _start_trace(config: RunnableConfig, messages: Sequence[BaseMessage]) -> CallbackManagerForChainRun | None:
    """Outside a graph, the search and the model would otherwise be two traces."""
    manager = get_callback_manager_for_config(config)
    if manager.parent_run_id or not any(isinstance(each, LangChainTracer) for each in manager.handlers):
        return None
    name = config.get("run_name") or "TriMemoryChatModel"
    return manager.on_chain_start(None, {"messages": messages[-1:]}, config.get("run_id"), name=name)
