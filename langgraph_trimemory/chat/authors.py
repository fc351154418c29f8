"""Telling the user's own messages from others that have the user's role.

An agent hands a task to a sub-agent in that role, and middleware adds reminders and summaries in it. Such a message
is sent like any other. But it teaches nothing about the user, is not quoted as theirs, and is not the question.
"""

from collections.abc import Collection, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.chat.record import RECORD, record_of
from langgraph_trimemory.memory.recall.passages import OTHER_AUTHOR

# Where LangGraph keeps a run's steps and its checkpointer, in its config.
_SCRATCHPAD, _CHECKPOINTER = "__pregel_scratchpad", "__pregel_checkpointer"


def is_delegated(config: RunnableConfig) -> bool:
    """Whether the call is made inside a tool, as a sub-agent's is. Its messages are then another agent's."""
    is_subagent = config.get("configurable", {}).get("ls_agent_type") == "subagent"
    return is_subagent or "lc_tool_call_id" in config.get("metadata", {})


def agent_run(config: RunnableConfig) -> tuple[int, int] | None:
    """In `create_agent`: a number that all the steps of one run share, and this step's."""
    steps = config.get("configurable", {}).get(_SCRATCHPAD)
    if steps is None or config.get("metadata", {}).get("ls_integration") != "langchain_create_agent":
        return None
    return steps.stop, steps.step


def added_in_run(messages: Sequence[BaseMessage], config: RunnableConfig) -> list[str]:
    """The ids of the messages in the user's role, since the last reply, that the agent's own run has added."""
    run = agent_run(config)
    last_reply = next((at for at in range(len(messages) - 1, -1, -1) if isinstance(messages[at], AIMessage)), -1)
    fresh = [message for message in messages[last_reply + 1 :] if _may_be_users(message) and message.id]
    if run is None or not fresh:
        return []
    record = record_of(messages[last_reply]) if last_reply >= 0 else None
    if record and record.run and record.run[0] == run[0] and record.run[1] < run[1]:
        return [str(message.id) for message in fresh]  # nobody can speak between two calls of one run
    first_step = run[0] - config.get("recursion_limit", 0)
    if len(fresh) == 1 or run[1] <= first_step + 1:  # no hook has run yet
        return []
    texts = _input_texts(config, first_step)
    own = [at for at, message in enumerate(fresh) if message.text in texts] if texts else []
    return [str(message.id) for message in fresh[max(own, default=0) + 1 :]]


def marked(messages: Sequence[BaseMessage], others: Collection[str] = (), *, all_: bool = False) -> list[BaseMessage]:
    """With a mark on those of these ids, and on those that earlier calls found to have another author."""
    ids = set(others)
    for message in messages:
        record = message.response_metadata.get(RECORD)
        if isinstance(record, dict) and isinstance(record.get("others"), list):
            ids.update(map(str, record["others"]))
    if not ids and not all_:
        return list(messages)
    return [as_others(message) if all_ or message.id in ids else message for message in messages]


def as_others(message: BaseMessage) -> BaseMessage:
    if not _may_be_users(message):
        return message
    return message.model_copy(update={"additional_kwargs": {**message.additional_kwargs, OTHER_AUTHOR[0]: "agent"}})


def _may_be_users(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and message.additional_kwargs.keys().isdisjoint(OTHER_AUTHOR)


def _input_texts(config: RunnableConfig, first_step: int) -> set[str]:
    """What the run was invoked with, if a checkpointer has it. If not, only the first message is the user's."""
    configurable: dict[str, Any] = config.get("configurable", {})
    if not (saver := configurable.get(_CHECKPOINTER)):
        return set()
    namespace = configurable.get("checkpoint_ns", "").rpartition("|")[0]
    thread = RunnableConfig(configurable={"thread_id": configurable.get("thread_id"), "checkpoint_ns": namespace})
    for saved in saver.list(thread, filter={"source": "input", "step": first_step - 1}, limit=1):
        given = (saved.checkpoint["channel_values"].get("__start__") or {}).get("messages", [])
        return {str(message.text) for message in convert_to_messages(given if isinstance(given, list) else [given])}
    return set()
