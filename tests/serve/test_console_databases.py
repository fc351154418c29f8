"""The console's longest jobs, done in a browser on each kind of database."""

import json

import pytest
from playwright.sync_api import expect

from langgraph_trimemory import TriMemory
from tests.serve.browsing import delete, follow, press, row, submit
from tests.serve.chats import DOG, Chat

SECRET = "hunter2-xq7"


@pytest.fixture(params=["encrypted sqlite", "postgres"])
def stored(request, tmp_path, encrypting):
    url = request.getfixturevalue("postgres_url") if "postgres" in request.param else tmp_path / "test.db"
    with TriMemory(url, serde=encrypting if "encrypted" in request.param else None) as opened:
        yield opened


def test_a_secret_is_followed_from_an_edited_away_message_to_its_last_copy(page, serve, stored):
    chat = Chat(stored, "wifi").say(DOG, f"Connect with {SECRET} please")
    del chat.history[2:]
    chat.say("Never mind")
    stored.sessions.append("other", [("ai", f"I tried {SECRET} twice.")], user_id="ana", scope="work")
    stored.sessions.record_error("other", ConnectionError(f"Refused: {SECRET}"))
    stored.sessions.record_error("other", TimeoutError("The router did not answer."))
    stored.documents.add("ana", f"The router's label reads {SECRET}.", title="Manual")
    stored.sessions.append("theirs", [f"Mine is {SECRET} too"], user_id="ben")
    page.goto(serve(stored) + "users/ana/search")
    submit(page, "Search for", SECRET)
    expect(row(page, "Refused")).to_contain_text("error")
    row(page, "edited away").get_by_role("link", name="wifi").click()
    follow(page, "Back to the conversation", "See 2 edited-away messages")
    delete(page.get_by_role("article").filter(has_text=SECRET), "message")

    expect(page.get_by_role("heading", name="Its words still stand in 3 places")).to_be_visible()
    delete(row(page, "label reads"), "document")
    delete(row(page, "I tried"), "message")
    expect(page.get_by_role("heading", name="Its words still stand in 1 place")).to_be_visible()
    delete(row(page, "Refused"), "error")
    expect(page.get_by_role("status")).to_contain_text("Its words were found nowhere else.")
    assert stored.documents.list("ana") == []
    assert SECRET not in page.content() + json.dumps(stored.export("ana"))
    assert [message.text for message in stored.sessions.load("wifi")[::2]] == [DOG, "Never mind"]
    follow(page, "Errors")
    delete(row(page, "The router"), "error")
    expect(page.get_by_role("heading", name="No errors")).to_be_visible()


def test_a_note_is_added_seen_in_a_turn_and_marked_there_once_corrected(page, serve, stored):
    stored.profile.set("ana", "city", "Lisbon")
    page.goto(serve(stored) + "users/ana")
    page.get_by_text("Add a note").click()
    page.get_by_label("The new note").fill("I am allergic to kiwis.")
    page.get_by_label("Only in the scope").fill("home")
    page.get_by_label("Last day").fill("2020-01-01")
    press(page, "Add the note")
    expect(page.get_by_role("alert")).to_contain_text("2020-01-01 has passed")
    submit(page, "Last day, if it ends", "2100-01-01")
    expect(row(page, "kiwis")).to_contain_text("until 1 Jan 2100")

    Chat(stored, "t", memory_scope="home").say("Which fruit am I allergic to?")
    row(page, "kiwis").get_by_role("link", name="Correct").click()
    page.get_by_label("The note").fill("I am allergic to mangoes.")
    press(page, "Save")
    follow(page, "Threads", "t")
    expect(row(page, "mangoes")).to_contain_text("changed since")
    expect(row(page, "city: Lisbon")).not_to_contain_text("changed since")
