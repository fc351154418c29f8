"""Telling the user's own messages from others that have the user's role.

In a graph, the user's words are those that came in as the run's input. What follows them in that role is a reminder, a
summary or a worker's report: it is sent like any other message, but is not the question. What stands in their place is
a node's template: it is the question, but only the words that it has from the input are the user's. Neither teaches
anything else about the user, or is quoted as theirs.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from langgraph_trimemory.chat.prompt.record import RECORD, record_of
from langgraph_trimemory.compat.agent_runs import agent_run as agent_run
from langgraph_trimemory.compat.authorship import SOURCE
from langgraph_trimemory.compat.authorship import is_delegated as is_delegated
from langgraph_trimemory.compat.run_input import run_input
from langgraph_trimemory.memory.log.redaction import messages_within, texts_within
from langgraph_trimemory.memory.log.standing import USER, as_template, author_of
from langgraph_trimemory.memory.log.states import MESSAGES, messages_in
from langgraph_trimemory.text.pieces import Span

_NEWEST = 50  # messages of an input, among which the user's new ones are looked for


@dataclass
class Authorship:
    """The messages of one call, by index, that have the user's role and another author."""

    added: set[int] = field(default_factory=set)  # to the user's turn
    templates: dict[int, Span] = field(default_factory=dict)  # each with the part that is the user's, or (0, 0)


@dataclass(frozen=True)
class _Input:
    """What the user said to start or resume a run."""

    texts: set[str]
    is_data: bool  # a new run's input that has no message, so any message was made of it by a node

    def has(self, message: BaseMessage) -> bool:
        return message.text.strip() in self.texts

    def within(self, message: BaseMessage) -> Span:
        """Return where the message has the user's words. Of several texts, one may be a document, so none counts."""
        held = [text for text in self.texts if text and text in message.text]
        if len(held) > 1:  # a single word is rather a setting, such as a language
            held = [text for text in held if " " in text]
        if len(held) != 1:
            return 0, 0
        start = message.text.rfind(held[0])
        return start, start + len(held[0])


def find_authors(messages: Sequence[BaseMessage], config: RunnableConfig) -> Authorship:
    """Return which of the messages that no earlier call has judged were written by the run itself."""
    run = run_input(config)
    fresh = [index for index in _since_last_call(messages) if _may_be_users(messages[index])]
    if run is None or not fresh:
        return Authorship()
    if _continues_agents_run(messages, config):
        return Authorship(added=set(fresh))
    said = _read_input(run.given)
    spoken = (index for index in reversed(range(len(messages))) if _may_be_users(messages[index]))
    request = next((index for index in spoken if said.has(messages[index])), None)
    in_state = {message.text for message in messages_in(run.messages)}
    last_reply = _last_reply(messages[:request])

    found = Authorship()
    for index in fresh:
        message = messages[index]
        if index < last_reply or said.has(message):
            continue
        is_passing = message.text not in in_state  # it was made for this call, or for a subgraph
        if request is not None and request < index:
            words = said.within(message)
            if is_passing and request not in fresh and words != (0, 0):  # the user had said the same before
                found.templates[index] = words
            else:
                found.added.add(index)
        elif said.texts and (is_passing or (said.is_data and request is None)):
            found.templates[index] = said.within(message) if request is None else (0, 0)
        elif request is None and agent_run(config) and index != fresh[0]:  # middleware has reworded the first
            found.added.add(index)
    return found


def marked(messages: Sequence[BaseMessage], found: Authorship) -> list[BaseMessage]:
    """Return the messages with a mark on those that this call, or an earlier one, has found to be another's."""
    earlier = _found_earlier(messages)
    copies = list(messages)
    for index, message in enumerate(messages):
        if index in found.templates:
            copies[index] = as_template(message, found.templates[index])
        elif (message.id in earlier or index in found.added) and _may_be_users(message):
            extras = {**message.additional_kwargs, SOURCE: "agent"}
            copies[index] = message.model_copy(update={"additional_kwargs": extras})
    return copies


def _read_input(given: object) -> _Input:
    if isinstance(given, Command):
        return _Input(set(_texts(given.resume)) | _read_input(given.update).texts, is_data=False)
    sent = (
        _newest_messages(given[MESSAGES])
        if isinstance(given, Mapping) and MESSAGES in given
        else messages_within(given)
    )
    if texts := {message.text.strip() for message in sent if _may_be_users(message)}:
        return _Input(texts, is_data=False)
    return _Input(set(_texts(given)), is_data=True)


def _newest_messages(given: Any) -> list[BaseMessage]:
    """Return the end of an input's messages, which may be a whole history, or one bare text."""
    newest = given[-_NEWEST:] if isinstance(given, list) else [given]
    try:
        return convert_to_messages(newest)
    except (ValueError, TypeError, KeyError, NotImplementedError):  # the graph's own reducer may allow more
        return messages_within(newest)


def _texts(value: object) -> Iterator[str]:
    """Yield each text in the value that is not blank, whether bare or as a message."""
    for text in (*texts_within(value), *(message.text for message in messages_within(value))):
        if text.strip():
            yield text.strip()


def _found_earlier(messages: Sequence[BaseMessage]) -> Collection[str]:
    ids: set[str] = set()
    for message in messages:
        record = message.response_metadata.get(RECORD)
        if isinstance(record, dict) and isinstance(record.get("others"), list):
            ids.update(map(str, record["others"]))
    return ids


def _may_be_users(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and author_of(message) == USER


def _since_last_call(messages: Sequence[BaseMessage]) -> range:
    """Return the indexes after the last reply that came through the memory."""
    for index in reversed(range(len(messages))):
        if RECORD in messages[index].response_metadata:
            return range(index + 1, len(messages))
    return range(len(messages))


def _last_reply(messages: Sequence[BaseMessage]) -> int:
    """Return the index of the last reply, or -1."""
    return next((index for index in reversed(range(len(messages))) if isinstance(messages[index], AIMessage)), -1)


def _continues_agents_run(messages: Sequence[BaseMessage], config: RunnableConfig) -> bool:
    """Return whether the last reply is from an earlier step of this agent's run. Nobody can speak between the two."""
    run, last_reply = agent_run(config), _last_reply(messages)
    record = record_of(messages[last_reply]) if run and last_reply >= 0 else None
    if run is None or record is None or record.run is None:
        return False
    (its_run, its_step), (this_run, this_step) = record.run, run
    return its_run == this_run and its_step < this_step
