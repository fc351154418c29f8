"""The refund rules in force, read from the policy layer. No workflow holds a figure of its own."""

from datetime import date
from decimal import Decimal

from pydantic import BaseModel, Field, ValidationError, field_validator

from langgraph_trimemory.errors import TriMemoryError
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.support.wording import listing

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
        "refund_alternative": "If another course would suit you better, our team can tell you about upgrades.",
    },
}


class PolicyError(TriMemoryError):
    """The policies in force do not settle the refund rules."""


class Terms(BaseModel, frozen=True):
    """Each field but `documents` is a rule of that name. A rule that no document names does not apply."""

    refund_days: int = Field(ge=0)
    max_progress: float | None = Field(default=None, ge=0)
    approval_above: Decimal | None = None
    refund_method: str = "the original payment method"
    arrival_days_min: int | None = None
    arrival_days_max: int | None = None
    refund_alternative: str | None = None
    documents: list[str] = []

    @field_validator("max_progress", mode="before")
    @classmethod
    def _percent(cls, value: object) -> object:
        return value.rstrip("% ") if isinstance(value, str) else value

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
    packet = memory.policies.rules([name for name in Terms.model_fields if name != "documents"])
    for conflict in packet.conflicts:
        if conflict.rule in Terms.model_fields:
            raise PolicyError(
                f"{listing(sorted(conflict.values))} disagree on the rule {conflict.rule}. "
                "Make one amend or supersede the other, or rank their authorities."
            )
    facts = {rule: fact for rule, fact in packet.facts.items() if rule in Terms.model_fields}
    used = {fact.doc_id for fact in facts.values()}
    documents = [document.doc_id for document in packet.in_force if document.doc_id in used]
    try:
        return Terms.model_validate({rule: fact.value for rule, fact in facts.items()} | {"documents": documents})
    except ValidationError as error:
        rule, cause = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
        if rule not in facts:
            raise PolicyError(f"No policy in force has the rule {rule}. Add a document that does.") from None
        raise PolicyError(f"Correct the rule {rule} in {facts[rule].doc_id}: {cause}.") from None


def add_default_policy(memory: TriMemory) -> None:
    """Give a database with no refund policy the default one. Drafts and amendments are not a policy."""
    for document in memory.policies.documents():
        is_policy = "refund_days" in document.rules and document.status != "draft" and not document.amends
        if is_policy or document.doc_id == _DEFAULT_POLICY["doc_id"]:
            return
    memory.policies.add([_DEFAULT_POLICY], None if memory.policies.authorities() else [_DEFAULT_AUTHORITY])
