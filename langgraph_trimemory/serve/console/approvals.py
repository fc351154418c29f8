"""The cases that wait for a person: refunds to approve, and customers who were handed over."""

from collections.abc import Sequence

from starlette.exceptions import HTTPException
from starlette.responses import Response

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.serve.console.visit import Notice, Visit
from langgraph_trimemory.serve.pages import money
from langgraph_trimemory.support import PendingCase

_OUTCOMES = {
    "refunded": Notice("Approved. The refund was paid."),
    "cancelled": Notice("Approved. The order was cancelled."),
    "declined": Notice("Declined. Nothing was paid."),
    "closed": Notice("The case was closed. The agent answers in that thread again."),
    "recorded": Notice(
        "The decision was recorded. Nothing has been paid yet.",
        ["Your application acts on it at the customer's next message, or when it calls agent.retry()."],
    ),
    "refused": Notice("Nothing was paid.", ["The order no longer qualifies under the policy."], is_warning=True),
    "changed": Notice("Nothing was paid.", ["The order changed while the case was waiting."], is_warning=True),
    "done": Notice("Nothing was paid for this case.", ["Another request was paid first, or the order is gone."], True),
    "waiting": Notice("Nothing was paid now.", ["The case needs a person again, and is back on the list."], True),
    "unfinished": Notice(
        "Approved, but the shop failed.", ["The case is finished when your application calls agent.retry()."], True
    ),
}


def listing(visit: Visit) -> Response:
    return visit.show("approvals.html", page=visit.paged(visit.site.approvals.pending()))


def case(visit: Visit) -> Response:
    if pending := _pending(visit):
        return visit.show("case.html", case=pending)
    raise HTTPException(404, "No such case is waiting. It may have been decided, or withdrawn by the customer.")


def check_amount(visit: Visit) -> Response:
    """Show the amount as it was understood, and ask before paying it."""
    pending = _pending(visit)
    if pending is None:  # it has ended, so approving it changes nothing, and says how
        return approve(visit)
    if pending.kind != "approval" or pending.amount is None:
        raise TriMemoryError("This case no longer waits for an approval. Nothing was changed.")
    amount = pending.read_amount(visit.form["amount"]) if "amount" in visit.form else pending.amount
    return visit.show("payment.html", case=pending, amount=amount)


def approve(visit: Visit) -> Response:
    approvals, case_id, pending = visit.site.approvals, visit.ids["case"], _pending(visit)
    outcome = approvals.resolve(
        case_id, approved=True, by=_approver(visit), note=visit.form.get("note"), amount=visit.form.get("amount")
    )
    if pending is None:
        return visit.done(Notice("The case was approved already. Nothing more was paid."), "approvals")
    paid = approvals.paid(case_id)
    return _decided(visit, outcome, [] if paid is None else [f"Paid: {money(paid, pending.currency)}."])


def decline(visit: Visit) -> Response:
    outcome = visit.site.approvals.resolve(
        visit.ids["case"], approved=False, by=_approver(visit), note=visit.form.get("note")
    )
    return _decided(visit, outcome)


def write(visit: Visit) -> Response:
    visit.site.approvals.write(visit.ids["case"], visit.form.get("text", ""), by=_approver(visit))
    return visit.done(Notice("Your message was added to the customer's conversation."))


def close(visit: Visit) -> Response:
    outcome = visit.site.approvals.close(visit.ids["case"], by=_approver(visit), note=visit.form.get("note"))
    return _decided(visit, outcome)


def _approver(visit: Visit) -> str:
    """The name that was typed, which the next form then offers."""
    name = visit.form.get("by", "").strip()
    visit.site.approver = name or visit.site.approver
    return name


def _pending(visit: Visit) -> PendingCase | None:
    return next((each for each in visit.site.approvals.pending() if each.case_id == visit.ids["case"]), None)


def _decided(visit: Visit, outcome: str, details: Sequence[str] = ()) -> Response:
    notice = _OUTCOMES.get(outcome, Notice(f"The case ended as {outcome}."))
    return visit.done(notice._replace(details=[*details, *notice.details]), "approvals")
