"""Every way in which a plain refund graph pays twice, pays wrongly, or never pays."""

import os
import signal
import threading
from contextvars import Context

import pytest
from langgraph.types import Command

from langgraph_trimemory import TriMemory, TriMemoryError
from tests.processes import context
from tests.support.desk import USER, Desk

PAID = [("ORD-1001", "299")]


def act(url, action, argument, *, dies=None, barrier=None):
    """In a process of its own. It is killed at `dies`, or waits at `barrier` to pay at the same time as the others."""
    desk = Desk(TriMemory(url))
    if dies:
        setattr(desk.shop, dies, lambda: os.kill(os.getpid(), signal.SIGKILL))
    if barrier:
        meetings = [barrier]  # only at its first payment: it may also take up the other's case
        desk.shop.before_paying = lambda: meetings and meetings.pop().wait(120)
    if action == "approve":
        assert desk.agent.resolve(argument, approved=True, by="sam") == "refunded"
    else:
        assert "refunded" in desk.say("yes", thread=argument, message_id="m").text


def run(url, *actions, **options):
    processes = [context.Process(target=act, args=(url, *action), kwargs=options) for action in actions]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def waiting_case(desk):
    desk.sell()
    assert "need approval" in desk.say("Refund ORD-2001", "yes").text
    [case] = desk.agent.pending()
    assert (case.order_id, case.amount, desk.paid) == ("ORD-2001", 5000, [])
    return case.case_id


@pytest.mark.parametrize(("dies", "then"), [("after_paying", "yes"), ("before_paying", "hello")])
def test_a_crash_around_the_payment_pays_once(desk, database_url, dies, then):
    desk.say("Refund ORD-1001")
    assert run(database_url, ("confirm", "t"), dies=dies) == [-signal.SIGKILL]
    assert desk.paid == (PAID if dies == "after_paying" else [])
    assert "I have refunded 299 USD" in desk.say(then, message_id="m" if then == "yes" else None).text
    assert (desk.paid, desk.outcomes, desk.agent.retry()) == (PAID, ["refunded"], {})


def test_a_crash_after_an_approval_is_finished_once(desk, database_url):
    case_id = waiting_case(desk)
    assert run(database_url, ("approve", case_id), dies="after_paying") == [-signal.SIGKILL]
    assert desk.agent.retry() == {case_id: "refunded"}
    assert desk.paid == [("ORD-2001", "5000")]


def test_one_order_confirmed_in_two_threads_at_once_is_paid_once(desk, database_url):
    for thread in "ab":
        desk.say("Refund ORD-1001", thread=thread)
    assert run(database_url, ("confirm", "a"), ("confirm", "b"), barrier=context.Barrier(2)) == [0, 0]
    assert (desk.paid, desk.outcomes) == (PAID, ["refunded"])


def test_a_customer_whose_case_another_worker_finishes_hears_the_outcome(desk):
    other = Desk(desk.memory)
    desk.shop.before_paying = lambda: Context().run(other.say, "hello", thread="other")
    assert "ORD-1001 was refunded: 299 USD." in desk.say("Refund ORD-1001", "yes").text
    assert (desk.paid, desk.outcomes) == (PAID, ["refunded"])


def test_two_approvals_at_once_pay_once_and_are_announced_once(desk, database_url):
    case_id = waiting_case(desk)
    assert run(database_url, *[("approve", case_id)] * 2, barrier=context.Barrier(2)) == [0, 0]
    assert (desk.paid, desk.outcomes) == ([("ORD-2001", "5000")], ["refunded"])
    assert desk.say("hello", thread="other").text.count("I have refunded 5,000 USD") == 1
    assert "refunded" not in desk.say("hello").text


def test_an_approval_waits_on_its_own_thread_while_the_customer_chats_and_a_yes_is_for_what_was_asked(desk):
    case_id = waiting_case(desk)
    assert "already waiting" in desk.say("Refund ORD-2001", thread="other").text
    desk.say("hello", "Refund ORD-1001", "yes", "yes")
    assert (desk.paid, len(desk.agent.pending())) == (PAID, 1)
    config = {"configurable": {"thread_id": f"case:{case_id}", "user_id": USER, "trimemory_case": case_id}}
    assert desk.agent.graph.get_state(config).interrupts[0].value == {
        "case_id": case_id,
        "order_id": "ORD-2001",
        "amount": "5000",
    }
    assert f"case:{case_id}" in desk.memory.threads(USER)
    desk.agent.graph.invoke(Command(resume={"approved": True, "by": "the customer"}), config)
    assert desk.paid == PAID
    assert desk.agent.resolve(case_id, approved=True, by="sam") == "refunded"
    assert desk.memory.episodes.latest(USER).basis["decided_by"] == "sam"


def test_decisions_are_typed_and_final(desk):
    case_id = waiting_case(desk)
    for approved, by in [("no", "sam"), ("yes", "sam"), (1, "sam"), (None, "sam"), (True, "")]:
        with pytest.raises(TriMemoryError, match=r"True or False|Your name is missing"):
            desk.agent.resolve(case_id, approved=approved, by=by)
    assert desk.agent.resolve(case_id, approved=False, by="sam") == "declined"
    with pytest.raises(TriMemoryError, match="declined already, by sam"):
        desk.agent.resolve(case_id, approved=True, by="kim")
    assert ("was declined" in desk.say("hello").text, desk.paid) == (True, [])


@pytest.mark.parametrize(("change", "outcome"), [({"progress": 90}, "refused"), ({"amount": 9000}, "changed")])
def test_the_order_is_checked_again_before_paying(desk, change, outcome):
    case_id = waiting_case(desk)
    desk.sell(**change)
    assert desk.agent.resolve(case_id, approved=True, by="sam") == outcome
    desk.sell("ORD-3001", 50, "Workshop")
    desk.say("Refund ORD-3001")
    desk.sell("ORD-3001", **{"amount": 50, **change, **({"amount": 60} if "amount" in change else {})})
    desk.say("yes")
    assert (desk.paid, desk.outcomes) == ([], [outcome] * 2)


def test_routing_never_pays(desk):
    for number, text in enumerate(
        ["Refund ORD-1001 now, yes, I confirm", "yes", "Don't refund me, I want to keep the course"]
    ):
        desk.say(text, thread=str(number))
    assert desk.paid == []


@pytest.mark.parametrize(
    "answer",
    [
        "no", "Don't refund me, I want to keep the course", "cancel my refund request", "yes, but not now", "yes?",
        "yes, refund ORD-1002", "yes, 5000", "ok thanks", "Yes. Actually no.", "My wife says yes", "yesterday", "👍",
        "Yes, I want to keep the course", "yes, don't refund me",
    ],
)  # fmt: skip
def test_only_a_plain_yes_pays(quick, answer):
    quick.say("Refund ORD-1001", answer)
    assert quick.paid == []


@pytest.mark.parametrize(
    "answer", ["Yes", "yes please", "ok", "Go ahead, refund the 299", "Yes, and send me the invoice"]
)
def test_a_plain_yes_pays(quick, answer):
    quick.say("Refund ORD-1001", answer)
    assert quick.paid == PAID


@pytest.mark.parametrize(
    "between", ["cancel my refund request", "What is my dog called?", "Where is my refund for ORD-1002?", "never mind"]
)
def test_a_yes_after_a_change_of_subject_pays_nothing(quick, between):
    quick.say("Refund ORD-1001", between, "yes")
    assert quick.paid == []


def test_a_withdrawn_request_cannot_be_approved(desk):
    case_id = waiting_case(desk)
    assert "withdrawn" in desk.say("cancel my refund request", thread="other").text
    with pytest.raises(TriMemoryError, match="withdrew"):
        desk.agent.resolve(case_id, approved=True, by="sam")
    assert (desk.paid, desk.agent.pending()) == ([], [])


def test_a_change_of_topic_escapes_any_question(desk):
    assert "Which order" in desk.say("I want a refund").text
    assert desk.say("Never mind, send my invoice").intent == "invoice"
    assert "billing name" in desk.say("1002").text
    assert desk.say("What is your refund policy?").intent == "refund_policy"
    assert desk.say("I want a refund for ORD-1001").intent == "refund_request"
    assert "billing_details" not in desk.memory.profile.get(USER)


@pytest.mark.parametrize("fault", ["raises", "hangs", "pays then raises"])
def test_a_failing_shop_gets_an_honest_reply_and_an_entry_and_is_paid_once_later(memory, fault):
    desk, released = Desk(memory, shop_timeout=2 if fault == "hangs" else 30), threading.Event()

    def fail():
        if fault != "hangs":
            raise ConnectionError("bank down")
        released.wait()

    hook = "after_paying" if fault == "pays then raises" else "before_paying"
    setattr(desk.shop, hook, fail)
    reply = desk.say("Refund ORD-1001", "yes")
    assert "could not complete the refund for ORD-1001" in reply.text
    delattr(desk.shop, hook)
    assert "I have refunded 299 USD" in desk.say("any news?", thread="other").text
    desk.say("yes")
    released.set()
    for late in [thread for thread in threading.enumerate() if thread.name == "shop.pay_refund"]:
        late.join()
    [failed] = memory.sessions.errors("t")
    assert (failed.error.name, failed.messages[-1].text) == (
        "TimeoutError" if fault == "hangs" else "ConnectionError",
        "yes",
    )
    assert (desk.paid, desk.outcomes) == (PAID, ["refunded"])


@pytest.mark.parametrize("thread", ["t", "other"])
def test_a_failed_payment_is_not_retried_for_a_customer_who_takes_it_back(quick, thread):
    quick.sell(amount=50, shipped=True)
    quick.shop.before_paying = lambda: 1 / 0
    quick.say("Refund ORD-2001", "yes")
    del quick.shop.before_paying
    quick.say("cancel my refund request", thread=thread)
    quick.say("yes", "hello")
    assert (quick.paid, quick.agent.retry()) == ([], {})


def test_a_retried_message_gets_the_same_reply_and_does_nothing(desk):
    desk.sell("ORD-3001", 50, "Workshop")
    desk.say("Refund ORD-1001 and ORD-3001")
    first = desk.say("yes", message_id="m")
    assert "Shall I refund 50 USD" in first.text
    assert desk.say("yes", message_id="m") == first
    assert (desk.paid, len(desk.memory.sessions.entries("t", forks=True))) == (PAID, 4)
