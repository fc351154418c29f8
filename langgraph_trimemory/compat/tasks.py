"""The name of a graph's task, by which the nodes of one step are told from those of another.

A name has a part for the graph and for each subgraph: the checkpoint at which the step began, and the task. Log rows
store it, so its form must never change.
"""

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from langgraph_trimemory.compat.checks import GRAPHS, Check
from langgraph_trimemory.compat.sample_run import run_sample, sample_node_config

_CHECKPOINTS, _SEPARATOR = "checkpoint_map", "|"


def current_task() -> str | None:
    """Return the name of the graph's task that this code runs in, if there is one."""
    config = var_child_runnable_config.get()
    if not config:
        return None
    _check_task()
    return _read_task(config)


def are_parallel(one: str, other: str) -> bool:
    """Return whether two tasks belong to different nodes of one step."""
    for ours, theirs in zip(one.split("|"), other.split("|"), strict=False):
        if ours != theirs:
            return ours.partition(":")[0] == theirs.partition(":")[0]
    return False


def _read_task(config: RunnableConfig) -> str | None:
    configurable = config.get("configurable") or {}
    checkpoints = configurable.get(_CHECKPOINTS) or {}
    tasks = (configurable.get("checkpoint_ns") or "").split(_SEPARATOR)
    parts = []
    for depth, task in enumerate(tasks):
        checkpoint_id = checkpoints.get(_SEPARATOR.join(tasks[:depth]))
        if checkpoint_id:
            parts.append(f"{checkpoint_id}:{task}")
    return "|".join(parts) or None


def _is_task_found() -> bool:
    """Try it in a subgraph, whose task's name goes on from its parent's."""
    names = []

    def node(state: object, config: RunnableConfig) -> None:
        names.extend([_read_task(config), _read_task(sample_node_config(nested=True))])

    run_sample(node)
    outer, inner = names
    return inner is not None and inner.startswith(f"{outer}|")


_check_task = Check(
    _CHECKPOINTS, _is_task_found, module=GRAPHS, loss="a parallel node's reply would be dropped from the log"
)
