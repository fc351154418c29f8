"""The return workflow: delivered goods go back to the shop, and are paid for once they have arrived there."""

from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal

from langgraph_trimemory.support.payments import Balance
from langgraph_trimemory.support.wording import money
from langgraph_trimemory.support.workflows import paying
from langgraph_trimemory.support.workflows.case import Case, OtherCase
from langgraph_trimemory.support.workflows.claims import item_names, read_claim
from langgraph_trimemory.support.workflows.eligibility import check_eligibility
from langgraph_trimemory.support.workflows.paying import offered, offered_sum
from langgraph_trimemory.support.workflows.workflow import DefaultWorkflow


def check_returnable(case: Case) -> None:
    order, others = case.order(), case.other_cases()
    under_way = [each for each in open_returns(others) if each.order_id == order.order_id]
    balance = _without(case.balance(), under_way)
    request = case.request()
    is_all_taken = not balance.left or (bool(order.items) and not balance.items_left)
    is_for_more = bool(request.doubt or request.is_whole or request.sends_back)
    if request.items:
        is_for_more = not request.items.keys().isdisjoint(balance.items_left)
    if under_way and (is_all_taken or not is_for_more):
        for each in under_way:
            case.say(return_report(each))
        case.stop()
    verdict = check_eligibility(case, order, case.terms(), datetime.now(UTC))
    claim = read_claim(case, order, balance, is_return=True)
    paying.decline_credit(case)
    items = dict(claim.items or balance.items_left)
    case.data |= {
        "amount": str(claim.amount),
        "currency": order.currency,
        "total": str(order.amount),
        "items": items,
        "what": f"{item_names(order, items)} in {order.order_id}" if items else f"{order.order_id} ({order.title})",
        "needs_person": claim.needs_person,
        "basis": verdict.basis,
        "reasons": verdict.reasons,
        "known": [each.case_id for each in others if each in under_way or each.status == "done"],
    }
    paying.stop_if_declined(case)


def confirm_return(case: Case) -> None:
    payment = f"We refund {offered_sum(case)} to {case.terms().refund_method} once the parcel has reached us"
    if paying.why_approval_is_needed(case, Decimal(case.data["amount"])):
        payment += " and a person has approved the refund"
    question = f"Shall I start a return of {case.data['what']}?"
    if not case.confirm(f"{payment}. {question}", amount=Decimal(case.data["amount"])):
        case.say(f"All right, {case.order_id} stays as it is.")
        case.finish("withdrawn", f"You chose not to return {case.data['what']}.")


def start_return(case: Case) -> None:
    order = case.order()
    paying.stop_if_changed(case, order)
    if not case.open_return(case.data["known"]):
        case.say(f"Another return for {order.order_id} was started meanwhile, so I have not started this one.")
        case.stop()
    key = f"return:{order.order_id}:{case.case_id}"
    instructions = case.shop.start_return(case.user_id, order.order_id, case.data["items"], idempotency_key=key)
    case.data["instructions"] = instructions
    case.say(f"I have started the return of {case.data['what']}. {instructions}".strip())


def await_goods(case: Case) -> None:
    case.await_return()


def approve_return(case: Case) -> None:
    if case.decision is None:
        case.say(f"Your return of {case.data['what']} has arrived.")
    paying.seek_approval(case, "The goods are back. Refund", can_reduce=case.shop.can_refund_in_part)


def pay_for_return(case: Case) -> None:
    """The policy is not checked again: the customer has parted with the goods on the strength of it."""
    order, terms = case.order(), case.terms()
    is_unchanged = (order.amount, order.currency) == (Decimal(case.data["total"]), case.data["currency"])
    ceiling = Decimal(case.data["ceiling"]) if "ceiling" in case.data else None
    refund = None
    if is_unchanged or case.balance().is_reserved:
        refund = case.pay_refund(Decimal(case.data["amount"]), items=case.data["items"], ceiling=ceiling)
    if refund is None:
        case.say("The order or its refunds have changed since you sent it, so a person has to settle the amount.")
        case.hand_over(f"The goods are back, and the order has changed. Check and pay {offered(case)}")
    basis = {**case.data["basis"], "items": case.data["items"]}
    if case.decision:
        basis["decided_by"] = case.decision.by
    if refund.status == "pending":
        summary = f"I have sent the refund of {offered(case)}, which you returned. {paying.PENDING}"
        case.say(summary)
        case.finish("refund_pending", summary, basis, task_id=refund.idempotency_key)
    case.say(f"I have refunded {offered(case)} to {terms.refund_method}. It should arrive {terms.arrival}.")
    case.finish("refunded", f"I refunded {offered(case)}, which you returned.", basis, task_id=refund.idempotency_key)


RETURN = DefaultWorkflow(
    "return",
    0,
    [check_returnable, confirm_return, start_return, await_goods, approve_return, pay_for_return],
    description="send something back",
)


def open_returns(cases: list[OtherCase]) -> list[OtherCase]:
    """Return the returns that the shop has been told of, and that are not settled."""
    returns = [each for each in cases if each.workflow == "return" and "instructions" in each.data]
    return [each for each in returns if each.status != "done"]


def return_report(other: OtherCase) -> str:
    """Return where an open return stands."""
    data = other.data
    amount = money(data["amount"], data["currency"])
    if other.status == "returning":
        state = f"is open, and has not reached us yet. Once it has, you get {amount} back. {data['instructions']}"
    elif other.status == "unfinished":
        state = f"is open, and the refund of {amount} has not gone through yet."
    else:
        state = f"has arrived, and the refund of {amount} is with a person."
    return f"Your return of {data['what']} {state}".strip()


def _without(balance: Balance, returns: list[OtherCase]) -> Balance:
    """Return the balance as it will be once these returns are paid for."""
    items, left = Counter(balance.items_left), balance.left
    for each in returns:
        items -= Counter(each.data["items"])
        left -= Decimal(each.data["amount"])
    return balance.model_copy(update={"items_left": dict(items), "left": max(left, Decimal(0))})
