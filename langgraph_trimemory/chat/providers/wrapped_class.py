"""Making the wrapper an instance of the wrapped model's class, where middleware goes by the class.

Anthropic's and Bedrock's caching middleware each cache only for their own classes. pydantic's classes ignore
`ABC.register`, and a subclass that was declared with both bases would take on that model's fields and validators. So
the second base is added afterwards: every field and method stays the wrapper's.
"""

import sys
from functools import cache

from langchain_core.runnables import RunnableBinding

# Each by its module, which has been imported if a model is of that class.
_CLASSES = (
    ("langchain_anthropic", "ChatAnthropic"),
    ("langchain_aws.chat_models.bedrock", "ChatBedrock"),
    ("langchain_aws.chat_models.bedrock_converse", "ChatBedrockConverse"),
)


def innermost(model: object) -> object:
    """Return the model inside any bindings."""
    while isinstance(model, RunnableBinding):
        model = model.bound
    return model


def class_like(wrapper: type, wrapped: object) -> type:
    """Return a subclass of `wrapper` that middleware takes for the wrapped model, or `wrapper` if none needs to."""
    for module, name in _CLASSES:
        base = getattr(sys.modules.get(module), name, None)
        if base and isinstance(innermost(wrapped), base) and not issubclass(wrapper, base):
            return _with_base(wrapper, base)
    return wrapper


@cache
def _with_base(wrapper: type, base: type) -> type:
    """Return a subclass of `wrapper` that also has `base` among its bases."""
    both = type(wrapper.__name__, (wrapper,), {"__module__": wrapper.__module__})
    both.is_lc_serializable = wrapper.is_lc_serializable  # type: ignore[attr-defined]
    both.__bases__ = (wrapper, base)
    return both
