"""What "I want my money back" means in each state of an order, and the guarantees of returns and changes of address."""

import os
import signal
from decimal import Decimal

import pytest

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.support import Approvals
from tests.processes import context
from tests.support.desk import Desk
from tests.support.goods import ANA, GoodsDesk, days_ago

LAMP = "A-100 {'lamp': 1}"
ADDRESS = "77 Park Lane, Austin, TX 78701"


def amend(memory, **rules):
    fields = {"title": "Refunds", "content": "New terms.", "status": "approved", "authority": "Management"}
    memory.policies.add(
        [{"doc_id": "R-2", "effective_date": "2021-01-01", "amends": "REFUND-POLICY", "rules": rules, **fields}]
    )


def test_money_back_depends_on_the_state_of_the_order(goods):
    assert "A-200 is cancelled" in goods.say("I want my money back for A-200", "yes").text
    on_its_way = goods.say("I want my money back for the bicycle").text
    assert ("2099-01-05" in on_its_way, "start a return" in on_its_way, "Shall I" in on_its_way) == (True, True, False)
    assert "Use the label R-77." in goods.say("I want my money back for the lamp", "yes").text
    assert (goods.shop.jobs, goods.paid) == ([LAMP], [("A-200", "450")])


def test_a_shop_that_takes_no_returns_refunds_a_delivered_order_at_once(scratch):
    desk = Desk(scratch, basic=True)
    desk.sell(amount=50, user=ANA, delivered_on=days_ago(1))
    desk.say("I want to return it", "yes", user=ANA)
    assert desk.paid == [("ORD-2001", "50")]


def test_the_time_limit_runs_from_delivery_and_can_be_lifted(goods):
    refusal = goods.say("Return the espresso machine").text
    assert "it was delivered 8 days ago (the limit is 7 days)" in refusal
    assert not any(words in refusal for words in ("POLICY", "%", "course"))
    amend(goods.memory, refund_days="never")
    assert goods.say("Return the espresso machine", thread="b").text.endswith("return of A-500 (Espresso machine)?")
    assert "no time limit" in goods.say("why?", thread="b").text


def test_a_return_is_paid_once_when_it_has_arrived(memory):
    goods = GoodsDesk(memory).stock()
    with pytest.raises(TriMemoryError, match="no open return"):
        goods.agent.return_received(ANA, "A-100")
    for thread in "ab":
        goods.say("I want to return the lamp", thread=thread)
    goods.say("yes", thread="a")
    assert "have not started this one" in goods.say("yes", thread="b").text
    for thread, text in enumerate(["Any news on my return?", "I want my money back", "Return the lamp"]):
        assert "Lamp in A-100 is open" in goods.say(text, thread=str(thread)).text
    with pytest.raises(TriMemoryError, match="no open return"):
        goods.agent.return_received("ben", "A-100")
    assert (goods.shop.jobs, goods.paid, goods.agent.retry()) == ([LAMP], [], {})
    assert [goods.agent.return_received(ANA, "A-100") for _ in "12"] == ["refunded"] * 2
    assert goods.paid == [("A-100", "40")]
    assert "I have refunded 40 USD" in goods.agent.updates(ANA)[0]
    assert "59 USD" in goods.say("Return everything from A-100", thread="c").text


def test_a_large_return_waits_for_approval_once_it_has_arrived(goods):
    amend(goods.memory, approval_above=30)
    goods.say("Return the lamp", "yes")
    assert (goods.agent.pending(), goods.agent.return_received(ANA, "A-100"), goods.paid) == ([], "waiting", [])
    [case] = goods.agent.pending()
    assert goods.agent.resolve(case.case_id, approved=True, by="sam", amount="25") == "refunded"
    assert (goods.agent.return_received(ANA, "A-100"), goods.paid) == ("refunded", [("A-100", "25")])


def test_a_return_that_was_declined_or_called_off_pays_nothing(goods):
    goods.say("Return the lamp", "no")
    assert goods.shop.jobs == []
    assert "called off" in goods.say("Return the lamp", "yes", "Please cancel the return").text
    with pytest.raises(TriMemoryError, match="no open return"):
        goods.agent.return_received(ANA, "A-100")


def killed(url, dies):
    goods = GoodsDesk(TriMemory(url))
    setattr(goods.shop, dies, lambda: os.kill(os.getpid(), signal.SIGKILL))
    if dies == "after_paying":
        goods.agent.return_received(ANA, "A-100")
    else:
        goods.say("yes")


def test_a_crash_at_each_call_to_the_shop_does_it_once(tmp_path):
    url = str(tmp_path / "a.db")

    def crash(dies):
        process = context.Process(target=killed, args=(url, dies))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        return list(goods.agent.retry().values())

    with TriMemory(url) as memory:
        goods = GoodsDesk(memory).stock()
        goods.say("Return the lamp")
        assert (crash("after_acting"), crash("after_paying")) == (["returning"], ["refunded"])
        goods.say(f"Send the tent to {ADDRESS}")
        assert crash("after_acting") == ["changed_address"]
        assert (goods.shop.jobs, goods.paid) == ([LAMP, f"A-200 {ADDRESS}"], [("A-100", "40")])


def test_an_address_is_changed_only_as_confirmed_and_only_before_shipping(goods):
    assert "no longer change its address" in goods.say(f"Send the bicycle to {ADDRESS}", thread="b").text
    asked = goods.say("I gave the wrong delivery address", "12 Rue Haute, 75002 Paris", f"no, {ADDRESS}").text
    assert (asked, goods.shop.jobs) == (f"Shall I send A-200 (Camping) to {ADDRESS}?", [])
    goods.say("yes", "yes")
    assert goods.shop.jobs == [f"A-200 {ADDRESS}"]
    goods.say("Send A-200 to 5 High Street, York YO1 7HH")
    goods.sell("A-200", 450, "Camping", ANA, shipped=True, shipping_address=ADDRESS)
    assert ("has shipped" in goods.say("yes").text, len(goods.shop.jobs)) == (True, 1)


def test_a_retried_change_of_address_never_undoes_a_later_one(goods):
    change = goods.shop.change_address
    goods.shop.change_address = lambda user, order, address, *, idempotency_key: (
        change(user, order, address, idempotency_key=idempotency_key) if address == ADDRESS else 1 / 0
    )
    assert "can't confirm that the address" in goods.say("Send A-200 to 5 High Street, York YO1 7HH", "yes").text
    goods.say(f"Send A-200 to {ADDRESS}", "yes", thread="b")
    goods.shop.change_address = change
    assert (goods.agent.retry(), goods.shop.jobs) == ({}, [f"A-200 {ADDRESS}"])


def test_a_pending_refund_is_called_so_and_a_failed_one_goes_to_a_person(goods):
    goods.shop.status = "pending"
    assert "It is pending" in goods.say("Cancel A-200", "yes").text
    assert "It is pending" in goods.say("Where is my refund?").text
    goods.shop.status = "failed"
    assert "has failed" in goods.say("Where is my refund?").text
    goods.say("Return the lamp", "yes", thread="b")
    assert goods.agent.return_received(ANA, "A-100") == "waiting"
    assert [(case.kind, case.order_id) for case in goods.agent.pending()] == [("human", "A-200"), ("human", "A-100")]


@pytest.mark.parametrize(("currency", "half"), [("CLP", "500 CLP"), ("USD", "500.50 USD"), ("KWD", "500.50 KWD")])
def test_a_share_is_in_the_currencys_own_unit(quick, currency, half):
    quick.sell(amount=1001, currency=currency, user=ANA)
    assert f"a refund of {half} for" in quick.say("Refund half of it", user=ANA).text
    assert f"a refund of {half} for" in quick.say("Refund 500.50", user=ANA, thread="b").text
    assert "Shall I" not in quick.say("I'd be happy with 50% off, refunded", user=ANA, thread="c").text


def test_after_a_person_has_handled_an_order_its_payment_goes_to_a_person_with_that_history(goods):
    staff = Approvals(goods.memory)
    goods.say("I want to talk to someone about the lamp")
    [case] = staff.pending()
    staff.write(case.case_id, "We will give you 15 USD back.", by="sam")
    staff.close(case.case_id, by="sam", note="Promised 15.")
    assert "pass this to a person?" in goods.say("Where is the refund that I was promised?", thread="a").text
    goods.say("Refund the whole order as discussed", "yes", thread="b")
    [case] = staff.pending()
    [earlier] = case.earlier_decisions
    assert (case.order_id, goods.paid, goods.shop.jobs) == ("A-100", [], [])
    assert (earlier.note, earlier.messages[0].text) == ("Promised 15.", "We will give you 15 USD back.")
    goods.agent.resolve(case.case_id, approved=True, by="kim", amount=Decimal(15))
    goods.say("Cancel A-200", "yes", thread="b")
    assert goods.paid == [("A-100", "15"), ("A-200", "450")]


def test_a_refund_as_agreed_with_a_person_goes_back_to_one_with_no_question(goods):
    goods.say("I want to talk to someone about the tent")
    goods.agent.close(goods.agent.pending()[0].case_id, by="sam", note="Promised 200.")
    goods.say("Refund it as discussed", thread="b")
    [case] = goods.agent.pending()
    assert (case.order_id, case.earlier_decisions[0].note, goods.paid) == ("A-200", "Promised 200.", [])
