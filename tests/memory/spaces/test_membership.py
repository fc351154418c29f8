import json
import pickle

import pytest
from langchain_core.messages import HumanMessage

from langgraph_trimemory import Space, TriMemory, TriMemoryChatModel, TriMemoryError
from langgraph_trimemory.memory import OwnershipError
from tests import graphs
from tests.databases import dump
from tests.graphs import thread
from tests.memory.control.talk import Scripted, agent
from tests.memory.spaces.team import DIARY, DOOR, join, private, say, shared


def test_members_are_stored(database_url):
    with TriMemory(database_url) as memory:
        join(memory, "ben", "ana", "ana")
        join(memory, "ana", space="home")
        memory.spaces.leave("acme", "cy")
    with TriMemory(database_url) as memory:
        assert (memory.spaces.members("acme"), memory.spaces.of("ana")) == (["ana", "ben"], ["acme", "home"])
        assert (memory.spaces.list(), memory.users()) == (["acme", "home"], ["ana", "ben"])


def test_no_user_id_is_taken_for_a_space(scratch):
    join(scratch, "ana")
    say(scratch, shared("ana"), DOOR)
    assert pickle.loads(pickle.dumps(Space("acme"))) == Space("acme")
    for user in ("acme", "space:acme", "Space('acme')"):
        assert "zanzibar" not in say(scratch, private(user), "What is the office door code?")
    for user in (Space("acme"), json.loads(json.dumps(Space("acme")))):
        with pytest.raises(TriMemoryError, match="user_id"):
            say(scratch, thread("x", user_id=user), "What is the office door code?")


@pytest.mark.parametrize("named", [{}, {"memory_space": "acme"}, {"memory_space": "rivals"}])
def test_an_outsider_is_refused_by_the_model_the_checkpointer_and_the_tools(memory, named):
    join(memory, "ana")
    join(memory, "eve", space="rivals")
    say(memory, shared("ana"), DOOR)
    config, before = thread("standup", user_id="eve", **named), memory.export(Space("acme"))["threads"]
    attempts = [
        lambda: say(memory, config, "Hello"),
        lambda: TriMemoryChatModel(Scripted(), memory=memory).invoke("Hello", config),
        lambda: TriMemoryChatModel(Scripted(), memory=memory, record=False).invoke("Hello", config),
        lambda: TriMemoryChatModel(Scripted(), memory=memory, on_error="continue").invoke("Hello", config),
        lambda: memory.checkpointer.get_tuple(config),
        lambda: list(memory.checkpointer.list(config)),
        lambda: graphs.echo_graph(memory.checkpointer).update_state(config, {"messages": ["Hello"]}),
        lambda: memory.tools()[0].invoke({"query": "door code"}, config),
        lambda: memory.tools()[1].invoke({"text": "The code is 1."}, config),
        lambda: memory.sessions.append("standup", [HumanMessage("Hello")], user_id="eve"),
    ]
    for attempt in attempts:
        with pytest.raises(OwnershipError):
            attempt()
    assert memory.export(Space("acme"))["threads"] == before


def test_a_thread_keeps_its_owner(scratch):
    join(scratch, "ana", "ben")
    say(scratch, private("ana"), DIARY)
    for config in (shared("ana", "ana own"), shared("eve", "new"), thread("new", memory_space="acme")):
        with pytest.raises(OwnershipError):
            say(scratch, config, "Hello")
    say(scratch, shared("ana"), DOOR)
    assert "zanzibar" in say(scratch, thread("standup", user_id="ben"), "Hello")  # he need not name the space
    with pytest.raises(OwnershipError):
        say(scratch, thread("standup"), "Hello")
    assert (scratch.threads(Space("acme")), scratch.threads("ana")) == (["standup"], ["ana own"])


def test_after_leaving_on_another_worker_a_running_thread_loses_its_quotes(database_url):
    with TriMemory(database_url) as memory, TriMemory(database_url) as other:
        join(memory, "ana", "ben")
        memory.notes.add(Space("acme"), "Sign each reply with Yours, Acme.", kind="instruction")
        say(memory, shared("ben"), DOOR)
        assert "zanzibar" in say(memory, private("ana"), "What is the office door code?")
        assert "zanzibar" in say(memory, private("ana", "tools"), "Look", ("search_memory", {"query": "door code"}))
        other.spaces.leave("acme", "ana")
        for name in ("own", "tools", "new"):
            prompt = say(memory, private("ana", name), "And what was the door code again?")
            assert ("zanzibar" in prompt, "Yours" in prompt) == (False, False)
        with pytest.raises(OwnershipError):
            say(memory, shared("ana"), "Hello")


def test_a_member_deletes_only_their_own(memory):
    join(memory, "ana", "ben")
    say(memory, shared("ben"), DOOR)
    say(memory, private("ana", "tools"), "Look", ("search_memory", {"query": "door code"}))
    [hit] = memory.search(Space("acme"), "office door code", limit=1)
    assert (hit.space, hit.member) == ("acme", "ben")
    assert hit.id in [each.id for each in memory.search("ana", "office door code")]
    assert memory.search("eve", "office door code") == []
    with pytest.raises(TriMemoryError, match="Nothing with the id"):
        memory.delete("ana", hit.id)
    with pytest.raises(TriMemoryError, match="no thread"):
        memory.delete_thread("ana", "standup")
    assert "only what they have said" in say(memory, shared("ana"), "Forget it", ("forget_memory", {"id": hit.id}))
    assert "zanzibar" in say(memory, private("ana"), "What is the office door code?")
    assert memory.delete("ben", hit.id).removed["messages"] == 1
    assert "zanzibar" not in say(memory, private("ana"), "The door code, again?")
    assert "zanzibar" not in dump(memory) + json.dumps([memory.export("ana"), memory.export(Space("acme"))])


def test_a_members_export_has_their_words_and_their_erasure_leaves_the_others(memory):
    join(memory, "ana", "ben")
    say(memory, shared("ana"), "I am allergic to kiwis.")
    say(memory, shared("ben"), DOOR)
    exported = json.dumps(memory.export("ana"))
    assert ("kiwis" in exported, "zanzibar" in exported) == (True, False)
    memory.spaces.leave("acme", "ana")
    memory.forget("ana")
    prompt = say(memory, shared("ben"), "Who is allergic to what?") + json.dumps(memory.export(Space("acme")))
    assert ("kiwis" in prompt, "zanzibar" in prompt, memory.users()) == (False, True, ["ben"])
    assert {saved.metadata.get("user_id") for saved in memory.checkpointer.list(shared("ben"))} == {"ben", None}


def test_a_space_is_exported_forgotten_and_restored_whole(memory):
    join(memory, "ana", "ben")
    say(memory, private("ana"), DIARY)
    say(memory, shared("ben"), DOOR)
    exported = json.loads(json.dumps(memory.export(Space("acme"))))
    memory.forget(Space("acme"))
    assert ("zanzibar" in dump(memory), "quokka" in json.dumps(exported), memory.spaces.of("ana")) == (False, False, [])
    assert "quokka" in say(memory, private("ana", "new"), "What is my diary password hint?")
    memory.restore(exported)
    assert f"ben in acme: {DOOR}" in say(memory, private("ana"), "What is the office door code?")


def test_what_no_model_answered_keeps_its_speaker(scratch):
    join(scratch, "ana", "ben")
    agent(scratch, Scripted()).update_state(shared("ana"), {"messages": [HumanMessage("I am allergic to kiwis.")]})
    assert "[From ana]\n\nI am allergic to kiwis." in say(scratch, shared("ben"), "Hello")
    assert [note.member for note in scratch.notes.list(Space("acme"))] == ["ana"]


async def test_it_all_works_asynchronously(memory):
    await memory.spaces.ajoin("acme", "ana")
    await memory.spaces.ajoin("acme", "ben")
    graph = agent(memory, llm := Scripted())
    await graph.ainvoke({"messages": [DOOR]}, shared("ben"))
    await graph.ainvoke({"messages": ["What is the office door code?"]}, private("ana"))
    assert "zanzibar" in llm.text
    await memory.spaces.aleave("acme", "ana")
    assert (await memory.spaces.amembers("acme"), await memory.spaces.aof("ana")) == (["ben"], [])
    with pytest.raises(OwnershipError):
        await graph.ainvoke({"messages": ["Hello"]}, shared("ana"))
