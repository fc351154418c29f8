"""The refund workflow. Every figure in it comes from the order, the policy in force, or a person's decision."""

from datetime import UTC, datetime
from decimal import Decimal

from langgraph_trimemory.support.payments import whole_order_key
from langgraph_trimemory.support.understanding import language
from langgraph_trimemory.support.understanding.classifier import phrases
from langgraph_trimemory.support.wording import day, listing, money
from langgraph_trimemory.support.workflows import paying
from langgraph_trimemory.support.workflows.case import Case
from langgraph_trimemory.support.workflows.claims import asks_for_whole, read_claim
from langgraph_trimemory.support.workflows.eligibility import check_eligibility
from langgraph_trimemory.support.workflows.paying import offered, offered_sum
from langgraph_trimemory.support.workflows.terms import Terms
from langgraph_trimemory.support.workflows.workflow import Workflow


def read_order(case: Case) -> None:
    order, balance = case.order(), case.balance()
    if balance.refunds and not (balance.left and case.shop.can_refund_in_part):
        paid = [f"{money(refund.amount, order.currency)} on {day(refund.paid_at)}" for refund in balance.refunds]
        case.say(f"{order.order_id} was already refunded: {listing(paid)}.")
        if balance.left:
            case.offer_person()
        case.stop()
    paying.stop_if_waiting(case)
    can_be_stopped = case.shop.can_cancel and not (order.shipped or order.cancelled)
    if can_be_stopped and language.asks_to_cancel(case.text) and asks_for_whole(case, order):
        case.switch_to("order_cancel")  # or it would be refunded, and still ship


def read_policy(case: Case) -> None:
    case.data["terms"] = case.terms().model_dump(mode="json")


def decide(case: Case) -> None:
    order, terms = case.order(), Terms.model_validate(case.data["terms"])
    verdict = check_eligibility(case, order, terms, datetime.now(UTC))
    claim = read_claim(case, order)
    case.data |= {"amount": str(claim.amount), "currency": order.currency, "total": str(order.amount)}
    case.data |= {"what": claim.what, "items": dict(claim.items), "needs_person": claim.needs_person}
    paying.stop_if_declined(case)
    if claim.needs_person:
        case.say(f"{claim.needs_person}.")
        return
    if claim.what == order.order_id:
        news = f"{order.order_id} ({order.title}) is eligible for a full refund of {offered_sum(case)}"
        short = f"{order.order_id} is eligible for {offered_sum(case)}"
    else:
        news, short = f"you can have a refund of {offered(case)}", f"You can have {offered(case)}"
    case.say(
        f"Good news: {news}. "
        f"Under {terms.cited}, that is because {verdict.reasons}. The money would go back to {terms.refund_method}.",
        f"{short}: {verdict.figures}.",
    )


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
    if not is_paid:
        terms = case.terms()
        confirmed_at = datetime.fromisoformat(case.data["confirmed_at"])
        case.data["terms"] = terms.model_dump(mode="json")
        case.data["basis"] = check_eligibility(case, order, terms, confirmed_at).basis
        paying.stop_if_changed(case, order)
        if amount != order.amount and not case.shop.can_refund_in_part:
            case.say(f"A refund of {offered(case)} was approved, but I can only pay back a whole order.")
            case.hand_over(f"Pay {offered(case)} yourself: the shop cannot refund a part")
    ceiling = Decimal(case.data["ceiling"]) if "ceiling" in case.data else None
    refund = case.pay_refund(amount, items=case.data.get("items"), ceiling=ceiling)
    if refund is None:
        summary = f"Another refund for {order.order_id} came first, so I did not pay {offered_sum(case)}."
        case.say(f"{summary} Ask again, and I will check what is left.")
        case.offer_person()
        case.finish("changed", summary)
    case.data["key"] = refund.idempotency_key


def explain(case: Case) -> None:
    terms, decision = Terms.model_validate(case.data["terms"]), case.decision
    opening = "Your request was approved, and " if decision else "Done: "
    if "asked_for" in case.data:
        opening = f"Your request for {money(case.data['asked_for'], case.data['currency'])} was approved in part, and "
    case.say(
        f"{opening}I have refunded {offered(case)} to {terms.refund_method}. It should arrive {terms.arrival}.",
        f"{'Approved and refunded' if decision else 'Refunded'} {offered(case)}. It arrives {terms.arrival}.",
    )
    basis = {"order_id": case.order_id, **case.data.get("basis", {})}
    if decision:
        basis["decided_by"] = decision.by
    if case.data.get("items"):
        basis["items"] = case.data["items"]
    is_whole = case.data.get("what", case.order_id) == case.order_id
    summary = f"{case.order_id} was refunded: {offered_sum(case)}." if is_whole else f"I refunded {offered(case)}."
    # Two threads may both get here for one payment, so the episode is named after the payment.
    key = case.data.get("key") or whole_order_key(str(case.order_id))
    case.finish("refunded", summary, basis, task_id=key)


REFUND = Workflow(
    "refund",
    1,
    [read_order, read_policy, decide, confirm, approve, pay, explain],
    examples=phrases("refund_request"),
    description="ask for a refund",
    intent="refund_request",
)
