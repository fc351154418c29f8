"""Every page of the console, on a narrow screen and with no pointer."""

import pytest
from playwright.sync_api import expect

from langgraph_trimemory.serve.console.sample import add_sample
from tests.serve.browsing import tab_to
from tests.serve.chats import Chat

ANA, LONG = "ana@example.com", "w" * 300
WIDTH = 360  # narrower than most phones

# Unfold all, note each control that the focus comes to, and give the number of presses of Tab that a round takes.
WATCH = """() => {
  document.querySelectorAll("details").forEach(each => each.open = true);
  const all = document.querySelectorAll("a[href], button:enabled, input, select, textarea, summary");
  window.controls = [...all].filter(each => each.checkVisibility());
  window.reached = new Set();
  document.addEventListener("focusin", ({target}) => {
    if (getComputedStyle(target).outlineStyle != "none") reached.add(target);
  });
  return controls.length + 3 * document.querySelectorAll("[type=date]").length + 2;
}"""
FAULTS = """() => {
  const faults = [], width = document.documentElement.clientWidth;
  const note = (fault, each) => faults.push(`${fault}: ${each.outerHTML.slice(0, 120)}`);
  const isOutside = each => each.getBoundingClientRect().left < 0 || each.getBoundingClientRect().right > width;
  if (document.documentElement.scrollWidth > width) faults.push("it scrolls sideways");
  for (const each of controls) {
    if (!reached.has(each)) note("Tab gives it no visible focus", each);
    if (!each.labels?.length && !each.ariaLabel && !each.innerText) note("it has no name", each);
    if (isOutside(each)) note("it is off the screen", each);
  }
  for (const dialog of document.querySelectorAll("[popover]")) {
    dialog.showPopover();
    if (isOutside(dialog) || dialog.scrollWidth > dialog.clientWidth) note("it is too wide", dialog);
    dialog.hidePopover();
  }
  return faults;
}"""


@pytest.fixture
def url(page, serve, scratch):
    add_sample(scratch)
    scratch.notes.add(ANA, LONG, scope=LONG)
    scratch.documents.add(ANA, "Biscotti was vaccinated in May.", title=LONG[:150])
    scratch.spaces.join("acme", ANA)
    chat = Chat(scratch, LONG, ANA).say(LONG)
    chat.history.clear()
    chat.say("Hello")
    page.set_viewport_size({"width": WIDTH, "height": 740})
    return serve(scratch)


def check(page):
    for _ in range(page.evaluate(WATCH)):
        page.keyboard.press("Tab")
    assert page.evaluate(FAULTS) == [], page.url


def enter(page, name):
    tab_to(page, name)
    page.keyboard.press("Enter")


def links(page, within):
    return page.locator(f"{within} a").evaluate_all("links => links.map(link => link.href)")


def test_every_page_fits_a_phone_and_tab_reaches_each_of_its_controls(page, url, scratch):
    user = f"{url}users/{ANA}"
    page.goto(url + "approvals")
    cases = links(page, "main")
    assert len(cases) == 3
    page.goto(user)
    screens = ["threads/weekend-plans", f"threads/{LONG}?abandoned=1", "profile?edit=key%3Dname%26scope%3D", "erase"]
    screens += ["search?q=Biscotti", f"search?q={LONG}", "explain?q=Dinner+ideas&why=dog", "nowhere"]
    for address in [*links(page, "nav"), *cases, *(f"{user}/{each}" for each in screens)]:
        assert page.goto(address).status == (404 if "nowhere" in address else 200)
        check(page)

    page.goto(cases[0])
    page.get_by_label("Your name").press_sequentially("Mia")
    with page.expect_navigation():
        enter(page, "Approve")
    check(page)
    enter(page, "Approve and pay 2,400.00 USD")
    expect(page.get_by_role("status")).to_be_focused()

    page.goto(f"{user}/threads/moving-house")
    enter(page, "Delete this message")
    enter(page, "Delete message")
    expect(page.get_by_role("heading", name="Its words still stand in")).to_be_in_viewport()
    check(page)

    assert [thread for thread in scratch.threads("ben@example.com") if thread.startswith("case:")]
    for screen in ("threads", "explain"):
        page.goto(f"{url}users/ben@example.com/{screen}")
        expect(page.get_by_role("main")).to_contain_text("support-4102")
        expect(page.get_by_role("main")).not_to_contain_text("case:")
