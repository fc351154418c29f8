"""However requests race or die, an order's refunds never pass its total, and no item is paid twice."""

import signal
from contextvars import Context
from decimal import Decimal

import pytest

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.support import LocalShop
from langgraph_trimemory.support.routing import Routing
from tests.processes import context
from tests.support.desk import USER, Desk, items
from tests.support.shop.test_money import run

KILLED = [-signal.SIGKILL]


def sell(desk, **prices):
    prices = prices or {"jacket": 190, "socks": 20}
    desk.sell("ORD-5001", sum(prices.values()), "Winter set", items=items(**prices))


def amounts(desk):
    return sorted(Decimal(amount) for _, amount in desk.paid)


def is_cancelled(desk):
    return desk.shop.orders(USER)[-1].cancelled


@pytest.mark.parametrize("dies", ["before_paying", "after_paying"])
def test_a_crash_around_a_partial_refund_pays_it_once(desk, database_url, dies):
    sell(desk)
    desk.say("Refund the socks")
    assert run(database_url, ("confirm", "t"), dies=dies) == KILLED
    assert list(desk.agent.retry().values()) == ["refunded"]
    assert "already refunded Socks" in desk.say("Refund the socks", thread="b").text
    desk.say("Refund the whole order", "yes", thread="b")
    assert (amounts(desk), desk.outcomes) == ([20, 190], ["refunded"] * 2)


@pytest.mark.parametrize("dies", ["before_cancelling", "after_cancelling", "after_paying"])
def test_a_crash_in_a_cancellation_ends_cancelled_and_refunded_once(desk, database_url, dies):
    sell(desk)
    desk.say("Cancel ORD-5001")
    assert run(database_url, ("confirm", "t"), dies=dies) == KILLED
    assert "can't take it back" in desk.say("I don't want a refund after all", thread="b").text
    assert list(desk.agent.retry().values()) == ["cancelled"]
    assert (amounts(desk), is_cancelled(desk), desk.outcomes) == ([210], True, ["cancelled"])


@pytest.mark.parametrize(
    ("requests", "paid"),
    [
        (["Refund the socks", "Refund the jacket"], [20, 190]),
        (["Refund the socks", "Refund the socks"], [20]),
        (["Cancel ORD-5001", "Refund ORD-5001"], [210]),
    ],
)
def test_two_processes_that_reach_the_shop_together(desk, database_url, requests, paid):
    sell(desk)
    for thread, request in zip("ab", requests, strict=True):
        desk.say(request, thread=thread)
    assert run(database_url, ("confirm", "a"), ("confirm", "b"), barrier=context.Barrier(2)) == [0, 0]
    assert amounts(desk) == paid


@pytest.mark.parametrize(
    ("first", "second", "paid"),
    [
        ("Refund the socks", "Refund ORD-5001", [20]),
        ("Refund ORD-5001", "Refund the socks", [210]),
        ("Refund the socks and the hat", "Refund the hat and the jacket", [60]),
        ("Refund the socks", "Cancel ORD-5001", [20]),
    ],
)
def test_a_second_request_that_overtakes_the_first_cannot_pass_the_total(quick, monkeypatch, first, second, paid):
    """The second worker goes to pay while the first is inside the shop, as if both had begun at one moment."""
    monkeypatch.setattr(Routing, "_unfinished", lambda *_: [])
    sell(quick, jacket=150, socks=20, hat=40)
    other = Desk(quick.memory)
    other.say(second, thread="b")
    quick.shop.before_paying = lambda: Context().run(other.say, "yes", thread="b")
    quick.say(first, "yes")
    assert amounts(quick) == paid


def test_a_payment_that_may_still_arrive_keeps_its_share_and_its_key(quick):
    sell(quick)
    keys = []
    pay = quick.shop.pay_refund
    quick.shop.pay_refund = lambda *_, idempotency_key: [keys.append(idempotency_key), 1 / 0]
    quick.say("Refund the socks", "yes", "cancel my refund request")
    quick.shop.pay_refund = pay
    assert "Another refund for ORD-5001 came first" in quick.say("Refund the whole order", "yes").text
    quick.say("Refund the socks", "yes")
    assert [refund.idempotency_key for refund in quick.shop.list_refunds(USER, "ORD-5001")] == keys


def test_a_large_refund_cannot_be_had_in_small_pieces(quick):
    sell(quick, sofa=900, table=800, lamp=700)
    quick.say("Refund the lamp", thread="b")
    quick.say("Refund the sofa", "yes", "Refund the table", "yes")
    assert (amounts(quick), [case.amount for case in quick.agent.pending()]) == ([900], [800])
    quick.say("yes", thread="b")
    assert amounts(quick) == [900]


def test_an_item_needs_a_person_after_a_refund_from_elsewhere_or_with_a_discount(quick):
    sell(quick)
    LocalShop(quick.memory).pay_refund(USER, "ORD-5001", Decimal(20), idempotency_key="back office")
    quick.sell("ORD-5002", 50, "Tea set", items=items(teapot=40, tray=20))
    quick.say("Refund the socks", "yes", "Refund the tray", "yes")
    assert (quick.paid, [case.amount for case in quick.agent.pending()]) == ([], [20, 20])


def test_an_order_that_ships_before_the_yes_is_not_refunded(quick):
    quick.sell(amount=50)
    quick.say("Cancel ORD-2001")
    quick.sell(amount=50, shipped=True)
    assert "shipped before it could be cancelled" in quick.say("yes").text
    assert (quick.paid, is_cancelled(quick)) == ([], False)


def test_the_local_shop_refuses_to_pass_the_total(desk):
    sell(desk)
    shop = LocalShop(desk.memory)
    first = shop.pay_refund(USER, "ORD-5001", Decimal(200), idempotency_key="a")
    assert shop.pay_refund(USER, "ORD-5001", Decimal(200), idempotency_key="a") == first
    with pytest.raises(TriMemoryError, match="less its refunds"):
        shop.pay_refund(USER, "ORD-5001", Decimal(11), idempotency_key="b")


def test_each_refund_has_a_credit_note_and_a_corrected_invoice_cancels_the_old_one(desk):
    sell(desk)
    desk.say("Refund the socks", "yes", "Refund the jacket", "yes", "Invoice for ORD-5001")
    invoice, socks, jacket = desk.say("Example Ltd, 1 Sample Street").documents
    assert ("<td>Socks</td>" in invoice.content, "-20 USD" in socks.content, "-190 USD" in jacket.content) == (
        True,
    ) * 3
    credit, corrected, *_ = desk.say("The invoice has the wrong name. Make it out to Other Ltd", "yes").documents
    assert all(part in credit.content for part in ("Credits invoice INV-000001", "Example Ltd", "-210 USD"))
    assert all(
        part in corrected.content for part in ("INV-000002", "Other Ltd\n1 Sample", "Replaces invoice INV-000001")
    )
    assert desk.say("Send the invoice for ORD-5001 again", thread="b").documents[0] == corrected
