import operator
from datetime import UTC, datetime
from typing import Annotated, TypedDict

import pytest
from deepagents.graph import DeepAgentState
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.sqlite import SqliteSaver

from langgraph_trimemory import TriMemory
from langgraph_trimemory.importing import import_database, import_memory
from langgraph_trimemory.memory import OwnershipError
from tests.checkpoint.test_contract import put
from tests.databases import dump
from tests.graphs import echo_graph, one_node, say, texts, thread
from tests.importing.samples import logged, notes
from tests.importing.test_databases import source  # noqa: F401

KEY = "The spare key is under the cracked flowerpot."
ANA = thread("a", user_id="ana")


@pytest.fixture
def old(tmp_path):
    """A SqliteSaver, whose file is `old.path`."""
    with SqliteSaver.from_conn_string(str(tmp_path / "old.db")) as saver:
        saver.path = tmp_path / "old.db"
        yield saver


def test_a_thread_that_names_a_user_is_theirs_to_recall_and_to_erase(source, memory):  # noqa: F811
    url, saver_type, _ = source
    with saver_type.from_conn_string(url) as theirs:
        theirs.setup()
        times = [datetime.now(UTC)]
        for text in (KEY, "Call me Ana.", "I am allergic to peanuts."):
            say(echo_graph(theirs), text, ANA)
            times.append(datetime.now(UTC))
        say(echo_graph(theirs), "Nobody's", thread("n"))
    assert import_memory(url, memory).added["messages"] == 6
    assert set(import_memory(url, memory).added.values()) == {0}

    assert (memory.users(), memory.threads("ana")) == (["ana"], ["a"])
    assert memory.search("ana", "Where do we hide the extra key?")[0].text.endswith(KEY)
    assert (memory.profile.get("ana")["name"].value, notes(memory)[-1]) == ("Ana", "I am allergic to peanuts.")
    for entry in memory.sessions.entries("a"):
        assert times[entry.turn - 1] < entry.created_at < times[entry.turn]
    with pytest.raises(OwnershipError):
        say(echo_graph(memory.checkpointer), "Hi", thread("a", user_id="bo"))
    memory.forget("ana")
    assert (texts(echo_graph(memory.checkpointer), thread("a")), "flowerpot" in dump(memory)) == ([], False)


def test_the_released_function_gives_owners_too(old, tmp_path, encrypting):
    old.serde = encrypting
    say(echo_graph(old), KEY, thread("a", user_id=17))
    assert import_database(old.path, tmp_path / "new.db", serde=encrypting) == (3, 0)
    with TriMemory(tmp_path / "new.db", serde=encrypting) as memory:
        assert memory.search("17", "Where is the spare key?")[0].thread_id == "a"
        assert "flowerpot" not in dump(memory)


class Appending(TypedDict):
    messages: Annotated[list, operator.add]


@pytest.mark.parametrize(("state", "turns"), [(Appending, 2), (DeepAgentState, 2), (DeepAgentState, 30)])
def test_other_kinds_of_channel_are_read_and_a_second_run_adds_the_new_turns(state, turns, old, scratch):
    graph = one_node(state, lambda state: {"messages": [AIMessage("Noted.")]}, old)
    for turn in range(turns + 1):
        graph.invoke({"messages": [HumanMessage(f"Turn {turn}")]}, ANA)
        if turn >= turns - 1:
            assert import_memory(old.path, scratch).added["messages"] == (2 if turn == turns else 2 * turns)
    assert logged(scratch) == {"a": texts(graph, ANA)}
    dates = [entry.created_at for entry in scratch.sessions.entries("a")]
    assert dates == sorted(set(dates))


def test_a_deleted_message_does_not_come_back(old, scratch):
    graph = one_node(DeepAgentState, lambda state: {"messages": [AIMessage("Noted.")]}, old)
    say(graph, KEY, ANA)
    import_memory(old.path, scratch)
    scratch.delete("ana", scratch.search("ana", "Where is the spare key?")[0].id)
    assert "flowerpot" not in str(scratch.export("ana"))
    import_memory(old.path, scratch)
    assert "flowerpot" not in str(scratch.export("ana"))


def test_a_thread_keeps_its_scope_and_an_incognito_one_is_not_logged(old, scratch):
    say(echo_graph(old), f"Call me Ana. {KEY}", thread("a", user_id="ana", memory_scope="home"))
    say(echo_graph(old), KEY, thread("b", user_id="ana", incognito=True))
    assert import_memory(old.path, scratch).left_out == {"incognito threads": 1}
    assert (scratch.search("ana", "spare key"), scratch.profile.get("ana")) == ([], {})
    assert {hit.thread_id for hit in scratch.search("ana", "spare key", scope="home")} == {"a"}


def test_no_thread_goes_to_a_user_by_a_guess(old, scratch):
    for name, user in [("shared", "ana"), ("shared", "bo"), ("taken", "ana"), ("nobodys", None)]:
        say(echo_graph(old), KEY, thread(name, user_id=user))
    one_node(Appending, lambda state: {}, old).invoke({"messages": [3]}, thread("odd", user_id="ana"))
    say(echo_graph(scratch.checkpointer), "Mine", thread("taken", user_id="cy"))
    skipped = import_memory(old.path, scratch, user_id="ana").skipped
    assert sorted(fault.split("'")[1] for fault in skipped) == ["nobodys", "odd", "shared", "taken"]
    assert logged(scratch) == {"odd": [], "shared": []}
    assert "flowerpot" not in str(scratch.export("cy"))


def test_a_database_that_names_nobody_can_be_given_to_a_user(old, scratch):
    say(echo_graph(old), "Hi")
    import_memory(old.path, scratch)
    assert scratch.users() == []
    import_memory(old.path, scratch, user_id="ana")
    assert logged(scratch) == {"t": ["Hi", "re: Hi"]}


def test_a_thread_with_the_empty_id_is_still_copied(old, scratch):
    put(old, thread("", checkpoint_ns=""), {"x": 1})
    assert import_memory(old.path, scratch).added == {"checkpoints": 1, "items": 0}
