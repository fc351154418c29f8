"""What the shop is asked to do, and what each customer is told, when a payment does not go the usual way."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.support import Approvals, LineItem, LocalShop, Refund, SupportAgent
from tests.release.write_fixtures import FIXTURES
from tests.support.desk import USER, Basic, Desk, Till, items
from tests.support.shop.test_money import waiting_case
from tests.support.shop.test_partial_refunds import amounts, is_cancelled, sell


class Forgetful(LocalShop):
    """A provider that forgets its keys, and lists its refunds without them."""

    def __init__(self, memory):
        super().__init__(memory)
        self.refunds, self.keys, self.fault = [], {}, None

    def pay_refund(self, user_id, order_id, amount, *, idempotency_key):
        if self.fault == "request lost":
            raise ConnectionError
        if idempotency_key not in self.keys:
            self.keys[idempotency_key] = self.add(order_id, amount)
        if self.fault == "answer lost":
            raise ConnectionError
        return self.keys[idempotency_key]

    def add(self, order_id, amount):
        name = f"re_{len(self.refunds) + 1}"
        self.refunds.append(Refund(refund_id=name, order_id=order_id, amount=amount, paid_at=datetime.now(UTC)))
        return self.refunds[-1]

    def list_refunds(self, user_id, order_id):
        return list(self.refunds)

    def fail(self, desk, fault, *texts):
        """Then a day passes."""
        self.fault = fault
        assert "could not complete" in desk.say(*texts).text
        self.fault, self.keys = None, {}


@pytest.mark.parametrize(
    "requests", [["Refund ORD-5001"], ["Refund the jacket and the socks"], ["Refund the socks", "Refund the jacket"]]
)
def test_a_refund_that_leaves_nothing_cancels_the_order_first(desk, requests):
    sell(desk)
    seen = []
    desk.shop.before_paying = lambda: seen.append(is_cancelled(desk))
    for request in requests:
        offer, reply = desk.say(request).text, desk.say("yes").text
        assert ["would also cancel it" in offer, "The order is cancelled." in reply] == [request == requests[-1]] * 2
    assert seen == [False] * (len(requests) - 1) + [True]
    assert (sum(amounts(desk)), set(desk.outcomes)) == (210, {"refunded"})


@pytest.mark.parametrize("why", ["shipped", "ships at the last moment", "no way to cancel", "approved in part"])
def test_an_order_that_cannot_or_must_not_be_stopped_is_only_refunded(scratch, why):
    desk = Desk(scratch, basic=why == "no way to cancel")
    desk.sell(amount=5000 if why == "approved in part" else 50, shipped=why == "shipped")
    if why == "ships at the last moment":
        desk.shop.before_cancelling = lambda: desk.sell(amount=50, shipped=True)
    assert "is cancelled" not in desk.say("Refund ORD-2001", "yes").text
    for case in desk.agent.pending():
        desk.agent.resolve(case.case_id, approved=True, by="sam", amount=50)
    assert (amounts(desk), is_cancelled(desk), desk.outcomes) == ([50], False, ["refunded"])


def test_nothing_is_paid_until_the_order_is_cancelled_and_then_it_always_is(quick):
    quick.sell(amount=50)
    quick.shop.before_cancelling = quick.shop.before_paying = lambda: 1 / 0
    quick.say("Refund ORD-2001", "yes")
    del quick.shop.before_cancelling
    assert (list(quick.agent.retry().values()), is_cancelled(quick), quick.paid) == (["unfinished"], True, [])
    assert "is being carried out, so I can't take it back" in quick.say("cancel my refund request").text
    quick.sell(amount=50, cancelled=True, progress=90)
    del quick.shop.before_paying
    assert (list(quick.agent.retry().values()), amounts(quick)) == (["refunded"], [50])
    assert "try again" not in quick.say("Where is my refund?").text


@pytest.mark.parametrize("way", ["retry", "message", "asked again"])
def test_a_payment_that_may_have_been_made_goes_to_a_person(memory, way):
    desk = Desk(memory, shop=Forgetful)
    sell(desk)
    if way == "asked again":
        desk.say("Refund the socks", thread="b")
    desk.shop.fail(desk, "answer lost", "Refund the socks", "yes")
    if way == "retry":
        assert list(desk.agent.retry().values()) == ["waiting"]
        [told] = desk.agent.updates(USER)
    else:
        told = desk.say("yes", thread="t" if way == "message" else "b").text
    [case] = desk.agent.pending()
    assert "may have been paid already" in told
    assert (case.kind, "re_1" in case.summary, "20 USD" in case.summary) == ("human", True, True)
    desk.agent.retry()
    assert [refund.amount for refund in desk.shop.refunds] == [20]


def test_the_lost_answer_to_a_large_part_does_not_cancel_the_rest(scratch):
    desk = Desk(scratch, shop=Forgetful)
    sell(desk)
    desk.shop.fail(desk, "answer lost", "Refund just the jacket", "yes")
    assert (list(desk.agent.retry().values()), is_cancelled(desk)) == (["waiting"], False)


@pytest.mark.parametrize(
    ("request_", "by_hand"), [("Refund ORD-5001", 190), ("Cancel ORD-5001", 190), ("Refund the socks", 210)]
)
def test_a_retry_never_passes_the_total_after_staff_have_refunded_by_hand(scratch, request_, by_hand):
    desk = Desk(scratch, shop=Forgetful)
    sell(desk)
    desk.shop.fail(desk, "request lost", request_, "yes")
    desk.shop.add("ORD-5001", Decimal(by_hand))
    assert list(desk.agent.retry().values()) == ["waiting"]
    assert (len(desk.shop.refunds), f"re_1 ({by_hand} USD)" in desk.agent.pending()[0].summary) == (1, True)


def test_that_doubt_reaches_a_person_who_has_the_thread_already(scratch):
    desk = Desk(scratch, shop=Forgetful)
    sell(desk)
    desk.shop.fail(desk, "answer lost", "Refund the socks", "yes")
    desk.shop.orders = lambda user_id: 1 / 0
    desk.say("I want to talk to a human")
    del desk.shop.orders
    desk.agent.retry()
    assert ["re_1" in case.summary for case in desk.agent.pending()] == [True, False]


def test_a_payment_that_no_refund_can_be_is_sent_again(scratch):
    desk = Desk(scratch, shop=Forgetful)
    sell(desk, jacket=170, socks=20, hat=20)
    desk.say("Refund the hat", "yes")
    desk.shop.fail(desk, "request lost", "Refund the socks", "yes")
    desk.shop.add("ORD-5001", Decimal(5))
    assert list(desk.agent.retry().values()) == ["refunded"]
    assert [refund.amount for refund in desk.shop.refunds] == [20, 5, 20]


@pytest.mark.parametrize("mugs", [1, 4])
@pytest.mark.parametrize("timing", ["together", "inside the shop", "just paid"])
def test_of_two_threads_that_confirm_one_mug_each_hears_what_happened(desk, mugs, timing):
    mug = LineItem(item_id="mug", title="Mug", price=10, quantity=mugs)
    desk.sell("ORD-5001", 10 * mugs + 30, "Kitchen things", items=[mug, *items(teapot=30)])
    other, replies = Desk(desk.memory), []
    desk.say("Refund one mug", thread="a")
    other.say("Refund one mug", thread="b")
    if timing == "together":
        desk.shop.before_paying = other.shop.before_paying = threading.Barrier(2, timeout=60).wait
        with ThreadPoolExecutor() as pool:
            replies += pool.map(lambda each, name: each.say("yes", thread=name).text, [desk, other], "ab")
    else:
        hook = "before_paying" if timing == "inside the shop" else "after_paying"
        setattr(desk.shop, hook, lambda: replies.append(Context().run(other.say, "yes", thread="b").text))
        replies.append(desk.say("yes", thread="a").text)
    paid = 2 if (mugs, timing) == (4, "just paid") else 1
    assert amounts(desk) == [10] * paid
    assert sum(text.startswith("Done: I have refunded 10 USD") for text in replies) == paid
    assert sum("Nothing more was paid" in text or "did not pay" in text for text in replies) == 2 - paid


@pytest.mark.parametrize("shop", [Till, lambda memory: Basic(LocalShop(memory))], ids=["a subclass", "a wrapper"])
def test_the_local_shop_never_pays_a_case_of_the_applications_own(memory, shop):
    Desk(memory).sell()
    agent, staff, local = SupportAgent(memory, shop=shop(memory)), Approvals(memory), SupportAgent(memory)
    for text in ("Refund ORD-2001", "yes"):
        agent.chat(text, user_id=USER, thread_id="t")
    [case] = staff.pending()
    with pytest.raises(TriMemoryError, match="own shop"):
        local.resolve(case.case_id, approved=True, by="sam")
    assert staff.resolve(case.case_id, approved=True, by="sam") == "recorded"
    local.chat("hello", user_id=USER, thread_id="t")
    assert local.retry() == {case.case_id: "unfinished"}
    assert [(each.kind, each.amount) for each in staff.pending()] == [("unpaid", 5000)]
    assert (staff.paid(case.case_id), local.shop.list_refunds(USER, "ORD-2001")) == (None, [])
    assert agent.retry() == {case.case_id: "refunded"}
    assert (staff.pending(), staff.paid(case.case_id)) == ([], 5000)


def test_a_yes_to_one_shop_pays_nothing_in_the_other(quick):
    local = SupportAgent(quick.memory)
    local.chat("Refund ORD-1001", user_id=USER, thread_id="t")
    quick.say("yes")
    assert quick.shop.list_refunds(USER, "ORD-1001") == []


def test_an_approved_case_whose_shop_failed_stays_on_the_list(quick):
    case_id = waiting_case(quick)
    quick.shop.before_paying = lambda: 1 / 0
    assert quick.agent.resolve(case_id, approved=True, by="sam", amount="12,50") == "unfinished"
    assert [(case.kind, case.amount) for case in quick.agent.pending()] == [("unpaid", Decimal("12.50"))]


@pytest.mark.parametrize(("shop", "outcome"), [(LocalShop, "refunded"), (Till, "recorded")])
def test_an_open_case_of_an_earlier_release_belongs_to_the_applications_shop(tmp_path, shop, outcome):
    (path := tmp_path / "memory.db").write_bytes(gzip.decompress((FIXTURES / "0.2.0/memory.db.gz").read_bytes()))
    with TriMemory(path) as memory:
        [case] = Desk(memory, shop=shop).agent.pending()
        assert Approvals(memory).resolve(case.case_id, approved=True, by="sam") == outcome
