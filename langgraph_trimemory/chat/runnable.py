"""Any runnable that takes messages, behind the prompt builder.

It starts no model run of its own. So callbacks see one, the wrapped model's, with the prompt really sent, and
each token and each usage figure once.
"""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import merge_configs

from langgraph_trimemory.asynchronous import to_thread
from langgraph_trimemory.chat.call import Call

Begin = Callable[[LanguageModelInput, RunnableConfig | None, Mapping[str, Any]], Call]


class PromptedRunnable(Runnable[LanguageModelInput, Any]):
    def __init__(self, wrapped: Runnable[Any, Any], begin: Begin, *, parses: bool = False) -> None:
        """One that `parses` gives something else than the model's reply, as structured output does."""
        self._wrapped = wrapped
        self._begin = begin
        self._parses = parses

    def invoke(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        call = self._begin(input, config, kwargs)
        replies = _Replies(call, self._parses)
        with call.running():
            return replies.end(self._wrapped.invoke(call.prompt.messages, replies.config, **kwargs))

    async def ainvoke(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        call = await to_thread(self._begin, input, config, kwargs)
        replies = _Replies(call, self._parses)
        async with call.arunning():
            return replies.end(await self._wrapped.ainvoke(call.prompt.messages, replies.config, **kwargs))

    def stream(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        call = self._begin(input, config, kwargs)
        replies = _Replies(call, self._parses)
        with call.running():
            yield from map(replies.pass_on, self._wrapped.stream(call.prompt.messages, replies.config, **kwargs))
            replies.end()

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        call = await to_thread(self._begin, input, config, kwargs)
        replies = _Replies(call, self._parses)
        async with call.arunning():
            async for chunk in self._wrapped.astream(call.prompt.messages, replies.config, **kwargs):
                yield replies.pass_on(chunk)
            replies.end()


class _Replies(BaseCallbackHandler):
    """Finds a call's reply: in its output, in the chunks of its stream, or else at the model behind a parser."""

    run_inline = True

    def __init__(self, call: Call, parses: bool) -> None:
        self._call = call
        self._chunks: list[AIMessageChunk] = []
        self._unparsed: BaseMessage | None = None
        self.config = merge_configs(call.config, {"callbacks": [self]}) if parses else call.config

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        if reply := getattr(response.generations[0][0], "message", None):
            # The parsed object repeats the content, and its class may be gone when the log is next read.
            details = {name: value for name, value in reply.additional_kwargs.items() if name != "parsed"}
            self._unparsed = reply.model_copy(update={"additional_kwargs": details})

    def pass_on(self, chunk: Any) -> Any:
        """The first chunk alone carries the report, so that adding the chunks gives it once."""
        if not isinstance(chunk, AIMessageChunk):
            if isinstance(chunk, BaseMessage):  # from a model that does not stream
                self._call.stamp(chunk)
            return chunk
        if not self._chunks:
            chunk = chunk.model_copy(update={"response_metadata": {**chunk.response_metadata, **self._call.metadata}})
        self._chunks.append(chunk)
        return chunk

    def end(self, output: Any = None) -> Any:
        """Structured output has its message under "raw", if at all."""
        reply = output.get("raw") if isinstance(output, dict) else output
        if self._chunks:
            reply = add_ai_message_chunks(*self._chunks)
        self._call.stamp(reply if isinstance(reply, BaseMessage) else self._unparsed)
        return output
