"""What the agent needs from a business, and the guard that stands between the two."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from decimal import Decimal
from typing import Protocol, TypeVar, runtime_checkable

from pydantic import AwareDatetime, BaseModel, Field

from langgraph_trimemory.errors import WithheldError
from langgraph_trimemory.stored_names import stored_in

T = TypeVar("T")


@stored_in("support.shop")
class Order(BaseModel, frozen=True):
    """Something that a customer bought. Its id is unique in the shop."""

    order_id: str = Field(min_length=1)
    title: str
    amount: Decimal = Field(ge=0)
    purchased_at: AwareDatetime
    currency: str = "USD"
    progress: float = Field(default=0, ge=0, le=100, description="How much of it was used, in percent.")
    shipped: bool = False


@stored_in("support.shop")
class Refund(BaseModel, frozen=True):
    """Money that was paid back."""

    refund_id: str
    order_id: str
    amount: Decimal
    paid_at: AwareDatetime


@stored_in("support.shop")
class BillingDetails(BaseModel, frozen=True):
    """Who an invoice is made out to, in the customer's own words."""

    name: str
    address: str
    tax_id: str | None = None


@stored_in("support.shop")
class Invoice(BaseModel, frozen=True):
    """An issued invoice. It never changes."""

    number: str
    order: Order
    billing: BillingDetails
    issued_at: AwareDatetime
    seller: str


@runtime_checkable
class Shop(Protocol):
    """The methods that a business implements. They may be called from several threads, and may raise."""

    def orders(self, user_id: str) -> Sequence[Order]:
        """This customer's orders, and nobody else's."""

    def pay_refund(self, user_id: str, order_id: str, amount: Decimal, *, idempotency_key: str) -> Refund:
        """Pay once for each key. A second call, even a simultaneous one, returns the first call's refund."""

    def refund_status(self, user_id: str, order_id: str) -> Refund | None:
        """The refund that was paid for the order, if any."""

    def issue_invoice(self, user_id: str, order_id: str, billing: BillingDetails) -> Invoice:
        """Issue the order's invoice under the next number. A second call returns the first call's invoice."""

    def find_invoice(self, user_id: str, order_id: str) -> Invoice | None:
        """The invoice that was issued for the order, if any."""


class ShopError(WithheldError):
    """The shop raised `original`, or did not answer in time. The call may still have taken effect."""


class GuardedShop:
    """A shop whose every call ends within `timeout` seconds, and fails only with ShopError."""

    def __init__(self, wrapped: Shop, timeout: float) -> None:
        self._wrapped = wrapped
        self._timeout = timeout

    def orders(self, user_id: str) -> Sequence[Order]:
        """Oldest first."""
        return self._call(
            "orders", lambda: sorted(self._wrapped.orders(user_id), key=lambda o: (o.purchased_at, o.order_id))
        )

    def pay_refund(self, user_id: str, order_id: str, amount: Decimal, *, idempotency_key: str) -> Refund:
        def pay() -> Refund:
            refund = self._wrapped.pay_refund(user_id, order_id, amount, idempotency_key=idempotency_key)
            return Refund.model_validate(refund)

        return self._call("pay_refund", pay)

    def refund_status(self, user_id: str, order_id: str) -> Refund | None:
        return self._call("refund_status", lambda: self._wrapped.refund_status(user_id, order_id))

    def issue_invoice(self, user_id: str, order_id: str, billing: BillingDetails) -> Invoice:
        return self._call("issue_invoice", lambda: self._wrapped.issue_invoice(user_id, order_id, billing))

    def find_invoice(self, user_id: str, order_id: str) -> Invoice | None:
        return self._call("find_invoice", lambda: self._wrapped.find_invoice(user_id, order_id))

    def _call(self, method: str, call: Callable[[], T]) -> T:
        result: Future[T] = Future()

        def work() -> None:
            try:
                result.set_result(call())
            except BaseException as error:
                result.set_exception(error)

        # A daemon and no pool: a call that hangs must hold up neither later calls nor the process's exit.
        threading.Thread(target=copy_context().run, args=(work,), name=f"shop.{method}", daemon=True).start()
        try:
            return result.result(self._timeout)
        except Exception as error:
            late = TimeoutError(f"The shop's {method} gave no answer in {self._timeout:g} seconds.")
            raise ShopError(f"The shop's {method}", error if result.done() else late) from None
