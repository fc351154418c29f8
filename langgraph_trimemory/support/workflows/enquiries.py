"""Workflows of one step around a refund: its status, its rules, why it was decided so, and taking it back."""

import re

from langgraph_trimemory.support.record import CaseRecord
from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding.classifier import phrases
from langgraph_trimemory.support.wording import day, days, listing, money
from langgraph_trimemory.support.workflows.case import NO_SUCH_ORDER, Case
from langgraph_trimemory.support.workflows.terms import terms_in_force
from langgraph_trimemory.support.workflows.workflow import Workflow

_REFUSAL = re.compile(r"refus|reject|den[iy]|declin|turn\w* (?:\w+ )?down|n['’]?t\b|\bnot\b", re.IGNORECASE)


def report_status(case: Case) -> None:
    arrival = terms_in_force(case.memory).arrival
    orders, named = _orders(case)
    waiting = {each.order_id for each in _refunds(case._ledger.cases("waiting", case.user_id))}
    unfinished = {each.order_id for each in _refunds(case._ledger.cases("unfinished", case.user_id))}
    offered = {each.order_id for each in _refunds(case._others)}
    for order in orders:
        name = order.order_id
        if refund := case.shop.refund_status(case.user_id, name):
            paid = f"{money(refund.amount, order.currency)} for {name}"
            case.say(
                f"I refunded {paid} on {day(refund.paid_at)}. A refund arrives {arrival} from that day.",
                f"Refunded {paid} on {day(refund.paid_at)}. It arrives {arrival}.",
            )
        elif name in waiting:
            case.say(
                f"The refund for {name} is waiting for approval, so nothing has been paid yet. "
                f"Once paid, it arrives {arrival}."
            )
        elif name in unfinished:
            case.say(
                f"The refund for {name} is confirmed, but has not gone through yet. Once paid, it arrives {arrival}."
            )
        elif name in offered:
            case.say(
                f"Nothing has been paid yet for {name}. Once you confirm, the refund arrives {arrival}.",
                f"Nothing is paid yet. Once confirmed, it arrives {arrival}.",
            )
        elif named:
            case.say(f"No refund has been paid for {name}, and none is under way.")
    if not case._said:
        case.say(
            f"No refund has been paid on your account, and none is under way. "
            f"A refund arrives {arrival} once it is paid."
        )
    case.stop()


def state_policy(case: Case) -> None:
    terms = terms_in_force(case.memory)
    progress = "" if terms.max_progress is None else f", if under {terms.max_progress:g}% is completed"
    conditions = f"within {days(terms.refund_days)} of purchase{progress}"
    approval = "" if terms.approval_above is None else f" A person approves refunds above {terms.approval_above:,}."
    case.say(
        f"Under {terms.cited}, an order can be refunded in full {conditions}. The money goes back to "
        f"{terms.refund_method}, and arrives {terms.arrival}.{approval}",
        f"Refunds: {conditions}. They arrive {terms.arrival}.",
    )
    case.stop()


def recall_decision(case: Case) -> None:
    episodes = case.memory.episodes.search(case.user_id, None, limit=200)
    orders, named = _orders(case)
    if named:
        episodes = [each for each in episodes if any(order.order_id in each.summary for order in orders)]
    topic = next(
        (name for name in {each.topic for each in episodes} | {"refund"} if name in case.text.casefold()), None
    )
    episodes = [each for each in episodes if topic in (None, each.topic)]
    if _REFUSAL.search(case.text):
        episodes = [each for each in episodes if each.outcome in ("refused", "declined")] or episodes
    if not episodes:
        case.say("I have no record of an earlier decision on that.")
        case.stop()
    episode = episodes[0]
    cited = f" That followed {listing(episode.policies)}." if episode.policies else ""
    case.say(f"This is what I recorded on {day(episode.created_at)}. {episode.summary}{cited}", episode.summary)
    case.stop()


def withdraw_request(case: Case) -> None:
    orders, named = _orders(case)
    names = {order.order_id for order in orders}
    offered = [each for each in _refunds(case._others) if each.order_id in names or each.order_id is None]
    case._dropped += [each.case_id for each in offered]
    paid = [name for name in sorted(names) if case.shop.refund_status(case.user_id, name)]
    open_cases = _refunds(
        [*case._ledger.cases("waiting", case.user_id), *case._ledger.cases("unfinished", case.user_id)]
    )
    withdrawn = []
    for record in (each for each in open_cases if each.order_id in names and each.order_id not in paid):
        if not case._ledger.withdraw(case.user_id, record.case_id):
            case.say(f"The refund for {record.order_id} has just been decided, so I can no longer withdraw it.")
            continue
        withdrawn.append(str(record.order_id))
        # A payment that timed out may still arrive.
        caveat = "I will not try to pay it again" if record.step == "pay" else "Nothing has been paid"
        case.say(f"I have withdrawn your refund request for {record.order_id}. {caveat}.")
    if withdrawn:
        case.finish("withdrawn", f"You withdrew the refund request for {listing(withdrawn)}.")
    if paid and (named or not offered):
        case.say(
            f"The refund for {listing(paid)} has already been paid, so I can't take it back. "
            f"I won't refund anything else."
        )
    elif not case._said:
        case.say(
            "Understood: I won't refund anything. Nothing has been paid, and your order stays as it is.",
            "Understood. No refund, and nothing was paid.",
        )
    case.stop()


def _orders(case: Case) -> tuple[list[Order], bool]:
    """The orders that are named or under discussion, and True. Failing that, all of them, and False."""
    orders = list(case.shop.orders(case.user_id))
    meant = case._reference(orders)
    if meant.unknown:
        case.say(NO_SUCH_ORDER)
        if not meant.orders:
            case.stop()
    chosen = meant.orders or [order for order in orders if order.order_id == case._focus and not meant]
    if len(chosen) == 1:
        case._record.order_id = chosen[0].order_id
    return chosen or orders, bool(chosen)


def _refunds(records: list[CaseRecord]) -> list[CaseRecord]:
    return [record for record in records if record.workflow == "refund"]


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
