"""The wrapper: a chat model that hands each call to the one that it wraps, with a prompt of its own making."""

import warnings
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from langchain_core.callbacks import BaseCallbackHandler, Callbacks
from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration, ChatResult, LLMResult
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig
from langchain_core.runnables.config import ensure_config, merge_configs
from pydantic import Field, PrivateAttr

from langgraph_trimemory.asynchronous import to_thread
from langgraph_trimemory.chat.prompt.builder import DEFAULT_BUDGET, BudgetWarning, PromptBuilder
from langgraph_trimemory.chat.prompt.counting import TokenCounter, spell_schemas
from langgraph_trimemory.chat.prompt.overflow import Overflow, checked_overflow
from langgraph_trimemory.chat.providers.caching import least_cached
from langgraph_trimemory.chat.providers.wrapped_class import class_like, innermost
from langgraph_trimemory.chat.runnable import PromptedRunnable
from langgraph_trimemory.chat.turn import Turn, TurnSettings, end_turn, start_turn
from langgraph_trimemory.compat.chat_models import input_messages, tracing_parameters
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.memory.outages import OnError, Tolerance

_SCHEMA_ARGUMENTS = ("tools", "functions", "response_format")
_MODEL_NAMES = ("model_name", "model", "model_id")
_CONFIG_ARGUMENTS = ("tags", "metadata", "run_name", "run_id")


class TriMemoryChatModel(BaseChatModel):
    """Any chat model, with a long memory and a prompt that never passes `token_budget`.

    Without `memory`, it recalls from the messages that it is given. With it, it also logs the conversation,
    unless `record` is false, and draws on the user's other threads, profile and episodes, and on the policies.
    With `on_error="continue"`, a memory that fails or takes more than `memory_timeout` seconds does not fail the call.
    With `overflow="excerpt"`, a newest message that does not fit is sent in part, where it would else be an error.
    """

    wrapped: Runnable[Any, Any]
    token_budget: int = DEFAULT_BUDGET
    memory: Any = Field(default=None, exclude=True)  # a TriMemory
    engine: Any = Field(default=None, exclude=True, repr=False)  # from TriMemoryEngine.from_pretrained
    record: bool = True
    token_counter: TokenCounter | None = Field(default=None, exclude=True)
    on_error: OnError = "raise"
    memory_timeout: float | None = None
    overflow: Overflow = "raise"

    _tools: Sequence[object] = PrivateAttr(())
    _built: tuple[object, PromptBuilder] | None = PrivateAttr(None)

    def __init__(self, wrapped: Runnable[Any, Any], **fields: Any) -> None:
        if not isinstance(wrapped, Runnable):
            raise InvalidInputError(f"wrapped must be a chat model, not a {type(wrapped).__name__}.")
        Tolerance(fields.get("on_error", "raise"), fields.get("memory_timeout"))  # ahead of pydantic's own error
        checked_overflow(fields.get("overflow", "raise"))
        _warn_of_unknown(type(self), fields)
        fields.setdefault("profile", getattr(innermost(wrapped), "profile", None))
        super().__init__(**{"wrapped": wrapped, **fields})
        self._builder()
        object.__setattr__(self, "__class__", class_like(type(self), wrapped))

    def invoke(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> AIMessage:
        return cast(AIMessage, self._prompted().invoke(input, config, **kwargs))

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return cast(AIMessage, await self._prompted().ainvoke(input, config, **kwargs))

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessageChunk]:
        return self._prompted().stream(input, config, **kwargs)

    def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessageChunk]:
        return self._prompted().astream(input, config, **kwargs)

    def stream_events(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if kwargs.get("version") != "v3":  # the others are built on `stream`
            return super().stream_events(input, config, **kwargs)
        turn = self._start(self._tools, input, config, kwargs)
        return self.wrapped.stream_events(turn.messages, _Ending(turn).config(), **kwargs)

    def astream_events(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        async def events() -> Any:
            turn = await to_thread(self._start, self._tools, input, config, kwargs)
            return await cast(Any, self.wrapped).astream_events(turn.messages, _Ending(turn).config(), **kwargs)

        return events() if kwargs.get("version") == "v3" else super().astream_events(input, config, **kwargs)

    def generate(
        self,
        messages: list[list[BaseMessage]],
        stop: list[str] | None = None,
        callbacks: Callbacks = None,
        **kwargs: Any,
    ) -> LLMResult:
        configs = _configs(len(messages), callbacks, kwargs)
        return _result(self.batch(list(messages), configs, stop=stop, **kwargs))

    async def agenerate(
        self,
        messages: list[list[BaseMessage]],
        stop: list[str] | None = None,
        callbacks: Callbacks = None,
        **kwargs: Any,
    ) -> LLMResult:
        configs = _configs(len(messages), callbacks, kwargs)
        return _result(await self.abatch(list(messages), configs, stop=stop, **kwargs))

    def bind_tools(
        self, tools: Sequence[dict[str, Any] | type | Callable[..., Any] | Any], **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        bound = cast(BaseChatModel, self.wrapped).bind_tools(tools, **kwargs)
        arguments: Mapping[str, Any] = {}
        if isinstance(bound, RunnableBinding) and not bound.config:  # callers read the tools from a binding
            arguments, bound = bound.kwargs, bound.bound
        twin = self.model_copy(update={"wrapped": bound})
        twin._tools = list(tools)
        return twin.bind(**arguments)

    def with_structured_output(self, schema: Any, **kwargs: Any) -> Runnable[LanguageModelInput, Any]:
        structured = cast(BaseChatModel, self.wrapped).with_structured_output(schema, **kwargs)
        schemas = [*(kwargs.get("tools") or ()), *([schema] if schema else [])]
        return PromptedRunnable(structured, partial(self._start, schemas), parses=True)

    def get_num_tokens_from_messages(self, messages: list[BaseMessage], tools: Sequence[Any] | None = None) -> int:
        builder = self._builder()
        return builder.counter(messages) + builder.count_schemas(spell_schemas(tools or ()))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """A setting that the wrapper does not have, such as `model_name`, is the wrapped model's."""
            try:
                return super().__getattr__(name)
            except AttributeError:
                inner = innermost(vars(self).get("wrapped"))
                if name in _MODEL_NAMES or name in getattr(type(inner), "model_fields", ()):
                    return getattr(inner, name)
                raise

    @property
    def _llm_type(self) -> str:
        return "trimemory"

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        if isinstance(self.wrapped, BaseChatModel):
            return tracing_parameters(self.wrapped, stop, **kwargs)
        return super()._get_ls_params(stop, **kwargs)

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: object = None, **kwargs: Any
    ) -> ChatResult:
        """Satisfy the base class. No public method comes here, so none uses a cache that is keyed without the user."""
        return ChatResult(generations=[ChatGeneration(message=self.invoke(messages, stop=stop, **kwargs))])

    def _prompted(self) -> PromptedRunnable:
        """Return the wrapped model as a runnable that makes each call a turn."""
        return PromptedRunnable(self.wrapped, partial(self._start, self._tools))

    def _builder(self) -> PromptBuilder:
        """Return the builder for the fields as they are now. They may be assigned to, or changed by `model_copy`."""
        settings = (self.token_budget, self.memory, self.engine, self.token_counter, self.overflow)
        if self._built is None or self._built[0] != settings:
            backend = None if self.memory is None else backend_of(self.memory)
            builder = PromptBuilder(self.token_budget, backend, self.engine, self.token_counter, self.overflow)
            self._built = (settings, builder)
        return self._built[1]

    def _start(
        self,
        tools: Sequence[object],
        input: LanguageModelInput,
        config: RunnableConfig | None,
        kwargs: Mapping[str, Any],
    ) -> Turn:
        """Start the turn for one call of the wrapped model."""
        if self.rate_limiter:
            self.rate_limiter.acquire()
        builder, config = self._builder(), ensure_config(config)
        if self.callbacks or self.tags or self.metadata:
            own = RunnableConfig(callbacks=self.callbacks, tags=self.tags or [], metadata=self.metadata or {})
            config = merge_configs(own, config)
        arguments = {**self.wrapped.kwargs, **kwargs} if isinstance(self.wrapped, RunnableBinding) else kwargs
        schemas = max(spell_schemas(tools), spell_schemas(_schemas_in(arguments)), key=len)
        if arguments.get("previous_response_id") or arguments.get("conversation"):
            warnings.warn(
                "This call continues a conversation that the provider holds, which token_budget cannot bound. "
                "Send the history as messages, or use use_previous_response_id=True.",
                BudgetWarning,
                stacklevel=1,
            )
        # A prompt value would validate every message again, which takes longer than the search.
        messages = convert_to_messages(input) if isinstance(input, list) else input_messages(self, input)
        settings = TurnSettings(builder, self.record, Tolerance(self.on_error, self.memory_timeout), least_cached(self))
        return start_turn(settings, messages, config, schemas)


class _Ending(BaseCallbackHandler):
    """Ends a turn whose reply is drawn from a stream object, by code that is not ours."""

    raise_error = True

    def __init__(self, turn: Turn) -> None:
        self._turn = turn

    def config(self) -> RunnableConfig:
        """Return the turn's config with this handler among its callbacks."""
        return merge_configs(self._turn.config, {"callbacks": [self]})

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        end_turn(self._turn, getattr(response.generations[0][0], "message", None))

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        self._turn.fail(error)


def _schemas_in(arguments: Mapping[str, Any]) -> list[object]:
    """Return the tools and the output format among a call's arguments."""
    schemas: list[object] = []
    for name in _SCHEMA_ARGUMENTS:
        given = arguments.get(name) or []
        schemas += given if isinstance(given, list | tuple) else [given]
    return schemas


def _warn_of_unknown(model: type[BaseChatModel], fields: Mapping[str, Any]) -> None:
    """Warn of an argument that pydantic would drop in silence: a misspelt one, or one for the wrapped model."""
    known = {*model.model_fields, *(field.alias for field in model.model_fields.values())}
    for name in fields:
        if name not in known:
            close = get_close_matches(name, model.model_fields, n=1)
            advice = (
                f"Did you mean {close[0]!r}?" if close else "If it is the model's, set it on the one that you wrap."
            )
            warnings.warn(f"TriMemoryChatModel has no argument {name!r}, and ignores it. {advice}", stacklevel=3)


def _configs(count: int, callbacks: Callbacks, kwargs: dict[str, Any]) -> list[RunnableConfig]:
    """Move what belongs in a config out of `kwargs`, into one for each run. A run id can name only the first."""
    given = {name: kwargs.pop(name) for name in _CONFIG_ARGUMENTS if name in kwargs} | {"callbacks": callbacks}
    return [cast(RunnableConfig, given if index == 0 else given | {"run_id": None}) for index in range(count)]


def _result(replies: Sequence[BaseMessage]) -> LLMResult:
    """Return the replies as `generate` does."""
    return LLMResult(generations=[[ChatGeneration(message=reply)] for reply in replies])
