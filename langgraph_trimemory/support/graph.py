"""The support graph.

log_message -> learn -> route -> dispatch -+-> a workflow's steps -> write_episode -> dispatch
                                    ^      +-> answer | clarify -> reply
await_decision (a case's own thread) +      +-> reply
"""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, MessagesState, StateGraph

from langgraph_trimemory.support.replies import Replies
from langgraph_trimemory.support.routing import Routing
from langgraph_trimemory.support.state import State
from langgraph_trimemory.support.workflows.steps import CASE, Steps
from langgraph_trimemory.support.workflows.workflow import Catalogue


def build_graph(
    catalogue: Catalogue, replies: Replies, routing: Routing, steps: Steps
) -> StateGraph[Any, Any, Any, Any]:
    """A caller's input can set the messages, and nothing else of the state."""
    graph: StateGraph[Any, Any, Any, Any] = StateGraph(State, input_schema=MessagesState)
    graph.add_conditional_edges(START, _entry, ["log_message", "await_decision"])
    graph.add_sequence([replies.log_message, replies.learn, routing.route])
    for node in (replies.clarify, replies.answer, replies.reply, steps.await_decision, steps.write_episode):
        graph.add_node(node)
    names = []
    for key, procedure in catalogue.procedures.items():
        workflow = catalogue.loaded[key]
        functions = {step.__name__: step for step in workflow.steps}
        for step, following in zip(procedure.steps, [*procedure.steps[1:], None], strict=True):
            names.append(catalogue.node(workflow, step))
            graph.add_node(
                names[-1],
                steps.node(workflow, functions[step], following),
                metadata={"workflow": procedure.name, "workflow_version": procedure.version},
                error_handler=steps.on_error,
                destinations=(*([catalogue.node(workflow, following)] if following else []), "write_episode"),
            )
    graph.add_node(steps.dispatch, destinations=(*names, "clarify", "answer", "reply", END))
    for source in ("route", "await_decision", "write_episode"):
        graph.add_edge(source, "dispatch")
    return graph.add_edge("clarify", "reply").add_edge("answer", "reply").add_edge("reply", END)


def _entry(state: MessagesState, config: RunnableConfig) -> str:
    return "await_decision" if CASE in config["configurable"] else "log_message"
