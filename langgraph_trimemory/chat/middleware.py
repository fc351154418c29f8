"""The prompt builder as a step of `create_agent`. It changes what the model is sent, never the agent's state.

It logs the result of a `return_direct` tool at once, which the wrapper sees only at its next call.
"""

import warnings
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AnyMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config, merge_configs, var_child_runnable_config
from langgraph.types import Command

from langgraph_trimemory.asynchronous import to_thread
from langgraph_trimemory.chat.caller import Caller, caller_of
from langgraph_trimemory.chat.prompt.builder import DEFAULT_BUDGET, BudgetWarning, PromptBuilder
from langgraph_trimemory.chat.prompt.counting import TokenCounter, spell_schemas
from langgraph_trimemory.chat.prompt.overflow import Overflow
from langgraph_trimemory.chat.providers.caching import least_cached
from langgraph_trimemory.chat.review import review_of
from langgraph_trimemory.chat.turn import Turn, TurnSettings, afailing, failing, start_turn
from langgraph_trimemory.memory import ErasedError, TriMemory
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.identity import is_incognito
from langgraph_trimemory.memory.log.standing import RECALLED
from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.memory.outages import Attempts, OnError, Tolerance

if TYPE_CHECKING:
    from langgraph_trimemory.engine import TriMemoryEngine

ToolResult = ToolMessage | Command[Any]


class TriMemoryMiddleware(AgentMiddleware[Any, Any, Any]):
    """Gives an agent a long memory, and a prompt that never passes `token_budget`.

    Its arguments are those of `TriMemoryChatModel`. List it last, so that it counts what other middleware adds.
    """

    def __init__(
        self,
        *,
        token_budget: int = DEFAULT_BUDGET,
        memory: TriMemory | None = None,
        engine: "TriMemoryEngine | None" = None,
        record: bool = True,
        token_counter: TokenCounter | None = None,
        on_error: OnError = "raise",
        memory_timeout: float | None = None,
        overflow: Overflow = "raise",
    ) -> None:
        super().__init__()
        backend = None if memory is None else backend_of(memory)
        self._builder = PromptBuilder(token_budget, backend, engine, token_counter, overflow)
        self._settings = TurnSettings(self._builder, record, Tolerance(on_error, memory_timeout))

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        turn, check = self._start(request)
        with failing(turn), _watching(check):
            response = handler(_rewritten(request, turn))
        if response.result:
            turn.record(*response.result)
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        turn, check = await to_thread(self._start, request)
        async with afailing(turn):
            with _watching(check):
                response = await handler(_rewritten(request, turn))
        if response.result:
            await turn.arecord(*response.result)
        return response

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]) -> ToolResult:
        result = handler(request)
        if self._ends_the_run(request):
            self._log_result(request, result)
        return result

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        result = await handler(request)
        if self._ends_the_run(request):
            await to_thread(self._log_result, request, result)
        return result

    def _start(self, request: ModelRequest[Any]) -> tuple[Turn, "_BudgetCheck"]:
        """Start the request's turn, and return it with a check on what the model is then sent."""
        system = [request.system_message] if request.system_message else []
        output = request.response_format
        schema = output if isinstance(output, type) else getattr(output, "schema", output)
        schemas = spell_schemas([*request.tools, *([schema] if schema else [])])
        context = getattr(request.runtime, "context", None)
        messages = [*system, *_with_additions_marked(request)]
        settings = replace(self._settings, least_cached=least_cached(request.model))
        turn = start_turn(settings, messages, ensure_config(), schemas, context)
        return turn, _BudgetCheck(self._builder, schemas, turn.messages)

    def _ends_the_run(self, request: ToolCallRequest) -> bool:
        """Return whether no model call follows this tool, so that nothing else would log its result."""
        return bool(self._builder.backend and self._settings.record and request.tool and request.tool.return_direct)

    def _log_result(self, request: ToolCallRequest, result: ToolResult) -> None:
        """Log a tool's result, unless the call is off the record."""
        backend, config = self._builder.backend, request.runtime.config
        caller = caller_of(config, request.runtime.context, backend)
        if not backend or not caller.thread_id or is_incognito(config, request.runtime.context):
            return
        if isinstance(result, ToolMessage):
            tolerance = self._settings.tolerance
            with suppress(ErasedError):
                Attempts(tolerance).run(partial(_write_result, backend, caller, config, result, tolerance))


def _write_result(
    backend: Backend, caller: Caller, config: RunnableConfig, result: ToolMessage, tolerance: Tolerance
) -> None:
    """Write the result to the log, and have it checked against the run's final state."""
    logged = backend.log.result(str(caller.thread_id), result, user_id=caller.user_id)
    if review := review_of(backend, caller, config, tolerance):
        review.expect(logged)


class _BudgetCheck(BaseCallbackHandler):
    """Sees what the model is really sent. Middleware that runs after ours may have added to it."""

    raise_error = True
    run_inline = True

    def __init__(self, builder: PromptBuilder, schemas: str, built: list[BaseMessage]) -> None:
        self._builder, self._schemas, self._built = builder, schemas, built

    def on_chat_model_start(self, serialized: dict[str, Any], messages: list[list[BaseMessage]], **_: Any) -> None:
        builder = self._builder
        if [each.content for each in messages[0]] == [each.content for each in self._built]:
            return
        added = builder.counter(messages[0]) - builder.counter(self._built)
        if added > 0 and builder.counter(messages[0]) + builder.count_schemas(self._schemas) > builder.budget:
            warnings.warn(
                f"Middleware that runs after TriMemoryMiddleware added about {round(added, -1):,} tokens, so the model "
                f"is sent more than the token_budget of {builder.budget:,}. List TriMemoryMiddleware last, or pass "
                "the agent a TriMemoryChatModel, which sees the whole prompt.",
                BudgetWarning,
                stacklevel=1,
            )


@contextmanager
def _watching(check: _BudgetCheck) -> Iterator[None]:
    """Add the callback to whichever model is called inside the block."""
    token = var_child_runnable_config.set(merge_configs(ensure_config(), {"callbacks": [check]}))
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def _with_additions_marked(request: ModelRequest[Any]) -> list[BaseMessage]:
    """Return the request's messages, with a mark on any in the user's role that other middleware has added."""
    state = request.state.get("messages") or []
    ids = {message.id for message in state}
    newest = next((message for message in reversed(state) if isinstance(message, HumanMessage)), None)
    if newest is None or all(message.id != newest.id for message in request.messages):
        return list(request.messages)  # it has put its own wording in the user's place
    return [message if message.id in ids else _passing(message) for message in request.messages]


def _passing(message: BaseMessage) -> BaseMessage:
    """Mark a message in the user's role to be sent as it is, and never logged or recalled."""
    if not isinstance(message, HumanMessage):
        return message
    return message.model_copy(update={"additional_kwargs": {**message.additional_kwargs, RECALLED: True}})


def _rewritten(request: ModelRequest[Any], turn: Turn) -> ModelRequest[Any]:
    """Return the request with the turn's prompt in place of its messages."""
    messages = turn.messages[1:] if request.system_message else turn.messages
    return request.override(messages=cast(list[AnyMessage], messages))
