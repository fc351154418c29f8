"""Small graphs that several test files run."""

from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


def thread(name="t", **more):
    return {"configurable": {"thread_id": name, **more}}


def one_node(state_type, node, saver):
    return StateGraph(state_type).add_node("node", node).add_edge(START, "node").compile(checkpointer=saver)


def echo_graph(saver):
    """Answers each message. The message "pause" first waits for a resumption."""

    def answer(state):
        said = state["messages"][-1].content
        return {"messages": [AIMessage(f"re: {interrupt('go on?') if said == 'pause' else said}")]}

    return one_node(MessagesState, answer, saver)


def say(graph, text, config=None):
    return graph.invoke({"messages": [("user", text)]}, config or thread())


def texts(graph, config=None):
    return [message.content for message in graph.get_state(config or thread()).values.get("messages", [])]


def extend(current, batches):
    return [*current, *(item for batch in batches for item in batch)]


def delta_graph(saver, snapshot_frequency=5):
    class State(TypedDict):
        log: Annotated[list, DeltaChannel(extend, snapshot_frequency=snapshot_frequency)]
        note: str

    return one_node(State, lambda state: {"log": [f"seen {len(state['log'])}"]}, saver)
