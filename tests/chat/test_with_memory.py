import asyncio
import threading

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, HumanMessage

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel
from langgraph_trimemory.memory import OwnershipError
from langgraph_trimemory.memory.derived.index import encoding
from langgraph_trimemory.memory.retrievers import default_encoder
from tests.chat.test_prompt import DOG, calls, small_talk
from tests.databases import count
from tests.graphs import thread
from tests.memory.policies.test_policies import AUTHORITIES, DOCUMENTS


def prompt(memory, messages, name="new", user="u", **options):
    TriMemoryChatModel(spy := Spy(), token_budget=512, memory=memory, **options).invoke(
        messages, thread(name, user_id=user)
    )
    return spy.text


def test_other_threads_are_recalled_after_a_restart_with_nothing_encoded_again(database_url, monkeypatch):
    with TriMemory(database_url) as memory:
        prompt(memory, [*DOG, *small_talk(201)], "old")
    encoding.by_text.clear()
    encoded, encode = [], default_encoder().encode
    monkeypatch.setattr(default_encoder(), "encode", lambda texts: encoded.extend(texts) or encode(texts))
    with TriMemory(database_url) as memory:
        assert "user: By the way, my dog is called Biscotti" in prompt(memory, "What is my dog called?")
    assert sorted(encoded) == ["Noted.", "What is my dog called?"]


def test_chunks_are_only_a_cache(memory, database_url):
    prompt(memory, [*DOG, *small_talk(101)], "old")
    with memory._db.write() as tx:
        assert tx.execute("DELETE FROM trimemory_chunks") > 100
    with TriMemory(database_url) as restarted:
        assert "Biscotti" in prompt(restarted, "What is my dog called?")


def test_a_trimmed_message_is_recalled_and_an_abandoned_or_edited_one_is_not(memory):
    talk = small_talk(20)
    prompt(memory, [*DOG, *talk[:-1]], "t")
    assert "Biscotti" in prompt(memory, [*talk[-6:], HumanMessage("My dog?")], "t")
    edited = DOG[0].model_copy(update={"content": "My dog is called Rex"})
    prompt(memory, [edited, DOG[1], HumanMessage("My cat is Tibbles")], "t")
    prompt(memory, [edited, DOG[1], HumanMessage("I have no cat")], "t")
    text = prompt(memory, "What are my dog and my cat called?")
    assert ["Rex" in text, "Biscotti" in text, "Tibbles" in text] == [True, False, False]


def test_a_fact_recalled_on_fifty_turns_is_stored_once_and_a_retry_logs_nothing_twice(scratch):
    prompt(scratch, DOG[:1], "old")
    history = []
    for turn in range(50):
        history.append(HumanMessage(f"What is my dog called? ({turn})"))
        for _ in ("call", "retry"):
            assert prompt(scratch, history).count("Biscotti") == 1
        history.append(AIMessage("Noted."))
    assert count(scratch, "agent_memory_messages") == 102
    assert (
        sum(
            "Biscotti" in entry.message.text
            for name in ("old", "new")
            for entry in scratch.sessions.entries(name, forks=True)
        )
        == 1
    )


async def test_users_who_call_at_once_through_one_wrapper_and_a_cache_stay_apart(memory):
    class Echo(Spy):
        def _generate(self, messages, *arguments, **options):
            return Spy(reply=" ".join(message.text for message in messages if "<memory" in message.text))._generate(
                messages
            )

    model = TriMemoryChatModel(Echo(cache=InMemoryCache()), memory=memory, cache=InMemoryCache())
    words = {"a_b": "zanzibar", "a-b": "quokka"}
    await asyncio.gather(
        *(model.ainvoke(f"My password is {word}", thread(user, user_id=user)) for user, word in words.items())
    )
    users = list(words) * 5
    replies = await model.abatch(["My password?"] * 10, [thread(n, user_id=user) for n, user in enumerate(users)])
    assert [[word for word in words.values() if word in reply.text] for reply in replies] == [
        [words[user]] for user in users
    ]


def test_a_reply_from_the_models_cache_is_logged_and_read_back(memory):
    model = TriMemoryChatModel(Spy(cache=InMemoryCache()), memory=memory)
    *_, cached = [model.invoke("Hello", thread(user, user_id=user)) for user in "ab"]
    assert cached.usage_metadata == {"total_cost": 0}  # which AIMessage itself would refuse
    assert memory.sessions.load("b")[-1] == cached
    assert "Hello" in prompt(memory, "What did I say? Hello?", user="b")


def test_a_call_gets_other_threads_only_as_their_owner(memory):
    prompt(memory, DOG[:1], "old")
    prompt(memory, "Call me Ana", "owned")
    assert prompt(memory, "My dog?", "unowned", None) == prompt(memory, "My dog?", "theirs", "other") == "My dog?"
    assert "Biscotti" not in prompt(memory, "My dog?", "owned", None)
    for record in (True, False):
        with pytest.raises(OwnershipError):
            prompt(memory, "My dog?", "old", "other", record=record)


def test_each_layer_reaches_the_prompt_and_leaves_with_its_record(scratch):
    def text():
        return prompt(scratch, "Why was my hotel claim refused?", record=False)

    assert text() == "Why was my hotel claim refused?"
    scratch.profile.set("u", "style", "concise")
    scratch.episodes.add("u", topic="expenses", summary="The hotel bill was refused.", task_id="1")
    scratch.episodes.add("u", topic="account", summary="A password reset.")
    scratch.policies.add(DOCUMENTS, AUTHORITIES)
    assert ["reply: concise" in text(), "bill was refused" in text(), "hotel = 150 [TRIP-A]" in text()] == [True] * 3
    assert "assword" not in text()
    scratch.profile.delete("u", "style")
    scratch.store.delete(("trimemory", "episodes", "u"), "1")
    assert ["concise" in text(), "bill was refused" in text(), count(scratch, "agent_memory_messages")] == [
        False,
        False,
        0,
    ]


def test_only_the_users_own_words_become_facts(scratch):
    summary = HumanMessage("My name is Summary.", additional_kwargs={"lc_source": "summarization"})
    prompt(
        scratch,
        [
            summary,
            HumanMessage("Be brief."),
            AIMessage("Call me Robot."),
            HumanMessage("Go on"),
            *calls("My name is Tool."),
        ],
    )
    assert list(scratch.profile.get("u")) == ["style"]


def test_a_blacklisted_topic_is_not_volunteered_until_it_is_asked_about(scratch):
    prompt(scratch, "The upgrade to the gold plan costs 40.", "old")
    assert "gold" in prompt(scratch, "What does my plan cost?", record=False)
    prompt(scratch, "Stop mentioning upgrades", "older")
    assert "gold" not in prompt(scratch, "What does my plan cost?", record=False)
    assert "gold" in prompt(scratch, "What does the upgrade cost?", record=False)


def test_a_failed_call_is_recorded_with_its_messages(memory, llm, openai_server):
    openai_server.script.append(ValueError("overloaded"))
    with pytest.raises(Exception, match="overloaded"):
        TriMemoryChatModel(llm, memory=memory).invoke("hi", thread(user_id="u"))
    [failed] = memory.sessions.errors("t")
    assert ("overloaded" in failed.error.message, failed.messages) == (True, memory.sessions.load("t"))


def test_memory_with_no_thread_warns(scratch):
    with pytest.warns(UserWarning, match="no thread_id"):
        TriMemoryChatModel(Spy(), memory=scratch).invoke("hi")


async def test_async_callers_never_touch_the_database_on_their_loop(scratch, monkeypatch):
    threads, begin = set(), scratch._db._driver.begin
    monkeypatch.setattr(
        scratch._db._driver, "begin", lambda write: threads.add(threading.current_thread()) or begin(write)
    )
    model = TriMemoryChatModel(Spy(), memory=scratch)
    await model.ainvoke("Call me Ana", thread("a", user_id="u"))
    assert [chunk.text async for chunk in model.astream("Who am I?", thread("b", user_id="u"))] == ["Noted."]
    await scratch.profile.aget("u"), await scratch.policies.aresolve("x"), await scratch.aforget("u")
    assert threads
    assert threading.current_thread() not in threads
