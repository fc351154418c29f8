"""The workflows about an order itself: where it is, and cancelling it before it ships."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import NoReturn

from langgraph_trimemory.support.payments import cancellation_key
from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding import language
from langgraph_trimemory.support.understanding.classifier import phrases
from langgraph_trimemory.support.understanding.pointing import ORDER_WORDS
from langgraph_trimemory.support.wording import day, days, money
from langgraph_trimemory.support.workflows import paying
from langgraph_trimemory.support.workflows.case import Case
from langgraph_trimemory.support.workflows.claims import asks_for_whole
from langgraph_trimemory.support.workflows.eligibility import check_eligibility
from langgraph_trimemory.support.workflows.paying import offered_sum
from langgraph_trimemory.support.workflows.returns import open_returns, return_report
from langgraph_trimemory.support.workflows.workflow import DefaultWorkflow

_REPORTED = 3  # with more orders than this and none named, the customer is asked which


def report_shipping(case: Case) -> None:
    orders, returns = case.named_orders(), open_returns(case.other_cases())
    returned = {each.order_id for each in returns}
    if not orders:
        orders = list(case.shop.orders(case.user_id))
        expected = [order for order in orders if not (order.delivered_on or order.cancelled)]
        if returns and ORDER_WORDS.isdisjoint(language.plain(case.text).split()):  # "any news?" is about the return
            expected = []
        if returns and len(expected) < _REPORTED:
            orders = [order for order in orders if order.order_id in returned] + expected
        elif len(orders) > _REPORTED:
            orders = expected
    if not 0 < len(orders) <= _REPORTED:
        orders = [case.order()]
    for order in orders:
        if order.order_id in returned:
            case.say(" ".join(return_report(each) for each in returns if each.order_id == order.order_id))
            continue
        case.say(_whereabouts(order))
        wants_more = order.delivered_on and not language.is_question(case.text)  # they know that it has come
        if not order.cancelled and (wants_more or _is_late(order) or language.complains(case.text)):
            case.offer_person()
    case.stop()


def check_cancellable(case: Case) -> None:
    order = case.order()
    if order.cancelled:
        case.say(f"{order.order_id} ({order.title}) is cancelled already.")
        if case.balance().left:
            case.offer_person()
        case.stop()
    if order.shipped:
        _too_late(case, order)
    if not case.shop.can_cancel:
        case.say(f"I can't cancel {order.order_id} ({order.title}) myself.")
        case.hand_over(f"Cancel {order.order_id}: the shop has no way for the agent to")
    paying.stop_if_failed(case, order, case.balance().failed)
    paying.stop_if_with_person(case)
    if not asks_for_whole(case, order):
        _cancel_a_part(case, order)
    paying.stop_if_waiting(case)
    _check_if_used(case, order, datetime.now(UTC))
    balance = case.balance()
    # A shop without partial refunds cannot add to one that was paid.
    amount = Decimal(0) if balance.refunds and not case.shop.can_refund_in_part else balance.left
    case.data |= {"amount": str(amount), "currency": order.currency, "total": str(order.amount), "title": order.title}
    paying.stop_if_declined(case)
    paying.decline_credit(case)


def confirm_cancellation(case: Case) -> None:
    amount = Decimal(case.data["amount"])
    refund = f" and refund {offered_sum(case)}" if amount else ""
    question = f"{case.order_id} ({case.data['title']}) has not shipped. Shall I cancel it{refund}?"
    if not case.confirm(question, amount=amount):
        case.say(f"All right, {case.order_id} stays as it is.")
        case.finish("withdrawn", f"You chose not to cancel {case.order_id}.")
    case.data.setdefault("confirmed_at", datetime.now(UTC).isoformat())


def approve_cancellation(case: Case) -> None:
    """Ahead of the cancellation, so that a customer is never left with neither the goods nor the money."""
    if Decimal(case.data["amount"]):
        paying.seek_approval(case, "Cancel the order and refund", can_reduce=False)


def stop_shipment(case: Case) -> None:
    order = case.order()
    if not order.cancelled:
        paying.stop_if_changed(case, order)
        _check_if_used(case, order, datetime.fromisoformat(case.data["confirmed_at"]))
    case.data["arrival"] = case.terms().arrival
    if not case.shop.cancel_order(case.user_id, order.order_id, idempotency_key=cancellation_key(order.order_id)):
        summary = f"{order.order_id} shipped before it could be cancelled."
        instead = "return it once it has arrived" if case.shop.delivers(order) else "ask me for a refund instead"
        case.say(f"I'm sorry: {summary} Nothing has been paid. You can {instead}.")
        case.finish("refused", summary, {"order_id": order.order_id})


def refund_cancelled(case: Case) -> None:
    order, balance = case.order(), case.balance()
    amount = balance.own.amount if balance.own else min(Decimal(case.data["amount"]), balance.left)
    summary = f"{order.order_id} is cancelled."
    refund = case.pay_refund(amount) if amount else None
    if amount and refund is None:
        balance = case.balance()
        if balance.own is None:
            case.say(f"{summary} Another refund for it is under way, so a person has to settle the rest.")
            case.hand_over(f"{order.order_id} is cancelled: refund what is left of it")
    if refund and refund.status == "pending":
        summary = f"{order.order_id} is cancelled, and I have sent the refund of {money(amount, order.currency)}."
        case.say(f"{summary} {paying.PENDING}")
    elif refund:
        summary = f"{order.order_id} is cancelled, and I have refunded {money(refund.amount, order.currency)}."
        case.say(f"{summary} The money should arrive {case.data['arrival']}.", summary)
    else:
        case.say(f"{summary} It was refunded already." if balance.refunds else summary)
        if balance.left:
            case.offer_person()
    basis = {"order_id": order.order_id} | ({"decided_by": case.decision.by} if case.decision else {})
    case.finish("cancelled", summary, basis, task_id=cancellation_key(order.order_id))


ORDER_STATUS = DefaultWorkflow(
    "order_status",
    0,
    [report_shipping],
    examples=phrases("order_status"),
    description="hear where an order is",
)
ORDER_CANCEL = DefaultWorkflow(
    "order_cancel",
    0,
    [check_cancellable, confirm_cancellation, approve_cancellation, stop_shipment, refund_cancelled],
    examples=phrases("order_cancel"),
    description="cancel an order",
)


def wait_for_delivery(case: Case, order: Order) -> NoReturn:
    """Say when goods on their way are due, and what can be done then."""
    limit = case.terms().refund_days
    within = "" if limit is None else f" within {days(limit)}"
    case.say(_whereabouts(order))
    case.say(
        "While it is on its way I can't cancel or refund it. "
        f"Once it has arrived, write to me{within} and I will start a return.",
        f"Once it has arrived, you can return it{within}.",
    )
    if _is_late(order) or language.complains(case.text):
        case.offer_person()
    case.stop()


def _is_late(order: Order) -> bool:
    return not order.delivered_on and order.expected_on is not None and order.expected_on < datetime.now(UTC).date()


def _cancel_a_part(case: Case, order: Order) -> NoReturn:
    """To take items out of an order is to change it, which a person does."""
    request = case.request()
    if request.items or request.choices:
        case.say("I can only cancel a whole order myself.")
        case.switch_to("exchange")
    case.say(f"I can only cancel a whole order for a full refund, so I have left {order.order_id} as it is.")
    case.offer_person()
    case.stop()


def _whereabouts(order: Order) -> str:
    name = f"{order.order_id} ({order.title})"
    if order.cancelled:
        return f"{name} is cancelled."
    if order.delivered_on:
        return f"{name} was delivered on {day(order.delivered_on)}."
    if not order.shipped:
        sentences = [f"{name} has not shipped yet."]
    else:
        sentences = [f"{name} shipped on {day(order.shipped_on)}." if order.shipped_on else f"{name} has shipped."]
    if order.tracking:
        sentences.append(f"You can track it with {order.tracking}.")
    if order.expected_on:
        sentences.append(f"Its delivery date is {day(order.expected_on)}.")
    elif order.shipped:
        sentences.append("I have no delivery date for it.")
    return " ".join(sentences)


def _check_if_used(case: Case, order: Order, when: datetime) -> None:
    """A course never ships. Once it is begun, cancelling it is a refund, and must not get around the policy."""
    if order.progress:
        check_eligibility(case, order, case.terms(), when)


def _too_late(case: Case, order: Order) -> NoReturn:
    if case.shop.delivers(order):
        if not order.delivered_on:
            wait_for_delivery(case, order)
        if language.asks_to_cancel(case.text):
            case.say(f"{order.order_id} has been delivered, so it can no longer be cancelled.")
        case.switch_to("refund_request")
    case.say(f"{order.order_id} ({order.title}) has shipped, so it can no longer be cancelled.")
    if language.mentions_refund(case.text):
        case.switch_to("refund_request")
    case.say("You can ask me for a refund instead.")
    case.finish(
        "refused", f"{order.order_id} could not be cancelled, because it had shipped.", {"order_id": order.order_id}
    )
