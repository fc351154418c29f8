"""Whole conversations, as customers write them, with no model."""

from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from langgraph_trimemory.support import LineItem, Workflow
from tests.support.desk import Desk, items

CONVERSATIONS = yaml.safe_load(Path(__file__).with_name("conversations.yaml").read_text(encoding="utf-8"))


def log_fault(case):
    case.order()
    case.say(f"I have logged: {case.ask('What is wrong with it?')}")


WARRANTY = Workflow("warranty", 1, [log_fault], examples=["I want to make a warranty claim", "Claim under guarantee"])


def stock(desk):
    sent = {"currency": "EUR", "shipped": True}
    desk.sell("ORD-5001", 210, "Winter set", "ana", items=items(jacket=190, socks=20), **sent)
    tracked = {"tracking": "DHL 4471", "shipped_on": date(2026, 3, 2), "expected_on": date(2099, 1, 5)}
    desk.sell("ORD-6001", 190, "Jacket", "ben", **sent, **tracked)
    desk.sell("ORD-6002", 80, "Running shoes", "ben", currency="EUR")
    desk.sell("ORD-6003", 45, "Kettle", "ben", days=30, **sent)
    desk.sell("ORD-7001", 210, "Jacket and socks", "cy", **sent)
    mugs = LineItem(item_id="mug", title="Mug", price=Decimal("8.50"), quantity=4)
    desk.sell("ORD-8001", 80, "Kitchen things", "dee", currency="GBP", items=[mugs, *items(teapot=30, tray=12)])
    desk.sell("ORD-9001", 300, "Drawing lessons", "eve", progress=90)
    desk.sell("ORD-9002", 2400, "Sofa", "eve", days=40)


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_each_reply_means_what_it_should_and_only_that_money_is_paid(scratch, name):
    expected = CONVERSATIONS[name]
    desk, user = Desk(scratch, basic=expected.get("basic", False), workflows=[WARRANTY]), expected["who"]
    stock(desk)
    for text, *meanings in expected["turns"]:
        reply = desk.say(text, user=user).text
        print(f"> {text}\n{reply}")
        for meaning in meanings:
            if meaning.startswith("!"):
                assert meaning[1:] not in reply
            else:
                assert meaning in reply if meaning else reply == ""
    orders = desk.shop.orders(user)
    refunds = [refund for order in orders for refund in desk.shop.list_refunds(user, order.order_id)]
    assert [refund.amount for refund in refunds] == [Decimal(each) for each in expected.get("paid", [])]
    assert [order.order_id for order in orders if order.cancelled] == expected.get("cancelled", [])
    pending = [(case.kind, case.amount) for case in desk.agent.pending()]
    wanted = [each.partition(" ") for each in expected.get("pending", [])]
    assert pending == [(kind, Decimal(amount) if amount else None) for kind, _, amount in wanted]
    assert scratch.sessions.errors("t") == []
