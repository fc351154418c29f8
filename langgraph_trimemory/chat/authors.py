"""Telling the user's own messages from others that have the user's role.

An agent hands a task to a sub-agent in that role, and middleware adds reminders and summaries in it. Such a message
is sent like any other. But it teaches nothing about the user, is not quoted as theirs, and is not the question.
"""

from collections.abc import Collection, Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.chat.prompt.record import RECORD, record_of
from langgraph_trimemory.compat.agent_runs import agent_run as agent_run
from langgraph_trimemory.compat.agent_runs import input_texts, is_first_node
from langgraph_trimemory.compat.authorship import OTHER_AUTHOR, SOURCE
from langgraph_trimemory.compat.authorship import is_delegated as is_delegated


def added_in_run(messages: Sequence[BaseMessage], config: RunnableConfig) -> list[str]:
    """Return the ids of the messages in the user's role, since the last reply, that the agent's own run has added."""
    run = agent_run(config)
    if run is None:
        return []
    reply, since = _split_at_last_reply(messages)
    fresh = [message for message in since if _may_be_users(message) and message.id]
    ids = [str(message.id) for message in fresh]
    if reply and _is_from_earlier_step(reply, run):
        return ids  # nobody can speak between two calls of one run
    if len(fresh) <= 1 or is_first_node(config):
        return []
    texts = input_texts(config)
    last_own = 0  # if the input is not known, only the first message is the user's
    for index, message in enumerate(fresh):
        if message.text in texts:
            last_own = index
    return ids[last_own + 1 :]


def marked(messages: Sequence[BaseMessage], others: Collection[str] = (), *, all_: bool = False) -> list[BaseMessage]:
    """Return the messages with a mark on those of these ids, and on those that earlier calls found to be another's."""
    ids = set(others)
    for message in messages:
        record = message.response_metadata.get(RECORD)
        if isinstance(record, dict) and isinstance(record.get("others"), list):
            ids.update(map(str, record["others"]))
    if not ids and not all_:
        return list(messages)
    return [as_others(message) if all_ or message.id in ids else message for message in messages]


def as_others(message: BaseMessage) -> BaseMessage:
    """Return a copy that is marked as an agent's, or the message itself if it could not be taken for the user's."""
    if not _may_be_users(message):
        return message
    return message.model_copy(update={"additional_kwargs": {**message.additional_kwargs, SOURCE: "agent"}})


def _may_be_users(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and message.additional_kwargs.keys().isdisjoint(OTHER_AUTHOR)


def _split_at_last_reply(messages: Sequence[BaseMessage]) -> tuple[BaseMessage | None, Sequence[BaseMessage]]:
    """Return the last reply, if there is one, and the messages after it."""
    for index in reversed(range(len(messages))):
        if isinstance(messages[index], AIMessage):
            return messages[index], messages[index + 1 :]
    return None, messages


def _is_from_earlier_step(reply: BaseMessage, run: tuple[int, int]) -> bool:
    record = record_of(reply)
    if record is None or record.run is None:
        return False
    (its_run, its_step), (this_run, this_step) = record.run, run
    return its_run == this_run and its_step < this_step
