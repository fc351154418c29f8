"""Whether the policy lets an order be refunded, and the refusal if it does not."""

from datetime import datetime
from typing import NamedTuple

from langgraph_trimemory.memory.derived.profile.blacklist import Blacklist
from langgraph_trimemory.memory.derived.profile.extraction import TOPICS
from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.wording import days
from langgraph_trimemory.support.workflows.case import Case
from langgraph_trimemory.support.workflows.terms import COURSE_ALTERNATIVE, Terms


class Verdict(NamedTuple):
    reasons: str
    figures: str  # the same, in short
    basis: dict[str, object]


class _Condition(NamedTuple):
    holds: bool
    reason: str
    figure: str


def check_eligibility(case: Case, order: Order, terms: Terms, when: datetime) -> Verdict:
    """Why the order qualifies. If it does not, the case ends here."""
    since = when.date() - order.delivered_on if order.delivered_on else when - order.purchased_at
    age = max(since.days, 0)
    conditions = _conditions(order, terms, age)
    failed = [each for each in conditions if not each.holds]
    basis: dict[str, object] = {
        "order_id": order.order_id,
        "days_since_delivery" if order.delivered_on else "days_since_purchase": age,
        "refund_days": terms.refund_days,
        "progress": order.progress,
        "max_progress": terms.max_progress,
        "policies": terms.documents,
    }
    verdict = Verdict(
        " and ".join(each.reason for each in failed or conditions),
        ", ".join(each.figure for each in failed or conditions),
        basis,
    )
    if failed:
        offer = terms.refund_alternative or ""
        if offer == COURSE_ALTERNATIVE and not order.progress:
            offer = ""
        if not Blacklist.of(case.memory.profile.history(case.user_id, TOPICS), case.text).allows(offer):
            offer = ""
        case.say(
            f"I'm sorry, but {order.order_id} ({order.title}) is not eligible for a refund, "
            f"because {verdict.reasons}. {offer}".strip(),
            f"{order.order_id} is not eligible for a refund: {verdict.figures}.",
        )
        if case.was_with_person():  # who may have made an exception
            case.offer_person()
        case.finish("refused", f"The refund of {order.order_id} was refused: {verdict.figures}.", basis)
    return verdict


def _conditions(order: Order, terms: Terms, age: int) -> list[_Condition]:
    ago = f"{days(age)} ago" if age else "less than a day ago"
    reason, figure = f"you bought it {ago}", f"bought {ago}"
    if order.delivered_on:
        reason, figure = f"it was delivered {ago}", f"delivered {ago}"
    if terms.refund_days is None:
        conditions = [_Condition(True, "there is no time limit", "no time limit")]
    else:
        window = days(terms.refund_days)
        conditions = [
            _Condition(age <= terms.refund_days, f"{reason} (the limit is {window})", f"{figure} (limit {window})")
        ]
    limit = terms.max_progress
    if limit is not None and (order.progress or not limit):  # goods have no progress to speak of
        conditions.append(
            _Condition(
                order.progress < limit,
                f"you have completed {order.progress:g}% of it (refunds need under {limit:g}%)",
                f"{order.progress:g}% completed (must be under {limit:g}%)",
            )
        )
    return conditions
