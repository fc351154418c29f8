"""The refund rules in force, read from the policy layer. No workflow holds a figure of its own."""

import logging
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from langgraph_trimemory.errors import TriMemoryError
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.policies.numbers import read_number
from langgraph_trimemory.memory.policies.packet import CompactMemoryPacket
from langgraph_trimemory.memory.policies.refund_rules import DECIDING, DESCRIBING, Doubt, doubts_about
from langgraph_trimemory.support.wording import listing

logger = logging.getLogger(__name__)

COURSE_ALTERNATIVE = "If another course would suit you better, our team can tell you about upgrades."

_DEFAULT_AUTHORITY = "Management"
_DEFAULT_POLICY = {
    "doc_id": "REFUND-POLICY",
    "title": "Refund policy",
    "content": (
        "An order is refunded in full within 7 days of purchase, if under 20% of the course is done. The money "
        "goes back to the original payment method in 3 to 7 business days. A person approves refunds above 1,000."
    ),
    "status": "approved",
    "authority": _DEFAULT_AUTHORITY,
    "effective_date": date(2020, 1, 1),
    "rules": {
        "refund_days": 7,
        "max_progress": 20,
        "approval_above": 1000,
        "refund_method": "the original payment method",
        "arrival_days_min": 3,
        "arrival_days_max": 7,
        "refund_alternative": COURSE_ALTERNATIVE,
    },
}


class PolicyError(TriMemoryError):
    """The policies in force do not settle the refund rules."""


class Terms(BaseModel, frozen=True):
    """Each field but the last two is a rule of that name. A rule that no document names does not apply."""

    refund_days: int | None = Field(default=None, ge=0)  # None is no limit
    max_progress: float | None = Field(default=None, ge=0)
    approval_above: Decimal | None = None
    refund_method: str = "the original payment method"
    arrival_days_min: int | None = None
    arrival_days_max: int | None = None
    refund_alternative: str | None = None
    documents: list[str] = []
    doubts: list[str] = []  # slips in the policy. While there are any, a person approves every refund

    @property
    def arrival(self) -> str:
        """Such as "in 3 to 7 business days"."""
        if self.arrival_days_max is None:
            return "as soon as the bank has processed it"
        if self.arrival_days_min in (None, self.arrival_days_max):
            return f"within {self.arrival_days_max} business day{'s' * (self.arrival_days_max != 1)}"
        return f"in {self.arrival_days_min} to {self.arrival_days_max} business days"

    @property
    def cited(self) -> str:
        return listing(self.documents)


def terms_in_force(memory: TriMemory) -> Terms:
    misspelt = {doubt.written for document in memory.policies.documents() for doubt in doubts_about(document)}
    packet = memory.policies.rules({*DECIDING, *DESCRIBING, *misspelt})
    doubts = _doubts_in_force(packet)
    for conflict in packet.conflicts:
        if conflict.rule in (*DECIDING, *DESCRIBING) and all(doubt.written != conflict.rule for doubt in doubts):
            raise PolicyError(
                f"{listing(sorted(conflict.values))} disagree on the rule {conflict.rule}. "
                "Make one amend or supersede the other, or rank their authorities."
            )
    facts = {rule: fact for rule, fact in packet.facts.items() if rule in (*DECIDING, *DESCRIBING)}
    if "refund_days" not in {*facts, *(doubt.meant for doubt in doubts)}:
        raise PolicyError("No policy in force has the rule refund_days. Add a document that does.")
    used = {each.doc_id for each in facts.values()} | {doubt.doc_id for doubt in doubts}
    fields: dict[str, Any] = {
        "documents": [document.doc_id for document in packet.in_force if document.doc_id in used],
        "doubts": list(map(str, doubts)),
    }
    for rule, fact in facts.items():
        if rule in DECIDING:
            fields[rule] = read_number(fact.value)
        elif fact.value is not None:
            fields[rule] = fact.value
    try:
        return Terms.model_validate(fields)
    except ValidationError as error:
        rule, cause = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
        raise PolicyError(f"Correct the rule {rule} in {facts[rule].doc_id}: {cause}.") from None


def report_doubts(memory: TriMemory) -> None:
    """Log the slips in the policies that are in force, or that will be."""
    documents = memory.policies.documents()
    today = datetime.now(UTC).date()
    doubts = {doubt for document in documents for doubt in doubts_about(document)}
    coming = {each.doc_id for each in documents if each.effective_date and each.effective_date > today}
    in_force = _doubts_in_force(memory.policies.rules({doubt.written for doubt in doubts})) if doubts else []
    for doubt in sorted(doubts):
        if doubt in in_force or doubt.doc_id in coming:
            logger.warning("%s", doubt)


def _doubts_in_force(packet: CompactMemoryPacket) -> list[Doubt]:
    """A blank or unreadable value does no harm once another document overrides it."""
    doubts = []
    for document in packet.in_force:
        for doubt in doubts_about(document):
            fact = packet.facts.get(doubt.written)
            if fact is None or fact.doc_id == document.doc_id:
                doubts.append(doubt)
    return doubts


def add_default_policy(memory: TriMemory) -> None:
    """Give a database with no refund policy the default one. Drafts and amendments are not a policy."""
    for document in memory.policies.documents():
        is_policy = "refund_days" in document.rules and document.status != "draft" and not document.amends
        if is_policy or document.doc_id == _DEFAULT_POLICY["doc_id"]:
            return
    memory.policies.add([_DEFAULT_POLICY], None if memory.policies.authorities() else [_DEFAULT_AUTHORITY])
