"""Any runnable that takes messages, behind the prompt builder.

It starts no model run of its own. So callbacks see one, the wrapped model's, with the prompt really sent, and
each token and each usage figure once.
"""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import merge_configs

from langgraph_trimemory.asynchronous import to_thread
from langgraph_trimemory.chat.turn import Turn, afailing, end_turn, failing

StartTurn = Callable[[LanguageModelInput, RunnableConfig | None, Mapping[str, Any]], Turn]


class PromptedRunnable(Runnable[LanguageModelInput, Any]):
    """Makes each call of a runnable a turn."""

    def __init__(self, wrapped: Runnable[Any, Any], start: StartTurn, *, parses: bool = False) -> None:
        """Wrap the runnable. One that `parses` gives something other than the reply, as structured output does."""
        self._wrapped = wrapped
        self._start = start
        self._parses = parses

    def invoke(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        turn = self._start(input, config, kwargs)
        finder = _ReplyFinder(turn, self._parses)
        with failing(turn):
            output = self._wrapped.invoke(turn.messages, finder.config, **kwargs)
        end_turn(turn, finder.reply(output))
        return output

    async def ainvoke(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        turn = await to_thread(self._start, input, config, kwargs)
        finder = _ReplyFinder(turn, self._parses)
        async with afailing(turn):
            output = await self._wrapped.ainvoke(turn.messages, finder.config, **kwargs)
        await to_thread(end_turn, turn, finder.reply(output))
        return output

    def stream(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        turn = self._start(input, config, kwargs)
        finder = _ReplyFinder(turn, self._parses)
        with failing(turn):
            yield from map(finder.pass_on, self._wrapped.stream(turn.messages, finder.config, **kwargs))
        end_turn(turn, finder.reply())

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        turn = await to_thread(self._start, input, config, kwargs)
        finder = _ReplyFinder(turn, self._parses)
        async with afailing(turn):
            async for chunk in self._wrapped.astream(turn.messages, finder.config, **kwargs):
                yield finder.pass_on(chunk)
        await to_thread(end_turn, turn, finder.reply())


class _ReplyFinder(BaseCallbackHandler):
    """Finds a call's reply: in its output, in the chunks of its stream, or else at the model behind a parser."""

    run_inline = True

    def __init__(self, turn: Turn, parses: bool) -> None:
        self._turn = turn
        self._chunks: list[AIMessageChunk] = []
        self._whole: BaseMessage | None = None
        self.config = merge_configs(turn.config, {"callbacks": [self]}) if parses else turn.config

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        if reply := getattr(response.generations[0][0], "message", None):
            # The parsed object repeats the content, and its class may be gone when the log is next read.
            details = {name: value for name, value in reply.additional_kwargs.items() if name != "parsed"}
            self._whole = reply.model_copy(update={"additional_kwargs": details})

    def pass_on(self, chunk: Any) -> Any:
        """Return the chunk. The first alone carries the report, so that adding the chunks gives it once."""
        if isinstance(chunk, AIMessage) and not self._chunks:
            chunk = chunk.model_copy(update={"response_metadata": {**chunk.response_metadata, **self._turn.metadata}})
        if isinstance(chunk, AIMessageChunk):
            self._chunks.append(chunk)
        elif isinstance(chunk, BaseMessage):  # from a model that does not stream
            self._whole = chunk
        return chunk

    def reply(self, output: Any = None) -> BaseMessage | None:
        """Return the reply. Structured output has it under "raw", if at all."""
        if self._chunks:
            return add_ai_message_chunks(*self._chunks)
        reply = output.get("raw") if isinstance(output, dict) else output
        return reply if isinstance(reply, BaseMessage) else self._whole
