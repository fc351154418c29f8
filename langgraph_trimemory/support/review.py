"""What a person sees of the cases that wait for them, and how their answer is recorded. No workflow runs here."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.identity import identifier
from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.memory.values import build
from langgraph_trimemory.stored_names import stored_in
from langgraph_trimemory.support.approved_amount import read_amount
from langgraph_trimemory.support.ledger import Ledger, Status
from langgraph_trimemory.support.record import LONGEST_MESSAGE, CaseRecord, Decision, Ending, Question
from langgraph_trimemory.support.transcript import TranscriptLine, staff_message, transcript

CLOSED = "closed"

Kind = Literal["approval", "human", "unpaid"]

_EPISODES = 200  # the newest of the customer's
_NO_AMOUNT = "This case has no amount to approve. Leave the amount out."


class EarlierDecision(BaseModel, frozen=True):
    """How an earlier case ended. `by` is None if the agent decided it."""

    outcome: str | None
    summary: str
    created_at: datetime
    by: str | None = None
    note: str | None = None


@stored_in("support.ledger")
class PendingCase(BaseModel, frozen=True):
    """An `approval` to decide, a conversation that a `human` is to take over, or an approved case that is `unpaid`."""

    case_id: str
    user_id: str
    workflow: str
    order_id: str | None
    amount: Decimal | None
    currency: str | None
    summary: str
    opened_at: datetime
    kind: Kind = "approval"
    thread_id: str = ""
    can_reduce: bool = False  # a smaller amount may be approved
    reason: str = ""  # the request, in the customer's words
    transcript: list[TranscriptLine] = []
    earlier_decisions: list[EarlierDecision] = []  # on this order, or with no order on any; oldest first

    def read_amount(self, text: str) -> Decimal:
        """Return the amount that `resolve` would take this text for, or raise the error that it would. Pays nothing."""
        return _approved_amount(text, self.amount, self.currency, self.can_reduce)


class Review:
    def __init__(self, memory: TriMemory) -> None:
        self._memory, self._backend = memory, backend_of(memory)
        self._ledger = Ledger(self._backend)

    def pending(self) -> list[PendingCase]:
        listed = []
        for record in self._ledger.cases("waiting"):
            if record.question:
                listed.append(self._describe(record, record.question, "human" if record.is_handed_over else "approval"))
        for record in self._ledger.cases("unfinished"):
            question = record.submitted or record.question
            if question and record.decision and record.decision.approved:
                case = self._describe(record, question, "unpaid")
                listed.append(case.model_copy(update={"amount": record.decision.amount or case.amount}))
        return sorted(listed, key=lambda case: case.opened_at)

    def case(self, case_id: str) -> CaseRecord:
        return self._ledger.get(identifier(case_id, "case_id"))[1]

    def decide(
        self, case_id: str, approved: bool, by: str, note: str | None, amount: Decimal | int | str | None
    ) -> tuple[Status, CaseRecord]:
        """Record a decision. On a conversation that was handed over, either verdict closes it."""
        decision = build(Decision, approved=approved, by=by, note=_note(note))
        record = self.case(case_id)
        if amount is not None:
            decision.amount = _smaller_amount(record, decision, amount)
        if record.is_handed_over:
            self.close(case_id, by, note)
            return self._ledger.get(case_id)
        return self._ledger.decide(case_id, decision)

    def write(self, case_id: str, text: str, by: str) -> None:
        message = staff_message(_words(text, "text"), _words(by, "by"))
        record = self.case(case_id)
        with self._backend.owners.writing(record.user_id):
            if self._ledger.get(case_id)[0] != "waiting":
                raise InvalidInputError(
                    f"Case {case_id} is no longer pending. Write before you decide or close a case."
                )
            self._memory.sessions.append(record.thread_id, [message], user_id=record.user_id)
            self._ledger.post(record, "unread", str(message.text))

    def close(self, case_id: str, by: str, note: str | None) -> str:
        decision = build(Decision, approved=True, by=_words(by, "by"), note=_note(note))
        record = self.case(case_id)
        if not record.is_handed_over:
            raise InvalidInputError(
                f"Case {case_id} is not a conversation that was handed over. Approve or decline it."
            )
        about = f" about {record.order_id}" if record.order_id else ""
        record.decision = decision
        record.ending = Ending(outcome=CLOSED, summary=f"A person took over your request{about}, and closed it.")
        with self._backend.owners.writing(record.user_id):
            self.case(case_id)  # the user may have been erased since
            if self._ledger.save(record, "done"):
                record.add_episode(self._memory, record.ending, record.workflow)
        return CLOSED

    def _describe(self, record: CaseRecord, question: Question, kind: Kind) -> PendingCase:
        return PendingCase(
            case_id=record.case_id,
            user_id=record.user_id,
            workflow=record.workflow,
            order_id=record.order_id,
            amount=None if question.amount is None else Decimal(question.amount),
            currency=question.currency,
            summary=question.text,
            opened_at=record.opened_at,
            kind=kind,
            thread_id=record.thread_id,
            can_reduce=_can_reduce(record, question),
            reason="\n".join(record.words),
            transcript=transcript(self._backend, record.thread_id),
            earlier_decisions=self._earlier_decisions(record),
        )

    def _earlier_decisions(self, record: CaseRecord) -> list[EarlierDecision]:
        """Notes stay out of episodes, which a model may quote to the customer. So they come from the ledger."""
        done = {each.episode_id: each for each in self._ledger.cases("done", record.user_id)}
        names_order = re.compile(rf"(?<![\w-]){re.escape(record.order_id or '')}(?![\w-])")
        found = []
        added = self._backend.episodes(self._backend.engine)
        for episode in reversed(added.search(record.user_id, None, limit=_EPISODES)):
            case = done.get(episode.id)
            if record.order_id in (None, case and case.order_id) or names_order.search(episode.summary):
                decision = case.decision if case else None
                found.append(
                    EarlierDecision(
                        outcome=episode.outcome,
                        summary=episode.summary,
                        created_at=episode.created_at,
                        by=decision.by if decision else None,
                        note=decision.note if decision else None,
                    )
                )
        return found


def _can_reduce(record: CaseRecord, question: Question) -> bool:
    if question.can_reduce is None:  # release 0.1.0 queued it
        return (record.workflow, record.version) == ("refund", 1)
    return question.can_reduce


def _smaller_amount(record: CaseRecord, decision: Decision, given: object) -> Decimal | None:
    """Return the amount that a person approved, or None if that is all that was asked for."""
    if not decision.approved:
        raise InvalidInputError("An amount goes with an approval. Leave it out to decline.")
    question = record.submitted or record.question
    if record.is_handed_over or question is None or question.amount is None:
        raise InvalidInputError(_NO_AMOUNT)
    asked = Decimal(question.amount)
    amount = _approved_amount(given, asked, question.currency, _can_reduce(record, question))
    return None if amount == asked else amount


def _approved_amount(given: object, asked: Decimal | None, currency: str | None, can_reduce: bool) -> Decimal:
    if asked is None:
        raise InvalidInputError(_NO_AMOUNT)
    amount = read_amount(given, asked, currency)
    if amount < asked and not can_reduce:
        raise InvalidInputError("This case's shop or workflow cannot pay a part. Approve all of it, or decline it.")
    return amount


def _note(note: object) -> str | None:
    return None if note is None or (isinstance(note, str) and not note.strip()) else _words(note, "note")


def _words(text: object, name: str) -> str:
    if not isinstance(text, str) or not text.strip() or len(text) > LONGEST_MESSAGE:
        raise InvalidInputError(f"{name} must be text that is not blank, of at most {LONGEST_MESSAGE:,} characters.")
    return text.strip().encode(errors="replace").decode()
