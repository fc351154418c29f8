import gzip
import json
from base64 import b64encode
from dataclasses import dataclass
from typing import TypedDict

import ormsgpack
import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command

from langgraph_trimemory import TriMemory, TriMemoryError
from tests.databases import dump
from tests.graphs import delta_graph, echo_graph, one_node, say, texts, thread
from tests.memory.control.talk import DOOR, Scripted, agent, ana, asked, delete_hit, exported, tell
from tests.release.write_fixtures import FIXTURES
from tests.support.desk import USER, Desk

QUESTIONS = ["What is my hamster called?", "Suggest a snack", "What is the door code?", "Where do I live?"]


def through_json(memory, user="ana"):
    return json.loads(json.dumps(memory.export(user)))


@pytest.mark.parametrize("encrypted", [False, True])
def test_a_restored_user_has_the_same_recall_and_threads_that_go_on(scratch, database_url, encrypting, encrypted):
    for text in ("Call me Ana. I'm allergic to peanuts.", DOOR, "I live in Lisbon. My hamster is called Quokka"):
        tell(scratch, text)
    old_history = scratch.sessions.load("t")
    delete_hit(scratch, "door code")
    tell(scratch, "The office door code is 12. Please answer briefly.", "desk", memory_scope="work")
    [home] = [note for note in scratch.notes.list("ana") if "Lisbon" in note.text]
    scratch.notes.update("ana", home.id, "I live in Lima.")
    scratch.notes.add("ana", "Give prices in euros.", kind="instruction")
    scratch.episodes.add("ana", topic="pets", summary="Bought a hamster wheel", scope="work")
    scratch.sessions.record_error("t", ValueError("nul\x00"), ["hi"])
    say(echo_graph(scratch.checkpointer), "pause", ana("paused"))
    for turn in range(4):
        delta_graph(scratch.checkpointer).invoke({"log": [turn]}, ana("delta"))

    with TriMemory(database_url, serde=encrypting if encrypted else None) as memory:
        memory.sessions.append("another", ["The ids differ here"] * 3, user_id="ben")
        assert memory.restore(through_json(scratch))["messages"] == 8
        before = dump(memory)
        assert not any(memory.restore(through_json(scratch)).values())
        assert dump(memory) == before

        for question in QUESTIONS:
            for scope in (None, "work"):
                assert asked(memory, question, memory_scope=scope) == asked(scratch, question, memory_scope=scope)
        assert memory.sessions.errors("t")[0].error.message == "nul\x00"
        assert (
            echo_graph(memory.checkpointer).invoke(Command(resume="on"), ana("paused"))["messages"][1].text == "re: on"
        )
        assert delta_graph(memory.checkpointer).invoke({"log": [4]}, ana("delta"))["log"][::2] == [0, 1, 2, 3, 4]
        graph = agent(memory, Scripted())
        graph.invoke({"messages": [*old_history, "Hello again"]}, ana())
        assert texts(graph) == [entry.message.text for entry in memory.sessions.entries("t", forks=True)]
        assert "zanzibar" not in exported(memory)
        memory.delete("ana", memory.profile.get("ana")["name"].message_id)
        assert memory.profile.get("ana") == {}


def test_an_export_of_the_first_release_restores(memory):
    memory.restore(json.loads(gzip.decompress((FIXTURES / "0.1.0" / "memory.json.gz").read_bytes()))[0])
    desk = Desk(memory)
    assert "Biscotti" in desk.say("What is my dog called?", thread="a").text
    assert len(memory.sessions.entries("a", forks=True)) == 8
    assert memory.profile.get(USER)["name"].value == "Ana"
    assert desk.agent.resolve(desk.agent.pending()[0].case_id, approved=True, by="sam") == "refunded"


def test_an_open_case_goes_on_and_a_paid_order_is_not_paid_again(scratch, memory):
    desk = Desk(scratch)
    desk.sell()
    desk.say("Refund ORD-1001", "yes", "Refund ORD-2001", "yes")
    memory.restore(through_json(scratch, USER))
    desk = Desk(memory)
    desk.say("Refund ORD-1001", "yes", thread="again")
    assert desk.agent.resolve(desk.agent.pending()[0].case_id, approved=True, by="sam") == "refunded"
    assert [order for order, _ in desk.paid] == ["ORD-2001"]


def test_an_old_export_does_not_undo_a_deletion_but_does_undo_an_erasure(scratch):
    tell(scratch, f"Call me Zanzibar. {DOOR}")
    backup = through_json(scratch)
    delete_hit(scratch, "door code")
    scratch.restore(backup)
    assert "zanzibar" not in exported(scratch)
    scratch.forget("ana")
    scratch.restore(backup)
    assert DOOR in asked(scratch, "What is the door code?")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda export: [export], "not a list"),
        (lambda export: {"user_id": "ana"}, "not a whole export"),
        (lambda export: export | {"format": 99}, "format 99"),
        (lambda export: export | {"cases": 3}, "cases must be a list"),
        (lambda export: export["threads"]["t"]["messages"][1].update(message={}) or export, "threads.t.messages.1"),
        (lambda export: export["threads"]["t"]["messages"][1].update(parent_id=77) or export, "no parent"),
        (lambda export: export["threads"]["t"]["checkpoints"].update({"": "AAAA"}) or export, "damaged"),
        (lambda export: export["threads"].update(taken=export["threads"]["t"]) or export, "another user"),
    ],
)
def test_a_bad_export_restores_nothing(scratch, damage, cause):
    tell(scratch, DOOR)
    with TriMemory(":memory:") as memory:
        memory.sessions.append("taken", ["Hello"], user_id="ben")
        before = dump(memory)
        with pytest.raises(TriMemoryError, match=cause):
            memory.restore(damage(through_json(scratch)))
        assert dump(memory) == before


@dataclass
class Cart:
    items: int


class Shopping(TypedDict):
    cart: Cart


def test_the_applications_records_come_back_and_a_file_runs_no_code(scratch, tmp_path):
    one_node(Shopping, lambda state: {}, scratch.checkpointer).invoke({"cart": Cart(2)}, ana())
    export = through_json(scratch)
    call = ormsgpack.Ext(0, ormsgpack.packb(["os", "mkdir", str(tmp_path / "made")]))
    checkpoint = scratch.checkpointer.get_tuple(ana()).checkpoint | {"channel_values": {"cart": call}}
    packed = b64encode(ormsgpack.packb([checkpoint, {}, [], {}])).decode()
    export["threads"]["crafted"] = export["threads"]["t"] | {"checkpoints": {"": packed}}
    with TriMemory(":memory:", serde=JsonPlusSerializer(allowed_msgpack_modules=True)) as memory:
        memory.restore(export)
        assert memory.checkpointer.get_tuple(thread()).checkpoint["channel_values"]["cart"] == Cart(2)
        memory.checkpointer.get_tuple(thread("crafted"))
    assert not (tmp_path / "made").exists()
