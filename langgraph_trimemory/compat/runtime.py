"""The runtime of a graph's run, as found in any config. `get_runtime` serves a node, but not a checkpointer."""

from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from langgraph_trimemory.compat.checks import GRAPHS, Check
from langgraph_trimemory.compat.sample_run import CONTEXT, run_sample

if TYPE_CHECKING:
    from langgraph.runtime import Runtime

_RUNTIME = "__pregel_runtime"


def runtime_of(config: RunnableConfig | None) -> "Runtime[Any] | None":
    """Return the runtime of the run that made this config, or None if no run did."""
    _check_runtime()
    return _read_runtime(config)


def _read_runtime(config: RunnableConfig | None) -> "Runtime[Any] | None":
    configurable = (config or {}).get("configurable") or {}
    return configurable.get(_RUNTIME)


def _is_runtime_found() -> bool:
    """Return whether a node and the checkpointer see the run's context, and one control that stands for the run."""
    configs = []

    def node(state: object, config: RunnableConfig) -> None:
        configs.extend([config, var_child_runnable_config.get()])

    run = run_sample(node)
    controls = set()
    for config in [*configs, *run.saver_configs]:
        runtime = _read_runtime(config)
        if runtime is None or runtime.context != CONTEXT or runtime.control is None:
            return False
        controls.add(id(runtime.control))
    return len(controls) == 1


_check_runtime = Check(
    _RUNTIME, _is_runtime_found, module=GRAPHS, loss="a user_id or incognito in a run's context would be ignored"
)
