"""The engineer's jobs, done in a browser."""

import json
import re
import time
from datetime import UTC, datetime
from pathlib import Path

from langchain_core.messages import HumanMessage
from playwright.sync_api import expect

from tests.serve.browsing import MARKUP, delete, follow, press, row, submit, tab_to
from tests.serve.chats import DOG, WISH, Chat

TABS = ["Notes", "Profile", "Episodes", "Threads", "Errors", "Search", "Explain"]


def test_one_user_is_found_among_ten_thousand(page, serve, scratch):
    with scratch._db.write() as tx:
        tx.executemany("INSERT INTO trimemory_users VALUES (?, '')", [(f"user-{n:05}",) for n in range(9999)])
    scratch.notes.add("Zoë@example.com", DOG)
    page.goto(serve(scratch))
    expect(page.get_by_text("10,000 users · page 1 of 200")).to_be_visible()
    follow(page, "Last", "Previous")
    expect(page.get_by_role("link", name="user-09900")).to_be_visible()
    submit(page, "Find a user", "nobody")
    expect(page.get_by_role("heading", name="No user matches")).to_be_visible()
    submit(page, "Find a user", " ZOË ")
    follow(page, "Zoë@example.com")
    expect(row(page, DOG)).to_be_visible()


def test_a_note_that_no_longer_holds_is_marked(page, serve, scratch):
    Chat(scratch, "t").say("I live in Munich.", "We moved to Berlin last week.")
    scratch.notes.add("ana", "Away, so book no meetings.", until=datetime(2020, 5, 4, 12, tzinfo=UTC))
    page.goto(serve(scratch) + "users/ana")
    expect(row(page, "Munich")).to_contain_text("superseded")
    expect(row(page, "Berlin")).not_to_contain_text("superseded")
    expect(row(page, "Away")).to_contain_text(re.compile(r"ended.*until .*2020", re.DOTALL))


def test_each_layer_is_seen_and_one_thing_is_corrected_or_deleted(page, serve, scratch):
    Chat(scratch, "t").say("I am allergic to kiwis.", WISH, "Call me Ana.")
    scratch.profile.set("ana", "sizes", [38])
    scratch.profile.set("ana", "sizes", [40], scope="work")
    scratch.episodes.add("ana", topic="trip", summary="Booked a train to Porto.", scope="work")
    scratch.sessions.record_error("t", TimeoutError("The model did not answer."))
    scratch.notes.add("ben", "I am allergic to cats.")
    page.goto(serve(scratch) + "users/ana")
    expect(row(page, "cats")).to_have_count(0)
    row(page, "kiwis").get_by_role("link", name="Correct").click()
    page.get_by_label("The note").fill("I am allergic to mangoes.")
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("The note was corrected.")
    delete(row(page, WISH), "note")
    expect(row(page, WISH)).to_have_count(0)
    texts = [note.text for note in scratch.notes.list("ana")]
    assert ("I am allergic to mangoes." in texts, WISH in texts) == (True, False)

    follow(page, "Profile")
    row(page, "scope: work").get_by_role("link", name="Correct").click()
    page.get_by_label("sizes, as JSON").fill("[41,")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("must be JSON")
    expect(page.get_by_label("sizes, as JSON")).to_have_value("[41,")
    page.get_by_label("sizes, as JSON").fill("[41]")
    press(page, "Save")
    delete(row(page, "Call me Ana"), "fact")
    expect(page.get_by_role("status")).to_contain_text("name was deleted")
    assert [scratch.profile.get("ana", scope=scope)["sizes"].value for scope in (None, "work")] == [[38], [41]]
    assert "name" not in scratch.profile.get("ana")

    follow(page, "Episodes")
    delete(row(page, "Booked a train"), "episode")
    expect(page.get_by_role("heading", name="No episodes")).to_be_visible()
    follow(page, "Errors")
    expect(row(page, "The model did not answer.")).to_contain_text("TimeoutError")


def test_a_message_is_searched_for_seen_in_its_thread_and_deleted(page, serve, scratch):
    chatter = [f"Lesson {number} was long." for number in range(60)]
    scratch.sessions.append("t", [*chatter, DOG], user_id="ana")
    Chat(scratch, "work", memory_scope="work").say("The office door code is 4417.")
    scratch.notes.add("ana", WISH, scope="home")
    page.goto(serve(scratch) + "users/ana/search")
    submit(page, "Search for", "door code")
    expect(row(page, "4417")).to_contain_text("scope: work")
    page.get_by_label("Scope").select_option("home")
    submit(page, "Search for", "door code")
    expect(row(page, "4417")).to_have_count(0)
    expect(page.get_by_role("search")).to_contain_text("Only home and the unscoped are searched, and not: work.")
    submit(page, "Search for", "What is my dog called?")
    row(page, DOG).get_by_role("link").click()
    message = page.get_by_role("article").filter(has_text=DOG)
    expect(message).to_be_in_viewport()
    delete(message, "message")
    expect(page.get_by_role("status")).to_contain_text("Removed: messages 1")
    expect(page.get_by_role("main")).not_to_contain_text("Biscotti")
    expect(page.get_by_role("article").last.get_by_role("button")).to_have_count(0)
    assert "Biscotti" not in json.dumps(scratch.export("ana"))

    follow(page, "Search")
    page.get_by_label("From").fill("2030-01-02")
    page.get_by_label("To", exact=True).fill("2030-01-01")
    submit(page, "Search for", "lesson")
    expect(page.get_by_role("alert")).to_contain_text("later than")


def test_a_thread_is_read_in_pages_with_what_each_turn_recalled(page, serve, scratch):
    Chat(scratch, "old").say(DOG)
    chat = Chat(scratch, "long")
    chat.history += [
        (role, f"Line {number} " + "x" * 2000 * (number == 3)) for number in range(30) for role in ("user", "ai")
    ]
    chat.say("What is my dog called?")
    page.goto(serve(scratch))
    follow(page, "ana", "Threads", "long")
    expect(page.get_by_role("article")).to_have_count(50)
    follow(page, "Show all of it")
    expect(page.get_by_text("x" * 2000)).to_have_count(1)
    follow(page, "Next")
    expect(page.get_by_role("article")).to_have_count(12)
    recalled = page.get_by_role("complementary", name="Recalled for this turn")
    recalled.get_by_role("listitem").filter(has_text=DOG).get_by_role("link", name="old").click()
    expect(page.get_by_role("article").first).to_contain_text(DOG)


def test_explain_shows_the_gate_and_the_very_prompt(page, serve, scratch):
    Chat(scratch, "old").say(DOG, WISH)
    chat = Chat(scratch, "new").say("Hello")
    page.goto(serve(scratch) + "users/ana/threads/new")
    follow(page, "Explain a question in this thread")
    page.get_by_label("Expected to recall").fill("biscotti")
    submit(page, "Question", "What is my dog called?")
    expect(page.locator(".token")).to_have_text(["what", "is", "my", "dog", "called", "?"])
    expect(page.get_by_role("region", name="The gate")).to_contain_text(re.compile(r"archive 0\.[5-9]|archive 1"))
    expect(page.get_by_role("region", name="Why")).to_contain_text("It was recalled.")
    shown = page.get_by_role("region", name="The prompt").locator("pre").all_text_contents()
    assert len(scratch.sessions.load("new")) == 2
    assert shown == [message.text for message in chat.say("What is my dog called?").prompts[-1]]
    submit(page, "Expected to recall", "zeppelin")
    expect(page.get_by_role("alert")).to_contain_text("or words like these")
    expect(page.get_by_role("region", name="The prompt")).to_be_visible()
    submit(page, "Token budget", "2")
    expect(page.get_by_role("alert")).to_contain_text("token_budget is 2")
    expect(page.get_by_label("Question")).to_have_value("What is my dog called?")


def test_a_user_is_exported_and_then_erased_after_a_confirmation(page, serve, scratch):
    Chat(scratch, "t").say(DOG)
    scratch.notes.add("ben", WISH)
    url = serve(scratch)
    page.goto(url + "users/ana")
    with page.expect_download() as download:
        follow(page, "Export")
    assert download.value.suggested_filename == "memory-ana.json"
    assert json.loads(Path(download.value.path()).read_bytes())["threads"] == scratch.export("ana")["threads"]
    follow(page, "Erase…")
    submit(page, "To confirm, type ana", "ben")
    expect(page.get_by_role("alert")).to_contain_text("nothing was erased")
    assert scratch.users() == ["ana", "ben"]
    submit(page, "To confirm, type ana", "ana")
    expect(page.get_by_role("status")).to_contain_text(re.compile("ana was erased.*messages 2", re.DOTALL))
    assert scratch.users() == ["ben"]
    assert page.goto(url + "users/ana").status == 404
    expect(page.get_by_role("alert")).to_contain_text("Nothing is remembered of 'ana'")


def test_the_keyboard_is_enough(page, serve, scratch):
    scratch.notes.add("ana", DOG)
    page.goto(serve(scratch))
    tab_to(page, "ana")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    tab_to(page, "Delete this note")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Delete this note")).to_be_focused()
    assert len(scratch.notes.list("ana")) == 1
    page.keyboard.press("Enter")
    tab_to(page, "Delete note")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="No notes")).to_be_visible()


def test_stored_markup_stays_text_on_every_screen(page, serve, scratch):
    user, thread = "../<b>a/b?c#d%2F~\x00", "<i>..\ud83d"
    Chat(scratch, thread, user).say(MARKUP + "\x1b\ud800")
    scratch.notes.add(user, MARKUP, scope=MARKUP)
    scratch.profile.set(user, MARKUP, MARKUP)
    scratch.episodes.add(user, topic=MARKUP, summary=MARKUP, outcome=MARKUP, basis=MARKUP)
    scratch.sessions.record_error(thread, ValueError(MARKUP), [MARKUP])

    def check():
        expect(page.get_by_role("main")).to_contain_text(MARKUP)
        assert page.locator("script, img, h1 b, a i").count() == 0

    page.goto(serve(scratch))
    follow(page, "../<b>a/b?c#d%2F~\\x00")
    for name in TABS:
        follow(page, name)
        if name in ("Search", "Explain"):
            submit(page, "Search for" if name == "Search" else "Question", MARKUP)
        check()
    follow(page, "Threads", "<i>..\\ud83d")
    check()
    follow(page, "Profile", "Correct this fact")
    expect(page.get_by_role("textbox")).to_have_value(MARKUP)


def test_an_empty_screen_says_what_would_fill_it(page, serve, scratch):
    page.goto(serve(scratch))
    expect(page.get_by_role("main")).to_contain_text("trimemory console --demo")
    follow(page, "Approvals")
    expect(page.get_by_role("heading", name="Nothing is waiting")).to_be_visible()
    scratch.profile.set("ana", "guess", 1, confidence=0.1)
    follow(page, "Users", "ana")
    for name in TABS:
        follow(page, name)
        expect(page.locator(".empty p")).not_to_be_empty()


def test_a_searchs_days_are_in_the_zone_of_those_shown(page, serve, scratch, monkeypatch):
    late = HumanMessage(DOG, response_metadata={"created_at": "2025-03-01T20:00:00+00:00"})
    scratch.sessions.append("t", [late], user_id="ana")
    search = serve(scratch) + "users/ana/search?q=dog"
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "JST-9")
            time.tzset()
            page.goto(search + "&since=2025-03-02&until=2025-03-02")
            expect(row(page, DOG)).to_contain_text("2 Mar 2025")
            expect(page.get_by_role("search")).to_contain_text("Days are in JST")
            page.goto(search + "&until=2025-03-01")
            expect(page.get_by_role("heading", name="Nothing bears on that")).to_be_visible()
    finally:
        time.tzset()
    page.goto(search + "&since=soon")
    expect(page.get_by_role("alert")).to_contain_text("'soon' cannot be used as a day")
