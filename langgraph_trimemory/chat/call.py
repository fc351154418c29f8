"""One call as its caller made it: whom it is for, who wrote its messages, and whether it is on the record."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.chat import authors
from langgraph_trimemory.chat.caller import Caller, caller_of
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.identity import is_incognito
from langgraph_trimemory.memory.log.incognito import mark_incognito
from langgraph_trimemory.memory.log.standing import with_speakers_marked


@dataclass(frozen=True)
class Call:
    """What a turn reads once from its arguments and its config."""

    messages: Sequence[BaseMessage]  # with a mark on those in the user's role that another author wrote
    others: list[str]  # the ids of those that the agent's own run has added
    agent_run: tuple[int, int] | None  # in `create_agent`: the run, and its step
    config: RunnableConfig
    caller: Caller
    is_incognito: bool
    is_side_call: bool  # a classifier's or a sub-agent's, which is no part of the conversation
    began: datetime = field(default_factory=values.now)  # what is logged after this, it cannot have edited

    @property
    def is_logged(self) -> bool:
        return not self.is_side_call and not self.is_incognito

    @property
    def run_id(self) -> object:
        return self.config.get("run_id") or self.config.get("metadata", {}).get("run_id")


def read_call(
    messages: Sequence[BaseMessage], config: RunnableConfig, context: object, backend: Backend | None, *, record: bool
) -> Call:
    """Return the call, or raise if its config is at fault. `context` is LangGraph's runtime context."""
    caller, incognito = caller_of(config, context, backend), is_incognito(config, context)
    if incognito and record:
        mark_incognito(messages)
    # The log of the agent that delegated has the task and its result already.
    is_delegated = authors.is_delegated(config)
    is_side_call = is_delegated or not record
    if is_delegated:
        found = authors.Authorship(added=set(range(len(messages))))
    else:
        found = authors.find_authors(messages, config)
    marked = authors.marked(messages, found)
    if backend is None or caller.thread_id is None or is_side_call or incognito:
        marked = with_speakers_marked(marked, caller.user_id)
    others = [] if is_delegated else [str(messages[index].id) for index in sorted(found.added) if messages[index].id]
    return Call(marked, others, authors.agent_run(config), config, caller, incognito, is_side_call)
