"""Memory writes as child runs of the traced run that makes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables.config import get_callback_manager_for_config, var_child_runnable_config


@contextmanager
def traced(name: str, inputs: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Report the block to the current run's callbacks, with what it puts in the yielded dict as outputs.

    A user's text belongs in inputs and outputs alone, because those are what LangSmith can be told to hide.
    """
    outputs: dict[str, Any] = {}
    config = var_child_runnable_config.get()
    callbacks = config.get("callbacks") if config else None
    if not config or not getattr(callbacks, "handlers", callbacks):
        yield outputs
        return
    run = get_callback_manager_for_config(config).on_chain_start(None, inputs, name=name)
    try:
        yield outputs
    except BaseException as error:
        run.on_chain_error(error)
        raise
    run.on_chain_end(outputs)
