"""One call of a model, from the caller's messages to the logged reply."""

import asyncio
import warnings
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config, patch_config, set_config_context
from langchain_core.tracers import LangChainTracer

from langgraph_trimemory.chat.prompt import Caller, PromptBuilder
from langgraph_trimemory.memory import ErasedError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.identity import optional_identifier, resolve_user

REPORT = "trimemory"  # the key in `response_metadata`


class Call:
    """Making one logs the messages and builds the prompt. `finish` or `fail` must follow."""

    def __init__(
        self,
        builder: PromptBuilder,
        messages: Sequence[BaseMessage],
        config: RunnableConfig,
        *,
        record: bool,
        reserved: int,
        context: object = None,
    ) -> None:
        self._backend = backend = builder.backend
        self._given = messages
        self._user_id = resolve_user(config, context) if backend else None
        thread_id = config.get("configurable", {}).get("thread_id")
        self._thread_id = optional_identifier(thread_id, "thread_id") if backend else None
        self._run_id = config.get("run_id") or config.get("metadata", {}).get("run_id")
        self._records = bool(backend and record and self._thread_id)
        self._guard = backend.owners.guard(self._user_id) if backend else nullcontext()
        self._rows: Sequence[int | None] = [None] * len(messages)
        self.replies: list[BaseMessage] = []

        # Outside a graph, the search and the model would otherwise be two traces.
        manager = get_callback_manager_for_config(config)
        self._trace = None
        if not manager.parent_run_id and any(isinstance(each, LangChainTracer) for each in manager.handlers):
            name = config.get("run_name") or "TriMemoryChatModel"
            self._trace = manager.on_chain_start(None, {"messages": messages[-1:]}, config.get("run_id"), name=name)
            config = patch_config(config, callbacks=self._trace.get_child())
        self.config = config
        try:
            if backend:
                with set_config_context(config) as inside:
                    inside.run(self._take_in, backend, record)
            self.prompt = builder.build(messages, Caller(config, self._rows, self._user_id, self._thread_id), reserved)
        except Exception as error:
            self.fail(error)
            raise

    def stamp(self, reply: object) -> None:
        """Note a reply, and put the report on it."""
        if isinstance(reply, AIMessage):
            reply.response_metadata = {**reply.response_metadata, REPORT: self.prompt.report}
        if isinstance(reply, BaseMessage):
            self.replies.append(reply)

    def finish(self) -> None:
        parent = next((row for row in reversed(self._rows) if row is not None), None)
        if self._backend and self._records and parent is not None and self.replies:
            with suppress(ErasedError), self._guard:
                self._backend.log.reply(
                    self._thread_id, parent, self.replies, user_id=self._user_id, run_id=self._run_id
                )
        if self._trace:
            self._trace.on_chain_end({"messages": self.replies, REPORT: self.prompt.report})

    def fail(self, error: BaseException) -> None:
        if self._backend and self._thread_id and self._records:
            with self._guard:
                self._backend.failures.record_once(self._thread_id, error, self._given, self._user_id, self._run_id)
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

    def _take_in(self, backend: Backend, record: bool) -> None:
        """Find the messages in the log, adding those that are new unless this is a side call."""
        if self._thread_id is None:
            if record:
                warnings.warn(
                    "This call has `memory` but no thread_id, so it is not remembered. "
                    'Pass {"configurable": {"thread_id": ...}}, or record=False.',
                    stacklevel=1,
                )
            return
        if not record:
            backend.owners.check(self._thread_id, self._user_id)
            self._rows = backend.log.find(self._thread_id, self._given)
            return
        with self._guard:
            self._rows, new = backend.log.align(
                self._thread_id, self._given, user_id=self._user_id, run_id=self._run_id
            )
            if self._user_id:
                self._learn(backend, self._user_id, [index for index in new if _is_users_own(self._given[index])])

    def _learn(self, backend: Backend, user_id: str, said: list[int]) -> None:
        for index in said:
            message = self._given[index]
            name = message.id or f"log:{self._rows[index]}"
            # A history that arrives all at once must not cost a model call for each of its messages.
            backend.slots.observe(user_id, str(message.text), name, extract=index == said[-1])


def _is_users_own(message: BaseMessage) -> bool:
    """LangChain's middleware writes summaries in the user's role, and marks them."""
    return isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs
