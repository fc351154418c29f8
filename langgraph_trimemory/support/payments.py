"""Setting money aside before the shop is asked to pay it.

An idempotency key stops one payment from being made twice. It cannot stop two different payments from passing the
order's total. So a case first reserves its amount here, under the user's lock. A reservation is never released,
because a call that timed out may still pay.

Nor does a key last: a provider may forget it after a day. So a payment is sent again only if the shop lists no refund
that could be that very payment, and the order still has room for it.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from pydantic import BaseModel

from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.support.record import CaseRecord
from langgraph_trimemory.support.shop.interface import Order, Refund


class Balance(BaseModel, frozen=True):
    """What has been paid back of an order, and what has not."""

    refunds: list[Refund]  # paid or pending, oldest first
    failed: list[Refund] = []  # those that failed, and that no later refund has made good
    paid: Decimal
    left: Decimal
    items_left: dict[str, int]  # how many of each line item, by its id
    itemized: bool  # each refund is known to be for certain items, so `items_left` can be trusted
    items_by_refund: dict[str, dict[str, int]] = {}  # what each refund that the agent paid was for, by its id
    is_reserved: bool  # the asking case has set its amount aside, so it may have reached the shop
    own: Refund | None  # the one that was paid under the asking case's key


class Payment(NamedTuple):
    """A case's reservation. Cases that make the same request before it is paid share its key and its refund."""

    case_id: str
    key: str
    amount: Decimal
    items: dict[str, int]
    refund_id: str | None = None  # None until the shop has answered
    paid_by: str | None = None  # the case that got that answer first
    is_first_attempt: bool = False  # its key has just been made, so the shop cannot have seen it

    def among(self, refunds: Sequence[Refund]) -> Refund | None:
        """The shop's record of this payment, if it was made."""
        for refund in refunds:
            is_whole = self.key == whole_order_key(refund.order_id) and refund.amount == self.amount
            if is_whole or refund.idempotency_key == self.key or refund.refund_id == self.refund_id:
                return refund
        return None


def whole_order_key(order_id: str) -> str:
    return f"refund:{order_id}"


def cancellation_key(order_id: str) -> str:
    return f"cancel:{order_id}"


def unsettled_failures(refunds: Sequence[Refund]) -> list[Refund]:
    """Return the failed refunds that no later refund has made good. `refunds` are oldest first."""
    failed: list[Refund] = []
    for refund in refunds:
        if refund.status == "failed":
            failed.append(refund)
        else:
            failed = [each for each in failed if each.amount > refund.amount]
    return failed


class Payments:
    def __init__(self, backend: Backend) -> None:
        self._db, self._owners = backend.db, backend.owners

    def balance(self, record: CaseRecord, order: Order, refunds: Sequence[Refund]) -> Balance:
        payments = self._of(record.user_id, order.order_id)
        failed = unsettled_failures(refunds)
        refunds = [refund for refund in refunds if refund.status != "failed"]
        made = [payment for payment in _distinct(payments) if payment.among(refunds)]
        items_by_refund = {}
        for payment in made:
            if refund := payment.among(refunds):
                items_by_refund[refund.refund_id] = payment.items
        own = next((payment for payment in payments if payment.case_id == record.case_id), None)
        paid = sum((refund.amount for refund in refunds), Decimal(0))
        return Balance(
            refunds=list(refunds),
            failed=failed,
            paid=paid,
            left=max(order.amount - paid, Decimal(0)),
            items_left=dict(_items_left(order, made)),
            itemized=sum(bool(payment.items) for payment in made) == len(refunds),
            items_by_refund=items_by_refund,
            is_reserved=own is not None,
            own=own.among(refunds) if own else None,
        )

    def reserve(
        self,
        record: CaseRecord,
        order: Order,
        refunds: Sequence[Refund],
        amount: Decimal,
        items: Mapping[str, int],
        ceiling: Decimal,
    ) -> Payment | None:
        """The case's one payment. None if its items are taken, or if the order's refunds would pass `ceiling`.

        `refunds` may be out of date by now. Whatever another case has paid since, it reserved first.
        """
        with self._owners.writing(record.user_id) as tx:
            payments = self._of(record.user_id, order.order_id)
            for payment in payments:
                if payment.case_id == record.case_id:
                    return payment
            payment = _choose_key(record.case_id, order, amount, dict(items), payments, refunds)
            others = [each for each in _distinct(payments) if each.key != payment.key]
            ours = [each.among(refunds) for each in (payment, *payments)]
            taken = sum(each.amount for each in others) + sum(each.amount for each in refunds if each not in ours)
            if taken + amount > ceiling or Counter(items) - _items_left(order, others):
                return None
            tx.execute(
                "INSERT INTO trimemory_payments VALUES (?, ?, ?, ?, ?, ?, NULL)",
                (record.case_id, record.user_id, order.order_id, payment.key, str(amount), json.dumps(payment.items)),
            )
        for earlier in payments:
            if earlier.key == payment.key:
                return earlier._replace(case_id=record.case_id)
        return payment._replace(is_first_attempt=True)

    def in_the_way(self, user_id: str, order: Order, payment: Payment, refunds: Sequence[Refund]) -> list[Refund]:
        """Return the refunds on whose account an unpaid reservation must not be sent again.

        Those are the ones that we did not pay, if one may be this very payment or it no longer fits beside them.
        """
        if payment.is_first_attempt or payment.refund_id or payment.among(refunds):
            return []
        ours = [each.among(refunds) for each in self._of(user_id, order.order_id)]
        unexplained = [refund for refund in refunds if refund not in ours]
        if sum(refund.amount for refund in refunds) + payment.amount > order.amount:
            return unexplained or list(refunds)
        return [refund for refund in unexplained if refund.amount == payment.amount]

    def settle(self, user_id: str, order: Order, payment: Payment, refund: Refund) -> bool:
        """Record the shop's answer. Return False if another case with the same key has got it first."""
        with self._owners.writing(user_id) as tx:
            for each in self._of(user_id, order.order_id):
                if each.case_id == payment.case_id and each.paid_by:
                    return each.paid_by == payment.case_id
            sql = "UPDATE trimemory_payments SET refund_id = ? WHERE case_id = ?"
            tx.execute(sql, (refund.refund_id, payment.case_id))
        return True

    def paid_by(self, record: CaseRecord) -> Decimal | None:
        """Return the amount that the shop has paid for this case."""
        for payment in self._of(record.user_id, record.order_id or ""):
            if payment.paid_by == record.case_id:
                return payment.amount
        return None

    def _of(self, user_id: str, order_id: str) -> list[Payment]:
        with self._db.read() as tx:
            rows = tx.all(
                "SELECT case_id, idempotency_key, amount, items, refund_id FROM trimemory_payments "
                "WHERE user_id = ? AND order_id = ?",
                (user_id, order_id),
            )
        answers = {key: (refund_id, case_id) for case_id, key, _, _, refund_id in rows if refund_id}
        payments = []
        for case_id, key, amount, items, own_refund_id in rows:
            refund_id, paid_by = (own_refund_id, case_id) if own_refund_id else answers.get(key, (None, None))
            payments.append(Payment(case_id, key, Decimal(amount), json.loads(items), refund_id, paid_by))
        return payments


def _choose_key(
    case_id: str,
    order: Order,
    amount: Decimal,
    items: dict[str, int],
    payments: Sequence[Payment],
    refunds: Sequence[Refund],
) -> Payment:
    """A request that repeats one which is not known to be paid takes its key, so that only one of the two pays."""
    if amount == order.amount:
        return Payment(case_id, whole_order_key(order.order_id), amount, items)
    for earlier in payments:
        is_paid = earlier.paid_by or earlier.among(refunds)
        if (earlier.amount, earlier.items) == (amount, items) and not is_paid:
            return earlier._replace(case_id=case_id)
    return Payment(case_id, f"{whole_order_key(order.order_id)}:{case_id}", amount, items)


def _distinct(payments: Sequence[Payment]) -> list[Payment]:
    return list({payment.key: payment for payment in payments}.values())


def _items_left(order: Order, payments: Sequence[Payment]) -> Counter[str]:
    left = Counter({item.item_id: item.quantity for item in order.items})
    for payment in payments:
        left -= Counter(payment.items)
    return left
