"""The private methods of LangChain's chat models, which a wrapper must call on itself or on the model that it wraps."""

from typing import Any

from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import BaseMessage

from langgraph_trimemory.compat.checks import report_move

# These are checked on import, since LangChain would never call the wrapper's override of a method that it has renamed.
if not hasattr(BaseChatModel, "_convert_input"):
    report_move("_convert_input", "langchain_core", "the chat model could not read its input")
if not hasattr(BaseChatModel, "_get_ls_params"):
    report_move("_get_ls_params", "langchain_core", "traces may not name the wrapped model", vital=False)


def input_messages(model: BaseChatModel, given: LanguageModelInput) -> list[BaseMessage]:
    """Return the messages that a chat model makes of a text, a prompt value or a sequence."""
    return model._convert_input(given).to_messages()


def tracing_parameters(model: BaseChatModel, stop: list[str] | None, /, **kwargs: Any) -> LangSmithParams:
    """Return the provider, the name and the settings under which a call of the model is traced."""
    return model._get_ls_params(stop, **kwargs)
