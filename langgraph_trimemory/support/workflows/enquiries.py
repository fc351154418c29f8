"""Workflows of one step around a refund: its status, its rules, why it was decided so, and taking it back."""

import re

from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.support.payments import unsettled_failures
from langgraph_trimemory.support.shop.interface import Order, Refund
from langgraph_trimemory.support.understanding import language
from langgraph_trimemory.support.understanding.classifier import phrases
from langgraph_trimemory.support.understanding.wishes import HUMAN
from langgraph_trimemory.support.wording import day, days, listing, money
from langgraph_trimemory.support.workflows.case import Case, OtherCase
from langgraph_trimemory.support.workflows.paying import PAYING_WORKFLOWS, PENDING, stop_if_failed
from langgraph_trimemory.support.workflows.returns import open_returns, return_report
from langgraph_trimemory.support.workflows.workflow import Workflow

_REFUSAL = re.compile(r"refus|reject|den[iy]|declin|turn\w* (?:\w+ )?down|n['’]?t\b|\bnot\b", re.IGNORECASE)


def report_status(case: Case) -> None:
    arrival, named = case.terms().arrival, case.named_orders()
    under_way, returns = _open_refunds(case), open_returns(case.other_cases())
    has_reported, failures = False, []
    for order in named or case.shop.orders(case.user_id):
        refunds = case.shop.list_refunds(case.user_id, order.order_id)
        own = [each for each in under_way if each.order_id == order.order_id and each not in returns]
        reports = _reports(order, [each for each in refunds if each.status != "failed"], own, arrival)
        reports += [(return_report(each), None) for each in returns if each.order_id == order.order_id]
        if failed := unsettled_failures(refunds):
            failures.append((order, failed))
        elif named and not reports:
            case.say(f"No refund has been paid for {order.order_id}, and none is under way.")
        for report in reports:
            case.say(*report)
            has_reported = True
    for order, failed in failures:
        stop_if_failed(case, order, failed)
    if not (named or has_reported):
        case.say(
            f"No refund has been paid on your account, and none is under way. "
            f"A refund arrives {arrival} once it is paid."
        )
    may_be_promised = not has_reported and any(each.workflow == HUMAN for each in case.other_cases())
    if may_be_promised or (language.complains(case.text) and (returns or not under_way)):
        case.offer_person()
    case.stop()


def state_policy(case: Case) -> None:
    terms, orders = case.terms(), case.shop.orders(case.user_id)
    are_goods = bool(orders) and all(case.shop.delivers(order) for order in orders)
    limits = []
    if terms.refund_days is not None:
        limits.append(f"within {days(terms.refund_days)} of {'delivery' if are_goods else 'purchase'}")
    elif not terms.doubts:
        limits.append("at any time")
    if terms.max_progress is not None and (not orders or any(order.progress for order in orders)):
        limits.append(f"if under {terms.max_progress:g}% is completed")
    conditions = ", ".join(limits) or "if a person approves it"
    approval = "" if terms.approval_above is None else f" A person approves refunds above {terms.approval_above:,}."
    if terms.doubts:
        approval = " At the moment a person approves every refund."
    case.say(
        f"An order can be {'returned and ' if are_goods else ''}refunded in full {conditions}. The money goes back to "
        f"{terms.refund_method}, and arrives {terms.arrival}.{approval}",
        f"Refunds: {conditions}. They arrive {terms.arrival}.",
    )
    case.stop()


def recall_decision(case: Case) -> None:
    for other in _open_refunds(case):
        if other.status == "asking" and "reasons" in other.data and not _REFUSAL.search(case.text):
            case.say(f"{other.order_id} qualifies because {other.data['reasons']}.")
            case.stop()
    backend = backend_of(case.memory)
    episodes = backend.episodes(backend.engine).search(case.user_id, None, limit=200)
    if orders := case.named_orders():
        episodes = [each for each in episodes if any(order.order_id in each.summary for order in orders)]
    topic = next(
        (name for name in {each.topic for each in episodes} | {"refund"} if name in case.text.casefold()), None
    )
    episodes = [each for each in episodes if topic in (None, each.topic)]
    if _REFUSAL.search(case.text):
        episodes = [each for each in episodes if each.outcome in ("refused", "declined")] or episodes
    if not episodes:
        case.say("I have no record of an earlier decision on that.")
        case.offer_person()
        case.stop()
    episode = episodes[0]
    case.say(f"{episode.summary} That was on {day(episode.created_at)}.", episode.summary)
    case.stop()


def withdraw_request(case: Case) -> None:
    named = case.named_orders()
    orders = {order.order_id: order for order in named or case.shop.orders(case.user_id)}
    refunds = {name: case.shop.list_refunds(case.user_id, name) for name in orders}
    under_way = [each for each in _open_refunds(case) if each.order_id is None or each.order_id in orders]
    withdrawn, too_late = [], False
    for other in under_way:
        name = str(other.order_id)
        if other.status == "asking":
            case.withdraw(other)
        elif _has_taken_effect(other, orders[name], refunds[name]):
            state = "has already been carried out" if _is_paid(other, refunds[name]) else "is being carried out"
            case.say(f"Your request for {name} {state}, so I can't take it back.")
            too_late = True
        elif other.status == "returning" and case.withdraw(other):
            withdrawn.append(name)
            case.say(f"I have called off the return of {other.data['what']}, so please don't send it.")
        elif case.withdraw(other):
            withdrawn.append(name)
            # A payment that timed out may still arrive.
            caveat = "I will not try to pay it again" if other.step == "pay" else "Nothing has been paid"
            case.say(f"I have withdrawn your refund request for {name}. {caveat}.")
        else:
            case.say(f"The refund for {name} has just been decided, so I can no longer withdraw it.")
            too_late = True
    if withdrawn:
        case.finish("withdrawn", f"You withdrew the refund request for {listing(withdrawn)}.")
    paid = sorted(name for name in orders if any(refund.status != "failed" for refund in refunds[name]))
    if paid and not under_way:
        case.say(
            f"The refund for {listing(paid)} has already been paid, so I can't take it back. "
            f"I won't refund anything else."
        )
    elif not too_late:
        case.say(
            "Understood: I won't refund anything. Nothing has been paid, and your order stays as it is.",
            "Understood. No refund, and nothing was paid.",
        )
    case.stop()


def _reports(
    order: Order, refunds: list[Refund], under_way: list[OtherCase], arrival: str
) -> list[tuple[str, str | None]]:
    """What there is to say of the order's refunds, each in full and in short."""
    name, reports = order.order_id, list[tuple[str, str | None]]()
    for refund in refunds:
        paid = f"{money(refund.amount, order.currency)} for {name} on {day(refund.paid_at)}"
        if refund.status == "pending":
            reports.append((f"I sent the refund of {paid}. {PENDING}", None))
            continue
        reports.append(
            (f"I refunded {paid}. A refund arrives {arrival} from that day.", f"Refunded {paid}. It arrives {arrival}.")
        )
    statuses = {each.status for each in under_way if not _is_paid(each, refunds)}
    more = " more" if refunds else ""
    if "waiting" in statuses:
        state = f"is waiting for approval, so nothing{more} has been paid yet"
        reports.append((f"The refund for {name} {state}. Once paid, it arrives {arrival}.", None))
    elif "unfinished" in statuses:
        state = "is confirmed, but has not gone through yet"
        reports.append((f"The refund for {name} {state}. Once paid, it arrives {arrival}.", None))
    elif any(each.status == "asking" and each.workflow == "return" for each in under_way):
        reports.append((f"Once a return has reached us, its refund arrives {arrival}.", None))
    elif "asking" in statuses:
        reports.append(
            (
                f"Nothing{more} has been paid yet for {name}. Once you confirm, the refund arrives {arrival}.",
                f"Nothing{more} is paid yet. Once confirmed, it arrives {arrival}.",
            )
        )
    return reports


def _open_refunds(case: Case) -> list[OtherCase]:
    return [
        each
        for each in case.other_cases()
        if each.workflow in PAYING_WORKFLOWS and each.status in ("asking", "waiting", "unfinished", "returning")
    ]


def _is_paid(other: OtherCase, refunds: list[Refund]) -> bool:
    """The case may have been cut short between the payment and its own end."""
    if other.status != "unfinished":
        return False
    is_whole = other.data.get("total", other.data.get("amount")) == other.data.get("amount")
    has_its_key = any(str(refund.idempotency_key).endswith(other.case_id) for refund in refunds)
    return other.step == "explain" or has_its_key or (is_whole and bool(refunds))


def _has_taken_effect(other: OtherCase, order: Order, refunds: list[Refund]) -> bool:
    """A cancellation that has reached the shop must run to its end, or the order would be gone and not refunded."""
    if other.workflow == "return":  # so must a return whose goods have arrived, or that the shop may have opened
        return other.status != "returning"
    return _is_paid(other, refunds) or order.cancelled or other.step in ("stop_shipment", "refund_cancelled")


ENQUIRIES = [
    Workflow("refund_status", 1, [report_status], examples=phrases("refund_status"), description="check on a refund"),
    Workflow(
        "refund_policy", 1, [state_policy], examples=phrases("refund_policy"), description="hear the refund policy"
    ),
    Workflow(
        "history", 1, [recall_decision], examples=phrases("history"), description="hear why something was decided"
    ),
    Workflow(
        "refund_cancel",
        1,
        [withdraw_request],
        examples=phrases("refund_cancel"),
        description="withdraw a refund request",
    ),
]
