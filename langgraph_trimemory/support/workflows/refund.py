"""The refund workflow. Every figure in it comes from the order or from the policy in force."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from langgraph_trimemory.memory.profile.blacklist import Blacklist
from langgraph_trimemory.memory.profile.extraction import TOPICS
from langgraph_trimemory.support.record import Ending
from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.understanding.classifier import phrases
from langgraph_trimemory.support.wording import day, days, money
from langgraph_trimemory.support.workflows.case import Case
from langgraph_trimemory.support.workflows.terms import Terms, terms_in_force
from langgraph_trimemory.support.workflows.workflow import Workflow


def read_order(case: Case) -> None:
    order = case.order()
    if refund := case.shop.refund_status(case.user_id, order.order_id):
        case.say(
            f"{order.order_id} was already refunded: {money(refund.amount, order.currency)} on {day(refund.paid_at)}."
        )
        case.stop()
    if any(
        each.order_id == order.order_id
        for each in case._ledger.cases("waiting", case.user_id)
        if each.workflow == "refund"
    ):
        case.say(f"Your refund for {order.order_id} is already waiting for approval. Nothing has been paid yet.")
        case.stop()


def read_policy(case: Case) -> None:
    case.data["terms"] = _terms(case).model_dump(mode="json")


def decide(case: Case) -> None:
    order, terms = case.order(), Terms.model_validate(case.data["terms"])
    verdict = _check(case, order, terms, datetime.now(UTC))
    case.data["amount"], case.data["currency"] = str(order.amount), order.currency
    case.say(
        f"Good news: {order.order_id} ({order.title}) is eligible for a full refund of {_sum(case)}. "
        f"Under {terms.cited}, that is because {verdict.reasons}. The money would go back to {terms.refund_method}.",
        f"{order.order_id} is eligible for {_sum(case)}: {verdict.figures}.",
    )


def confirm(case: Case) -> None:
    order_id = case._record.order_id
    if not case.confirm(f"Shall I refund {_sum(case)} for {order_id}?", amount=Decimal(case.data["amount"])):
        case.say(
            f"All right, I will not refund {order_id}. Nothing has been paid.",
            f"{order_id} stays as it is. Nothing was paid.",
        )
        case.finish("withdrawn", f"You chose not to go ahead with the refund of {order_id}.")
    case.data.setdefault("confirmed_at", datetime.now(UTC).isoformat())


def approve(case: Case) -> None:
    amount, order_id = Decimal(case.data["amount"]), case._record.order_id
    if case._record.decision is None:
        limit = _terms(case).approval_above
        if limit is None or amount <= limit:
            return
        case.say(
            f"Refunds above {money(limit, case.data['currency'])} need approval from a person, so I have "
            f"passed on your request for {_sum(case)} for {order_id}. Nothing has been paid yet. "
            "I will tell you the outcome when you next write.",
            f"The refund of {_sum(case)} for {order_id} awaits a person's approval. Nothing is paid yet.",
        )
    decision = case.approval(f"Refund {_sum(case)} for {order_id}", amount=amount, currency=case.data["currency"])
    if not decision.approved:
        summary = f"The refund of {_sum(case)} for {order_id} was declined by the person who reviewed it."
        case.say(f"{summary} Nothing has been paid.")
        case.finish("declined", summary, {"order_id": order_id, "decided_by": decision.by})


def pay(case: Case) -> None:
    """The order and the policy are checked again: either may have changed since the customer said yes."""
    order, amount = case.order(), Decimal(case.data["amount"])
    if not case.shop.refund_status(case.user_id, order.order_id):
        terms = _terms(case)
        case.data["terms"] = terms.model_dump(mode="json")
        case.data["basis"] = _check(case, order, terms, datetime.fromisoformat(case.data["confirmed_at"])).basis
        if (order.amount, order.currency) != (amount, case.data["currency"]):
            summary = (
                f"The amount of {order.order_id} changed after you confirmed {_sum(case)}, so I did not refund it."
            )
            case.say(f"{summary} Ask again, and I will check the new amount.")
            case.finish("changed", summary)
        case.shop.pay_refund(case.user_id, order.order_id, amount, idempotency_key=f"refund:{order.order_id}")


def explain(case: Case) -> None:
    order_id, terms, decision = case._record.order_id, Terms.model_validate(case.data["terms"]), case._record.decision
    opening = "Your request was approved, and " if decision else "Done: "
    case.say(
        f"{opening}I have refunded {_sum(case)} for {order_id} to {terms.refund_method}. "
        f"It should arrive {terms.arrival}.",
        f"{'Approved and refunded' if decision else 'Refunded'} {_sum(case)} for {order_id}. "
        f"It arrives {terms.arrival}.",
    )
    basis = {"order_id": order_id, **case.data.get("basis", {})} | ({"decided_by": decision.by} if decision else {})
    # Two threads may both get here for one payment, so the episode is named after the order.
    case._finish(
        Ending(
            outcome="refunded",
            summary=f"{order_id} was refunded: {_sum(case)}.",
            basis=basis,
            task_id=f"refund:{order_id}",
        )
    )


REFUND = Workflow(
    "refund",
    1,
    [read_order, read_policy, decide, confirm, approve, pay, explain],
    examples=phrases("refund_request"),
    description="ask for a refund",
    intent="refund_request",
)


class _Verdict(NamedTuple):
    reasons: str
    figures: str  # the same, in short
    basis: dict[str, object]


def _check(case: Case, order: Order, terms: Terms, when: datetime) -> _Verdict:
    """Why the order qualifies. If it does not, the case ends here."""
    age, limit = max((when - order.purchased_at).days, 0), terms.max_progress
    ago = f"{days(age)} ago" if age else "less than a day ago"
    conditions = [
        (
            age <= terms.refund_days,
            f"you bought it {ago} (the limit is {days(terms.refund_days)})",
            f"bought {ago} (limit {days(terms.refund_days)})",
        )
    ]
    if limit is not None:
        conditions.append(
            (
                order.progress < limit,
                f"you have completed {order.progress:g}% of it (refunds need under {limit:g}%)",
                f"{order.progress:g}% completed (must be under {limit:g}%)",
            )
        )
    failed = [each for each in conditions if not each[0]]
    basis = {
        "order_id": order.order_id,
        "days_since_purchase": age,
        "refund_days": terms.refund_days,
        "progress": order.progress,
        "max_progress": limit,
        "policies": terms.documents,
    }
    verdict = _Verdict(
        " and ".join(each[1] for each in failed or conditions),
        ", ".join(each[2] for each in failed or conditions),
        basis,
    )
    if failed:
        offer = terms.refund_alternative or ""
        if not Blacklist.of(case.memory.profile.history(case.user_id, TOPICS), case.text).allows(offer):
            offer = ""
        case.say(
            f"I'm sorry, but {order.order_id} ({order.title}) is not eligible for a refund. "
            f"Under {terms.cited}, that is because {verdict.reasons}. {offer}".strip(),
            f"{order.order_id} is not eligible for a refund: {verdict.figures}.",
        )
        case.finish("refused", f"The refund of {order.order_id} was refused: {verdict.figures}.", basis)
    return verdict


def _terms(case: Case) -> Terms:
    terms = terms_in_force(case.memory)
    case._record.policies = terms.documents
    return terms


def _sum(case: Case) -> str:
    return money(case.data["amount"], case.data["currency"])
