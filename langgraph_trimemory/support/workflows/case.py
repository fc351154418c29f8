"""What a workflow's step is given. The built-in workflows use nothing of it that is not public.

A question ends the step, and the turn. When the answer comes, the step runs again from its start, and this time
the call returns the answer. So what a step does ahead of a question must be safe to repeat.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Literal, NoReturn, cast

from pydantic import BaseModel

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.memory.values import plain
from langgraph_trimemory.support.documents import Document
from langgraph_trimemory.support.handled import concerns
from langgraph_trimemory.support.ledger import Ledger
from langgraph_trimemory.support.payments import Balance, Payment, Payments, cancellation_key
from langgraph_trimemory.support.reading import requests_of, with_request
from langgraph_trimemory.support.record import CaseRecord, Decision, Ending, Question
from langgraph_trimemory.support.shop.guarded import GuardedShop
from langgraph_trimemory.support.shop.interface import Order, Refund, ShopError
from langgraph_trimemory.support.understanding.reader import LISTED_ORDERS, Reader
from langgraph_trimemory.support.understanding.request import Request
from langgraph_trimemory.support.wording import listing, money
from langgraph_trimemory.support.workflows.terms import Terms, terms_in_force

NO_SUCH_ORDER = "I can't find that order on your account."  # whether it is another's, or does not exist

Standing = Literal["asking", "waiting", "handed_over", "unfinished", "returning", "done"]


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
    thread_id: str = ""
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
        self._backend, self._encoder = setting.backend, setting.engine.encoder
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
        if said := (concise if self.concise and concise is not None else text):
            self._effects.said.append(said)

    def attach(self, document: Document) -> None:
        self._effects.documents.append(document)

    def order(self) -> Order:
        """The customer's own order that the case is about, as the shop has it now. Asks if that is not clear."""
        record, orders = self._record, list(self.shop.orders(self.user_id))
        if record.order_id is None:
            first, *rest = self._place(orders)
            for request in rest:
                sibling = CaseRecord.model_validate(record.model_dump(exclude={"case_id"}))
                with_request(sibling, request)
                self._effects.siblings.append(sibling)
            with_request(record, first)
        found = [order for order in orders if order.order_id == record.order_id]
        if not found:
            self.say(NO_SUCH_ORDER)
            self.stop()
        return found[0]

    def named_orders(self) -> list[Order]:
        """The orders that are named or under discussion, which may be none. It never asks.

        If the customer names only an order that is not theirs, they are told, and the case ends.
        """
        reader = self._reader()
        requests = requests_of(self._record, reader)
        named = {request.order_id for request in requests if request.order_id} or set(requests[0].choices)
        if reader.named(self.text).is_unknown:
            self.say(NO_SUCH_ORDER)
            if not named:
                self.stop()
        if not named and self._focus:
            named = {self._focus}
        chosen = [order for order in reader.orders if order.order_id in named]
        if len(chosen) == 1:
            self._record.order_id = chosen[0].order_id
        return chosen

    def request(self) -> Request:
        """Return what is asked for of the case's order: its items and their quantities, an amount, or an address."""
        order, record = self.order(), self._record
        if record.request is None or record.request.order_id is None or record.read < len(record.words):
            own = [each for each in requests_of(record, self._reader()) if each.order_id == order.order_id]
            with_request(record, own[0] if own else Request(order_id=order.order_id, doubt="part"))
        return cast(Request, record.request)

    def ask_detail(self, question: str) -> None:
        """Ask for what the request lacks. The answer updates `request()`. This returns only if it changed nothing."""
        request = self.request()
        if request != self._record.doubted:
            self._record.doubted = request
            self._wait(Question(kind="detail", text=question))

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
        If an earlier attempt may have paid, or if the refund has failed, the case is handed over to a person.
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
        if refund.status == "failed":
            owed = f"{money(refund.amount, order.currency)} for {order.order_id}"
            self.say(f"I'm sorry: the refund of {owed} has failed, so you have not been paid.")
            self.hand_over(f"The refund {refund.refund_id} of {owed} has failed. Pay it another way.")
        if not self._payments.settle(self.user_id, order, payment, refund):
            return None
        return refund.model_copy(update={"idempotency_key": payment.key})

    def open_return(self, known: Collection[str]) -> bool:
        """Claim `data["items"]` for a return. False if a case whose id is not `known` has claimed any of them."""
        return self._ledger.open_return(self._record, known)

    def await_return(self) -> None:
        """Wait, outside the conversation, until `agent.return_received` says that the goods have come back."""
        if self._record.goods != "received":
            self._wait(Question(kind="goods"))

    def was_with_person(self) -> bool:
        """Return whether a person has dealt with the case's order in another case."""
        others = [each for _, each in self._ledger.of_user(self.user_id) if each.case_id != self.case_id]
        with_people = [each for each in others if each.decision or each.is_handed_over]
        if not with_people:
            return False
        order, reader = self.order(), self._reader()
        return any(concerns(each, order, self._backend, reader) for each in with_people)

    def other_cases(self) -> list[OtherCase]:
        """Those that wait for an answer in this thread, and all that were ever confirmed or passed to a person."""
        found = {record.case_id: _other(record, "asking") for record in self._others}
        for status, record in self._ledger.of_user(self.user_id):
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

    def hand_over(self, summary: str, *, order_id: str | None = None, shares_thread: bool = False) -> NoReturn:
        """Leave the conversation to a person. The agent keeps quiet in this thread until they close the case.

        With `shares_thread`, it still takes the customer's other requests there, until the person writes.
        """
        record = self._record
        record.order_id = order_id or record.order_id
        if record.order_id is None:
            record.order_id = self._focus
            with suppress(ShopError):  # a person is needed most when the shop is down
                record.order_id = requests_of(record, self._reader())[0].order_id or self._focus
        what = "that" if shares_thread else "this conversation"
        self.say(f"I have passed {what} to a person, who will answer you here.", "A person will answer here.")
        self._wait(Question(kind="human", text=summary, can_reduce=False, shares_thread=shares_thread))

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

    def _place(self, orders: list[Order]) -> list[Request]:
        """Return the request for each order that is meant. If that is not clear, the step ends here."""
        record, reader = self._record, Reader(orders, self._encoder, self._focus or self._remembered_order())
        requests = requests_of(record, reader)
        if is_unknown := reader.named([record.text, *record.corrections][-1]).is_unknown:
            self.say(NO_SUCH_ORDER)
        elif not orders:
            self.say("I can't find any orders on your account.")
            self.offer_person()
        if not orders:
            self.stop()
        request = requests[0]
        if request.order_id:
            return requests
        if not is_unknown and (assumed := reader.assumed(request)):
            return [reader.placed(request, assumed)]
        return self._ask_which_order(request, orders if request.choices else reader.candidates(request))

    def _remembered_order(self) -> str | None:
        """Return the order that a customer who asks for their money has most likely come back about.

        That is the order of an open return, or of a conversation that a person has closed, whichever came last.
        """
        cases = [(status, each) for status, each in self._ledger.of_user(self.user_id) if each.goods or each.decision]
        if self._record.workflow != "refund" or not cases:
            return None
        status, latest = cases[-1]
        is_settled_by_person = status == "done" and latest.is_handed_over
        return latest.order_id if status == "returning" or is_settled_by_person else None

    def _ask_which_order(self, request: Request, orders: list[Order]) -> NoReturn:
        listed = [order for order in orders if order.order_id in request.choices] or orders[-LISTED_ORDERS:]
        choices = [order.order_id for order in listed]
        with_request(self._record, request.model_copy(update={"doubt": "order", "choices": choices}))
        names = [f"{order.order_id} ({order.title})" for order in listed]
        opening = "Which order do you mean:" if names[1:] else "Do you mean"
        self._wait(Question(kind="order", text=f"{opening} {listing(names, 'or')}?"))

    def _reader(self) -> Reader:
        return Reader(self.shop.orders(self.user_id), self._encoder, self._focus)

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
    fields = record.model_dump(include={"case_id", "thread_id", "workflow", "step", "order_id", "data"})
    return OtherCase(**fields, status=status, decision=decision)
