"""What the application handed to the graph that is running a node. LangGraph gives a node only its state."""

from typing import Any, NamedTuple

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.compat.checks import GRAPHS, Check
from langgraph_trimemory.compat.run_end import find_loop, is_in_graph, loop_of, messages_of
from langgraph_trimemory.compat.sample_run import run_sample, sample_node_config


class RunInput(NamedTuple):
    """The input of the outermost graph. One that a node invokes with a `thread_id` is the outermost of its own run."""

    given: object  # the argument of `invoke` or `stream`: a state, a `Command`, or None
    messages: object  # the value that that graph's state has for them at this moment


def run_input(config: RunnableConfig) -> RunInput | None:
    """Return the input of the run that makes this call, or None outside any."""
    if not is_in_graph(config):
        return None
    _check_input()
    loop = loop_of(config)
    return None if loop is None else _read_input(loop)


def _read_input(loop: Any) -> RunInput:
    outermost = loop
    while parent := find_loop(outermost.config):
        outermost = parent
    return RunInput(outermost.input, messages_of(outermost))


def _is_input_found() -> bool:
    """Try it in a run inside another, whose input is the one to find."""
    found = []

    def node(state: object) -> None:
        found.append(_read_input(find_loop(sample_node_config(nested=True))).given)

    outer = HumanMessage("This is the outer run.")
    run_sample(node, outer)
    return found == [{"messages": [outer]}]


_check_input = Check(
    "a run's input through its loop",
    _is_input_found,
    module=GRAPHS,
    loss="what a node writes in the user's role would be taken for the user's words",
)
