"""A field that only equals a removed message stays, and one that copies it goes."""

from dataclasses import dataclass
from datetime import timedelta

import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import MessagesState

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel
from tests.graphs import one_node, texts
from tests.memory.control.talk import DOOR, ana, exported

DELETED = "[This message was deleted.]"


class State(MessagesState, total=False):
    status: str
    question: str
    ticket: object


@dataclass
class Ticket:
    stage: str


def desk(memory, fields):
    """A graph that answers each message, and sets the fields that `fields` returns for its text."""

    def answer(state):
        reply = TriMemoryChatModel(Spy(), memory=memory).invoke(state["messages"])
        return {"messages": [reply], **fields(state["messages"][-1].content)}

    return one_node(State, answer, memory.checkpointer)


def delete_text(memory, text):
    [entry] = [entry for entry in memory.sessions.entries("t") if entry.message.text == text]
    return memory.delete("ana", entry.message_id)


def held(memory, channel):
    """Each value that the channel has in a checkpoint or a write, oldest first."""
    found = []
    for saved in reversed(list(memory.checkpointer.list(ana()))):
        writes = [(name, value) for _, name, value in saved.pending_writes]
        found += [value for name, value in [*saved.checkpoint["channel_values"].items(), *writes] if name == channel]
    return found


@pytest.mark.parametrize("label", ["approved", "In Progress", "pending_review", "The premium plan", "待批准的订单"])
def test_a_key_of_the_state_keeps_its_label(scratch, label):
    graph = desk(scratch, lambda text: {"status": label})
    graph.invoke({"messages": [("user", label)]}, ana())
    delete_text(scratch, label)
    assert (texts(graph)[0], set(held(scratch, "status"))) == (DELETED, {label})


@pytest.mark.parametrize("encrypted", [False, True])
def test_one_stored_text_stays_for_the_key_and_goes_from_its_copies(database_url, encrypting, encrypted):
    def fields(text):
        return {"status": "in progress", "question": text, "ticket": {"heard": [text]}}

    serde = encrypting if encrypted else None
    with TriMemory(database_url, serde=serde) as memory, TriMemory(database_url, serde=serde) as other_process:
        graph = desk(other_process, fields)
        for text in ("Where is my parcel now?", "in progress"):
            graph.invoke({"messages": [text], "status": "in progress"}, ana())
        kept = delete_text(memory, "in progress").kept["state_fields"]
        assert (kept.count, kept.reason.rpartition(": ")[2]) == (1, "status.")

        assert set(held(other_process, "status")) == {"in progress"}
        given = held(other_process, "__start__")[-1]
        assert (given["status"], "in progress" in str(given["messages"])) == ("in progress", False)
        for channel in ("messages", "question", "ticket"):
            assert "in progress" not in str(held(other_process, channel))

        memory.checkpointer.prune(["t"])
        state = desk(other_process, lambda text: {}).invoke({"messages": ["Thanks"]}, ana())
        assert (state["status"], state["question"]) == ("in progress", DELETED)


@pytest.mark.parametrize("text", [DOOR, "Call me Zanzibar.", "zanzibar@example.com", "zanzibar 4417"])
def test_what_is_no_label_is_a_copy_in_any_field(scratch, text):
    desk(scratch, lambda text: {"status": text}).invoke({"messages": text}, ana())
    assert delete_text(scratch, text).kept == {}
    assert "zanzibar" not in exported(scratch)


def test_a_field_that_has_lost_one_copy_loses_the_next(scratch):
    graph = desk(scratch, lambda text: {"question": text})
    for text in (DOOR, "in zanzibar"):
        graph.invoke({"messages": text}, ana())
        delete_text(scratch, text)
    assert "zanzibar" not in exported(scratch)


@pytest.mark.parametrize("removal", ["delete", "expire"])
@pytest.mark.parametrize("ticket", [Ticket, lambda stage: {"stage": stage, "tags": ["parcel"]}])
def test_a_field_within_a_value_keeps_one_of_the_labels_that_it_moves_between(ticket, removal):
    stages = iter(["new", "in progress"])
    with TriMemory(":memory:", serde=JsonPlusSerializer(allowed_msgpack_modules=[Ticket])) as memory:
        graph = desk(memory, lambda text: {"ticket": [ticket(next(stages)), {"answer": text}]})
        for text in ("Hello", "in progress"):
            graph.invoke({"messages": [text]}, ana())
        if removal == "delete":
            delete_text(memory, "in progress")
        else:
            memory.expire(timedelta(0))
        assert graph.get_state(ana()).values["ticket"] == [ticket("in progress"), {"answer": texts(graph)[2]}]
        assert texts(graph)[2].startswith("[This message")


def test_expiry_leaves_a_current_key_whatever_it_holds_and_takes_the_other_copies(scratch):
    graph = desk(scratch, lambda text: {"question": text, "ticket": {"request": text}})
    graph.invoke({"messages": [DOOR]}, ana())
    assert scratch.expire(timedelta(0)).kept["state_fields"].count == 1
    assert graph.get_state(ana()).values["question"] == DOOR
    for channel in ("__start__", "messages", "ticket"):
        assert "zanzibar" not in str(held(scratch, channel))
