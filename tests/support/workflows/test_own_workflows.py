"""A business's workflows and shop, beside the built-in ones."""

import ast
import json
from decimal import Decimal

import pytest

from langgraph_trimemory.support import SupportAgent, Workflow
from tests import ROOT
from tests.support.desk import USER, Basic, Desk


def ours(case):
    case.say("Ours.")


def test_the_built_in_workflows_use_nothing_private_of_a_case():
    files = [file for file in (ROOT / "langgraph_trimemory/support/workflows").glob("*.py") if file.name != "case.py"]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "case"}
    assert ("hand_over" in used, [name for name in used if name.startswith("_")]) == (True, [])


def test_a_workflow_pays_within_the_total_and_hands_over(scratch):
    def make_amends(case):
        if case.pay_refund(Decimal(200)) is None:
            case.hand_over(f"Amends for {case.order_id} in {case.thread_id}")

    desk = Desk(scratch, workflows=[Workflow("amends", 1, [make_amends], examples=["Make amends for my order"])])
    desk.say("Make amends for ORD-1001", "Make amends for ORD-1001")
    assert ([case.summary for case in desk.agent.pending()], desk.paid) == (
        ["Amends for ORD-1001 in t"],
        [("ORD-1001", "200")],
    )


@pytest.mark.parametrize(
    ("examples", "wins", "loses"),
    [
        (
            ["I want to return this for another size"],
            "I want to return it for a different size",
            "I want to return this for a refund",
        ),
        (["Cancel my lesson", "I can't come on Monday"], "please cancel my next lesson", "please cancel my order"),
        (["Where is my order?"], "Where is my order?", "Where is my refund?"),
    ],
)
def test_the_closer_examples_win(scratch, examples, wins, loses):
    desk = Desk(scratch, workflows=[Workflow("own", 1, [ours], examples=examples)])
    assert (desk.say(wins).intent, desk.say(loses, thread="b").intent == "own") == ("own", False)


@pytest.mark.parametrize("names", [{"name": "human"}, {"name": "desk", "intent": "human"}])
def test_a_workflow_may_have_the_name_or_the_intent_of_a_newer_built_in_one(scratch, names):
    Desk(scratch)
    desk = Desk(scratch, workflows=[Workflow(version=1, steps=[ours], examples=["Get me a person"], **names)])
    assert [desk.say("Get me a person").text, desk.say("I was charged twice", "yes").text] == ["Ours."] * 2
    assert "passed this conversation" in Desk(scratch).say("Get me a person").text


def test_a_shops_own_method_is_not_taken_for_an_optional_one(quick):
    shop, calls = Basic(quick.shop), []
    shop.cancel_order, shop.list_refunds = lambda user_id, order_id: calls.append(order_id), {}
    agent = SupportAgent(quick.memory, shop=shop)
    assert "can't cancel ORD-1001" in agent.chat("Cancel ORD-1001", user_id=USER, thread_id="t").text
    assert calls == []


def test_a_model_sees_the_orders_can_report_a_problem_and_can_only_lower_an_offer(scratch, llm, openai_server):
    desk = Desk(scratch, model=llm)
    desk.sell(user="other", title="Secret course")
    requests = [{"intent": "other_problem"}, {"intent": "refund_request", "order": "1001", "only_part": True}]
    problem, part = (json.dumps({"requests": [each]}) for each in requests)
    openai_server.script += [problem, "Lo siento.", part]
    assert desk.say("El vídeo no carga").text == "Lo siento. Would you like me to pass this to a person?"
    system = openai_server.requests[-1]["messages"][0]["content"]
    assert ("Machine learning course" in system, "Secret" in system) == (True, False)
    assert desk.say("Devuélveme un poco del 1001").text.startswith("What would you like refunded of ORD-1001")
