"""A run of a real graph of one node, on which the checks try their reads. It calls no model, and is not traced."""

from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langsmith import tracing_context

CONTEXT = {"user_id": "sample"}
TEXT = "This is a sample."


class SampleRun(NamedTuple):
    """The configs that a run gave to its checkpointer, and the messages with which it ended."""

    saver_configs: list[RunnableConfig]
    messages: list[BaseMessage]


def run_sample(node: Any, message: BaseMessage | None = None, *, nested: bool = False) -> SampleRun:
    """Run the node once, with `CONTEXT` and a checkpointer in memory, on this message or one that says `TEXT`.

    A `nested` run is a subgraph of the sample run that calls it.
    """
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph

    saver_configs = []

    class Saver(InMemorySaver):
        def get_tuple(self, config: RunnableConfig) -> Any:
            saver_configs.append(config)
            return super().get_tuple(config)

        def put(self, config: RunnableConfig, *args: Any, **kwargs: Any) -> RunnableConfig:
            saver_configs.append(config)
            return super().put(config, *args, **kwargs)

    builder: StateGraph[Any, Any, Any, Any] = StateGraph(MessagesState)
    graph = builder.add_node("sample", node).add_edge(START, "sample").compile(Saver())
    given = {"messages": [message or HumanMessage(TEXT)]}
    config = RunnableConfig(recursion_limit=10)  # a node is told only of a limit that was set, as an agent's is
    if not nested:
        config["configurable"] = {"thread_id": "sample"}
    with tracing_context(enabled=False):
        state = graph.invoke(given, config, context=CONTEXT)
    return SampleRun(saver_configs, state["messages"])


def sample_node_config(*, nested: bool = False) -> RunnableConfig:
    """Return the config that the node of a sample run was given."""
    configs = []

    def node(state: object, config: RunnableConfig) -> None:
        configs.append(config)

    run_sample(node, nested=nested)
    return configs[0]
