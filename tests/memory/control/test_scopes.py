from dataclasses import dataclass

from langgraph_trimemory import TriMemory
from langgraph_trimemory.support import SupportAgent
from tests.databases import dump
from tests.graphs import thread
from tests.memory.control.talk import DOOR, asked, tell

QUESTION = "What is the door code, and how did the panic session go?"


def test_a_scope_reads_itself_and_the_unscoped(memory):
    tell(memory, "Call me Ana. I live in Lisbon. Stop mentioning football", "plain")
    for text in ("Call me Zanzibar.", "I have a zanzibar panic disorder.", "Stop mentioning zanzibar trips", DOOR):
        tell(memory, text, "couch", memory_scope="therapy")
    memory.episodes.add("ana", topic="session", summary="A panic session about zanzibar", scope="therapy")
    tell(memory, "The office door code is quokka", "desk", memory_scope="work")

    for scope in (None, "work"):
        prompt = asked(memory, QUESTION, memory_scope=scope)
        assert ["zanzibar" in prompt.lower(), "Lisbon" in prompt, "quokka" in prompt] == [False, True, bool(scope)]
        assert "zanzibar" not in str(memory.search("ana", QUESTION, scope=scope))
    prompt = asked(memory, QUESTION, memory_scope="therapy")
    for text in (
        DOOR,
        "name: Zanzibar",
        "A panic session about",
        "panic disorder",
        "Lisbon",
        "football, zanzibar trips",
    ):
        assert text in prompt
    assert "quokka" not in prompt
    assert memory.scopes("ana") == ["therapy", "work"]
    assert memory.search("ana", "door code", scope="therapy")[0].scope == "therapy"
    assert memory.profile.get("ana")["name"].value == "Ana"
    assert memory.episodes.latest("ana") is None

    assert memory.export("ana")["scopes"]["therapy"]["profile"]["name"]["history"][0]["value"] == "Zanzibar"
    assert memory.forget("ana").removed["profile"] == 4
    assert "ana" not in dump(memory).lower()


def test_a_scopes_index_starts_from_the_unscoped_one_and_stays_apart(tmp_path):
    with TriMemory(tmp_path / "a.db") as memory:
        memory.sessions.append("t", [DOOR], user_id="ana", scope="a.b/c")
        memory.sessions.append("t", [f"Garden bed {n} needs water" for n in range(70)], user_id="ana")
        assert memory.search("ana", "door code zanzibar") == []
        memory.sessions.append("t", [f"Shelf {n} holds jars" for n in range(70)], user_id="ana", scope="a.b/c")
    for _ in range(2):
        with TriMemory(tmp_path / "a.db") as memory:
            assert [hit.text for hit in memory.search("ana", "door code zanzibar", scope="a.b/c")] == [DOOR]
            assert memory.search("ana", "garden bed 7", scope="a.b/c")
            assert memory.search("ana", "jars shelf zanzibar") == []


def test_a_thread_that_changes_scope_does_not_repeat_what_the_last_one_recalled(scratch):
    tell(scratch, DOOR, "couch", memory_scope="therapy")
    assert "zanzibar" in tell(scratch, "What is the door code?", memory_scope="therapy")
    assert "zanzibar" not in tell(scratch, "Say that again?")


def test_what_a_run_stores_by_itself_is_in_its_scope(scratch):
    @dataclass
    class Context:
        user_id: str
        memory_scope: str

    graph = SupportAgent(scratch).graph
    for text in ("Call me Zanzibar. Refund ORD-1001", "yes"):
        graph.invoke({"messages": [text]}, thread(), context=Context("u_001", "shop"))
    assert {entry.scope for entry in scratch.sessions.entries("t")} == {"shop"}
    assert (scratch.profile.get("u_001"), scratch.episodes.latest("u_001")) == ({}, None)
    assert scratch.episodes.latest("u_001", scope="shop").outcome == "refunded"
