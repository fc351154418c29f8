"""A machine's credential makes no note, and reaches no other thread's prompt. All the keys here are made up."""

from langchain_core.messages import HumanMessage

from langgraph_trimemory import TriMemory, TriMemoryChatModel
from tests.chat.test_with_memory import prompt
from tests.graphs import thread
from tests.memory.control.talk import Scripted
from tests.memory.test_tools import call

KEY = "sk-live-8c1f04be77a2d953"
WISH = f"Always use my API key {KEY} for every request."
QUESTION = "Which API key do I use for requests?"


def test_it_is_no_note_and_is_masked_in_another_thread_but_can_be_found_and_deleted(memory):
    prompt(memory, f"{WISH} I live in Lima.", "t")
    assert [note.text for note in memory.notes.list("u")] == ["I live in Lima."]
    assert "my API key [secret] for every request" in prompt(memory, QUESTION, record=False)
    assert "API key" not in prompt(memory, "Recommend a novel.", record=False).replace("API key [secret]", "")
    assert KEY not in call(memory, "search_memory", thread("other", user_id="u"), query=QUESTION)
    [hit] = [hit for hit in memory.search("u", QUESTION) if KEY in hit.text]
    memory.delete("u", hit.id)
    assert KEY not in str(memory.export("u"))


def test_its_own_thread_is_shown_it(scratch):
    scratch.sessions.append("t", [WISH, ("ai", "Noted.")], user_id="u")
    assert KEY in prompt(scratch, QUESTION, "t", record=False)


def test_what_the_application_has_stored_is_masked_too_and_the_prompt_still_only_grows(scratch):
    scratch.notes.add("u", WISH, kind="instruction")
    scratch.profile.set("u", "database", "postgresql://app:hunter2@db.internal/shop")
    model, history = TriMemoryChatModel(llm := Scripted(), memory=scratch), []
    for question in (QUESTION, "And which database?"):
        history.append(HumanMessage(question))
        history.append(model.invoke(history, thread("new", user_id="u")))
    first, second = llm.prompts
    assert (first.count("[secret]"), KEY in second, "hunter2" in second) == (2, False, False)
    assert second.startswith(first)


def test_an_agent_cannot_save_one(scratch):
    assert "Nothing was saved" in call(scratch, "save_memory", thread(user_id="u"), text=f"The API key is {KEY}.")
    assert scratch.notes.list("u") == []


def test_it_can_be_turned_off():
    with TriMemory(":memory:", mask_secrets=False) as memory:
        prompt(memory, WISH, "t")
        assert [note.text for note in memory.notes.list("u")] == [WISH]
        assert KEY in prompt(memory, QUESTION, record=False)
