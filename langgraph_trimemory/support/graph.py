"""The support graph.

log_message -> learn -> route -> dispatch -+-> a workflow's steps -> write_episode -> dispatch
                                    ^      +-> answer | clarify -> reply
await_decision (a case's own thread) +      +-> reply
"""

from collections.abc import Callable
from inspect import signature
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langgraph.graph import END, START, MessagesState, StateGraph

from langgraph_trimemory.asynchronous import to_thread
from langgraph_trimemory.support.replies import Replies
from langgraph_trimemory.support.routing import Routing
from langgraph_trimemory.support.state import State
from langgraph_trimemory.support.workflows.steps import CASE, Steps
from langgraph_trimemory.support.workflows.workflow import Catalogue


class _Node(Runnable[Any, Any]):
    """A sync function as a node. On an async run, LangGraph would give it a thread of asyncio's small default pool."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._takes_config = "config" in signature(function).parameters

    def invoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._function(*self._arguments(input, config))

    async def ainvoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await to_thread(self._function, *self._arguments(input, config))

    def _arguments(self, state: State, config: RunnableConfig | None) -> tuple[Any, ...]:
        return (state, ensure_config(config)) if self._takes_config else (state,)


def build_graph(
    catalogue: Catalogue, replies: Replies, routing: Routing, steps: Steps
) -> StateGraph[Any, Any, Any, Any]:
    """A caller's input can set the messages, and nothing else of the state."""
    graph: StateGraph[Any, Any, Any, Any] = StateGraph(State, input_schema=MessagesState)
    graph.add_conditional_edges(START, _entry, ["log_message", "await_decision"])
    opening = (replies.log_message, replies.learn, routing.route)
    graph.add_sequence([(node.__name__, _Node(node)) for node in opening])
    for node in (replies.clarify, replies.answer, replies.reply, steps.await_decision, steps.write_episode):
        graph.add_node(node.__name__, _Node(node))
    names = []
    on_error: Any = steps.on_error  # LangGraph's type for a handler leaves out the error that it is given
    for key, procedure in catalogue.procedures.items():
        workflow = catalogue.loaded[key]
        functions = {step.__name__: step for step in workflow.steps}
        for step, following in zip(procedure.steps, [*procedure.steps[1:], None], strict=True):
            names.append(catalogue.node(workflow, step))
            graph.add_node(
                names[-1],
                _Node(steps.node(workflow, functions[step], following)),
                metadata={"workflow": procedure.name, "workflow_version": procedure.version},
                error_handler=on_error,
                destinations=(*([catalogue.node(workflow, following)] if following else []), "write_episode"),
            )
    graph.add_node(steps.dispatch, destinations=(*names, "clarify", "answer", "reply", END))
    for source in ("route", "await_decision", "write_episode"):
        graph.add_edge(source, "dispatch")
    return graph.add_edge("clarify", "reply").add_edge("answer", "reply").add_edge("reply", END)


def _entry(state: MessagesState, config: RunnableConfig) -> str:
    return "await_decision" if CASE in config["configurable"] else "log_message"
