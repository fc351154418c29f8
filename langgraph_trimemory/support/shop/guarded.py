"""The guard that stands between the agent and a business's shop."""

import inspect
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from decimal import Decimal
from typing import TypeVar, cast

from langgraph_trimemory.support.shop.interface import (
    AddressChanges,
    BillingDetails,
    Cancellations,
    Invoice,
    InvoiceCorrections,
    Order,
    PartialRefunds,
    Refund,
    Returns,
    Shop,
    ShopError,
)
from langgraph_trimemory.support.shop.local import LocalShop

T = TypeVar("T")


class GuardedShop:
    """A shop whose every call ends within `timeout` seconds, and fails only with ShopError."""

    def __init__(self, wrapped: Shop, timeout: float) -> None:
        self._wrapped = wrapped
        self._timeout = timeout
        self.can_refund_in_part = _offers(wrapped, "list_refunds", "user_id", "order_id")
        self.can_cancel = _offers(wrapped, "cancel_order", "user_id", "order_id", idempotency_key="")
        self.can_replace_invoices = _offers(wrapped, "replace_invoice", "user_id", "order_id", "billing", replaces="")
        self.can_return = _offers(wrapped, "start_return", "user_id", "order_id", "items", idempotency_key="")
        self.can_change_address = _offers(wrapped, "change_address", "user", "order", "address", idempotency_key="")

    def delivers(self, order: Order) -> bool:
        """Return whether the order is goods that travel to the customer, and that come back before they are refunded.

        The local shop also sells courses, so there an order counts only with an address or a day of delivery.
        """
        if not self.can_return:
            return False
        is_local = getattr(cast(Returns, self._wrapped).start_return, "__func__", None) is LocalShop.start_return
        return not is_local or bool(order.shipping_address or order.delivered_on)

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

    def list_refunds(self, user_id: str, order_id: str) -> list[Refund]:
        """Oldest first. Any shop can answer this, because one without partial refunds has one at most."""
        if self.can_refund_in_part:
            shop = cast(PartialRefunds, self._wrapped)
            refunds = self._call("list_refunds", lambda: list(shop.list_refunds(user_id, order_id)))
            if refunds:
                return sorted(refunds, key=lambda refund: refund.paid_at)
        # Also after an empty list: a subclass of LocalShop may keep its refunds elsewhere.
        refund = self.refund_status(user_id, order_id)
        return [refund] if refund else []

    def cancel_order(self, user_id: str, order_id: str, *, idempotency_key: str) -> bool:
        shop = cast(Cancellations, self._wrapped)
        return self._call_for(
            bool, "cancel_order", lambda: shop.cancel_order(user_id, order_id, idempotency_key=idempotency_key)
        )

    def start_return(self, user_id: str, order_id: str, items: dict[str, int], *, idempotency_key: str) -> str:
        shop = cast(Returns, self._wrapped)
        return self._call_for(
            str, "start_return", lambda: shop.start_return(user_id, order_id, items, idempotency_key=idempotency_key)
        )

    def change_address(self, user_id: str, order_id: str, address: str, *, idempotency_key: str) -> bool:
        shop, key = cast(AddressChanges, self._wrapped), idempotency_key
        return self._call_for(
            bool, "change_address", lambda: shop.change_address(user_id, order_id, address, idempotency_key=key)
        )

    def issue_invoice(self, user_id: str, order_id: str, billing: BillingDetails) -> Invoice:
        return self._call("issue_invoice", lambda: self._wrapped.issue_invoice(user_id, order_id, billing))

    def find_invoice(self, user_id: str, order_id: str) -> Invoice | None:
        return self._call("find_invoice", lambda: self._wrapped.find_invoice(user_id, order_id))

    def replace_invoice(self, user_id: str, order_id: str, billing: BillingDetails, *, replaces: str) -> Invoice:
        shop = cast(InvoiceCorrections, self._wrapped)
        return self._call(
            "replace_invoice", lambda: shop.replace_invoice(user_id, order_id, billing, replaces=replaces)
        )

    def _call_for(self, expected: type[T], method: str, call: Callable[[], object]) -> T:
        """Call a method whose answer is acted on, so that a forgotten `return` must not pass for a no."""

        def checked() -> T:
            answer = call()
            if not isinstance(answer, expected):
                wanted = "True or False" if expected is bool else "text"
                raise TypeError(f"{method} must return {wanted}, not a {type(answer).__name__}.")
            return answer

        return self._call(method, checked)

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


def _offers(shop: Shop, method: str, *args: str, **kwargs: str) -> bool:
    """Whether the shop has this optional method. One of that name with other arguments is the business's own."""
    try:
        inspect.signature(getattr(shop, method)).bind(*args, **kwargs)
    except (AttributeError, TypeError):
        return False
    return True
