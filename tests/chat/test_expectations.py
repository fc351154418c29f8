"""What an assistant's user expects of it, each among 1,000 other messages, with `memory` and without."""

import re
import time
from datetime import UTC, datetime, timedelta

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from benchmarks.spy import Spy
from benchmarks.workers import sentence
from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryError
from langgraph_trimemory.memory import values
from tests.chat.test_prompt import small_talk
from tests.graphs import thread

NOW = datetime(2026, 9, 16, 15, tzinfo=UTC)  # a Wednesday
REQUESTS = ["Write a haiku about rain", "How do I undo a git commit?", "hi", "Plan a weekend in Rome", "Thanks!"]


def on(day, text, kind=HumanMessage, name=None):
    return kind(text, id=name, response_metadata={"created_at": day if isinstance(day, str) else day.isoformat()})


FILLER = [on("2024-03-01", message.text, type(message)) for message in small_talk(1000)]


class Assistant:
    """With a memory, what was said is in other threads. Without, it is all in the one history."""

    def __init__(self, memory):
        self.memory, self.history = memory, []

    def hear(self, *said, filler=FILLER):
        messages = [on("2024-03-01", each) if isinstance(each, str) else each for each in said]
        share = len(filler) // len(messages) // 2 * 2
        for number, message in enumerate(messages):
            reply = on(message.response_metadata["created_at"], "Noted.", AIMessage)
            turn = [message, reply, *filler[number * share : (number + 1) * share]]
            self.history += turn
            if self.memory:
                self.memory.profile.observe("u", message.text)
                self.memory.sessions.append(f"thread {len(self.history)}", turn, user_id="u")
        return self

    def ask(self, question, budget=1024, **settings):
        model = TriMemoryChatModel(spy := Spy(), token_budget=budget, memory=self.memory, record=False)
        given = [*([] if self.memory else self.history), on(NOW, question)]
        reply = model.invoke(given, thread("new", user_id="u", **{"timezone": "UTC", **settings}))
        self.recalled = reply.response_metadata["trimemory"]["recalled"]
        return spy.prompt[-1].text.removesuffix(question)

    def wishes(self, question):
        block = re.search(r"<wishes-\w+>\nThe user's standing wishes.*?\n(.*)\n</wishes", self.ask(question), re.DOTALL)
        return [line.removeprefix("> ") for line in block[1].splitlines()] if block else []


@pytest.fixture(params=["with memory", "without"])
def assistant(request, scratch):
    return Assistant(scratch if request.param == "with memory" else None)


@pytest.fixture
def local_zone():
    with pytest.MonkeyPatch.context() as patch:
        yield lambda name: (patch.setenv("TZ", name), time.tzset())
    time.tzset()


@pytest.mark.parametrize("wish", ["Always answer in Spanish.", "Going forward, no emojis in your replies please."])
def test_an_instruction_is_a_standing_wish_in_every_prompt(assistant, wish):
    assistant.hear(wish)
    assert [assistant.wishes(request) for request in REQUESTS] == [[wish]] * len(REQUESTS)


@pytest.mark.parametrize("later", ["From now on, answer in French.", "You don't have to answer in Spanish any more."])
def test_an_instruction_gives_way_when_it_is_changed_or_lifted(assistant, later):
    assistant.hear("Always answer in Spanish.", "Never use bullet points in your answers.", later)
    assert assistant.wishes(REQUESTS[0]) == ["Never use bullet points in your answers.", later]


def test_an_instruction_on_a_subject_comes_with_that_subject(assistant):
    assistant.hear(wish := "When I ask about wine, always give the price of a bottle.")
    assert (assistant.wishes("Which red goes with lamb?"), assistant.wishes(REQUESTS[1])) == ([wish], [])


def test_who_the_user_is_reaches_a_request_that_names_none_of_it(assistant):
    facts = ["I'm allergic to peanuts.", "I've been vegetarian for ten years.", "We live in Lisbon."]
    prompt = assistant.hear(*facts).ask("Suggest a restaurant for tonight")
    assert [fact for fact in facts if fact not in prompt] == []


def test_a_preference_in_passing_reaches_the_request_that_it_bears_on(assistant):
    assistant.hear("Any tips for packing light? I can't stand window seats, by the way. My bag is tiny.")
    assert "I can't stand window seats" in assistant.ask("Book me a flight to Madrid")


@pytest.mark.parametrize("wish", ["Never suggest peanuts.", "Stop mentioning peanuts."])
def test_a_banned_topic_does_not_hide_an_allergy(assistant, wish):
    assert "I am allergic to peanuts." in assistant.hear("I am allergic to peanuts.", wish).ask(
        "Give me a pad thai recipe"
    )


def test_a_wish_not_to_be_offered_something_hides_offers_but_not_the_users_words(scratch):
    assistant = Assistant(scratch).hear("Peanuts put my nephew in hospital in May", "Never suggest peanuts.")
    scratch.sessions.append("t", [AIMessage("For your nephew, try a snack of peanuts.")], user_id="u")
    prompt = assistant.ask("What snack can I give my nephew?")
    assert ("in hospital" in prompt, "try a snack" in prompt) == (True, False)


@pytest.mark.parametrize(
    "said",
    [
        ["Write a wedding toast. Don't mention the divorce."],
        ["Can you draft a card for Sam? Please don't bring up the divorce."],
        ["Write a wedding toast", "Don't mention the divorce."],
    ],
)
def test_a_wish_for_one_task_bans_nothing(scratch, said):
    assistant = Assistant(scratch).hear("My divorce hearing is on 3 November.")
    history = [message for text in said for message in (HumanMessage(text), AIMessage("Here it is."))]
    TriMemoryChatModel(Spy(), memory=scratch).invoke(history[:-1], thread("toast", user_id="u"))
    assert (scratch.profile.get("u"), assistant.wishes(REQUESTS[0])) == ({}, [])
    assert "3 November" in assistant.ask("When is my hearing?")


@pytest.mark.parametrize("request_", ["hi", "Good morning!", "What is 17 times 23?", "Define entropy."])
def test_almost_nothing_is_quoted_for_a_request_that_nothing_bears_on(scratch, request_):
    prompt = Assistant(scratch).hear("The parcel came at noon", filler=FILLER[:120]).ask(request_, 8192)
    assert prompt.count("\n> ") <= 2


def test_a_match_does_not_bring_all_the_rest_with_it(scratch):
    prompt = (
        Assistant(scratch).hear("The spare key is under the mat", filler=FILLER[:120]).ask("Where is the key?", 8192)
    )
    assert ("under the mat" in prompt, prompt.count("\n> ") < 25) == (True, True)


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ("What did we talk about yesterday?", "boiler"),
        ("Remind me what we discussed last night", "boiler"),
        ("What was our last conversation about?", "boiler"),
        ("Where did we leave off?", "boiler"),
        ("What did I ask you on Monday?", "visa"),
        ("What did we go over two days ago?", "visa"),
        ("What did we chat about last month?", "tomato"),
        ("What did we discuss on 20 August?", "tomato"),
    ],
)
def test_a_pointer_at_a_time_brings_that_chat(assistant, question, wanted):
    chats = {
        "tomato": ("2026-08-20", "Why are the tomato leaves curling?"),
        "visa": ("2026-09-14", "How long does a visa take?"),
    }
    chats["boiler"] = ("2026-09-15", "The boiler shows fault E4 and knocks")
    said = [on(f"{day}T19:00:00+00:00", text, name=name) for name, (day, text) in chats.items()]
    assistant.hear("The parcel came at noon").hear(*said, filler=[])
    assistant.history += [on(NOW - timedelta(minutes=5), message.text, type(message)) for message in FILLER[:40]]
    assert wanted in assistant.ask(question, 300)
    assert wanted in assistant.recalled[:2]  # with its reply


@pytest.mark.parametrize("month", [7, 12])
def test_of_the_same_words_every_month_that_months_are_quoted(assistant, month):
    assistant.hear(*(on(f"2025-{each:02}-10", "I went to a concert") for each in range(1, 13)))
    name = f"{datetime(2025, month, 1, tzinfo=UTC):%B}"
    assert f">> 2025-{month:02}-10\n> user: I went to a concert" in assistant.ask(f"Did I see live music in {name}?")


def test_a_statement_that_is_no_note_comes_with_its_revision_in_any_words(assistant):
    assistant.hear("The kickoff meeting is on Monday at nine", "They pushed the kickoff meeting to Thursday")
    prompts = [assistant.ask("Is the kickoff meeting on Monday at nine?", budget) for budget in range(70, 140, 6)]
    assert any("at nine" in prompt for prompt in prompts)
    assert all("Thursday" in prompt for prompt in prompts if "at nine" in prompt)


@pytest.mark.parametrize("move", ["We settled in Lima last month", "Home is Lima these days.", "I moved to Lima"])
def test_an_earlier_home_is_never_shown_without_the_later_one(assistant, move):
    assistant.hear(on("2025-01-05", "I live in Oslo"), on("2026-02-07", move))
    for budget in (90, 110, 130, 160, 1024):
        prompt = assistant.ask("Where do I live?", budget)
        assert "Oslo" not in prompt.partition("Lima")[2]
        assert "Lima" in prompt or (budget < 160 and "Oslo" not in prompt)


def test_a_quote_is_dated_by_the_local_day(assistant):
    assistant.hear(on("2026-09-15T03:30:00+00:00", "I see the dentist tomorrow"))
    question = "When is my dentist appointment?"
    assert ">> 2026-09-14\n> user: I see the dentist" in assistant.ask(question, timezone="America/Lima")
    assert ">> 2026-09-15\n> user: I see the dentist" in assistant.ask(question)
    assert "Today is 2026-09-17." in assistant.ask(question, timezone="Pacific/Auckland")
    with pytest.raises(TriMemoryError, match="America/Lima"):
        assistant.ask(question, timezone="Lima")


def test_with_no_timezone_the_day_is_the_processs(scratch, local_zone):
    local_zone("America/Lima")
    assistant = Assistant(scratch).hear(on("2026-09-15T03:30:00+00:00", "I see the dentist tomorrow"), filler=[])
    assert ">> 2026-09-14" in assistant.ask("When is my dentist appointment?", timezone=None)


def test_an_instruction_and_a_value_that_was_set_are_in_force_years_later(scratch, monkeypatch):
    assistant = Assistant(scratch).hear("Always keep your answers short.", "Stop mentioning upgrades.")
    scratch.profile.set("u", "plan", "gold")
    later = values.now() + timedelta(days=1000)
    monkeypatch.setattr(values, "now", lambda: later)
    prompt = assistant.ask(REQUESTS[0])
    assert [
        each for each in ("plan: gold", "reply: concise", "about: upgrades", "> Always keep") if each not in prompt
    ] == []


def test_the_answer_to_an_old_request_comes_with_it_though_it_is_unlike_the_question(scratch):
    said = [("user", "Please book a table at the harbour restaurant"), ("ai", "Done: QX-4471.")]
    scratch.sessions.append("old", said, user_id="u")
    assert "QX-4471" in Assistant(scratch).ask("Which reference does the harbour restaurant have?")


@pytest.mark.parametrize(
    ("fact", "question"),
    [
        ("The total came to 412 euros.", "What was the total?"),
        ("The command is make ship-it.", "What was the command again?"),
        ("The link is example.org/z9.", "What was the link?"),
    ],
)
def test_a_question_that_sounds_like_a_follow_up_still_finds_what_it_names(fact, question):
    history = [(AIMessage if number % 2 else HumanMessage)(sentence(0, number)) for number in range(130)]
    history[10] = HumanMessage(fact, id="fact")
    reply = TriMemoryChatModel(Spy(), token_budget=256).invoke([*history, HumanMessage(question)])
    report = reply.response_metadata["trimemory"]
    assert report["gate"]["kv"] > 0.5
    assert "fact" in report["recalled"][:3]


def test_a_korean_noun_of_one_syllable_is_found(assistant):
    assert "지하" in assistant.hear("차는 지하에 세웠어요").ask("차 어디 있어요?")


def test_thinking_is_not_something_that_the_assistant_said(assistant):
    reply = on(
        "2024-03-01", "<think>The locker code might be 1111, I guess.</think>Your locker code is 90215.", AIMessage
    )
    prompt = assistant.hear(reply).ask("What did you say my locker code was?")
    assert ("assistant: Your locker code is 90215." in prompt, "1111" in prompt) == (True, False)


def test_what_the_assistant_recommended_is_found_among_its_long_answers():
    answers = [" ".join(message.text + "." for message in FILLER[start : start + 25]) for start in range(0, 500, 25)]
    answers[7] += " For the leak, I recommend a silicone gasket from the chandlery."
    history = [message for text in answers for message in (HumanMessage("Tell me more"), AIMessage(text))]
    with TriMemory(":memory:") as memory:
        memory.sessions.append("t", history, user_id="u")
        assert "silicone gasket" in Assistant(memory).ask("What did you suggest for the leak?")
