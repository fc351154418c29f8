import json

import pytest
from langgraph.graph import MessagesState

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryError
from langgraph_trimemory.memory import ErasedError
from langgraph_trimemory.support import SupportAgent
from tests.databases import count, dump
from tests.graphs import echo_graph, one_node, say, thread


def live(memory, user, word):
    """Put the word everywhere that a user's words can go."""
    model = TriMemoryChatModel(Spy(), memory=memory)
    model.invoke(f"Call me {word.title()}. My hamster is {word}.", thread(f"{user} 1", user_id=user))
    model.invoke("What is my hamster?", thread(f"{user} 2", user_id=user))
    say(echo_graph(memory.checkpointer), word, thread(f"{user} 3", user_id=user))
    memory.episodes.add(user, topic="pets", summary=word)
    memory.sessions.record_error(f"{user} 1", ValueError(word), [("user", word)])


def recalls(memory, user, word):
    TriMemoryChatModel(spy := Spy(), memory=memory, record=False).invoke("My hamster?", thread("new", user_id=user))
    return word in spy.text


def test_forgetting_removes_one_user_and_nothing_of_another(memory, database_url):
    live(memory, "a_bc", "quokka")
    before = dump(memory)
    live(memory, "a_b", "zanzibar")
    with TriMemory(database_url) as other_process:
        assert recalls(other_process, "a_b", "zanzibar")
        receipt = memory.forget("a_b")
        assert dump(memory) == before
        assert not recalls(other_process, "a_b", "zanzibar")
        assert recalls(other_process, "a_bc", "quokka")
    assert {name: n for name, n in receipt.removed.items() if n} == {
        "threads": 3, "checkpoints": 3, "messages": 4, "errors": 1, "chunks": 4, "profile": 1, "episodes": 1,
        "notes": 2,
    }  # fmt: skip


def test_no_trace_stays_in_a_sqlite_file_and_payment_records_are_named(tmp_path):
    with TriMemory(tmp_path / "a.db") as memory, TriMemory(tmp_path / "a.db") as other_process:
        live(memory, "u_001", "zanzibar")
        for text in ("Refund ORD-1001, zanzibar", "yes", "Invoice for ORD-1002", "Zanzibar Ltd, 1 Zanzibar Road"):
            SupportAgent(other_process).chat(text, user_id="u_001", thread_id="shop")
        memory.store.put(("notes", "u_001"), "k", {})
        assert any(b"anzibar" in file.read_bytes() for file in tmp_path.iterdir())
        receipt = memory.forget("u_001")
        assert not any(b"anzibar" in file.read_bytes() for file in tmp_path.iterdir())
    assert {name: kept.count for name, kept in receipt.kept.items()} == {
        "orders": 2,
        "refunds": 1,
        "invoices": 1,
        "store": 1,
    }


def test_an_erasure_that_fails_removes_nothing(memory):
    live(memory, "u", "zanzibar")
    with memory._db.write() as tx:
        tx.execute("DROP TABLE trimemory_refunds")
    before = dump(memory)
    with pytest.raises(TriMemoryError):
        memory.forget("u")
    assert dump(memory) == before


@pytest.mark.parametrize("named", [{"user_id": "u"}, {}])
def test_a_run_in_flight_does_not_write_the_user_back(memory, database_url, named):
    def erased_meanwhile(state):
        with TriMemory(database_url) as other_process:
            other_process.forget("u")
        return {"messages": [TriMemoryChatModel(Spy(), memory=memory).invoke(state["messages"])]}

    say(echo_graph(memory.checkpointer), "zanzibar", thread(user_id="u"))
    with pytest.raises(ErasedError):
        say(one_node(MessagesState, erased_meanwhile, memory.checkpointer), "more", thread(**named))
    assert (
        count(memory, "trimemory_items")
        == count(memory, "agent_memory_messages")
        == count(memory, "agent_memory_errors")
        == 0
    )
    assert len(say(echo_graph(memory.checkpointer), "afresh", thread(user_id="u"))["messages"]) == 2


def test_an_export_is_complete_json_of_one_user(memory):
    live(memory, "u", "zanzibar")
    live(memory, "other", "quokka")
    for number in range(150):
        memory.episodes.add("u", topic="many", summary=str(number))
    graph = echo_graph(memory.checkpointer)
    graph.update_state(thread("u 3"), {"messages": [("user", "float nan \x00")]})
    exported = json.loads(json.dumps(memory.export("u"), allow_nan=False))
    assert [each["summary"] for each in exported["episodes"]] == ["zanzibar", *map(str, range(150))]
    assert exported["profile"]["name"]["history"][0]["value"] == "Zanzibar"
    first, _, third = exported["threads"].values()
    assert (len(first["messages"]), first["errors"][0]["error"]["message"]) == (2, "zanzibar")
    assert [each["content"] for each in third["state"]["messages"]] == ["zanzibar", "re: zanzibar", "float nan \x00"]
    assert "quokka" not in json.dumps(exported).lower()


def test_a_serializer_covers_checkpoints_the_log_errors_and_chunks(database_url, encrypting):
    with TriMemory(database_url, serde=encrypting) as memory:
        live(memory, "u", "zanzibar")
        memory.profile.delete("u", "name")
        memory.store.delete(("trimemory", "episodes", "u"), memory.episodes.latest("u").id)
        assert "zanzibar" not in dump(memory).lower()
        with memory._db.read() as tx:
            assert tx.all("SELECT DISTINCT type FROM trimemory_chunks") == [("msgpack+aes",)]
    with TriMemory(database_url, serde=encrypting) as memory:
        assert recalls(memory, "u", "zanzibar")
    with TriMemory(database_url) as keyless, pytest.raises(TriMemoryError, match="key"):
        keyless.sessions.load("u 1")
