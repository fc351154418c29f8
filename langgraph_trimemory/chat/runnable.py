"""Any runnable that takes messages, behind the prompt builder.

It starts no model run of its own. So callbacks see one, the wrapped model's, with the prompt really sent, and
each token and each usage figure once.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessageChunk
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.runnables import Runnable, RunnableConfig

from langgraph_trimemory.chat.call import REPORT, Call

Begin = Callable[[LanguageModelInput, RunnableConfig | None, Mapping[str, Any]], Call]


class PromptedRunnable(Runnable[LanguageModelInput, Any]):
    def __init__(self, wrapped: Runnable[Any, Any], begin: Begin) -> None:
        self._wrapped = wrapped
        self._begin = begin

    def invoke(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        call = self._begin(input, config, kwargs)
        with call.running():
            return _stamped(call, self._wrapped.invoke(call.prompt.messages, call.config, **kwargs))

    async def ainvoke(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        call = await asyncio.to_thread(self._begin, input, config, kwargs)
        async with call.arunning():
            return _stamped(call, await self._wrapped.ainvoke(call.prompt.messages, call.config, **kwargs))

    def stream(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        call = self._begin(input, config, kwargs)
        with call.running():
            chunks: list[AIMessageChunk] = []
            for chunk in self._wrapped.stream(call.prompt.messages, call.config, **kwargs):
                yield _passed_on(call, chunks, chunk)
            _join(call, chunks)

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        call = await asyncio.to_thread(self._begin, input, config, kwargs)
        async with call.arunning():
            chunks: list[AIMessageChunk] = []
            async for chunk in self._wrapped.astream(call.prompt.messages, call.config, **kwargs):
                yield _passed_on(call, chunks, chunk)
            _join(call, chunks)


def _stamped(call: Call, output: Any) -> Any:
    """Structured output has its message under "raw", if at all."""
    call.stamp(output.get("raw") if isinstance(output, dict) else output)
    return output


def _passed_on(call: Call, chunks: list[AIMessageChunk], chunk: Any) -> Any:
    """The first chunk alone carries the report, so that adding the chunks gives it once."""
    if not isinstance(chunk, AIMessageChunk):
        return _stamped(call, chunk)
    if not chunks:
        chunk = chunk.model_copy(update={"response_metadata": {**chunk.response_metadata, REPORT: call.prompt.report}})
    chunks.append(chunk)
    return chunk


def _join(call: Call, chunks: list[AIMessageChunk]) -> None:
    if chunks:
        call.stamp(add_ai_message_chunks(*chunks))
