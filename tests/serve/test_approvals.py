"""The approver's jobs, done in a browser."""

from playwright.sync_api import expect

from tests.serve.browsing import MARKUP, follow, press
from tests.support.desk import USER, Desk

SUMMARY = "Refund 5,000 USD for ORD-2001"


def waiting(memory, request="Refund ORD-2001, the teacher never came"):
    desk = Desk(memory)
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
    for wrong in ("5000.01", "", "12.345"):  # the browser refuses the first two
        page.get_by_label("Amount in USD").fill(wrong)
        press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("decimal places")
    assert desk.paid == []
    expect(page.get_by_label("Note for colleagues")).to_have_value("Half, as a gesture.")
    page.get_by_label("Amount in USD").fill("2500")
    press(page, "Approve")
    expect(page.get_by_role("status")).to_contain_text("The refund was paid.")
    expect(page.get_by_role("heading", name="Nothing is waiting")).to_be_visible()
    assert desk.shop.refund_status(USER, "ORD-2001").amount == 2500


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
