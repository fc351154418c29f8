"""What a workflow's step is given.

A question ends the step, and the turn. When the answer comes, the step runs again from its start, and this time
the call returns the answer. So what a step does ahead of a question must be safe to repeat.
"""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NoReturn

from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.memory.values import plain
from langgraph_trimemory.support.documents import Document
from langgraph_trimemory.support.ledger import Ledger
from langgraph_trimemory.support.record import CaseRecord, Decision, Ending, Question
from langgraph_trimemory.support.shop.interface import Order, Shop
from langgraph_trimemory.support.understanding.references import Reference, find_orders
from langgraph_trimemory.support.wording import listing

NO_SUCH_ORDER = "I can't find that order on your account."  # whether it is another's, or does not exist

_LISTED_ORDERS = 8


class Halt(BaseException):
    """Leaves the step. Not an `Exception`, so that a step's own `except` does not catch it."""


@dataclass(frozen=True)
class Setting:
    """What every node of the agent works with."""

    memory: TriMemory
    backend: Backend
    engine: Engine
    shop: Shop
    ledger: Ledger


class Case:
    """One request of one customer."""

    def __init__(
        self, record: CaseRecord, setting: Setting, *, concise: bool, focus: str | None, others: list[CaseRecord]
    ) -> None:
        self.user_id = record.user_id
        self.text = record.text  # the request, in the customer's words
        self.data = record.data  # for later steps; it must be JSON
        self.memory, self.shop = setting.memory, setting.shop
        self.concise = concise
        self._record, self._ledger = record, setting.ledger
        self._focus = focus  # the order under discussion
        self._others = others  # the thread's cases that wait for an answer
        self._answers = iter(list(record.answers))
        self._said: list[str] = []
        self._documents: list[Document] = []
        self._siblings: list[CaseRecord] = []
        self._dropped: list[str] = []
        self._stopped = False

    def say(self, text: str, concise: str | None = None) -> None:
        """Add to the reply. A customer who wants short replies gets `concise`, if there is one."""
        self._said.append(concise if self.concise and concise is not None else text)

    def attach(self, document: Document) -> None:
        self._documents.append(document)

    def order(self) -> Order:
        """The customer's own order that the case is about, as the shop has it now. Asks if that is not clear."""
        record, orders = self._record, list(self.shop.orders(self.user_id))
        if record.order_id is None:
            meant = self._reference(orders)
            if not meant and (len(orders) == 1 or self._focus):
                meant = Reference([order for order in orders if len(orders) == 1 or order.order_id == self._focus])
            if meant.unknown or not orders:
                self.say(NO_SUCH_ORDER if meant.unknown else "I can't find any orders on your account.")
            if not orders:
                self.stop()
            if not meant.orders:
                names = [f"{order.order_id} ({order.title})" for order in orders[-_LISTED_ORDERS:]]
                opening = "Which order do you mean:" if names[1:] else "Do you mean"
                self._wait(Question(kind="order", text=f"{opening} {listing(names, 'or')}?"))
            first, *rest = meant.orders
            self._siblings += [
                CaseRecord.model_validate(record.model_dump(exclude={"case_id"}) | {"order_id": each.order_id})
                for each in rest
            ]
            record.order_id = first.order_id
        found = [order for order in orders if order.order_id == record.order_id]
        if not found:
            self.say(NO_SUCH_ORDER)
            self.stop()
        return found[0]

    def ask(self, question: str) -> str:
        """The customer's answer. If they change the subject instead, the case is dropped."""
        return str(self._answer(Question(kind="text", text=question)))

    def confirm(self, question: str, *, amount: Decimal | None = None) -> bool:
        """A plain yes or no, read by rule and by no model. After a yes, the case survives a crash or an outage."""
        return (
            self._answer(Question(kind="confirm", text=question, amount=None if amount is None else str(amount)))
            is True
        )

    def approval(self, summary: str, *, amount: Decimal | None = None, currency: str | None = None) -> Decision:
        """A person's decision. Until `agent.resolve` gives it, the case waits on a thread of its own."""
        if self._record.decision is None:
            self._wait(
                Question(
                    kind="approval", text=summary, amount=None if amount is None else str(amount), currency=currency
                )
            )
        return self._record.decision

    def finish(self, outcome: str, summary: str, basis: Any = None) -> NoReturn:
        """End the case, and record it as an episode."""
        self._finish(Ending(outcome=outcome, summary=summary, basis=plain(basis, "basis")))

    def stop(self) -> NoReturn:
        """End the case with no episode: nothing was decided."""
        self._stopped = True
        raise Halt

    def _finish(self, ending: Ending) -> NoReturn:
        self._record.ending = ending
        self.stop()

    def _reference(self, orders: list[Order]) -> Reference:
        """What the customer's words point at, if anything."""
        found = (find_orders(text, orders, self._focus) for text in (self.text, *self._record.hints))
        return next(filter(None, found), Reference([]))

    def _answer(self, question: Question) -> str | bool:
        answer = next(self._answers, None)
        if answer is None:
            self._wait(question)
        return answer

    def _wait(self, question: Question) -> NoReturn:
        self._record.question = question
        raise Halt
