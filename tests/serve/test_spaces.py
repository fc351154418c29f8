from playwright.sync_api import expect

from tests.memory.spaces.team import say, shared
from tests.serve.browsing import MARKUP, delete, follow, press, row


def test_members_are_managed_and_a_space_has_a_users_screens(page, serve, scratch):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(serve(scratch))
    follow(page, "Spaces")
    for member in ("ben", MARKUP):
        page.get_by_label("Space", exact=True).fill("acme")
        page.get_by_label("User", exact=True).fill(member)
        press(page, "Add the member")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    press(page, f"Remove {MARKUP} from acme")
    assert scratch.spaces.members("acme") == ["ben"]

    say(scratch, shared("ben"), "I am allergic to kiwis.")
    follow(page, "acme")
    expect(page.get_by_role("heading", level=1)).to_have_text("acme (space)")
    expect(row(page, "kiwis")).to_contain_text("from ben")
    follow(page, "standup")
    expect(page.get_by_text("I am allergic to kiwis.").last).to_be_visible()
    follow(page, "Notes")
    delete(row(page, "kiwis"), "note")
    follow(page, "Erase…")
    page.get_by_label("To confirm").fill("acme (space)")
    press(page, "Erase this space")
    assert scratch.spaces.list() == []
