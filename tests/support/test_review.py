"""What an approver sees and can do, and a conversation in a person's hands."""

from decimal import Decimal

import pytest

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.support import Approvals, LocalShop, SupportAgent, Workflow
from tests.databases import dump
from tests.support.desk import USER, Desk, items
from tests.support.shop.test_money import waiting_case


def test_a_declined_request_is_not_queued_again_and_a_changed_one_shows_what_was_decided(desk):
    desk.sell(items=items(lessons=4900, book=100))
    desk.say("Refund ORD-2001, the teacher never came", thread="b")
    desk.agent.resolve(
        desk.say("Refund ORD-2001", "yes") and desk.agent.pending()[0].case_id,
        approved=False,
        by="sam",
        note="attended daily",
    )
    for reply in (desk.say("yes", thread="b"), desk.say("Refund ORD-2001")):
        assert "already declined" in reply.text
    assert desk.agent.pending() == []

    desk.say("Refund only the book, it is the wrong edition", "yes")
    [case] = Approvals(desk.memory).pending()
    assert (case.kind, case.amount, case.reason) == ("approval", 100, "Refund only the book, it is the wrong edition")
    assert [(each.outcome, each.by, each.note) for each in case.earlier_decisions] == [
        ("declined", "sam", "attended daily")
    ]
    assert [(line.role, line.text) for line in case.transcript][-2] == ("customer", "yes")
    assert "attended" not in str([desk.memory.sessions.load("t"), desk.memory.episodes.search(USER, None)])
    assert "attended" not in str(list(desk.memory.checkpointer.list(None)))
    assert desk.paid == []


def test_a_smaller_amount_is_paid_and_final(desk):
    case_id = waiting_case(desk)
    for amount in (5001, 0, -5, 1.5, True, "lots", "1,000", "1.200", "0.001", Decimal("NaN")):
        with pytest.raises(TriMemoryError, match=r"amount|cannot be approved"):
            desk.agent.resolve(case_id, approved=True, by="sam", amount=amount)
    assert [desk.agent.resolve(case_id, approved=True, by="sam", amount="800") for _ in "12"] == ["refunded"] * 2
    with pytest.raises(TriMemoryError, match="approved already, by sam, for 800"):
        desk.agent.resolve(case_id, approved=True, by="kim")
    assert "approved in part, and I have refunded 800 USD" in desk.say("hello").text
    assert desk.paid == [("ORD-2001", "800")]


def test_less_cannot_be_approved_where_all_would_be_paid(scratch):
    desk = Desk(scratch, basic=True)
    case_id = waiting_case(desk)
    with pytest.raises(TriMemoryError, match="cannot pay a part"):
        Approvals(scratch).resolve(case_id, approved=True, by="sam", amount=100)
    assert ([case.can_reduce for case in desk.agent.pending()], desk.paid) == ([False], [])


def test_a_cancellation_happens_only_once_it_is_approved(scratch):
    quick = Desk(scratch, shop=LocalShop)
    quick.sell()
    quick.say("Cancel ORD-2001", "yes")
    assert not quick.shop.orders(USER)[-1].cancelled
    assert Approvals(quick.memory).resolve(quick.agent.pending()[0].case_id, approved=True, by="sam") == "cancelled"
    assert "refunded 5,000 USD" in quick.say("hello").text


def test_a_person_takes_over_one_thread_writes_and_gives_it_back(desk):
    staff = Approvals(desk.memory)
    desk.say("I was charged twice for ORD-1001", "yes")
    assert desk.say("Refund ORD-1001", "yes").text == ""
    assert desk.say("hello", thread="other").text.startswith("Hello.")
    [case] = staff.pending()
    assert (case.kind, case.order_id, case.reason) == ("human", "ORD-1001", "I was charged twice for ORD-1001")

    staff.write(case.case_id, "I can see both charges.", by="sam")
    assert desk.memory.sessions.load("t")[-1].text == "I can see both charges."
    assert [desk.say("Great", message_id="m").text for _ in "12"] == ["I can see both charges."] * 2
    staff.write(case.case_id, "One is reversed.", by="sam")
    assert (desk.agent.updates(USER), desk.say("Thanks").text) == (["One is reversed."], "")
    lines = [(line.by or line.role, line.text) for line in staff.pending()[0].transcript]
    assert lines[-4:] == [
        ("sam", "I can see both charges."),
        ("customer", "Great"),
        ("sam", "One is reversed."),
        ("customer", "Thanks"),
    ]

    assert [staff.close(case.case_id, by="sam") for _ in "12"] == ["closed"] * 2
    with pytest.raises(TriMemoryError, match="no longer pending"):
        staff.write(case.case_id, "One more thing", by="sam")
    assert "Shall I ask for a refund" in desk.say("Refund ORD-1001").text
    assert (desk.paid, desk.outcomes) == ([], ["closed"])
    assert all(entry.live for entry in desk.memory.sessions.entries("t", forks=True))


def test_an_approval_cannot_be_closed_and_a_verdict_on_a_conversation_pays_nothing(quick):
    with pytest.raises(TriMemoryError, match="Approve or decline it"):
        quick.agent.close(waiting_case(quick), by="sam")
    quick.say("get me a human")
    assert quick.agent.resolve(quick.agent.pending()[1].case_id, approved=True, by="sam") == "closed"
    assert (quick.paid, len(quick.agent.pending())) == ([], 1)


def test_a_person_can_be_reached_while_the_shop_is_down(quick):
    quick.shop.orders = lambda user_id: 1 / 0
    assert "ask me for a person" in quick.say("Refund ORD-1001").text
    assert "passed this conversation" in quick.say("let me speak to a person").text


def test_a_workflow_of_ones_own_does_not_queue_a_declined_request_again(scratch):
    def ask_manager(case):
        case.say("Granted." if case.approval("A discount").approved else "Not granted.")

    desk = Desk(scratch, workflows=[Workflow("discount", 1, [ask_manager], examples=["Can I have a discount?"])])
    desk.say("Can I have a discount?")
    desk.agent.resolve(desk.agent.pending()[0].case_id, approved=False, by="sam")
    assert (desk.say("hello", "Can I have a discount?").text, desk.agent.pending()) == ("Not granted.", [])
    desk.say("Can I have a discount? I am a student")
    assert len(desk.agent.pending()) == 1


def test_an_encrypting_serializer_covers_cases(database_url, encrypting):
    with TriMemory(database_url, serde=encrypting) as memory:
        desk = Desk(memory)
        desk.sell()
        desk.say("Refund ORD-2001, zanzibar", "yes")
        [case] = desk.agent.pending()
        desk.agent.write(case.case_id, "Why zanzibar?", by="sam")
        desk.agent.resolve(case.case_id, approved=False, by="sam", note="zanzibar is no reason")
        assert "zanzibar" not in dump(memory).lower()
        assert SupportAgent(memory).updates(USER)[0] == "Why zanzibar?"
