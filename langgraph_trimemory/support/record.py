"""A case as it is stored: in the thread's checkpoints, and in the ledger. It is JSON, so any serializer will do."""

from datetime import UTC, datetime
from typing import Any, Literal
from uuid import uuid4

from pydantic import BaseModel, Field, StrictBool

from langgraph_trimemory.memory.values import stored


class Question(BaseModel):
    """What a case waits for. A `retry` waits for the customer to want another attempt."""

    kind: Literal["order", "confirm", "text", "retry", "approval"]
    text: str = ""
    amount: str | None = None  # the amount that a yes, or an approval, is for
    currency: str | None = None
    asked: bool = False  # the customer has been sent it; until then, a "yes" is about something else


class Decision(BaseModel):
    approved: StrictBool
    by: str = Field(min_length=1)


class Ending(BaseModel):
    """What goes into the episode."""

    outcome: str
    summary: str
    basis: Any = None
    task_id: str | None = None


class CaseRecord(BaseModel):
    case_id: str = Field(default_factory=lambda: uuid4().hex[:16])
    opened_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    user_id: str
    thread_id: str
    workflow: str
    version: int
    step: str
    text: str  # the request
    hints: list[str] = []  # where else to look for its order: the whole message, and a model's reading of it
    order_id: str | None = None
    data: dict[str, Any] = {}
    policies: list[str] = []
    question: Question | None = None
    answers: list[str | StrictBool] = []  # to the current step's questions, in order
    decision: Decision | None = None
    durable: bool = False  # it is in the ledger
    ending: Ending | None = None

    def dump(self) -> dict[str, Any]:
        return stored(self)
