"""What was corrected or deleted stays out of prompts, also where the assistant has repeated it."""

import json

from langchain_core.messages import HumanMessage

from langgraph_trimemory import TriMemory, TriMemoryChatModel
from tests.chat.test_with_memory import prompt
from tests.graphs import thread
from tests.memory.control.talk import Scripted

ALLERGY = "I'm allergic to peanuts."
TALK = [
    f"{ALLERGY} The party is in the orangery.",
    ("ai", "Got it, you are allergic to peanuts. An orangery is lovely."),
]
QUESTION = "What am I allergic to, and where is the party?"


def allergy(memory):
    return next(note for note in memory.notes.list("u") if "allergic" in note.text)


def seen(memory):
    return prompt(memory, QUESTION, record=False)


def test_a_corrected_sentence_and_its_echo_are_not_quoted_and_the_rest_is(memory):
    memory.sessions.append("t", TALK, user_id="u")
    assert seen(memory).count("peanuts") == 2
    memory.notes.update("u", allergy(memory).id, "I'm allergic to walnuts.")
    text = seen(memory)
    assert ("walnuts" in text, "peanuts" in text, "The party is in the orangery." in text) == (True, False, True)
    assert [message.text for message in memory.sessions.load("t")] == [TALK[0], TALK[1][1]]
    assert sum("peanuts" in hit.text for hit in memory.search("u", "allergic to peanuts")) == 2


def test_a_correction_outlives_its_message_and_an_export(scratch):
    scratch.sessions.append("t", TALK, user_id="u")
    note = scratch.notes.update("u", allergy(scratch).id, "I'm allergic to walnuts.")
    with TriMemory(":memory:") as other:
        other.restore(json.loads(json.dumps(scratch.export("u"))))
        assert ("walnuts" in seen(other), "peanuts" in seen(other)) == (True, False)
    scratch.delete("u", note.message_id)
    assert (allergy(scratch).id, allergy(scratch).message_id, "walnuts" in seen(scratch)) == (note.id, None, True)
    scratch.delete("u", note.id)
    assert "nuts" not in seen(scratch)


def test_a_corrected_sentence_stays_concealed_when_one_before_it_is_deleted(scratch):
    scratch.sessions.append("t", [f"I live in Lima. {ALLERGY} The party is in the orangery."], user_id="u")
    scratch.notes.update("u", allergy(scratch).id, "I'm allergic to walnuts.")
    scratch.delete("u", next(note.id for note in scratch.notes.list("u") if "Lima" in note.text))
    assert ("peanuts" in seen(scratch), "The party is in the orangery." in seen(scratch)) == (False, True)


def test_a_correction_takes_the_old_words_out_of_the_profile(scratch):
    prompt(scratch, "My name is Anna.", "t")
    [note] = scratch.notes.list("u")
    scratch.notes.update("u", note.id, "My name is Hannah.")
    assert "Anna" not in prompt(scratch, "What is my name?", record=False)


def test_a_deleted_notes_echoes_go_at_any_remove_and_a_bystander_stays(scratch):
    scratch.sessions.append("t", TALK, user_id="u")
    scratch.sessions.append("quiz", [("ai", "Two in a hundred children are allergic to peanuts.")], user_id="u")
    model = TriMemoryChatModel(Scripted(script=["You are allergic to peanuts, as you said."]), memory=scratch)
    model.invoke("What am I allergic to?", thread("later", user_id="u"))
    scratch.delete("u", allergy(scratch).id)
    quoted = [line for line in seen(scratch).splitlines() if "peanuts" in line]
    assert quoted == ["> assistant: Two in a hundred children are allergic to peanuts."]


def test_the_echo_of_a_note_that_the_application_added_goes_with_it(scratch):
    note = scratch.notes.add("u", "Is allergic to peanuts.")
    model = TriMemoryChatModel(Scripted(script=["You are allergic to peanuts."]), memory=scratch)
    model.invoke("What am I allergic to?", thread("later", user_id="u"))
    scratch.delete("u", note.id)
    assert "peanuts" not in seen(scratch)


def test_a_running_thread_loses_the_old_words_that_it_has_quoted(scratch):
    scratch.sessions.append("t", TALK, user_id="u")
    model, config = TriMemoryChatModel(llm := Scripted(), memory=scratch), thread("running", user_id="u")
    history = [HumanMessage(QUESTION)]
    history.append(model.invoke(history, config))
    assert "peanuts" in llm.text
    scratch.notes.update("u", allergy(scratch).id, "I'm allergic to walnuts.")
    model.invoke([*history, HumanMessage("So which snacks should I avoid?")], config)
    assert ("peanuts" in llm.text, "walnuts" in llm.text) == (False, True)
