"""What refunds and cancellations share: the offer that is kept in `case.data`, and when a person must approve it.

The offer is `amount` and `currency`, the order's `total` at the time, and for a part of the order `what` it is
for, its `items`, and why it `needs_person`. A case from release 0.1.0 has only the first two.
"""

from decimal import Decimal

from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.wording import money
from langgraph_trimemory.support.workflows.case import Case, OtherCase

PAYING_WORKFLOWS = ("refund", "order_cancel")


def offered_sum(case: Case) -> str:
    return money(case.data["amount"], case.data["currency"])


def offered(case: Case) -> str:
    """Such as "20 EUR for Socks in ORD-7"."""
    return f"{offered_sum(case)} for {case.data.get('what', case.order_id)}"


def stop_if_waiting(case: Case) -> None:
    if any(each.status == "waiting" for each in _same_order(case)):
        case.say(f"Your refund for {case.order_id} is already waiting for approval. Nothing has been paid yet.")
        case.stop()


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
        reason = _why_approval_is_needed(case, amount)
        if reason is None:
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


def _why_approval_is_needed(case: Case, amount: Decimal) -> str | None:
    terms = case.terms()
    if terms.doubts:
        return "Every refund needs approval from a person at the moment"
    if reason := case.data.get("needs_person"):
        return str(reason)
    for earlier in _same_order(case):
        if earlier.decision and (not earlier.decision.approved or earlier.decision.amount is not None):
            return "A person has decided on this order before, and must approve this too"
    if terms.approval_above is None:
        return None
    # The order's earlier refunds count, or a large one could be had in small pieces.
    is_whole = amount == Decimal(case.data.get("total", amount))
    if amount + (0 if is_whole else case.balance().paid) > terms.approval_above:
        return f"Refunds above {money(terms.approval_above, case.data['currency'])} need approval from a person"
    case.data["ceiling"] = str(terms.approval_above)
    return None


def _same_order(case: Case) -> list[OtherCase]:
    return [
        each
        for each in case.other_cases()
        if each.workflow in PAYING_WORKFLOWS and each.order_id == case.order_id and "amount" in each.data
    ]
