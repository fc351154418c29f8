"""Random operations give the same histories here as in InMemorySaver."""

import operator
from random import Random
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt

from langgraph_trimemory import TriMemorySaver
from tests.graphs import extend, one_node, thread

RUNS = ["append", "append", "edit", "remove", "subgraph", "interrupt", "fan_out"]


class State(MessagesState):
    op: tuple
    parts: Annotated[list, operator.add]
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=4)]


def build(saver):
    def reply(state, text):
        return {"messages": [AIMessage(text, id=f"ai {state['op'][1]}")], "log": [text]}

    def edit(state):
        message = state["messages"][state["op"][1] % len(state["messages"])]
        message.content += " (edited)"
        return reply(state, "edited")

    def remove(state):
        return {"messages": [RemoveMessage(state["messages"][state["op"][1] % len(state["messages"])].id)]}

    def inside(state):
        return {"messages": [AIMessage(f"inner {interrupt('inner?')}", id=f"inner {len(state['messages'])}")]}

    def route(state):
        return [Send("part", n) for n in range(3)] if state["op"][0] == "fan_out" else state["op"][0]

    builder = StateGraph(State).add_conditional_edges(START, route).add_edge("append", END)
    builder.add_node("append", lambda state: reply(state, "appended")).add_node(edit).add_node(remove)
    builder.add_node("interrupt", lambda state: reply(state, interrupt("outer?")))
    builder.add_node("subgraph", one_node(MessagesState, inside, None))
    return builder.add_node("part", lambda n: {"parts": [n], "log": [n]}).compile(checkpointer=saver)


def describe(state):
    tasks = [(task.name, [each.value for each in task.interrupts], task.result) for task in state.tasks]
    return repr(sorted(state.values.items())), state.next, state.metadata["step"], tasks


@pytest.mark.parametrize("seed", range(4))
def test_histories_equal_those_of_the_in_memory_saver(database_url, seed):
    random = Random(seed)
    ours, reference = TriMemorySaver(database_url), build(InMemorySaver())
    pruned = 0  # how many of the reference's oldest checkpoints we no longer have
    for number in range(40):
        op = random.choice([*RUNS, "fork", "prune", "reopen"])
        back = random.random()
        if op == "reopen":
            ours.close()
            ours = TriMemorySaver(database_url)
        elif op == "prune":
            ours.prune(["t"])
            pruned = max(len(list(reference.get_state_history(thread()))) - 1, 0)
        length = len(list(ours.list(thread(checkpoint_ns=""))))
        for graph in (build(ours), reference):
            if op == "fork" and length:
                *_, past = graph.get_state_history(thread(), limit=1 + int(back * length))
                graph.update_state(past.config, {"messages": [AIMessage("fork", id=f"fork {number}")]}, "append")
            elif op in RUNS and graph.get_state(thread()).interrupts:
                graph.invoke(Command(resume=f"resumed {number}"), thread(), durability="sync")
            elif op in RUNS:
                given = {"messages": [HumanMessage(op, id=f"human {number}")], "op": [op, number]}
                graph.invoke(given, thread(), durability="sync")
        assert build(ours).get_state(thread()).values == reference.get_state(thread()).values
    expected = [describe(state) for state in reference.get_state_history(thread())]
    assert [describe(state) for state in build(ours).get_state_history(thread())] == expected[: len(expected) - pruned]
    ours.close()
