import gc
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import pytest
from deepagents import create_deep_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_openai_messages
from langgraph.graph import MessagesState
from langgraph.types import Command, interrupt

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryError, TriMemoryMiddleware
from langgraph_trimemory.memory import ErasedError
from langgraph_trimemory.support import SupportAgent
from tests.databases import count, dump
from tests.graphs import echo_graph, one_node, say, texts
from tests.memory.control.talk import DOOR, Scripted, agent, ana, asked, delete_hit, exported, tell

DELETED = "[This message was deleted.]"


@pytest.mark.parametrize("encrypted", [False, True])
def test_a_deleted_message_is_gone_from_everywhere_and_its_thread_goes_on(database_url, encrypting, encrypted):
    serde = encrypting if encrypted else None
    with TriMemory(database_url, serde=serde) as memory, TriMemory(database_url, serde=serde) as other_process:
        for text in ("My hamster is Quokka", f"Call me Zanzibar. {DOOR}", "I like trains"):
            tell(memory, text)
        memory.sessions.record_error("t", ValueError(f"Call me Zanzibar. {DOOR}"), memory.sessions.load("t"))
        assert "zanzibar" in tell(other_process, "What is the door code?", "later")
        assert "zanzibar" in tell(other_process, "Thanks", "t")

        [hit, *_] = [hit for hit in memory.search("ana", "door code") if "zanzibar" in hit.text]
        removed = memory.delete("ana", hit.id).removed
        assert [removed[kind] for kind in ("messages", "profile", "errors", "chunks")] == [1, 1, 1, 1]

        assert texts(agent(other_process, Spy()))[1:4] == ["Noted.", DELETED, "Noted."]
        for name in ("later", "t", "new"):
            assert "zanzibar" not in tell(other_process, "And the door code again?", name).lower()
        assert "zanzibar" not in exported(memory) + dump(memory).lower() + str(list(memory.checkpointer.list(None)))
        assert b"zanzibar" not in b64decode(memory.export("ana")["threads"]["t"]["checkpoints"][""])
        assert "Quokka" in asked(memory, "What is my hamster called?")
        assert [entry.deleted for entry in memory.sessions.entries("t", forks=True)][:4] == [False, False, True, False]


def test_it_leaves_the_stored_index_and_the_files(tmp_path):
    with TriMemory(tmp_path / "a.db") as memory:
        memory.sessions.append("t", [DOOR, *(f"Garden bed {n} needs water" for n in range(70))], user_id="ana")
        memory.search("ana", "door")
        assert count(memory, "trimemory_segments")
        delete_hit(memory, "door code")
        assert not any(b"zanzibar" in file.read_bytes() for file in tmp_path.iterdir())
    with TriMemory(tmp_path / "a.db") as memory:
        assert memory.search("ana", "zanzibar") == []
        assert memory.search("ana", "garden bed 7")


@pytest.mark.parametrize("form", ["ids", "no ids", "new ids", "dicts"])
@pytest.mark.parametrize("name", ["t", "another thread"])
def test_an_old_history_does_not_bring_it_back(scratch, form, name):
    def sent(texts, call):
        ids = {"ids": lambda n: f"m{n}", "new ids": lambda n: f"m{call}.{n}"}.get(form, lambda n: None)
        messages = [(AIMessage if n % 2 else HumanMessage)(text, id=ids(n)) for n, text in enumerate(texts)]
        return convert_to_openai_messages(messages) if form == "dicts" else messages

    model, history = TriMemoryChatModel(spy := Spy(), memory=scratch), ["Hello", "Hi", DOOR, "Noted.", "Bye now"]
    model.invoke(sent(history, 0), ana())
    delete_hit(scratch, "door code")
    for call in (1, 2):
        history += ["Noted.", f"Question {call}"]
        model.invoke(sent(history, call), ana(name))
        assert [message.text for message in spy.prompt][1:4] == ["Hi", DELETED, "Noted."]
    assert "zanzibar" not in exported(scratch)
    assert len(scratch.sessions.entries(name, forks=True)) == 10


@pytest.mark.parametrize("form", ["messages", "dicts"])
def test_nor_does_one_that_is_sent_to_a_graph(scratch, form):
    graph = agent(scratch, llm := Scripted())
    history = graph.invoke({"messages": [DOOR]}, ana())["messages"]
    delete_hit(scratch, "door code")
    history = convert_to_openai_messages(history) if form == "dicts" else history
    graph.invoke({"messages": [*history, ("user", "What is the code?")]}, ana())
    assert "zanzibar" not in llm.text + exported(scratch)


@pytest.mark.parametrize("checkpointed", [False, True])
def test_the_user_can_say_it_again(scratch, checkpointed):
    model = TriMemoryChatModel(Spy(), memory=scratch)
    speak = (lambda text: tell(scratch, text)) if checkpointed else (lambda text: model.invoke(text, ana()))
    speak(DOOR)
    delete_hit(scratch, "door code")
    speak(DOOR)
    speak("Thanks")
    speak("Bye")
    assert [message.text for message in scratch.sessions.load("t")][:3] == [DELETED, "Noted.", DOOR]
    assert "zanzibar" in asked(scratch, "What is the door code?")


def test_another_message_with_the_same_words_stays(scratch):
    for text in ("Yes please", "Why?", "Yes please", "Thanks"):
        tell(scratch, text)
    scratch.delete("ana", scratch.sessions.entries("t")[0].message_id)
    tell(scratch, "Bye")
    assert texts(agent(scratch, Spy()))[::2] == [DELETED, "Why?", "Yes please", "Thanks", "Bye"]
    assert len(scratch.sessions.entries("t", forks=True)) == 10


def test_tool_calls_stay_paired(scratch):
    def locker(name: str) -> str:
        """Look into a locker."""
        return "It holds the zanzibar file."

    graph = agent(scratch, llm := Scripted(script=[("locker", {"name": "zanzibar"}), "Done."]), [locker])
    graph.invoke({"messages": ["Look"]}, ana())
    for entry in scratch.sessions.entries("t")[1:3]:
        scratch.delete("ana", entry.message_id)
    graph.invoke({"messages": ["And?"]}, ana())
    _, call, result, *_ = llm.prompt
    assert isinstance(result, ToolMessage)
    assert [(each["id"], each["args"]) for each in call.tool_calls] == [(result.tool_call_id, {})]
    assert "zanzibar" not in str(llm.prompt)


def test_a_run_that_waits_or_is_under_way_does_not_store_it_again(scratch):
    def node(state):
        TriMemoryChatModel(Spy(), memory=scratch).invoke(state["messages"], ana())
        interrupt(state["messages"][0].text)
        delete_hit(scratch, "door code")
        return {"messages": [AIMessage("Done.")]}

    graph = one_node(MessagesState, node, scratch.checkpointer)
    say(graph, DOOR, ana())
    graph.invoke(Command(resume=True), ana())
    assert texts(graph) == [DELETED, "Done."]
    assert "zanzibar" not in exported(scratch)


def test_it_goes_from_a_delta_channel_from_branches_and_from_copies(scratch):
    llm = Scripted()
    graph = create_deep_agent(llm, middleware=[TriMemoryMiddleware(memory=scratch)], checkpointer=scratch.checkpointer)
    for message in (HumanMessage("Hello", id="first"), DOOR, HumanMessage("Hello there", id="first")):
        graph.invoke({"messages": [message, "Go on"]}, ana())
    scratch.checkpointer.copy_thread("t", "copy")
    graph.invoke({"messages": ["More"]}, ana("copy"))
    assert sum(entry.message.text == DOOR for entry in scratch.sessions.entries("t", forks=True)) == 2
    delete_hit(scratch, "door code")
    for name in ("t", "copy"):
        graph.invoke({"messages": ["What is the door code?"]}, ana(name))
        assert DELETED in llm.text
    assert "zanzibar" not in "".join(llm.prompts[-2:]) + exported(scratch)


def test_a_note_takes_its_sentence_and_leaves_the_rest_of_the_message(memory):
    tell(memory, "I'm allergic to peanuts. The shed key is under the gnome. I live in Lisbon.")
    history = memory.sessions.load("t")
    notes = {note.text: note.id for note in memory.notes.list("ana")}
    assert memory.delete("ana", notes["I'm allergic to peanuts."]).removed["notes"] == 1
    rest = "[deleted] The shed key is under the gnome. I live in Lisbon."
    assert rest in tell(memory, "Anything else?")
    TriMemoryChatModel(spy := Spy(), memory=memory, record=False).invoke([*history, "Well?"], ana())
    assert "peanuts" not in spy.text + asked(memory, "What am I allergic to?") + exported(memory)
    assert memory.search("ana", "Where is the shed key?")[0].text == rest
    assert notes["I live in Lisbon."] in [note.id for note in memory.notes.list("ana")]
    assert "I live in Lisbon." in asked(memory, "Suggest a restaurant")

    memory.delete("ana", notes["I live in Lisbon."])
    TriMemoryChatModel(spy, memory=memory).invoke([*history, "Well?"], ana())
    assert spy.prompt[0].text == "[deleted] The shed key is under the gnome. [deleted]"


def test_a_note_an_episode_and_a_facts_message_go_by_their_ids(scratch):
    tell(scratch, "Call me Zanzibar.")
    note, episode = scratch.notes.add("ana", DOOR), scratch.episodes.add("ana", topic="door", summary=DOOR)
    for id_ in (note.id, episode.id, scratch.profile.get("ana")["name"].message_id):
        scratch.delete("ana", id_)
    assert "zanzibar" not in exported(scratch)


def test_another_users_id_is_as_unknown_as_any(memory):
    tell(memory, f"I'm allergic to peanuts. {DOOR}")
    memory.sessions.append("b", ["Hello"], user_id="ben")
    ids = [memory.search("ana", "door")[0].id, memory.notes.list("ana")[0].id, "log:999", "log:" + "9" * 30, "'; --"]
    before, errors = dump(memory), set()
    for id_ in ids:
        with pytest.raises(TriMemoryError) as error:
            memory.delete("ben", id_)
        errors.add(str(error.value).replace(repr(id_), "ID"))
    assert (len(errors), dump(memory)) == (1, before)


def test_a_customers_words_leave_the_support_agents_cases(scratch):
    desk = SupportAgent(scratch)
    desk.chat("Refund ORD-1001 because of zanzibar", user_id="u_001", thread_id="t")
    scratch.delete("u_001", scratch.sessions.entries("t")[0].message_id)
    assert "zanzibar" not in exported(scratch, "u_001")
    assert "refund" in desk.chat("yes", user_id="u_001", thread_id="t").text.lower()


@pytest.mark.parametrize("durability", ["sync", "exit"])
@pytest.mark.parametrize("is_new", [False, True])
def test_a_look_at_the_thread_does_not_let_a_run_write_an_erased_user_back(scratch, durability, is_new):
    def node(state):
        with ThreadPoolExecutor(1) as elsewhere:
            elsewhere.submit(lambda: (scratch.forget("ana"), graph.get_state(ana()))).result()
        return {"messages": [AIMessage("Done.")]}

    scratch.notes.add("ana", "I like trains.")
    if not is_new:
        say(echo_graph(scratch.checkpointer), DOOR, ana())
    graph = one_node(MessagesState, node, scratch.checkpointer)
    with pytest.raises(ErasedError):
        graph.invoke({"messages": [DOOR]}, ana(), durability=durability)
    assert (scratch.users(), count(scratch, "trimemory_items")) == ([], 0)


def test_no_cache_of_the_process_holds_the_words_of_an_erased_user(scratch):
    word = "".join(reversed("kravdraa"))
    tell(scratch, f"My hamster is called {word}")
    assert word in tell(scratch, "What is my hamster called?", "later")
    scratch.forget("ana")
    gc.collect()
    held = (part for holder in gc.get_objects() for part in gc.get_referents(holder))
    assert [part for part in held if type(part) is str and word in part and part is not word] == []
