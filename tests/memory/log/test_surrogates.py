"""Half of a surrogate pair, as a client leaves when it cuts an emoji in two. A checkpoint turns it into "?"."""

import json
import re
from hashlib import blake2b

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from langgraph_trimemory import TriMemory, TriMemoryChatModel
from langgraph_trimemory.memory.log import marks
from tests.graphs import thread
from tests.memory.control.talk import DOOR, Scripted, agent, ana, delete_hit, exported

HALF = "\ud83d"


def look(query: str) -> str:
    """Look it up."""
    return f"Found 😀 {HALF}"


@pytest.mark.parametrize("saver", ["ours", "another"])
def test_a_turn_with_a_lone_surrogate_is_logged_once(memory, database_url, saver):
    checkpointer = memory.checkpointer if saver == "ours" else InMemorySaver()
    llm = Scripted(script=[("look", {"query": f"😀 {HALF}"}), f"Here {HALF}"])
    agent(memory, llm, [look], checkpointer=checkpointer).invoke({"messages": [f"Hello {HALF}"]}, ana())
    with TriMemory(database_url) as other:
        checkpointer = other.checkpointer if saver == "ours" else checkpointer
        agent(other, llm, [look], checkpointer=checkpointer).invoke({"messages": ["Bye"]}, ana())
    logged = [entry.message.text for entry in memory.sessions.entries("t", forks=True)]
    assert logged == [f"Hello {HALF}", "", f"Found 😀 {HALF}", f"Here {HALF}", "Bye", "Noted."]


@pytest.mark.parametrize("saver", ["ours", "another"])
def test_it_stays_deleted_in_either_spelling(scratch, saver):
    checkpointer = scratch.checkpointer if saver == "ours" else InMemorySaver()
    graph = agent(scratch, llm := Scripted(), checkpointer=checkpointer)
    graph.invoke({"messages": [f"{DOOR} {HALF}"]}, ana())
    delete_hit(scratch, "door code")
    graph.invoke({"messages": ["Bye"]}, ana())
    assert "zanzibar" not in llm.text + exported(scratch)


@pytest.mark.parametrize("record", [False, True])
def test_a_tombstone_that_hashed_the_surrogate_itself_still_holds(scratch, monkeypatch, record):
    def as_in_release_0_2(message):
        spelled = f"{message.type}\n\n{message.text}".encode(errors="surrogatepass")
        return int.from_bytes(blake2b(spelled, digest_size=8).digest())

    history = [HumanMessage(f"{DOOR} {HALF}"), AIMessage("Noted.")]
    with monkeypatch.context() as patch:
        patch.setattr(marks, "_SURROGATE", re.compile("(?!)"))
        assert marks.mark(history[0]).key == as_in_release_0_2(history[0])
        scratch.sessions.append("t", history, user_id="ana")
        delete_hit(scratch, "door code")
    TriMemoryChatModel(llm := Scripted(), memory=scratch, record=record).invoke([*history, "Bye"], ana())
    assert "zanzibar" not in llm.text + exported(scratch)
    assert all(entry.live for entry in scratch.sessions.entries("t", forks=True))


def test_an_export_with_a_lone_surrogate_in_every_name_is_restored(memory, tmp_path):
    user, name, scope = f"ana{HALF}", f"thread{HALF}", f"work{HALF}"
    config = thread(name, user_id=user, memory_scope=scope)
    message = HumanMessage(f"Call me Ana. I'm allergic to peanuts {HALF}.", id=f"id{HALF}", name=f"Ana{HALF}")
    agent(memory, Scripted()).invoke({"messages": [message]}, config)
    memory.sessions.append(name, ["More"], run_id=f"run{HALF}", metadata={HALF: HALF})
    memory.sessions.record_error(name, KeyError(HALF), [message])
    memory.notes.add(user, f"Give prices in euros {HALF}.", kind="instruction")
    memory.profile.set(user, "plan", f"gold{HALF}")
    memory.episodes.add(user, topic="parcel", summary="It was sent again.")
    export = json.loads(json.dumps(memory.export(user)))
    with TriMemory(tmp_path / "restored.db") as restored:
        restored.restore(export)
        assert restored.threads(user) == [name]
        assert restored.sessions.load(name) == memory.sessions.load(name)
        assert restored.scopes(user) == memory.scopes(user)
        assert [note.text for note in restored.notes.list(user)] == [note.text for note in memory.notes.list(user)]
        assert restored.profile.get(user, scope=scope).keys() == {"name", "plan"}
        assert restored.episodes.latest(user) == memory.episodes.latest(user)
