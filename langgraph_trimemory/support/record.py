"""A case as it is stored: in the thread's checkpoints, and in the ledger. It is JSON, so any serializer will do."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Literal
from uuid import uuid4

from pydantic import BaseModel, Field, StrictBool, field_serializer

from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.values import stored
from langgraph_trimemory.support.understanding.request import Request

LONGEST_MESSAGE = 4000  # characters

ShopKind = Literal["local", "own"]  # the `LocalShop` of this database, or the application's own


class Question(BaseModel):
    """What a case waits for.

    The answer to an `order` or a `detail` updates the request. A `retry` waits for the customer to want another
    attempt, and `goods` for a return to arrive.
    """

    kind: Literal["order", "detail", "confirm", "text", "retry", "approval", "human", "goods"]
    text: str = ""
    amount: str | None = None  # the amount that a yes, or an approval, is for
    currency: str | None = None
    can_reduce: bool | None = None  # the approver may give a smaller amount
    asked: bool = False  # the customer has been sent it; until then, a "yes" is about something else
    shares_thread: bool = False  # until the person writes, the agent still takes other requests in the thread


class Decision(BaseModel):
    """A person's answer to a request for approval."""

    approved: StrictBool
    by: str = Field(min_length=1)
    note: str | None = None  # for colleagues, not for the customer
    amount: Decimal | None = None  # if they approved less than was asked for

    @field_serializer("amount")
    def _as_text(self, amount: Decimal | None) -> str | None:
        return None if amount is None else str(amount)


class Ending(BaseModel):
    """What goes into the episode."""

    outcome: str
    summary: str
    basis: Any = None
    task_id: str | None = None
    at: datetime | None = None  # when a person closed the case


class CaseRecord(BaseModel):
    case_id: str = Field(default_factory=lambda: uuid4().hex[:16])
    opened_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    user_id: str
    thread_id: str
    workflow: str
    version: int
    step: str
    shop: ShopKind | None = None  # None if a release before 0.3.0 opened it
    text: str  # the request
    hints: list[str] = []  # where else to look for its order: the whole message
    message: str = ""  # the whole message, if the request is only a part of it
    corrections: list[str] = []  # what the customer added later about which order, or what of it, they meant
    request: Request | None = None  # what the words ask for
    read: int = 0  # how many of the text and its corrections the request has taken in
    doubted: Request | None = None  # the request as it stood when a detail was last asked for
    order_id: str | None = None
    data: dict[str, Any] = {}
    policies: list[str] = []
    question: Question | None = None
    answers: list[str | StrictBool] = []  # to the current step's questions, in order
    submitted: Question | None = None  # what a person was asked to approve
    decision: Decision | None = None
    durable: bool = False  # it is in the ledger
    ending: Ending | None = None
    goods: Literal["awaited", "received"] | None = None  # of a return that has been opened
    later_threads: list[str] = []  # to which a person has followed the customer

    @property
    def threads(self) -> list[str]:
        return [self.thread_id, *self.later_threads]

    @property
    def words(self) -> list[str]:
        return [self.message or self.text, *self.corrections]

    @property
    def is_handed_over(self) -> bool:
        return self.question is not None and self.question.kind == "human"

    @property
    def episode_id(self) -> str:
        return (self.ending and self.ending.task_id) or self.case_id

    def repeats(self, other: "CaseRecord") -> bool:
        """Whether the two put the same request to a person, on the same grounds."""
        compared = {"workflow", "order_id", "submitted", "text", "corrections", "answers", "data"}
        return self.model_dump(include=compared) == other.model_dump(include=compared)

    def add_episode(self, memory: TriMemory, ending: Ending, topic: str) -> None:
        memory.episodes.add(
            self.user_id,
            topic=topic,
            summary=ending.summary,
            outcome=ending.outcome,
            basis=ending.basis,
            workflow=self.workflow,
            version=self.version,
            thread=self.thread_id,
            policies=self.policies,
            task_id=self.episode_id,
        )

    def dump(self) -> dict[str, Any]:
        """For the graph's state, which a client may be sent. So it has no note: those stay in the ledger."""
        fields = stored(self)
        if self.decision:
            fields["decision"]["note"] = None
        return fields
