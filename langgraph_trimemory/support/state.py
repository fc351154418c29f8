"""The support graph's state, which is the short-term memory, and who a run is for."""

from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.graph import MessagesState

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.identity import Space, identifier, named_space
from langgraph_trimemory.support.record import CaseRecord

Json = dict[str, Any]


class State(MessagesState, total=False):
    # From one turn to the next.
    open: list[Json]  # the cases that wait for an answer
    order_id: str | None  # under discussion
    topic: str | None
    guess: Json | None  # what the agent asked whether the customer meant
    last: Json | None  # the case of the previous turn, which "no, I meant ..." corrects
    misses: int  # the messages in a row that were not understood
    # Within a turn.
    intent: str
    quiet: bool  # a person has the thread
    offer: Json | None  # the request for which the reply offers a person
    concise: bool
    learned: list[str]  # keys of the profile
    queue: list[Json]  # cases to run, the current one first
    said: list[str]
    documents: list[Json]
    recalled: list[Any] | None  # the ids of the passages, if the turn searched memory
    gate: dict[str, float] | None


class Who(NamedTuple):
    user_id: str
    thread_id: str


def who(backend: Backend, config: RunnableConfig) -> Who:
    if (user_id := backend.authentication.user_of(config)) is None:
        raise InvalidInputError("The support agent needs a user_id, in `configurable` or in the runtime context.")
    thread_id = identifier(config["configurable"].get("thread_id"), "thread_id")
    if named_space(config) or isinstance(backend.owners.owner(thread_id), Space):
        raise InvalidInputError("The support agent shows a customer's orders, so its thread cannot be a shared one.")
    return Who(user_id, thread_id)


def open_cases(state: State) -> list[CaseRecord]:
    return [CaseRecord.model_validate(each) for each in state.get("open", [])]


def current(state: State) -> CaseRecord:
    return CaseRecord.model_validate(state["queue"][0])
