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
from langgraph_trimemory.memory import ErasedError, TriMemory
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
        self._memory = memory = builder.memory
        self._given = messages
        self._user_id = resolve_user(config, context) if memory else None
        thread_id = config.get("configurable", {}).get("thread_id")
        self._thread_id = optional_identifier(thread_id, "thread_id") if memory else None
        self._run_id = config.get("run_id") or config.get("metadata", {}).get("run_id")
        self._records = bool(memory and record and self._thread_id)
        self._watch = memory._owners.watch(self._user_id) if memory else None
        self._rows: Sequence[int | None] = ()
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
            if memory:
                with set_config_context(config) as inside:
                    inside.run(self._take_in, memory, record)
            self.prompt = builder.build(messages, Caller(config, self._user_id, self._thread_id, self._rows), reserved)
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
        if self._memory and parent is not None and self.replies:
            with suppress(ErasedError), self._watch or nullcontext():
                self._memory._log.reply(
                    self._thread_id, parent, self.replies, user_id=self._user_id, run_id=self._run_id
                )
        if self._trace:
            self._trace.on_chain_end({"messages": self.replies, REPORT: self.prompt.report})

    def fail(self, error: BaseException) -> None:
        if self._memory and self._thread_id and self._records:
            with self._watch or nullcontext():
                self._memory.sessions._record_once(self._thread_id, error, self._given, self._user_id, self._run_id)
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

    def _take_in(self, memory: TriMemory, record: bool) -> None:
        if not self._records:
            if self._thread_id:
                memory._owners.check(self._thread_id, self._user_id)
            elif record:
                warnings.warn(
                    "This call has `memory` but no thread_id, so it is not remembered. "
                    'Pass {"configurable": {"thread_id": ...}}, or record=False.',
                    stacklevel=1,
                )
            return
        with self._watch or nullcontext():
            self._rows, new = memory._log.align(
                self._thread_id, self._given, user_id=self._user_id, run_id=self._run_id
            )
            said = [index for index in new if _is_users_own(self._given[index])]
            for index in said if self._user_id else ():
                message = self._given[index]
                # A history that arrives all at once must not cost a model call for each of its messages.
                extractor = memory.profile._extractor if index == said[-1] else None
                name = message.id or f"log:{self._rows[index]}"
                memory.profile._observe(str(self._user_id), str(message.text), name, extractor)


def _is_users_own(message: BaseMessage) -> bool:
    """LangChain's middleware writes summaries in the user's role, and marks them."""
    return isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs
