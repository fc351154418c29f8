"""The cases that must outlive a conversation: those that wait for a person, and confirmed ones not yet done.

Every change is made under the user's lock, so of two that race, the second sees the first.
"""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.store import records
from langgraph_trimemory.support.record import CaseRecord, Decision

Status = Literal["waiting", "unfinished", "done"]


class PendingCase(BaseModel, frozen=True):
    """What a person is asked to approve."""

    case_id: str
    user_id: str
    workflow: str
    order_id: str | None
    amount: Decimal | None
    currency: str | None
    summary: str
    opened_at: datetime


class Ledger:
    def __init__(self, backend: Backend) -> None:
        self._db, self._owners = backend.db, backend.owners

    def cases(self, status: Status, user_id: str | None = None) -> list[CaseRecord]:
        """Oldest first."""
        whose, params = (" AND user_id = ?", [user_id]) if user_id else ("", [])
        with self._db.read() as tx:
            rows = tx.all(
                f"SELECT record FROM trimemory_cases WHERE status = ?{whose} ORDER BY opened_at", (status, *params)
            )
        return [CaseRecord.model_validate(records.loads(text)) for (text,) in rows]

    def get(self, case_id: str) -> tuple[Status, CaseRecord]:
        with self._db.read() as tx:
            row = tx.one("SELECT status, record FROM trimemory_cases WHERE case_id = ?", (case_id,))
        if row is None:
            raise InvalidInputError(f"There is no case {case_id!r}. `pending()` and `trimemory approvals` list them.")
        return row[0], CaseRecord.model_validate(records.loads(row[1]))

    def pending(self) -> list[PendingCase]:
        return [
            PendingCase.model_validate({**dict(record), **dict(record.question), "summary": record.question.text})
            for record in self.cases("waiting")
            if record.question
        ]

    def save(self, record: CaseRecord, status: Status) -> bool:
        """False if the case is done, which is final."""
        record.durable = True
        with self._owners.writing(record.user_id) as tx:
            return bool(
                tx.execute(
                    "INSERT INTO trimemory_cases AS old VALUES (?, ?, ?, ?, NULL, ?) ON CONFLICT (case_id) "
                    "DO UPDATE SET status = excluded.status, record = excluded.record WHERE old.status <> 'done'",
                    (
                        record.case_id,
                        record.user_id,
                        status,
                        records.dumps(record.dump(), "A case"),
                        record.opened_at.isoformat(),
                    ),
                )
            )

    def hand_over(self, record: CaseRecord) -> bool:
        """Make the case wait for a person. False, and the case is done, if another for its order waits already."""
        with self._owners.writing(record.user_id):
            others = [each for each in self.cases("waiting", record.user_id) if each.case_id != record.case_id]
            twin = record.order_id and any(
                (each.workflow, each.order_id) == (record.workflow, record.order_id) for each in others
            )
            return self.save(record, "done" if twin else "waiting") and not twin

    def decide(self, case_id: str, decision: Decision) -> tuple[Status, CaseRecord]:
        """The first decision stands. To repeat it is harmless."""
        with self._owners.writing(self.get(case_id)[1].user_id):
            status, record = self.get(case_id)
            if status == "waiting":
                status, record.decision = "unfinished", decision
                self.save(record, status)
            elif record.decision is None:
                raise InvalidInputError(
                    f"Case {case_id} waits for no decision: the customer withdrew it, or it needed none."
                )
            elif record.decision.approved != decision.approved:
                verdict = "approved" if record.decision.approved else "declined"
                raise InvalidInputError(
                    f"Case {case_id} was {verdict} already, by {record.decision.by}. That is final."
                )
        return status, record

    def withdraw(self, user_id: str, case_id: str) -> bool:
        """End a case that is not done, unless a person has decided it meanwhile."""
        with self._owners.writing(user_id):
            record = self.get(case_id)[1]
            return record.decision is None and self.save(record, "done")

    def post(self, record: CaseRecord, notice: str) -> None:
        """Leave word for the customer's next message."""
        with self._owners.writing(record.user_id) as tx:
            tx.execute("UPDATE trimemory_cases SET notice = ? WHERE case_id = ?", (notice, record.case_id))

    def take_notices(self, user_id: str) -> list[str]:
        where, user = "WHERE user_id = ? AND notice IS NOT NULL", (user_id,)
        with self._owners.writing(user_id) as tx:
            if notices := tx.all(f"SELECT notice FROM trimemory_cases {where} ORDER BY opened_at", user):
                tx.execute(f"UPDATE trimemory_cases SET notice = NULL {where}", user)
        return [notice for (notice,) in notices]
