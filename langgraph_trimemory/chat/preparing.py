"""`prepare_turn`: the memory for a client that is no LangChain model, such as a provider's own SDK."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.messages import MessageLikeRepresentation
from langchain_core.runnables import RunnableConfig, ensure_config

from langgraph_trimemory.asynchronous import to_thread
from langgraph_trimemory.chat.prompt.builder import DEFAULT_BUDGET, PromptBuilder
from langgraph_trimemory.chat.prompt.counting import TokenCounter, spell_schemas
from langgraph_trimemory.chat.prompt.overflow import Overflow
from langgraph_trimemory.chat.turn import Turn, TurnSettings, start_turn
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.memory.outages import OnError, Tolerance
from langgraph_trimemory.memory.sessions import read_messages

if TYPE_CHECKING:
    from langgraph_trimemory.engine import TriMemoryEngine


def prepare_turn(
    messages: Iterable[MessageLikeRepresentation],
    config: RunnableConfig | None = None,
    *,
    memory: TriMemory | None = None,
    token_budget: int = DEFAULT_BUDGET,
    tools: Sequence[object] = (),
    engine: "TriMemoryEngine | None" = None,
    record: bool = True,
    token_counter: TokenCounter | None = None,
    on_error: OnError = "raise",
    memory_timeout: float | None = None,
    overflow: Overflow = "raise",
) -> Turn:
    """Log the conversation, and return a turn whose `messages` are the prompt to send.

    `tools` are the schemas that you will send with it, which take a share of the budget. The other arguments are
    those of `TriMemoryChatModel`.
    """
    if config is not None and not isinstance(config, Mapping):
        raise InvalidInputError(f'config must be a dict with "configurable", not a {type(config).__name__}.')
    if not isinstance(tools, Sequence) or isinstance(tools, str):
        raise InvalidInputError(f"tools must be a list, not a {type(tools).__name__}.")
    backend = None if memory is None else backend_of(memory)
    builder = PromptBuilder(token_budget, backend, engine, token_counter, overflow)
    settings = TurnSettings(builder, record, Tolerance(on_error, memory_timeout))
    return start_turn(settings, read_messages(messages), ensure_config(config), spell_schemas(tools))


async def aprepare_turn(
    messages: Iterable[MessageLikeRepresentation], config: RunnableConfig | None = None, **options: Any
) -> Turn:
    """Do as `prepare_turn`, in a worker thread."""
    return await to_thread(prepare_turn, messages, config, **options)
