"""What a workflow's step is given. The built-in workflows use nothing of it that is not public.

A question ends the step, and the turn. When the answer comes, the step runs again from its start, and this time
the call returns the answer. So what a step does ahead of a question must be safe to repeat.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Literal, NoReturn

from pydantic import BaseModel

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.memory.values import plain
from langgraph_trimemory.support.documents import Document
from langgraph_trimemory.support.ledger import Ledger
from langgraph_trimemory.support.payments import Balance, Payment, Payments, cancellation_key
from langgraph_trimemory.support.record import CaseRecord, Decision, Ending, Question
from langgraph_trimemory.support.shop.guarded import GuardedShop
from langgraph_trimemory.support.shop.interface import Order, Refund, ShopError
from langgraph_trimemory.support.understanding.references import Reference, find_orders
from langgraph_trimemory.support.wording import listing, money
from langgraph_trimemory.support.workflows.terms import Terms, terms_in_force

NO_SUCH_ORDER = "I can't find that order on your account."  # whether it is another's, or does not exist

_LISTED_ORDERS = 8

Standing = Literal["asking", "waiting", "handed_over", "unfinished", "done"]


class Halt(BaseException):
    """Leaves the step. Not an `Exception`, so that a step's own `except` does not catch it."""


@dataclass(frozen=True)
class Setting:
    """What every node of the agent works with."""

    memory: TriMemory
    backend: Backend
    engine: Engine
    shop: GuardedShop
    ledger: Ledger
    payments: Payments


@dataclass
class Effects:
    """What one run of a step did, besides changing its record."""

    said: list[str] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)
    siblings: list[CaseRecord] = field(default_factory=list)  # the same request, for further orders
    dropped: list[str] = field(default_factory=list)  # the ids of cases whose question no longer stands
    next_intent: str | None = None
    offers_person: bool = False
    stopped: bool = False


class OtherCase(BaseModel, frozen=True):
    """Another case of the customer's: `asking` them in this thread, `waiting` for approval, or further along."""

    case_id: str
    workflow: str
    step: str
    status: Standing
    order_id: str | None
    data: dict[str, Any]
    decision: Decision | None


class Case:
    """One request of one customer."""

    def __init__(
        self,
        record: CaseRecord,
        setting: Setting,
        effects: Effects,
        *,
        concise: bool,
        focus: str | None,
        others: list[CaseRecord],
    ) -> None:
        self.case_id, self.user_id, self.thread_id = record.case_id, record.user_id, record.thread_id
        self.text = record.text  # the request, in the customer's words
        self.words = record.words  # the whole message that held it, then each correction
        self.data = record.data  # for later steps; it must be JSON
        self.memory, self.shop = setting.memory, setting.shop
        self.concise = concise
        self._record, self._effects = record, effects
        self._ledger, self._payments = setting.ledger, setting.payments
        self._focus = focus  # the order under discussion
        self._others = others  # the thread's cases that wait for an answer
        self._answers = iter(list(record.answers))

    @property
    def order_id(self) -> str | None:
        """The case's order, once that is known. Unlike `order()`, it never calls the shop."""
        return self._record.order_id

    @property
    def decision(self) -> Decision | None:
        """A person's decision, once there is one."""
        return self._record.decision

    def say(self, text: str, concise: str | None = None) -> None:
        """Add to the reply. A customer who wants short replies gets `concise`, if there is one."""
        self._effects.said.append(concise if self.concise and concise is not None else text)

    def attach(self, document: Document) -> None:
        self._effects.documents.append(document)

    def order(self) -> Order:
        """The customer's own order that the case is about, as the shop has it now. Asks if that is not clear."""
        record, orders = self._record, list(self.shop.orders(self.user_id))
        if record.order_id is None:
            first, *rest = self._choose(orders)
            for order in rest:
                fields = record.model_dump(exclude={"case_id"}) | {"order_id": order.order_id}
                self._effects.siblings.append(CaseRecord.model_validate(fields))
            record.order_id = first.order_id
        found = [order for order in orders if order.order_id == record.order_id]
        if not found:
            self.say(NO_SUCH_ORDER)
            self.stop()
        return found[0]

    def named_orders(self) -> list[Order]:
        """The orders that are named or under discussion, which may be none. It never asks.

        If the customer names only an order that is not theirs, they are told, and the case ends.
        """
        orders = list(self.shop.orders(self.user_id))
        meant = self._reference(orders)
        if meant.unknown:
            self.say(NO_SUCH_ORDER)
            if not meant.orders:
                self.stop()
        chosen = meant.orders if meant else [order for order in orders if order.order_id == self._focus]
        if len(chosen) == 1:
            self._record.order_id = chosen[0].order_id
        return chosen

    def terms(self) -> Terms:
        """The refund rules in force. The case's episode names the documents that they come from."""
        terms = terms_in_force(self.memory)
        self._record.policies = terms.documents
        return terms

    def ask(self, question: str) -> str:
        """The customer's answer. If they change the subject instead, the case is dropped."""
        return str(self._answer(Question(kind="text", text=question)))

    def confirm(self, question: str, *, amount: Decimal | None = None) -> bool:
        """Return the customer's clear yes or no, which no chat model reads. After a yes, the case survives a crash."""
        return self._answer(Question(kind="confirm", text=question, amount=_figure(amount))) is True

    def approval(
        self, summary: str, *, amount: Decimal | None = None, currency: str | None = None, can_reduce: bool = False
    ) -> Decision:
        """A person's decision. Until `agent.resolve` gives it, the case waits on a thread of its own.

        With `can_reduce`, the person may approve less, and the step must then go by the decision's `amount`.
        A request that repeats a declined one word for word gets that decision again, and troubles nobody.
        """
        record = self._record
        if record.decision is None:
            question = Question(
                kind="approval", text=summary, amount=_figure(amount), currency=currency, can_reduce=can_reduce
            )
            record.submitted = question
            for earlier in self._ledger.cases("done", self.user_id):
                if earlier.decision and not earlier.decision.approved and record.repeats(earlier):
                    record.decision = earlier.decision
                    return earlier.decision
            self._wait(question)
        return record.decision

    def balance(self) -> Balance:
        """What has been paid back of the case's order, and what is left."""
        order = self.order()
        return self._payments.balance(self._record, order, self.shop.list_refunds(self.user_id, order.order_id))

    def pay_refund(
        self,
        amount: Decimal,
        *,
        items: Mapping[str, int] | None = None,
        ceiling: Decimal | None = None,
        cancel_first: bool = False,
    ) -> Refund | None:
        """Pay back some or all of the case's order. A case pays once, however often it calls this.

        `items` counts the line items that the amount is for. None, and this case pays nothing, if another has
        refunded the same, if the order's refunds would pass its total or `ceiling`, or if the shop cannot refund a
        part. `cancel_first` stops an order that has not shipped, where the shop can, once the amount is set aside.
        If an earlier attempt may have paid, the case is handed over to a person.
        """
        if not isinstance(amount, Decimal) or not amount.is_finite() or amount < 0:
            raise InvalidInputError(f"A refund's amount must be a Decimal, 0 or more, not {amount!r}.")
        order = self.order()
        if amount != order.amount and not self.shop.can_refund_in_part:
            return None
        refunds = self.shop.list_refunds(self.user_id, order.order_id)
        most = order.amount if ceiling is None else min(ceiling, order.amount)
        payment = self._payments.reserve(self._record, order, refunds, amount, items or {}, most)
        if payment is None:
            return None
        if doubtful := self._payments.in_the_way(self.user_id, order, payment, refunds):
            self._ask_to_check(order, payment, doubtful)
        if cancel_first and self.shop.can_cancel and not (order.shipped or order.cancelled):
            self.shop.cancel_order(self.user_id, order.order_id, idempotency_key=cancellation_key(order.order_id))
        refund = payment.among(refunds) or self._send(order, payment)
        if not self._payments.settle(self.user_id, order, payment, refund):
            return None
        return refund.model_copy(update={"idempotency_key": payment.key})

    def other_cases(self) -> list[OtherCase]:
        """Those that wait for an answer in this thread, and all that were ever confirmed or passed to a person."""
        found = {record.case_id: _other(record, "asking") for record in self._others}
        for status in ("waiting", "unfinished", "done"):
            for record in self._ledger.cases(status, self.user_id):
                handed_over = status == "waiting" and record.is_handed_over
                found[record.case_id] = _other(record, "handed_over" if handed_over else status)
        return [each for each in found.values() if each.case_id != self.case_id]

    def withdraw(self, other: OtherCase) -> bool:
        """End another of the customer's cases. False if it is done, or if a person has decided it."""
        self._effects.dropped.append(other.case_id)
        return other.status == "asking" or self._ledger.withdraw(self.user_id, other.case_id)

    def offer_person(self) -> None:
        """End the reply with the offer of a person, which a yes accepts."""
        self._effects.offers_person = True

    def hand_over(self, summary: str) -> NoReturn:
        """Leave the conversation to a person. The agent keeps quiet in this thread until they close the case."""
        if self._record.order_id is None:
            self._record.order_id = self._focus
            with suppress(ShopError):  # a person is needed most when the shop is down
                if named := self._reference(list(self.shop.orders(self.user_id))).orders:
                    self._record.order_id = named[0].order_id
        self.say("I have passed this conversation to a person, who will answer you here.", "A person will answer here.")
        self._wait(Question(kind="human", text=summary, can_reduce=False))

    def switch_to(self, intent: str) -> NoReturn:
        """End the case, and give the same request and order to the workflow for another intent."""
        self._effects.next_intent = intent
        self.stop()

    def finish(self, outcome: str, summary: str, basis: Any = None, *, task_id: str | None = None) -> NoReturn:
        """End the case, and record it as an episode. Cases that give the same `task_id` share one episode."""
        self._record.ending = Ending(outcome=outcome, summary=summary, basis=plain(basis, "basis"), task_id=task_id)
        self.stop()

    def stop(self) -> NoReturn:
        """End the case with no episode: nothing was decided."""
        self._effects.stopped = True
        raise Halt

    def _ask_to_check(self, order: Order, payment: Payment, refunds: list[Refund]) -> NoReturn:
        owed = f"{money(payment.amount, order.currency)} for {order.order_id}"
        listed = listing(f"{refund.refund_id} ({money(refund.amount, order.currency)})" for refund in refunds)
        state = " The order is cancelled." if order.cancelled else ""
        self.say(f"Some or all of your refund of {owed} may have been paid already, so a person has to check it.")
        self.hand_over(f"Check the refund of {owed} against the shop's {listed}, and pay what is still owed.{state}")

    def _send(self, order: Order, payment: Payment) -> Refund:
        if payment.refund_id:  # the shop has answered, though it does not list the refund yet
            now = datetime.now(UTC)
            return Refund(refund_id=payment.refund_id, order_id=order.order_id, amount=payment.amount, paid_at=now)
        return self.shop.pay_refund(self.user_id, order.order_id, payment.amount, idempotency_key=payment.key)

    def _choose(self, orders: list[Order]) -> list[Order]:
        """At least one order, or else the step ends here."""
        meant = self._reference(orders)
        if not meant:
            meant = Reference([order for order in orders if len(orders) == 1 or order.order_id == self._focus])
        if meant.unknown or not orders:
            self.say(NO_SUCH_ORDER if meant.unknown else "I can't find any orders on your account.")
        if not orders:
            if not meant.unknown:
                self.offer_person()
            self.stop()
        if not meant.orders:
            names = [f"{order.order_id} ({order.title})" for order in orders[-_LISTED_ORDERS:]]
            opening = "Which order do you mean:" if names[1:] else "Do you mean"
            self._wait(Question(kind="order", text=f"{opening} {listing(names, 'or')}?"))
        return meant.orders

    def _reference(self, orders: list[Order]) -> Reference:
        """What the customer's words point at, if anything. A later correction comes first."""
        record = self._record
        for text in (*reversed(record.corrections), record.text, *record.hints):
            if found := find_orders(text, orders, self._focus):
                return found
        return Reference([])

    def _answer(self, question: Question) -> str | bool:
        answer = next(self._answers, None)
        if answer is None:
            self._wait(question)
        return answer

    def _wait(self, question: Question) -> NoReturn:
        self._record.question = question
        raise Halt


def _figure(amount: Decimal | None) -> str | None:
    return None if amount is None else str(amount)


def _other(record: CaseRecord, status: Standing) -> OtherCase:
    decision = None if record.is_handed_over else record.decision
    fields = record.model_dump(include={"case_id", "workflow", "step", "order_id", "data"})
    return OtherCase(**fields, status=status, decision=decision)
