"""The cases that wait for a person: refunds to approve, and customers who were handed over."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote, unquote

from starlette.exceptions import HTTPException
from starlette.responses import Response

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.serve.console.visit import Notice, Visit
from langgraph_trimemory.serve.pages import money
from langgraph_trimemory.support import PendingCase

_NAME = "approver"  # the cookie
_LATER = "The shop's system carries it out when the customer next writes, or at its next retry."
_OUTCOMES = {
    "refunded": Notice("Approved. The refund was paid."),
    "refund_pending": Notice("Approved. The refund was sent, and the payment provider has yet to confirm it."),
    "cancelled": Notice("Approved. The order was cancelled."),
    "declined": Notice("Declined. Nothing was paid."),
    "closed": Notice("The case was closed. The agent answers in that thread again."),
    "recorded": Notice("The decision was recorded. Nothing has been paid yet.", [_LATER]),
    "refused": Notice("Nothing was paid.", ["The order no longer qualifies under the policy."], is_warning=True),
    "changed": Notice("Nothing was paid.", ["The order changed while the case was waiting."], is_warning=True),
    "done": Notice("Nothing was paid for this case.", ["Another request was paid first, or the order is gone."], True),
    "waiting": Notice("Nothing was paid now.", ["The case needs a person again, and is back on the list."], True),
    "unfinished": Notice("Approved, but the shop failed.", [_LATER], is_warning=True),
}


def listing(visit: Visit) -> Response:
    return visit.show("approvals.html", page=visit.paged(visit.site.approvals.pending()))


def case(visit: Visit) -> Response:
    if pending := _pending(visit):
        seen = max((line.created_at for line in pending.transcript), default=pending.opened_at)
        return visit.show("case.html", case=pending, seen=seen.isoformat(), name=unquote(visit.cookies.get(_NAME, "")))
    raise HTTPException(404, "No such case is waiting. It may have been decided, or withdrawn by the customer.")


def check_amount(visit: Visit) -> Response:
    """Show the amount as it was understood, and ask before paying it."""
    pending = _decidable(visit)
    if pending is None or pending.amount is None:  # if it is decided, approving it pays nothing, and says so
        return approve(visit)
    if not _approver(visit):
        raise TriMemoryError("Your name is missing. Please type it in.")
    amount = pending.read_amount(visit.form["amount"]) if "amount" in visit.form else pending.amount
    return visit.show("payment.html", case=pending, amount=amount)


def approve(visit: Visit) -> Response:
    approvals, case_id, pending = visit.site.approvals, visit.ids["case"], _decidable(visit)
    outcome = approvals.resolve(case_id, approved=True, amount=visit.form.get("amount"), **_signature(visit))
    if pending is None:
        return _came_second(visit, "The case was approved already. Nothing more was paid.")
    paid = approvals.paid(case_id)
    return _decided(visit, outcome, [] if paid is None else [f"Paid: {money(paid, pending.currency)}."])


def decline(visit: Visit) -> Response:
    pending = _decidable(visit)
    outcome = visit.site.approvals.resolve(visit.ids["case"], approved=False, **_signature(visit))
    return _decided(visit, outcome) if pending else _came_second(visit, "The case was declined already.")


def write(visit: Visit) -> Response:
    name = visit.form.get("signed", "").strip() or _approver(visit)
    visit.site.approvals.write(visit.ids["case"], visit.form.get("text", ""), by=name)
    typed = {field: value for field, value in visit.form.items() if field != "text"}
    notice = Notice("Your message was added to the customer's conversation.", typed=typed)
    return _remembering(name, visit, visit.done(notice))


def close(visit: Visit) -> Response:
    pending = _pending(visit)
    outcome = visit.site.approvals.close(visit.ids["case"], **_signature(visit))
    return _decided(visit, outcome) if pending else _came_second(visit, "The case was closed already.")


def _approver(visit: Visit) -> str:
    return visit.form.get("by", "").strip() or visit.form.get("signed", "").strip()


def _signature(visit: Visit) -> dict[str, Any]:
    """Return who decides, their note, and how much of the conversation their page showed."""
    try:
        seen = datetime.fromisoformat(visit.form["seen"]) if "seen" in visit.form else None
    except ValueError:
        raise TriMemoryError("This page is damaged. Load it again. Nothing was changed.") from None
    return {"by": _approver(visit), "note": visit.form.get("note"), "seen_until": seen}


def _remembering(name: str, visit: Visit, response: Response) -> Response:
    """Have this browser, and no other, offer the name on its next form."""
    response.set_cookie(_NAME, quote(name), path=visit.url(), httponly=True, samesite="strict")
    return response


def _pending(visit: Visit) -> PendingCase | None:
    return next((each for each in visit.site.approvals.pending() if each.case_id == visit.ids["case"]), None)


def _decidable(visit: Visit) -> PendingCase | None:
    """Return the case if it waits for a decision, or None if it has had one."""
    pending = _pending(visit)
    if pending and pending.kind == "human":
        raise TriMemoryError("This case no longer waits for an approval. Nothing was changed.")
    return pending if pending and pending.kind == "approval" else None


def _decided(visit: Visit, outcome: str, details: Sequence[str] = ()) -> Response:
    notice = _OUTCOMES.get(outcome, Notice(f"The case ended as {outcome}."))
    return _back_to_list(visit, notice._replace(details=[*details, *notice.details]))


def _came_second(visit: Visit, text: str) -> Response:
    has_note = bool(visit.form.get("note", "").strip())
    return _back_to_list(visit, Notice(text, ["Your note was added to the case."] if has_note else []))


def _back_to_list(visit: Visit, notice: Notice) -> Response:
    return _remembering(_approver(visit), visit, visit.done(notice, "approvals"))
