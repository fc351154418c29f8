"""One reading of a request, which each message updates. The messages are model-written."""

import json

import pytest

from langgraph_trimemory import TriMemory
from tests.support.goods import GoodsDesk


@pytest.fixture(scope="module")
def shared():
    """Nothing is confirmed on this desk, so each test needs only a thread of its own."""
    with TriMemory(":memory:") as memory:
        yield GoodsDesk(memory).stock()


@pytest.mark.parametrize(
    ("said", "ending"),
    [
        ("The lamp and the kettle are broken | Refund both of them", "return of Lamp and Kettle in A-100?"),
        ("I want to return the lamp | also the kettle", "return of Lamp and Kettle in A-100?"),
        ("I want to return the lamp | no, the kettle", "return of Kettle in A-100?"),
        ("Return the lamp and the kettle | actually, skip the lamp", "return of Kettle in A-100?"),
        ("Return the lamp | I think I'll keep it after all", "A-100 stays as it is."),
        ("Return A-400: t-shirt; t-shirt", "return of T-shirt (color: blue) and T-shirt (color: red) in A-400?"),
        ("No refund, I only wonder where the bicycle is", "Its delivery date is 2099-01-05."),
        ("Please cancel the order", "Shall I cancel it and refund 450 USD?"),
        ("My son bought a tent without asking. Cancel that order.", "Shall I cancel it and refund 450 USD?"),
        ("Cancel all my orders", "Shall I cancel it and refund 450 USD?"),
        ("Return A-100: lamp; kettle", "return of Lamp and Kettle in A-100?"),
        ("Return the kettle, I think it was in A-200", "return of Kettle in A-100?"),
        ("Return the keyboard that isn't for gaming", "return of Office keyboard in A-400?"),
        ("I'd like to return one pair of socks", "return of Wool socks in A-100?"),
        ("Return the socks | two", "return of 2 × Wool socks in A-100?"),
        ("Return the t-shirt | the red one", "return of T-shirt (color: red) in A-400?"),
        ("Return the lamp and refund my PayPal", "return of Lamp in A-100?"),
        ("I don't like the colour of the lamp, please return it", "return of Lamp in A-100?"),
        ("I was going to return the lamp but I'll keep it. The kettle has to go back.", "return of Kettle in A-100?"),
        ("Don't refund the bike, just tell me where it is", "Its delivery date is 2099-01-05."),
        ("I slipped up in the address for A-200 | try 5 High Street, York", "(Camping) to 5 High Street, York?"),
        ("Return the lamp | Sorry, wrong address on A-200 | 5 High Street, York", "(Camping) to 5 High Street, York?"),
        ("Change the address on A-200 | 東京都千代田区千代田1-1", "to 東京都千代田区千代田1-1?"),
    ],
)
def test_the_customer_is_offered_just_what_they_asked_for(shared, said, ending):
    assert shared.say(*said.split(" | "), thread=said).text.endswith(ending)


@pytest.mark.parametrize(
    ("said", "summary"),
    [
        ("Exchange the blue t-shirt for a green one", "T-shirt (color: blue) in A-400"),
        ("I'd like to send back the kettle and receive a ceramic one", "Kettle in A-100"),
        ("Hoping to return the lamp for a brighter one", "Lamp in A-100"),
        ("Return the lamp | Actually, I'd rather exchange it", "Lamp in A-100"),
        ("Change the boots to size 10 and refund the difference", "Boots in A-200"),
        ("Refund my card for A-200 and take it from my PayPal", "A-200 (Camping)"),
    ],
)
def test_an_exchange_goes_to_a_person_at_once_and_a_yes_pays_nothing(goods, said, summary):
    assert "Shall I" not in goods.say(*said.split(" | ")).text
    goods.say("yes")
    [case] = goods.agent.pending()
    assert (case.summary, case.order_id in summary) == (f"Exchange or change {summary}", True)
    assert (goods.paid, goods.shop.jobs) == ([], [])


def test_an_exchange_holds_up_no_request_for_another_order(goods):
    goods.say("Swap the boots for size 10", "I want to return something", "A-100", "the lamp", "yes")
    assert (goods.agent.return_received("ana", "A-100"), goods.paid) == ("refunded", [("A-100", "40")])


def read_as(intent="refund_request", **fields):
    return json.dumps({"requests": [{"intent": intent, **fields}]})


def test_a_model_fills_in_the_request_and_updates_it(scratch, llm, openai_server):
    goods = GoodsDesk(scratch, model=llm).stock()
    lamp, socks = {"item_id": "lamp"}, {"item_id": "socks", "quantity": 2}
    openai_server.script += [read_as(items=[lamp]), read_as(order="A-100", items=[lamp, socks])]
    assert goods.say("Quiero devolver la lámpara").text.endswith("return of Lamp in A-100?")
    assert goods.say("y también dos pares de calcetines").text.endswith("Lamp and 2 × Wool socks in A-100?")
    assert '"items":{"lamp":1}' in openai_server.requests[-1]["messages"][0]["content"]
    goods.say("sí")
    assert goods.shop.jobs == ["A-100 {'lamp': 1, 'socks': 2}"]


@pytest.mark.parametrize(
    "reading",
    [
        read_as(order="A-100", items=[{"item_id": "tent"}]),
        read_as(order="A-100", items=[{"item_id": "socks", "quantity": 9}]),
        read_as(order="A-100", amount="77"),
        read_as(order="ORD-1001", whole_order=True),
        read_as("address_change", order="A-200", address="1 Invented Street, Nowhere 12345"),
    ],
    ids=["another order's item", "too many", "a sum that nobody said", "another's order", "an invented address"],
)
def test_what_a_model_invents_becomes_a_question(scratch, llm, openai_server, reading):
    goods = GoodsDesk(scratch, model=llm).stock()
    openai_server.script += [reading]
    reply = goods.say("Necesito ayuda con mi pedido").text
    assert ("?" in reply, "Shall I" in reply, "ORD-1001" in reply) == (True, False, False)


def test_a_slip_in_another_orders_address_does_not_correct_a_cancellation(goods):
    reply = goods.say("Cancel A-200", "yes", "Oops, typo in the address of A-100.").text
    assert ("address" in reply, "cancelled" in reply) == (True, False)
