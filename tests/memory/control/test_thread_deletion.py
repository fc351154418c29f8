"""`memory.delete_thread` takes one conversation with all that came of it, and nothing else."""

from contextlib import nullcontext

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryError
from langgraph_trimemory.memory import ErasedError
from langgraph_trimemory.support import SupportAgent
from tests.databases import count, dump
from tests.graphs import thread
from tests.memory.control.talk import DOOR, Scripted, agent, ana, asked, exported, tell


def logged(memory, name="t"):
    return [message.text for message in memory.sessions.load(name)]


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_a_conversation_goes_with_all_that_came_of_it(database_url, is_encrypted, encrypting, tmp_path):
    with TriMemory(database_url, serde=encrypting if is_encrypted else None) as memory:
        tell(memory, "I live in Lisbon.", "other")
        tell(memory, "My name is Zanzibar. I am allergic to zanzibar nuts.")
        saving = Scripted(script=[("save_memory", {"text": "Their code is zanzibar."})])
        agent(memory, saving, memory.tools()).invoke({"messages": [DOOR]}, ana())
        searching = Scripted(script=[("search_memory", {"query": "door code"})])
        agent(memory, searching, memory.tools()).invoke({"messages": ["What is the code?"]}, ana("other"))
        assert "zanzibar" in searching.text
        memory.sessions.record_error("t", ValueError("zanzibar"), user_id="ana")
        memory.episodes.add("ana", topic="door", summary="Opened it with zanzibar.", thread="t")
        memory.catch_up()

        receipt = memory.delete_thread("ana", "t")
        assert [receipt.removed[kind] for kind in ("threads", "errors", "episodes")] == [1, 1, 1]
        assert min(receipt.removed[kind] for kind in ("messages", "checkpoints", "notes")) > 1
        assert (memory.threads("ana"), memory.checkpointer.get(thread("t"))) == (["other"], None)
        prompt = asked(memory, "Where do I live, and what is the door code?")
        assert "Lisbon" in prompt
        assert "zanzibar" not in f"{prompt}{exported(memory)}{dump(memory)}".lower()
        assert [file.name for file in tmp_path.iterdir() if b"anzibar" in file.read_bytes()] == []
        memory.forget("ana")
        assert (count(memory, "trimemory_tombstones"), count(memory, "trimemory_deleted_threads")) == (0, 0)


def test_another_users_thread_is_as_unknown_as_a_deleted_one(scratch):
    tell(scratch, DOOR)
    with pytest.raises(TriMemoryError) as others:
        scratch.delete_thread("eve", "t")
    assert (logged(scratch), scratch.users()) == ([DOOR, "Noted."], ["ana"])
    scratch.delete_thread("ana", "t")
    with pytest.raises(TriMemoryError) as gone:
        scratch.delete_thread("ana", "t")
    assert str(others.value) == str(gone.value)


@pytest.mark.parametrize("checkpointed", [True, False])
def test_a_run_under_way_cannot_write_it_back_and_other_threads_runs_go_on(memory, checkpointed):
    def deleting(name):
        llm = Scripted(script=[lambda prompt: memory.delete_thread("ana", name) and "So it is zanzibar."])
        return agent(memory, llm, checkpointer=memory.checkpointer if checkpointed else None)

    with pytest.raises(ErasedError, match="'t' was deleted") if checkpointed else nullcontext():
        deleting("t").invoke({"messages": [DOOR]}, ana())
    assert (memory.threads("ana"), "zanzibar" in exported(memory)) == ([], False)
    tell(memory, "Hello", "old")
    deleting("old").invoke({"messages": ["Hi"]}, ana("new"))
    assert (memory.threads("ana"), logged(memory, "new")) == (["new"], ["Hi", "So it is zanzibar."])


def test_old_history_is_not_logged_again_but_the_id_may_be_used_afresh(scratch):
    model = TriMemoryChatModel(Scripted(reply="Noted."), memory=scratch)
    model.invoke(DOOR, ana())
    scratch.delete_thread("ana", "t")
    model.invoke([HumanMessage(DOOR), AIMessage("Noted."), HumanMessage("Hello")], ana())
    assert logged(scratch) == ["Hello", "Noted."]
    scratch.delete_thread("ana", "t")
    for text in (DOOR, "Hello", "Bye"):
        tell(scratch, text)
    assert logged(scratch)[::2] == [DOOR, "Hello", "Bye"]
    scratch.delete_thread("ana", "t")
    model.invoke([HumanMessage(DOOR), AIMessage("Noted."), HumanMessage("Hello")], thread("t", user_id="eve"))
    assert logged(scratch) == [DOOR, "Noted.", "Hello", "Noted."]


def test_a_copy_is_a_conversation_of_its_own(scratch):
    tell(scratch, DOOR)
    scratch.checkpointer.copy_thread("t", "copy")
    scratch.delete_thread("ana", "t")
    assert DOOR in tell(scratch, "Hello", "copy")


def test_closed_cases_go_and_open_ones_are_named(scratch):
    desk = SupportAgent(scratch)
    for text in ("Refund ORD-1001, zanzibar", "yes"):
        desk.chat(text, user_id="u_001", thread_id="closed", message_id=text[:3])
    desk.chat("I want to talk to a human", user_id="u_001", thread_id="open")
    assert scratch.delete_thread("u_001", "closed").kept == {}
    assert "zanzibar" not in exported(scratch, "u_001")
    assert [row["thread_id"] for row in scratch.export("u_001")["answered"]] == ["open"]
    assert list(scratch.delete_thread("u_001", "open").kept) == ["cases"]
    assert len(desk.pending()) == 1


@pytest.mark.parametrize(("identity", "left"), [("given", ["Hello"]), ("authenticated", [])])
def test_the_checkpointer_reaches_the_log_only_for_a_server(identity, left):
    with TriMemory(":memory:", identity=identity) as memory:
        memory.sessions.append("t", ["Hello"], user_id="ana")
        for name in ("t", "unknown"):
            memory.checkpointer.delete_thread(name)
        assert logged(memory) == left
