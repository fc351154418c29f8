from datetime import UTC, datetime
from decimal import Decimal

import pytest

from langgraph_trimemory.memory.retrievers import default_encoder
from langgraph_trimemory.support import Order
from langgraph_trimemory.support.understanding import language
from langgraph_trimemory.support.understanding.reader import Reader
from langgraph_trimemory.support.understanding.request import Request
from tests.support.desk import items

SOLD = {"order_id": "ORD-5001", "amount": 210, "currency": "EUR", "purchased_at": datetime(2026, 1, 1, tzinfo=UTC)}
PLAIN = Order(title="Winter jacket", **SOLD)
ITEMIZED = Order(title="Outdoor set", items=items(jacket=150, socks=20, hat=40), **SOLD)


def read(text, order):
    [request] = Reader([order], default_encoder()).update(Request(order_id=order.order_id), text)
    if request.doubt or request.wants_credit:
        return "ask"
    return request.amount or " ".join(sorted(request.items)) or "whole"


@pytest.mark.parametrize(
    "text",
    [
        "I returned the jacket last week. I want my refund of 210", "refund it to my credit card",
        "Refund ORD-5001", "I want a refund for 5001", "refund my order, 210 euros", "just refund it", "100% refund",
        "I paid €210 and want it back", "Please refund the jacket", "refund the full amount to my card",
        "refund me 5000", "I don't want to keep it, refund please", "The zip keeps breaking. I just want my money back",
        "Keep it short. Refund my order", "I don't want a voucher, I want a refund", "bought 3 days ago, refund pls",
        "It's size 42 and I need 44, refund please", "I only wore it once. Refund my purchase", "refund the damn thing",
        "I waited 2 weeks, I want a refund", "I ordered on 12/03/2026 and want a refund", "only refund the jacket",
        "refund the jacket immediately", "refund for damaged product", "Can I get a refund for it", "refund for #5001",
        "I paid 210 for it, refund me", "I paid 3 days ago, refund me", "I won't wait 5 more days, refund me",
    ],
)  # fmt: skip
def test_a_request_for_everything_is_not_questioned(text):
    assert read(text, PLAIN) == "whole"


@pytest.mark.parametrize(
    "text",
    [
        "I'd rather have a credit than a refund", "Part refund please", "refund me for the days I didn't use",
        "I don't need a full refund", "It was 210 but now it's 150. Refund?", "I want money back, not all of it",
        "refund the difference", "store credit instead", "can I get a gift card rather than the money",
        "refund twenty euros", "refund $20", "I'd like some money back", "partial refund pls", "refund the hood only",
        "refund the belt", "refund shipping", "just refund the delivery",
        "I was charged twice, refund the second charge", "refund the VAT",
        "it's 180 now, I want a refund of what I overpaid", "refund but I'm keeping it", "refund two thirds",
        "refund 1.000", "I forgot my discount code, can you refund that", "refund 20 or 30 euros",
        "I want a small refund for the scratch", "refund what I paid for express delivery",
        "refund for the missing button", "can you refund a few euros", "the price went down, refund me",
        "refund belt only", "money back for the gift wrapping", "refund the extra", "I'd like a refund for shipping",
        "could you knock something off and refund it", "refund the tax amount", "refund the second item",
        "refund the remaining 3 sessions", "refund one of them", "refund the delivery charge", "don't refund all of it",
        "refund, but not the whole order", "refund the jacket hood", "refund the broken one",
        "I paid 20 more than my friend did, can I get that back?", "It sells for 150 elsewhere, I want money back",
        "you took more than the website said, refund me", "it went on sale the next day, refund please",
    ],
)  # fmt: skip
def test_any_sign_of_less_leads_to_a_question(text):
    assert read(text, PLAIN) == "ask"


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("refund ½", 105),
        ("50%", 105), ("refund half", 105), ("give me 10 percent back", 21), ("a third back please", 70),
        ("refund 20", 20), ("refund EUR 19.99", "19.99"), ("refund 20€ of ORD-5001", 20),
        ("I want 12,50 back", "12.50"), ("I paid 210 euros, refund 30 euros", 30),
        ("refund the difference, 30 euros", 30), ("20eur refund pls", 20), ("I'd be happy with a 15% refund", "31.50"),
        ("Refund 40 for order 5001", 40), ("refund 50 % of the price", 105),
    ],
)  # fmt: skip
def test_a_sum_or_a_share_is_read(text, amount):
    assert read(text, PLAIN) == Decimal(amount)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("I got the jacket but not the socks, I want my money back", "ask"), ("Only the hat arrived. Refund", "ask"),
        ("I only want the jacket, refund the rest", "ask"), ("yes but only the socks", "socks"),
        ("just the hat", "hat"),
        ("refund the socks and the hat", "hat socks"), ("refund socks, hat", "hat socks"), ("refund the sock", "socks"),
        ("refund the socks, not the hat", "socks"), ("keeping the jacket and the hat, refund the rest", "socks"),
        ("refund all but the jacket", "hat socks"), ("I love the hat but want to return the jacket", "jacket"),
        ("refund the socks (20 euros) out of the 210 euros", "socks"), ("full refund for the hat", "hat"),
        ("refund the socks and keep the jacket", "socks"), ("refund the hat, don't refund the socks", "hat"),
        ("the socks had holes so refund the whole order", "whole"), ("refund the socks, the hat is torn too", "ask"),
        ("The socks had holes. Refund the whole order", "whole"), ("I'm keeping the jacket, refund please", "ask"),
        ("refund the scarf", "ask"), ("refund the shipping for the jacket", "ask"), ("refund 10 euros for the hat", 10),
        ("refund the socks that came with the jacket", "socks"), ("refund socks only jacket is fine", "socks"),
        ("refund the socks from my jacket order", "socks"), ("the hat doesn't fit well, refund it", "hat"),
        ("refund the socks I want to keep the jacket", "socks"), ("refund the socks so I can keep the jacket", "socks"),
    ],
)  # fmt: skip
def test_items_are_told_from_those_that_are_kept(text, meant):
    assert read(text, ITEMIZED) == meant


def test_yes_and_no_in_other_languages():
    for text in "sí|Si, gracias|Oui, s'il vous plaît|Ja bitte|sim|Sì|Да|はい|是的。|네|نعم|हाँ|evet|tak|ใช่".split("|"):
        assert (language.is_yes(text), language.is_no(text)) == (True, False), text
    for text in "no, gracias|Non merci|nein|Não|нет|いいえ|不要|아니요|لا|नहीं|hayır|nie|ไม่ใช่|不是".split("|"):
        assert (language.is_yes(text), language.is_no(text)) == (False, True), text
    for text in "sí, pero solo los calcetines|oui mais non|gracias|¿sí?|да нет|不好|ya no|no sí".split("|"):
        assert not language.is_yes(text), text
