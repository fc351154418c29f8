"""The refund workflow. Every figure in it comes from the order, the policy in force, or a person's decision."""

from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from typing import NoReturn

from langgraph_trimemory.support.payments import Balance, whole_order_key
from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding import language
from langgraph_trimemory.support.understanding.classifier import phrases
from langgraph_trimemory.support.wording import day, listing, money
from langgraph_trimemory.support.workflows import paying
from langgraph_trimemory.support.workflows.case import Case
from langgraph_trimemory.support.workflows.claims import asks_for_whole, read_claim
from langgraph_trimemory.support.workflows.eligibility import check_eligibility
from langgraph_trimemory.support.workflows.orders import wait_for_delivery
from langgraph_trimemory.support.workflows.paying import offered, offered_sum
from langgraph_trimemory.support.workflows.terms import Terms
from langgraph_trimemory.support.workflows.workflow import Workflow


def read_order(case: Case) -> None:
    order, balance = case.order(), case.balance()
    paying.stop_if_failed(case, order, balance.failed)
    if balance.refunds and not (balance.left and case.shop.can_refund_in_part):
        paid = [f"{money(refund.amount, order.currency)} on {day(refund.paid_at)}" for refund in balance.refunds]
        case.say(f"{order.order_id} was already refunded: {listing(paid)}.")
        if any(refund.status == "pending" for refund in balance.refunds):
            case.say(paying.PENDING)
        if balance.left:
            case.offer_person()
        case.stop()
    paying.stop_if_with_person(case)
    paying.stop_if_waiting(case)
    _hand_over_if_agreed(case, order)
    if case.shop.delivers(order) and not order.cancelled:
        _go_by_delivery(case, order, balance)
    elif _can_be_stopped(case, order) and language.asks_to_cancel(case.text) and asks_for_whole(case, order):
        case.switch_to("order_cancel")


def read_policy(case: Case) -> None:
    case.data["terms"] = case.terms().model_dump(mode="json")


def decide(case: Case) -> None:
    order, terms = case.order(), Terms.model_validate(case.data["terms"])
    verdict = check_eligibility(case, order, terms, datetime.now(UTC))
    balance = case.balance()
    claim = read_claim(case, order, balance)
    needs_person = claim.needs_person or (paying.HANDLED if case.was_with_person() else None)
    if needs_person is None and case.shop.delivers(order) and not order.cancelled:
        case.switch_to("return" if order.delivered_on else "order_cancel")  # the answer was goods, and not a sum
    case.data |= {"amount": str(claim.amount), "currency": order.currency, "total": str(order.amount)}
    case.data |= {"what": claim.what, "items": dict(claim.items), "needs_person": needs_person}
    case.data["reasons"] = verdict.reasons
    paying.stop_if_declined(case)
    if needs_person:
        case.say(f"{needs_person}.")
        return
    is_stopped = _can_be_stopped(case, order) and _leaves_nothing(case, balance)
    warning = f" {order.order_id} has not shipped, so I would also cancel it." if is_stopped else ""
    what = f"{order.order_id} ({order.title}) in full" if claim.what == order.order_id else claim.what
    case.say(f"I can refund {what}. The money would go back to {terms.refund_method}.{warning}", warning.strip())


def confirm(case: Case) -> None:
    action = "ask for a refund of" if case.data.get("needs_person") else "refund"
    if not case.confirm(f"Shall I {action} {offered(case)}?", amount=Decimal(case.data["amount"])):
        case.say(
            f"All right, I will not refund {case.order_id}. Nothing has been paid.",
            f"{case.order_id} stays as it is. Nothing was paid.",
        )
        case.finish("withdrawn", f"You chose not to go ahead with the refund of {case.order_id}.")
    case.data.setdefault("confirmed_at", datetime.now(UTC).isoformat())


def approve(case: Case) -> None:
    paying.seek_approval(case, "Refund", can_reduce=case.shop.can_refund_in_part)


def pay(case: Case) -> None:
    """The order and the policy are checked again: either may have changed since the customer said yes."""
    order, balance, amount = case.order(), case.balance(), Decimal(case.data["amount"])
    is_paid = balance.own is not None or any(refund.amount == amount == order.amount for refund in balance.refunds)
    # Once the case has cancelled the order it must pay, or the customer would have neither the goods nor the money.
    if not is_paid and not (balance.is_reserved and order.cancelled):
        terms = case.terms()
        confirmed_at = datetime.fromisoformat(case.data["confirmed_at"])
        case.data["terms"] = terms.model_dump(mode="json")
        case.data["basis"] = check_eligibility(case, order, terms, confirmed_at).basis
        paying.stop_if_changed(case, order)
        if amount != order.amount and not case.shop.can_refund_in_part:
            case.say(f"A refund of {offered(case)} was approved, but I can only pay back a whole order.")
            case.hand_over(f"Pay {offered(case)} yourself: the shop cannot refund a part")
    ceiling = Decimal(case.data["ceiling"]) if "ceiling" in case.data else None
    is_last = _leaves_nothing(case, balance)
    refund = case.pay_refund(amount, items=case.data.get("items"), ceiling=ceiling, cancel_first=is_last)
    if refund is None:
        _give_way(case)
    case.data["is_pending"] = refund.status == "pending"
    case.data["key"] = refund.idempotency_key
    case.data["is_cancelled"] = is_last and not order.shipped and case.order().cancelled


def explain(case: Case) -> None:
    terms, decision = Terms.model_validate(case.data["terms"]), case.decision
    opening = "Your request was approved, and " if decision else "Done: "
    if "asked_for" in case.data:
        opening = f"Your request for {money(case.data['asked_for'], case.data['currency'])} was approved in part, and "
    ending = " The order is cancelled." if case.data.get("is_cancelled") else ""
    is_pending = case.data.get("is_pending", False)
    if is_pending:
        case.say(f"{opening}I have sent the refund of {offered(case)}. {paying.PENDING}{ending}")
    else:
        short = f"{'Approved and refunded' if decision else 'Refunded'} {offered(case)}. It arrives {terms.arrival}."
        news = f"{opening}I have refunded {offered(case)} to {terms.refund_method}. It should arrive {terms.arrival}."
        case.say(news + ending, short + ending)
    basis = {"order_id": case.order_id, **case.data.get("basis", {})}
    if decision:
        basis["decided_by"] = decision.by
    if case.data.get("items"):
        basis["items"] = case.data["items"]
    is_whole = case.data.get("what", case.order_id) == case.order_id
    summary = f"{case.order_id} was refunded: {offered_sum(case)}." if is_whole else f"I refunded {offered(case)}."
    # Two workers may both get here for one payment, so the episode is named after the payment.
    key = case.data.get("key") or whole_order_key(str(case.order_id))
    if is_pending:
        case.finish("refund_pending", f"I sent the refund of {offered(case)}. It was pending.", basis, task_id=key)
    case.finish("refunded", summary, basis, task_id=key)


REFUND = Workflow(
    "refund",
    1,
    [read_order, read_policy, decide, confirm, approve, pay, explain],
    examples=phrases("refund_request"),
    description="ask for a refund",
    intent="refund_request",
)


def _hand_over_if_agreed(case: Case, order: Order) -> None:
    """Leave "refund it as discussed" to a person. What they agreed to is in their history, and not in the request."""
    request = case.request()
    is_specific = request.items or request.amount is not None or request.is_whole or request.sends_back
    if not is_specific and len(order.items) > 1 and case.was_with_person():
        case.say(f"A person has dealt with {order.order_id} before, and will settle this refund too.")
        case.hand_over(f"The customer asks for a refund on {order.order_id}, which a person has handled before")


def _go_by_delivery(case: Case, order: Order, balance: Balance) -> None:
    """Send a request for goods where their state calls for. Only a sum, with the goods kept, is refunded here."""
    request = case.request()
    is_only_for_money = not (request.sends_back or language.asks_to_cancel(case.text))
    if is_only_for_money and case.was_with_person():  # who may have agreed to a sum, with the goods kept
        return
    if order.shipped and not order.delivered_on:
        wait_for_delivery(case, order)
    if order.delivered_on and language.says_not_received(case.text):
        case.say(f"Our records say that {order.order_id} was delivered on {day(order.delivered_on)}.")
        case.hand_over(f"The customer wants a refund for goods of {order.order_id} that they have not received")
    is_for_a_sum = request.amount is not None and request.amount < balance.left
    if is_for_a_sum or (request.doubt == "part" and not request.sends_back and not request.items):
        return
    case.switch_to("return" if order.delivered_on else "order_cancel")


def _can_be_stopped(case: Case, order: Order) -> bool:
    return case.shop.can_cancel and not (order.shipped or order.cancelled)


def _leaves_nothing(case: Case, balance: Balance) -> bool:
    """Return whether the offer is for all the money that is left of the order, or in full for all its items."""
    if balance.own:  # the balance counts this refund already
        return not balance.left
    items: Counter[str] = Counter(case.data.get("items"))
    takes_all_items = bool(items) and items >= Counter(balance.items_left) and "asked_for" not in case.data
    return takes_all_items or Decimal(case.data["amount"]) >= balance.left


def _give_way(case: Case) -> NoReturn:
    """End a case that has paid nothing, because another refund of the order came first."""
    if case.balance().own:
        case.say(
            f"You asked for this twice, and {offered(case)} was refunded once, for your other request. "
            "Nothing more was paid. If you meant a further refund, please ask again."
        )
        case.stop()
    summary = f"Another refund for {case.order_id} came first, so I did not pay {offered_sum(case)}."
    case.say(f"{summary} Ask again, and I will check what is left.")
    case.offer_person()
    case.finish("changed", summary)
