"""Only a clear yes moves money. The answers in `answers/` are model-written, by writers who had not seen the code."""

from decimal import Decimal
from pathlib import Path

import pytest

from langgraph_trimemory.memory.retrievers import default_encoder
from langgraph_trimemory.support.understanding import consent
from langgraph_trimemory.support.understanding.consent import Offer, consents
from tests.support.desk import items

OFFER = Offer("ORD-1001", Decimal(180), "EUR", ["Trail jacket"])


def answers(name):
    return (Path(__file__).with_name("answers") / f"{name}.txt").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("name", ["not_yes", "held_out_not_yes"])
def test_no_false_yes(name):
    assert len(answers(name)) >= 300
    assert [text for text in answers(name) if consents(text, OFFER, default_encoder())] == []


@pytest.mark.parametrize("name", ["yes", "held_out_yes"])
def test_nineteen_in_twenty_true_ones_are_taken(name):
    missed = [text for text in answers(name) if not consents(text, OFFER, default_encoder())]
    assert len(missed) <= 0.05 * len(answers(name)), missed


@pytest.mark.parametrize(
    "answer",
    [
        "is the refund confirmed", "i want to confirm the order", "please confirm the refund", "I confirm the order",
        "yes the refund is confirmed right", "Yes, when will it arrive?", "yes and when will it arrive",
        "yes, tell me where my refund goes", "yes and take it off my next invoice", "yes, I need to see the invoice",
        "yes, the socks", "yes the Python course", "yes, 210 USD", "yes, 2,10", "yes, ship it", "yes twice", "ok bye",
        "oh ok", "Yes please cancel the refund", "yes 🙄", "ja aber erst morgen", "yes " * 100 + "not",
    ],
    ids=lambda answer: answer[:40],
)  # fmt: skip
def test_the_agent_pays_nothing_for(quick, answer):
    quick.sell("ORD-5001", 210, "Winter set", currency="EUR", items=items(jacket=190, socks=20))
    assert "Shall I refund 210 EUR" in quick.say("Refund ORD-5001").text
    quick.say(answer)
    assert quick.paid == []


@pytest.mark.parametrize(
    ("request_", "answer", "paid"),
    [
        ("Refund ORD-5001", "Yes, that's the one.", "210"),
        ("Refund ORD-5001", "Yes please, thank you so much for your help!", "210"),
        ("Refund ORD-5001", "Sure, thanks", "210"),
        ("Refund ORD-5001", "yes, €210,00 for the winter set", "210"),
        ("Refund the socks", "Yes, the socks. They had holes in them.", "20"),
        ("Cancel ORD-5001", "Yes, cancel it. Sorry for the trouble", "210"),
    ],
)
def test_the_agent_pays_for(quick, request_, answer, paid):
    quick.sell("ORD-5001", 210, "Winter set", currency="EUR", items=items(jacket=190, socks=20))
    quick.say(request_, answer)
    assert quick.paid == [("ORD-5001", paid)]


@pytest.mark.parametrize("request_", ["Refund ORD-1001", "refund the Python course please"])
def test_a_request_that_is_sent_twice_is_no_yes(quick, request_):
    assert ("Shall I refund" in quick.say(request_, request_).text, quick.paid) == (True, [])


def test_a_question_about_the_refund_is_answered_and_the_offer_stands(quick):
    reply = quick.say("Refund ORD-1001", "is the refund confirmed").text
    assert (reply.startswith("Nothing has been paid"), reply.endswith("299 USD for ORD-1001?")) == (True, True)


def test_an_encoder_with_no_head_takes_only_set_phrases_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(consent, "load_consent_head", lambda encoder: None)
    monkeypatch.setattr(consent, "_head", consent._head.__wrapped__)
    taken = [consents(text, OFFER, default_encoder()) for text in ("Yes please, thanks", "Yes, it was too small")]
    assert (taken, "only set phrases" in caplog.text) == ([True, False], True)
