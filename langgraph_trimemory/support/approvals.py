"""Deciding cases from outside the application, such as in a terminal or a console."""

from datetime import datetime
from decimal import Decimal

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.support.agent import BUILT_IN, SupportAgent
from langgraph_trimemory.support.payments import Payments
from langgraph_trimemory.support.review import CLOSED, PendingCase, Review
from langgraph_trimemory.support.shop.local import holds_order


class Approvals:
    """The cases that wait for a person. It needs the database alone, and neither the shop nor the workflows."""

    def __init__(self, memory: TriMemory) -> None:
        self._memory = memory
        self._review = Review(memory)
        self._payments = Payments(backend_of(memory))

    def pending(self) -> list[PendingCase]:
        """Return the cases that wait for a person, and approved ones that are not paid yet, oldest first."""
        return self._review.pending()

    def resolve(
        self,
        case_id: str,
        *,
        approved: bool,
        by: str,
        note: str | None = None,
        amount: Decimal | int | str | None = None,
        seen_until: datetime | None = None,
    ) -> str:
        """As `SupportAgent.resolve`, for a case of the local shop and a built-in workflow.

        Otherwise the outcome is "recorded", and the application acts at the customer's next message or at `retry()`.
        `seen_until` is as for `close`.
        """
        status, record = self._review.decide(case_id, approved, by, note, amount, seen_until)
        if record.is_handed_over:
            return CLOSED
        is_built_in = any((each.name, each.version) == (record.workflow, record.version) for each in BUILT_IN)
        if is_built_in and record.shop != "own" and holds_order(self._memory, record.user_id, record.order_id):
            return SupportAgent(self._memory).resolve(case_id, approved=approved, by=by, amount=amount)
        return record.ending.outcome if status == "done" and record.ending else "recorded"

    def paid(self, case_id: str) -> Decimal | None:
        """Return what the shop has paid for a case, in the order's currency, or None if it has paid nothing."""
        return self._payments.paid_by(self._review.case(case_id))

    def write(self, case_id: str, text: str, *, by: str) -> None:
        """Write to the customer of a pending case."""
        self._review.write(case_id, text, by)

    def close(self, case_id: str, *, by: str, note: str | None = None, seen_until: datetime | None = None) -> str:
        """End a conversation that was handed over, so that the agent answers in its thread again.

        `seen_until` is the time of the last line that the person was shown. If the customer has written since, the
        case stays open and an error says so.
        """
        return self._review.close(case_id, by, note, seen_until)

    apending = in_thread(pending)
    aresolve = in_thread(resolve)
    apaid = in_thread(paid)
    awrite = in_thread(write)
    aclose = in_thread(close)
