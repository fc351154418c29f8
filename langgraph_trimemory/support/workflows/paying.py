"""What refunds, returns and cancellations share: the offer in `case.data`, and when a person must approve it.

The offer is `amount` and `currency`, the order's `total` at the time, and for a part of the order `what` it is
for, its `items`, and why it `needs_person`. A case from release 0.1.0 has only the first two.
"""

from collections.abc import Sequence
from decimal import Decimal

from langgraph_trimemory.support.shop.interface import Order, Refund
from langgraph_trimemory.support.wording import listing, money
from langgraph_trimemory.support.workflows.case import Case, OtherCase

PAYING_WORKFLOWS = ("refund", "order_cancel", "return")
PENDING = "It is pending: the payment provider has not confirmed it yet."
HANDLED = "A person has dealt with this order before, and must approve this too"


def offered_sum(case: Case) -> str:
    return money(case.data["amount"], case.data["currency"])


def offered(case: Case) -> str:
    """Such as "20 EUR for Socks in ORD-7"."""
    return f"{offered_sum(case)} for {case.data.get('what', case.order_id)}"


def decline_credit(case: Case) -> None:
    """Tell a customer who has asked for credit that the offer is for money. They can then say no to it."""
    if case.request().wants_credit:
        case.say(f"I can't give store credit or a voucher, only money back to {case.terms().refund_method}.")


def stop_if_waiting(case: Case) -> None:
    if any(each.status == "waiting" for each in _same_order(case)):
        case.say(f"Your refund for {case.order_id} is already waiting for approval. Nothing has been paid yet.")
        case.stop()


def stop_if_with_person(case: Case) -> None:
    """Leave a request to the person who has the same goods in this thread. It may be a part of an exchange."""
    asked = case.request().items
    for other in case.other_cases():
        is_ours = (other.status, other.thread_id, other.order_id) == ("handed_over", case.thread_id, case.order_id)
        theirs = other.data.get("items")
        if is_ours and (not asked or not theirs or not asked.keys().isdisjoint(theirs)):
            case.say(f"A person has your request about {case.order_id}, and will see this too.")
            case.stop()


def stop_if_failed(case: Case, order: Order, failed: Sequence[Refund]) -> None:
    """Give refunds that have failed to a person, unless one has the order already."""
    if not failed:
        return
    owed = f"{listing(money(refund.amount, order.currency) for refund in failed)} for {order.order_id}"
    case.say(f"I'm sorry: the refund of {owed} has failed, so you have not been paid.")
    if any(each.status == "handed_over" and each.order_id == order.order_id for each in case.other_cases()):
        case.say("A person is looking into it.")
        case.stop()
    ids = listing(refund.refund_id for refund in failed)
    case.hand_over(f"The refund {ids} of {owed} has failed. Pay it another way.", order_id=order.order_id)


def stop_if_declined(case: Case) -> None:
    """A request that a person has declined is not put to them again unchanged."""
    for earlier in _same_order(case):
        if earlier.decision and not earlier.decision.approved:
            same_amount = Decimal(earlier.data["amount"]) == Decimal(case.data["amount"])
            if same_amount and earlier.data.get("items", {}) == case.data.get("items", {}):
                case.say(
                    f"A person has already declined the refund of {offered(case)}, so I won't put it forward again."
                )
                case.offer_person()
                case.stop()


def stop_if_changed(case: Case, order: Order) -> None:
    confirmed = (Decimal(case.data.get("total", case.data["amount"])), case.data["currency"])
    if (order.amount, order.currency) != confirmed:
        summary = f"The amount of {order.order_id} changed after you confirmed {offered_sum(case)}"
        summary += ", so I did not refund it."
        case.say(f"{summary} Ask again, and I will check the new amount.")
        case.finish("changed", summary)


def seek_approval(case: Case, action: str, *, can_reduce: bool) -> None:
    """Return once the offer may be paid. `data["amount"]` is then what was approved, which may be less."""
    amount = Decimal(case.data["amount"])
    if case.decision is None:
        stop_if_declined(case)
        reason = why_approval_is_needed(case, amount)
        if reason is None:
            if (limit := case.terms().approval_above) is not None:
                case.data["ceiling"] = str(limit)
            return
        case.say(
            f"{reason}, so I have passed on your request for {offered(case)}. Nothing has been paid yet. "
            "I will tell you the outcome when you next write.",
            f"The refund of {offered(case)} awaits a person's approval. Nothing is paid yet.",
        )
    decision = case.approval(
        f"{action} {offered(case)}", amount=amount, currency=case.data["currency"], can_reduce=can_reduce
    )
    if not decision.approved:
        summary = f"The refund of {offered(case)} was declined by the person who reviewed it."
        case.say(f"{summary} Nothing has been paid.")
        case.finish("declined", summary, {"order_id": case.order_id, "decided_by": decision.by})
    if decision.amount is not None:
        case.data.setdefault("total", case.data["amount"])
        case.data.setdefault("asked_for", case.data["amount"])
        case.data["amount"] = str(decision.amount)


def why_approval_is_needed(case: Case, amount: Decimal) -> str | None:
    """Return the reason as the start of a sentence, or None if the agent may pay the amount itself."""
    terms = case.terms()
    if terms.doubts:
        return "Every refund needs approval from a person at the moment"
    if reason := case.data.get("needs_person"):
        return str(reason)
    if case.was_with_person():
        return HANDLED
    if terms.approval_above is None:
        return None
    # The order's earlier refunds count, or a large one could be had in small pieces.
    is_whole = amount == Decimal(case.data.get("total", amount))
    if amount + (0 if is_whole else case.balance().paid) > terms.approval_above:
        return f"Refunds above {money(terms.approval_above, case.data['currency'])} need approval from a person"
    return None


def _same_order(case: Case) -> list[OtherCase]:
    return [
        each
        for each in case.other_cases()
        if each.workflow in PAYING_WORKFLOWS and each.order_id == case.order_id and "amount" in each.data
    ]
