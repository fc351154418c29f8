"""The approver's jobs, done in a browser."""

import pytest
from playwright.sync_api import expect

from langgraph_trimemory.support import Approvals, LocalShop
from tests.serve.browsing import MARKUP, follow, press
from tests.support.desk import USER, Desk, Till

SUMMARY = "Refund 5,000 USD for ORD-2001"


def waiting(memory, request="Refund ORD-2001, the teacher never came", shop=LocalShop):
    desk = Desk(memory, shop=shop)
    desk.sell()
    desk.say(request, "yes")
    return desk


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_a_smaller_amount_is_approved_and_nothing_is_paid_by_mistake(page, serve, scratch):
    desk = waiting(scratch)
    page.goto(serve(scratch))
    follow(page, "Approvals", SUMMARY)
    expect(region(page, "The customer's reason")).to_contain_text("the teacher never came")
    expect(region(page, "Conversation").get_by_role("article")).to_have_count(4)
    page.get_by_label("Note for colleagues").fill("Half, as a gesture.")
    page.get_by_label("Your name").fill("Sam")
    page.get_by_label("Amount in USD").press("Enter")
    for wrong, cause in {"5000.01": "Give less", "1.200": "two ways", "0.001": "decimal places"}.items():
        page.get_by_label("Amount in USD").fill(wrong)
        press(page, "Approve")
        expect(page.get_by_role("alert")).to_contain_text(cause)
    page.get_by_label("Amount in USD").fill("250")
    press(page, "Approve")
    expect(page.get_by_role("heading", name=f"Pay 250.00 USD to {USER}?")).to_be_visible()
    press(page, "Go back")
    expect(page.get_by_label("Note for colleagues")).to_have_value("Half, as a gesture.")
    page.get_by_label("Amount in USD").press("End")
    page.keyboard.type("0")
    press(page, "Approve")
    assert desk.shop.list_refunds(USER, "ORD-2001") == []
    press(page, "Approve and pay 2,500.00 USD")
    expect(page.get_by_role("status")).to_contain_text("Paid: 2,500.00 USD.")
    expect(page.get_by_role("heading", name="Nothing is waiting")).to_be_visible()
    assert desk.shop.refund_status(USER, "ORD-2001").amount == 2500


@pytest.mark.parametrize(("typed", "shown"), [("12,50", "12.50"), ("1200,50", "1,200.50"), ("1.200,5 $", "1,200.50")])
def test_what_is_typed_is_what_is_shown_and_paid_and_the_wheel_changes_nothing(page, serve, scratch, typed, shown):
    desk = waiting(scratch)
    page.goto(serve(scratch) + "approvals")
    follow(page, SUMMARY)
    page.get_by_label("Your name").fill("Sam")
    field = page.get_by_label("Amount in USD")
    field.clear()
    field.press_sequentially(typed)
    field.hover()
    page.mouse.wheel(0, -120)
    field.press("ArrowUp")
    press(page, "Approve")
    press(page, f"Approve and pay {shown} USD")
    expect(page.get_by_role("status")).to_contain_text(f"Paid: {shown} USD.")
    assert f"{desk.shop.refund_status(USER, 'ORD-2001').amount:,.2f}" == shown


def test_a_case_of_the_applications_own_shop_stays_on_the_list_until_that_shop_has_paid(page, serve, scratch):
    desk = waiting(scratch, shop=Till)
    page.goto(serve(scratch) + "approvals")
    follow(page, SUMMARY)
    page.get_by_label("Amount in USD").fill("900")
    page.get_by_label("Your name").fill("Sam")
    press(page, "Approve")
    press(page, "Approve and pay 900.00 USD")
    expect(page.get_by_role("status")).to_contain_text("Nothing has been paid yet.")
    expect(page.get_by_role("listitem")).to_contain_text("approved, not paid yet")
    expect(page.get_by_role("listitem")).to_contain_text("900.00 USD to pay")
    follow(page, SUMMARY)
    expect(region(page, "Decision")).to_contain_text("approved for 900.00 USD")
    expect(page.get_by_role("button")).to_have_count(0)
    assert desk.shop.list_refunds(USER, "ORD-2001") == []
    desk.agent.retry()
    follow(page, "Approvals")
    expect(page.get_by_role("heading", name="Nothing is waiting")).to_be_visible()
    assert desk.paid == [("ORD-2001", "900")]


def test_a_declined_case_and_its_note_show_among_the_next_ones_earlier_decisions(page, serve, scratch):
    desk = waiting(scratch)
    page.goto(serve(scratch) + "approvals")
    follow(page, SUMMARY)
    page.get_by_label("Note for colleagues").fill(MARKUP)
    page.get_by_label("Your name").fill("Sam")
    press(page, "Decline")
    expect(page.get_by_role("status")).to_contain_text("Declined")
    desk.say("I want to talk to a human", thread="h")
    page.reload()
    page.get_by_role("listitem").click()
    for text in ("declined", "by Sam", MARKUP):
        expect(region(page, "Earlier decisions")).to_contain_text(text)
    expect(page.get_by_label("Your name")).to_have_value("Sam")
    assert desk.shop.refund_status(USER, "ORD-2001") is None


def test_a_customer_who_was_handed_over_is_written_to_and_the_case_closed(page, serve, scratch):
    desk = Desk(scratch)
    desk.say("I want to talk to a human", MARKUP)
    page.goto(serve(scratch) + "approvals")
    page.get_by_role("listitem").click()
    expect(region(page, "Conversation")).to_contain_text(MARKUP)
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.get_by_label("Write to the customer").fill("Hello.\nI am looking into it.")
    page.get_by_label("Signed").fill("Sam")
    press(page, "Send")
    expect(page.get_by_role("article").last).to_contain_text("I am looking into it.")
    page.reload()
    [case] = desk.agent.pending()
    assert [(line.by, line.text) for line in case.transcript if line.by] == [("Sam", "Hello.\nI am looking into it.")]
    press(page, "Close the case")
    expect(page.get_by_role("status")).to_contain_text("closed")
    assert desk.agent.pending() == []


def test_a_case_that_a_colleague_decided_meanwhile_says_so(page, serve, scratch):
    desk = waiting(scratch)
    page.goto(serve(scratch) + "approvals")
    follow(page, SUMMARY)
    desk.agent.resolve(desk.agent.pending()[0].case_id, approved=False, by="Kim")
    page.get_by_label("Your name").fill("Sam")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("Kim")
    assert desk.shop.refund_status(USER, "ORD-2001") is None


def open_case(page, address):
    page.goto(address + "approvals")
    page.get_by_role("listitem").click()


@pytest.fixture
def colleague(page):
    """A page in another browser."""
    with page.context.browser.new_context() as context:
        yield context.new_page()


def test_sending_a_message_keeps_the_amount_and_the_note(page, serve, scratch):
    desk = waiting(scratch)
    open_case(page, serve(scratch))
    page.get_by_label("Amount in USD").fill("900")
    page.get_by_label("Note for colleagues").fill("Agreed on 900.")
    page.get_by_label("Write to the customer").fill("We can offer 900.")
    page.get_by_label("Signed").fill("Sam")
    press(page, "Send")
    expect(page.get_by_role("article").last).to_contain_text("We can offer 900.")
    expect(page.get_by_label("Write to the customer")).to_have_value("")
    expect(page.get_by_label("Note for colleagues")).to_have_value("Agreed on 900.")
    press(page, "Approve")
    press(page, "Approve and pay 900.00 USD")
    expect(page.get_by_role("status")).to_contain_text("Paid: 900.00 USD.")
    assert desk.shop.refund_status(USER, "ORD-2001").amount == 900


def test_a_name_is_offered_only_in_the_browser_where_it_was_typed(page, colleague, serve, scratch):
    waiting(scratch)
    address = serve(scratch)
    open_case(page, address)
    page.get_by_label("Write to the customer").fill("Hello.")
    page.get_by_label("Signed").fill("Zoë; 山田")
    press(page, "Send")
    for each, name in [(page, "Zoë; 山田"), (colleague, "")]:
        open_case(each, address)
        expect(each.get_by_label("Your name")).to_have_value(name)


def test_a_case_is_not_closed_over_a_message_that_the_page_never_showed(page, serve, scratch):
    desk = Desk(scratch)
    desk.say("I want to talk to a human")
    open_case(page, serve(scratch))
    desk.say("Wait, there is a second charge")
    page.get_by_label("Your name").fill("Sam")
    press(page, "Close the case")
    expect(page.get_by_role("alert")).to_contain_text("The customer has written again")
    expect(region(page, "Conversation")).to_contain_text("a second charge")
    assert len(desk.agent.pending()) == 1
    press(page, "Close the case")
    expect(page.get_by_role("status")).to_contain_text("closed")


def test_a_message_reaches_the_thread_where_the_customer_now_writes_and_their_answer_comes_back(page, serve, scratch):
    desk = Desk(scratch)
    desk.say("I want to talk to a human")
    desk.say("hello", thread="phone")
    open_case(page, serve(scratch))
    page.get_by_label("Write to the customer").fill("Which card did you use?")
    page.get_by_label("Signed").fill("Sam")
    press(page, "Send")
    expect(page.get_by_role("status")).to_be_visible()
    assert scratch.sessions.load("phone")[-1].text == "Which card did you use?"
    assert desk.say("The green one", thread="phone").text == "Which card did you use?"
    page.reload()
    expect(page.get_by_role("article").last).to_contain_text("The green one")


@pytest.mark.parametrize(("shop", "button"), [(LocalShop, "Decline"), (Till, "Approve")])
def test_the_second_of_two_like_decisions_keeps_its_note(page, serve, scratch, shop, button):
    desk = waiting(scratch, shop=shop)
    open_case(page, serve(scratch))
    Approvals(scratch).resolve(desk.agent.pending()[0].case_id, approved=button == "Approve", by="Kim", note="Mine.")
    page.get_by_label("Note for colleagues").fill("I rang them.")
    page.get_by_label("Your name").fill("Sam")
    press(page, button)
    expect(page.get_by_role("status")).to_contain_text("Your note was added")
    desk.agent.retry()
    desk.say("I want to talk to a human", thread="h")
    assert desk.agent.pending()[0].earlier_decisions[0].note == "Mine.\n\nSam: I rang them."


def test_errors_are_worded_for_staff(page, serve, scratch):
    waiting(scratch)
    open_case(page, serve(scratch))
    for button, error in [("Send", "The message"), ("Approve", "Your name"), ("Decline", "Your name")]:
        press(page, button)
        expect(page.get_by_role("alert")).to_contain_text(f"{error} is missing. Please type it in.")
