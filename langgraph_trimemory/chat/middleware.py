"""The prompt builder as a step of `create_agent`. It changes what the model is sent, never the agent's state."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AnyMessage
from langchain_core.runnables.config import ensure_config

from langgraph_trimemory.chat.call import Call
from langgraph_trimemory.chat.counting import TokenCounter, count_schemas
from langgraph_trimemory.chat.prompt import DEFAULT_BUDGET, PromptBuilder
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.memory import backend_of

if TYPE_CHECKING:
    from langgraph_trimemory.engine import TriMemoryEngine


class TriMemoryMiddleware(AgentMiddleware[Any, Any, Any]):
    """Takes what `TriMemoryChatModel` takes. List it last, so that it counts what other middleware adds."""

    def __init__(
        self,
        *,
        token_budget: int = DEFAULT_BUDGET,
        memory: TriMemory | None = None,
        engine: "TriMemoryEngine | None" = None,
        record: bool = True,
        token_counter: TokenCounter | None = None,
    ) -> None:
        super().__init__()
        self._builder = PromptBuilder(
            token_budget, None if memory is None else backend_of(memory), engine, token_counter
        )
        self._record = record

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        call = self._begin(request)
        with call.running():
            return _stamped(call, handler(_rewritten(request, call)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        call = await asyncio.to_thread(self._begin, request)
        async with call.arunning():
            return _stamped(call, await handler(_rewritten(request, call)))

    def _begin(self, request: ModelRequest[Any]) -> Call:
        system = [request.system_message] if request.system_message else []
        output = request.response_format
        schema = output if isinstance(output, type) else getattr(output, "schema", output)
        reserved = count_schemas([*request.tools, *([schema] if schema else [])], self._builder.counter)
        context = getattr(request.runtime, "context", None)
        messages = [*system, *request.messages]
        return Call(self._builder, messages, ensure_config(), record=self._record, reserved=reserved, context=context)


def _rewritten(request: ModelRequest[Any], call: Call) -> ModelRequest[Any]:
    messages = call.prompt.messages[1:] if request.system_message else call.prompt.messages
    return request.override(messages=cast(list[AnyMessage], messages))


def _stamped(call: Call, response: ModelResponse[Any]) -> ModelResponse[Any]:
    for message in response.result:
        call.stamp(message)
    return response
