"""The cases that wait for a person: refunds to approve, and customers who were handed over."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from langgraph_trimemory.serve.console.visit import Notice, Visit

_OUTCOMES = {
    "refunded": Notice("Approved. The refund was paid."),
    "cancelled": Notice("Approved. The order was cancelled and refunded."),
    "declined": Notice("Declined. Nothing was paid."),
    "closed": Notice("The case was closed. The agent answers in that thread again."),
    "recorded": Notice(
        "The decision was recorded.",
        ["Your application acts on it at the customer's next message, or when it calls agent.retry()."],
    ),
    "refused": Notice("Nothing was paid.", ["The order no longer qualifies under the policy."], is_warning=True),
    "changed": Notice("Nothing was paid.", ["The order changed while the case was waiting."], is_warning=True),
    "unfinished": Notice(
        "Approved, but the shop failed.", ["The case is finished when your application calls agent.retry()."], True
    ),
}


def listing(visit: Visit) -> Response:
    return visit.show("approvals.html", page=visit.paged(visit.site.approvals.pending()))


def case(visit: Visit) -> Response:
    for pending in visit.site.approvals.pending():
        if pending.case_id == visit.ids["case"]:
            return visit.show("case.html", case=pending)
    raise HTTPException(404, "No such case is waiting. It may have been decided, or withdrawn by the customer.")


def approve(visit: Visit) -> Response:
    amount = visit.form.get("amount")
    outcome = visit.site.approvals.resolve(
        visit.ids["case"], approved=True, by=_approver(visit), note=visit.form.get("note"), amount=amount
    )
    return _decided(visit, outcome)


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


def _decided(visit: Visit, outcome: str) -> Response:
    return visit.done(_OUTCOMES.get(outcome, Notice(f"The case ended as {outcome}.")), "approvals")
