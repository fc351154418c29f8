"""One call of a model, from the caller's messages to the logged reply."""

import asyncio
import warnings
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

from langchain_core.callbacks import CallbackManagerForChainRun
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config, patch_config, set_config_context
from langchain_core.tracers import LangChainTracer

from langgraph_trimemory.chat import authors
from langgraph_trimemory.chat.caller import caller_of
from langgraph_trimemory.chat.prompt import PromptBuilder, Request
from langgraph_trimemory.chat.recalling import REPORT
from langgraph_trimemory.chat.record import RECORD
from langgraph_trimemory.memory import ErasedError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.recall.passages import USER, passage_of, row_id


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
        self._backend = backend = builder.backend
        self._caller = caller_of(config, context, has_memory=backend is not None)
        # The log of the agent that delegated has the task and its result already.
        is_delegated = authors.is_delegated(config)
        self._wants_record = record and not is_delegated
        self._others = [] if is_delegated else authors.added_in_run(messages, config)
        self._given = authors.marked(messages, self._others, all_=is_delegated)
        self._run, self._run_id = authors.agent_run(config), _run_id(config)
        self._guard = backend.owners.guard(self._caller.user_id) if backend else nullcontext()
        self._rows: Sequence[int | None] = [None] * len(messages)
        self.replies: list[BaseMessage] = []

        self._trace = _start_trace(config, messages)
        self.config = patch_config(config, callbacks=self._trace.get_child()) if self._trace else config
        try:
            if backend:
                with set_config_context(self.config) as inside:
                    inside.run(self._take_in, backend)
            self.prompt = builder.build(Request(self._given, self._rows, self.config, self._caller, schemas))
        except Exception as error:
            self.fail(error)
            raise

    @property
    def metadata(self) -> dict[str, Any]:
        """What goes on the reply."""
        record = self.prompt.record.model_copy(update={"run": self._run, "others": self._others})
        return {REPORT: self.prompt.report, RECORD: record.dump()}

    def stamp(self, reply: object) -> None:
        """Note a reply, and put the report and the record on it."""
        if isinstance(reply, AIMessage):
            reply.response_metadata = {**reply.response_metadata, **self.metadata}
        if isinstance(reply, BaseMessage):
            self.replies.append(reply)

    def finish(self) -> None:
        user_id, thread_id, *_ = self._caller
        parent = next((row for row in reversed(self._rows) if row is not None), None)
        if self._backend and self._wants_record and parent is not None and self.replies:
            with suppress(ErasedError), self._guard:
                self._backend.log.reply(thread_id, parent, self.replies, user_id=user_id, run_id=self._run_id)
        if self._trace:
            self._trace.on_chain_end({"messages": self.replies, REPORT: self.prompt.report})

    def fail(self, error: BaseException) -> None:
        user_id, thread_id, *_ = self._caller
        if self._backend and thread_id and self._wants_record:
            with self._guard:
                self._backend.failures.record_once(thread_id, error, self._given, user_id, self._run_id)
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
            await asyncio.to_thread(self.fail, error)
            raise
        await asyncio.to_thread(self.finish)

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
            self._rows = backend.log.find(thread_id, self._given)
        else:
            with self._guard:
                self._rows, new = backend.log.align(thread_id, self._given, user_id=user_id, run_id=self._run_id)
                if user_id:
                    self._learn(backend, user_id, new)

    def _learn(self, backend: Backend, user_id: str, new: list[int]) -> None:
        """From those of the new messages that are the user's own."""
        if not new:
            return
        looked_at = range(max(new[0] - 2, 0), len(self._given))
        passages = {index: passage_of(self._given[index]) for index in looked_at}
        own = [index for index, passage in passages.items() if passage.role == USER]
        before, is_new = "", set(new)
        for index in own:
            row, said = self._rows[index], passages[index]
            if index in is_new and row:
                said = replace(said, id=said.id or row_id(row), thread_id=self._caller.thread_id)
                # A history that arrives all at once must not cost a model call for each of its messages.
                backend.learner.observe(user_id, said, row=row, before=before, extract=index == own[-1])
            before = said.text


def _run_id(config: RunnableConfig) -> object:
    return config.get("run_id") or config.get("metadata", {}).get("run_id")


def _start_trace(config: RunnableConfig, messages: Sequence[BaseMessage]) -> CallbackManagerForChainRun | None:
    """Outside a graph, the search and the model would otherwise be two traces."""
    manager = get_callback_manager_for_config(config)
    if manager.parent_run_id or not any(isinstance(each, LangChainTracer) for each in manager.handlers):
        return None
    name = config.get("run_name") or "TriMemoryChatModel"
    return manager.on_chain_start(None, {"messages": messages[-1:]}, config.get("run_id"), name=name)
