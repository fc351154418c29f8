"""What a person sees of the cases that wait for them, and how their answer is recorded. No workflow runs here."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.identity import identifier
from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.stored_names import stored_in
from langgraph_trimemory.support.answered import latest_thread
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
    messages: list[TranscriptLine] = []  # what staff wrote to the customer in that case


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
    earlier_decisions: list[EarlierDecision] = []  # on this order, and all hand-overs; oldest first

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
        self,
        case_id: str,
        approved: bool,
        by: str,
        note: str | None,
        amount: Decimal | int | str | None,
        seen_until: datetime | None = None,
    ) -> tuple[Status, CaseRecord]:
        """Record a decision. On a conversation that was handed over, either verdict closes it."""
        decision = _decision(approved, by, note)
        record = self.case(case_id)
        if amount is not None:
            decision.amount = _smaller_amount(record, decision, amount)
        if record.is_handed_over:
            self.close(case_id, by, note, seen_until)
            return self._ledger.get(case_id)
        with self._backend.owners.writing(record.user_id):
            self._check_seen(case_id, seen_until)
            return self._ledger.decide(case_id, decision)

    def write(self, case_id: str, text: str, by: str) -> None:
        """Log the message in the case's thread, and in the one where the customer now writes."""
        message = staff_message(_words(text, "The message"), _words(by, "Your name"))
        record = self.case(case_id)
        with self._backend.owners.writing(record.user_id):
            if self._ledger.get(case_id)[0] != "waiting":
                raise InvalidInputError(
                    f"Case {case_id} is no longer pending. Write before you decide or close a case."
                )
            current = latest_thread(self._backend, record.user_id) or record.thread_id
            self._ledger.follow(case_id, current)
            for thread_id in dict.fromkeys([record.thread_id, current]):
                self._memory.sessions.append(thread_id, [message], user_id=record.user_id)
            self._ledger.post(record, "unread", str(message.text))

    def close(self, case_id: str, by: str, note: str | None, seen_until: datetime | None = None) -> str:
        decision = _decision(True, by, note)
        with self._backend.owners.writing(self.case(case_id).user_id):
            record = self.case(case_id)  # the user may have been erased since
            if not record.is_handed_over:
                raise InvalidInputError(
                    f"Case {case_id} is not a conversation that was handed over. Approve or decline it."
                )
            self._check_seen(case_id, seen_until)
            about = f" about {record.order_id}" if record.order_id else ""
            summary = f"A person took over your request{about}, and closed it."
            record.decision = decision
            record.ending = Ending(outcome=CLOSED, summary=summary, at=datetime.now(UTC))
            if self._ledger.save(record, "done"):
                record.add_episode(self._memory, record.ending, record.workflow)
            else:
                self._ledger.add_note(case_id, decision)
        return CLOSED

    def _check_seen(self, case_id: str, seen_until: datetime | None) -> None:
        """Refuse to end a case whose customer has written since the person last looked."""
        if seen_until is not None and (not isinstance(seen_until, datetime) or seen_until.tzinfo is None):
            raise InvalidInputError("seen_until must be a datetime with a time zone, such as a line's created_at.")
        status, record = self._ledger.get(case_id)
        if seen_until is None or status != "waiting":
            return
        for line in transcript(self._backend, record.threads):
            if line.role == "customer" and line.created_at > seen_until:
                raise InvalidInputError("The customer has written again. Read that first. Nothing was changed.")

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
            transcript=transcript(self._backend, record.threads),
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
            is_on_order = record.order_id in (None, case and case.order_id) or names_order.search(episode.summary)
            if is_on_order or (case and case.is_handed_over):
                decision = case.decision if case else None
                found.append(
                    EarlierDecision(
                        outcome=episode.outcome,
                        summary=episode.summary,
                        created_at=episode.created_at,
                        by=decision.by if decision else None,
                        note=decision.note if decision else None,
                        messages=self._written_in(case, episode.created_at) if case and decision else [],
                    )
                )
        return found

    def _written_in(self, case: CaseRecord, ended_at: datetime) -> list[TranscriptLine]:
        lines = transcript(self._backend, case.threads)
        return [line for line in lines if line.role == "staff" and case.opened_at <= line.created_at <= ended_at]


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


def _decision(approved: object, by: object, note: object) -> Decision:
    if not isinstance(approved, bool):
        raise InvalidInputError(f"approved must be True or False, not {approved!r}.")
    is_blank = note is None or (isinstance(note, str) and not note.strip())
    return Decision(approved=approved, by=_words(by, "Your name"), note=None if is_blank else _words(note, "The note"))


def _words(text: object, what: str) -> str:
    """Return what a member of staff has typed. The errors are for them to read."""
    if not isinstance(text, str) or not text.strip():
        raise InvalidInputError(f"{what} is missing. Please type it in.")
    if len(text) > LONGEST_MESSAGE:
        raise InvalidInputError(f"{what} is too long. Please keep it within {LONGEST_MESSAGE:,} characters.")
    return text.strip().encode(errors="replace").decode()
