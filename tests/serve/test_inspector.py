"""What the console is built on: each turn's recall, and a new question's, checked against what a model was sent."""

from datetime import UTC, datetime

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.graph import MessagesState, StateGraph

from langgraph_trimemory.chat import Inspector
from langgraph_trimemory.errors import InvalidInputError, NotFoundError
from tests.databases import dump
from tests.memory.policies.test_policies import doc
from tests.serve.chats import DOG, WISH, Chat
from tests.support.desk import Desk


def recalls(inspector, thread, **options):
    return list(inspector.transcript("ana", thread, **options).recalls.values())


def test_each_turn_shows_the_quotes_that_its_prompt_held_on_any_page(memory):
    Chat(memory, "old").say(HumanMessage(DOG, id="own id"), WISH, "The boiler was serviced in May.")
    written = memory.notes.add("ana", "I am allergic to kiwis.")
    chat = Chat(memory, "new").say("What is my dog called?", "When was the boiler serviced?", "And the dog's name?")
    inspector = Inspector(memory)
    shown = recalls(inspector, "new")
    for recall, prompt, reply in zip(shown, chat.prompts, chat.history[1::2], strict=True):
        report, sent = reply.response_metadata["trimemory"], "\n".join(message.text for message in prompt)
        assert ([quote.id for quote in recall.quotes], recall.gate) == (report["recalled"], report["gate"])
        assert [quote.text for quote in recall.quotes if quote.text not in sent] == []
    first = {quote.text: quote for quote in shown[0].quotes}
    assert (first[DOG].id, first[DOG].message_id, first[DOG].thread_id) == ("own id", "log:1", "old")
    assert (first[WISH].note, first[written.text].id, first[written.text].message_id) == (
        "instruction",
        written.id,
        None,
    )
    assert DOG not in chat.prompts[2][-1].text  # the first turn had quoted it, two pages earlier
    assert recalls(inspector, "new", page=3, page_size=2) == shown[2:]
    assert DOG in [quote.text for quote in shown[2].quotes]


def test_what_is_gone_is_counted_and_not_shown(scratch):
    Chat(scratch, "old").say(DOG)
    Chat(scratch, "new").say("What is my dog called?")
    [before] = recalls(Inspector(scratch), "new")
    scratch.delete("ana", before.quotes[0].message_id)
    [after] = recalls(Inspector(scratch), "new")
    assert (before.quotes[0].text, before.missing, after.quotes, after.missing) == (DOG, 0, before.quotes[1:], 1)
    assert [message.deleted for message in Inspector(scratch).transcript("ana", "old").messages] == [True, False]


def test_a_scope_is_explained_as_a_call_in_it_would_recall(scratch):
    Chat(scratch, "old", memory_scope="home").say(DOG)
    Chat(scratch, "new", memory_scope="home").say("What is my dog called?")
    inspector = Inspector(scratch)
    assert [(quote.text, quote.scope) for quote in recalls(inspector, "new")[0].quotes[:1]] == [(DOG, "home")]
    inside, outside = (inspector.explain("ana", "My dog?", scope=scope, why="Biscotti") for scope in ("home", None))
    assert (DOG in inside.prompt[-1].text, DOG in outside.prompt[-1].text) == (True, False)
    assert (inside.why[0][1], outside.why[0][1]) == (
        "It was recalled.",
        "It is in the scope 'home', and the question is not.",
    )


def test_a_turn_with_tools_shows_its_recall_once(scratch):
    Chat(scratch, "old").say(DOG)
    chat = Chat(scratch, "new")
    chat.replies.append(AIMessage("", tool_calls=[{"name": "save_memory", "args": {"text": "Vet"}, "id": "1"}]))
    chat.say("Book the vet for my dog", ToolMessage("Booked", tool_call_id="1"))
    page = Inspector(scratch).transcript("ana", "new")
    assert [message.role for message in page.messages] == ["user", "assistant", "tool", "assistant"]
    assert page.messages[1].text == '[called save_memory {"text": "Vet"}]'
    assert list(page.recalls) == [page.messages[1].message_id]


def test_a_report_with_no_record_is_looked_up_among_the_users_own_messages(scratch):
    scratch.sessions.append("old", [HumanMessage(DOG, id="a")], user_id="ana")
    scratch.sessions.append("theirs", [HumanMessage("My cat is called Miso.", id="b")], user_id="ben")
    report = {"trimemory": {"gate": {"kv": 0, "trn": 0, "ret": 1}, "recalled": ["a", "b", "log:2"]}}
    broken = AIMessage("Hm", response_metadata={"trimemory": "junk"})
    scratch.sessions.append("new", ["Dog?", AIMessage("Biscotti", response_metadata=report), broken], user_id="ana")
    [recall] = recalls(Inspector(scratch), "new")
    assert ([quote.text for quote in recall.quotes], recall.missing) == ([DOG], 2)


def test_the_support_agents_answer_from_memory_shows_its_quote(scratch):
    desk = Desk(scratch)
    desk.say(DOG, thread="old", user="ana")
    desk.say("What is my dog called?", thread="new", user="ana")
    [recall] = recalls(Inspector(scratch), "new")
    assert [(quote.text, quote.thread_id) for quote in recall.quotes] == [(DOG, "old")]


async def test_pages_cover_the_live_branch(memory):
    chat = Chat(memory, "t").say("one", "a draft")
    del chat.history[2:]
    chat.say("two", "three")
    inspector = Inspector(memory)
    pages = [await inspector.atranscript("ana", "t", page=number, page_size=4) for number in (1, 2, 9)]
    assert [(page.page, page.pages, page.total) for page in pages] == [(1, 2, 6), (2, 2, 6), (2, 2, 6)]
    assert [message.text for page in pages[:2] for message in page.messages[::2]] == ["one", "two", "three"]
    assert inspector.transcript("ana", "t", page=pages[1].messages[1].message_id, page_size=4) == pages[1]


def test_an_explanation_has_the_prompt_that_the_next_call_sends(scratch):
    Chat(scratch, "old").say(DOG, WISH)
    chat = Chat(scratch, "new").say("Hello")
    found = Inspector(scratch).explain("ana", "What is my dog called?", thread_id="new")
    assert (len(found.window), len(scratch.sessions.load("new"))) == (2, 2)
    chat.say("What is my dog called?")
    assert [message.text for message in found.prompt] == [message.text for message in chat.prompts[-1]]
    assert found.recalled[0].text == DOG


def test_threads_are_listed_by_their_last_message_and_only_to_their_owner(scratch):
    for thread, user in [("a", "ana"), ("b", "ana"), ("theirs", "ben"), ("a", "ana")]:
        scratch.sessions.append(thread, ["Hello"], user_id=user)
    inspector = Inspector(scratch)
    assert list(inspector.activity("ana")) == ["a", "b"]
    for mistake, cause in [
        (lambda: inspector.transcript("ana", "theirs"), "has no thread 'theirs'"),
        (lambda: inspector.explain("ana", "Hello", thread_id="theirs"), "has no thread 'theirs'"),
        (lambda: inspector.transcript("ana", "a", page="log:3"), "has no message 'log:3'"),
        (lambda: inspector.transcript("ana", "a", page=0), "page must be"),
        (lambda: inspector.explain("ana", " "), "question must be"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            mistake()


def test_why_is_about_the_very_words_or_else_the_nearest(scratch):
    lessons = " ".join(f"Lesson {number} of the pottery course was about glazes and kilns." for number in range(150))
    scratch.sessions.append("old", [f"{DOG} {lessons} The spare key is under the blue flowerpot."], user_id="ana")
    scratch.notes.add("ana", "Away in Porto.", until=datetime(2020, 1, 1, tzinfo=UTC))

    def why(words):
        found = Inspector(scratch).explain("ana", "What is my dog called?", token_budget=300, why=words)
        [(excerpt, reason)] = found.why
        assert (words in found.prompt[-1].text) == (reason == "It was recalled.")
        return excerpt.text, reason

    assert why("Biscotti")[1] == "It was recalled."
    text, reason = why("blue flowerpot")
    assert (text.endswith("under the blue flowerpot."), len(text) < 200) == (True, True)
    assert reason.startswith("Another piece of it was recalled, without these words.")
    assert why("log:1")[1] == "A part of it was recalled."
    assert why("dogs named Biscoti")[1] == "Nothing has those very words, and this is the nearest. It was recalled."
    assert why("Porto") == ("Away in Porto.", "The note has ended.")


def test_a_turn_shows_its_background_and_marks_what_has_changed_since(scratch):
    Chat(scratch, "old").say(DOG, "I am allergic to kiwis. The tram was late again.")
    for key in ("city", "plan", "size"):
        scratch.profile.set("ana", key, "old")
    scratch.episodes.add("ana", topic="vet", summary="Booked the vet for the dog.")
    scratch.policies.add([doc("PETS", "Dogs: a dog may visit the vet once a year.")])
    written = scratch.notes.add("ana", "My dog hates the vet.")
    chat = Chat(scratch, "new").say("When can my dog see the vet?", "And what is my dog called?")

    def changes(thread="new"):
        recall = recalls(Inspector(scratch), thread)[0]
        return {each.text: each.change for each in (*recall.quotes, *recall.background) if each.change}, recall.missing

    first, second = recalls(Inspector(scratch), "new")
    assert [each.role for each in first.background] == ["fact", "fact", "fact", "episode", "policy"]
    assert all(each.text in chat.prompts[0][-1].text for each in first.background[:4])
    assert (second.background, changes()) == (first.background, ({}, 0))

    scratch.profile.set("ana", "city", "new")
    scratch.profile.set("ana", "plan", "old")
    scratch.profile.delete("ana", "size")
    scratch.policies.add([doc("PETS", "Dogs: never.")])
    scratch.notes.update("ana", written.id, "My dog loves the vet.")
    [allergy] = [note for note in scratch.notes.list("ana") if "kiwis" in note.text]
    scratch.notes.update("ana", allergy.id, "I am allergic to mangoes.")
    changed, missing = changes()
    assert [change for text, change in changed.items() if "kiwis" in text] == ["retracted"]
    reworded = {text for text, change in changed.items() if change == "reworded"}
    assert (reworded, missing) == ({"city: new", "[PETS] Dogs: Dogs: never.", "My dog loves the vet."}, 1)

    later = Chat(scratch, "later").say("Was the tram late?")
    assert "tram was late again" in later.prompts[0][-1].text
    assert changes("later") == ({}, 0)
    assert "kiwis" not in str(recalls(Inspector(scratch), "later"))


def test_an_error_is_deleted_with_its_text_in_the_checkpoints_and_only_by_its_owner(memory):
    def fail(state):
        raise ValueError("Bad key " + "sesame".upper() + "\n'4417'")

    graph = StateGraph(MessagesState).add_node(fail).set_entry_point("fail").compile(memory.checkpointer)
    config = {"configurable": {"thread_id": "t", "user_id": "ana"}}
    with pytest.raises(ValueError, match="SESAME"):
        graph.invoke({"messages": ["Hello"]}, config)
    memory.sessions.record_error("t", TimeoutError("Too slow"))
    run, other = memory.sessions.errors("t")
    assert "SESAME" in str(graph.get_state(config).tasks)
    assert Inspector(memory).occurrences("ben", "sesame") == []
    with pytest.raises(NotFoundError):
        memory.delete("ben", run.error_id)
    assert memory.delete("ana", run.error_id).removed["errors"] == 1
    assert memory.sessions.errors("t") == [other]
    assert "SESAME" not in f"{memory.export('ana')} {graph.get_state(config)} {dump(memory)}"
