"""The default shop: orders, refunds and invoices in the memory's own database. No real money moves."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.support.record import ShopKind
from langgraph_trimemory.support.shop.interface import BillingDetails, Invoice, Order, Refund, Shop

SAMPLE_USER = "u_001"

_NUMBERING = "invoice numbers"  # a lock, because a database sequence would leave gaps
_PAYING_METHODS = ("orders", "pay_refund", "refund_status", "list_refunds", "cancel_order", "start_return")


class _InvoiceRow(NamedTuple):
    number: int
    issued_at: str
    billing: str | None
    replaces: int | None


class LocalShop:
    """A `Shop` to try the agent on. The first one on a database gives `u_001` two orders, three days old."""

    def __init__(
        self,
        memory: TriMemory,
        *,
        seller: str = "Example Courses",
        seller_address: str | None = None,
        seller_tax_id: str | None = None,
    ) -> None:
        backend = backend_of(memory)
        self._db, self._codec = backend.db, backend.codec
        self._seller, self._seller_address, self._seller_tax_id = seller, seller_address, seller_tax_id
        if not self.orders(SAMPLE_USER):
            with self._db.write() as tx:
                tx.executemany(
                    "INSERT INTO trimemory_orders VALUES (?, ?, ?, NULL) ON CONFLICT DO NOTHING",
                    [(order.order_id, SAMPLE_USER, order.model_dump_json()) for order in _sample_orders()],
                )

    def put_order(self, user_id: str, order: Order) -> None:
        """Add an order, or replace the customer's order of that id."""
        address = order.shipping_address and self._codec.seal(order.shipping_address)
        with self._db.write() as tx:
            tx.lock(f"order:{order.order_id}")
            written = tx.execute(
                "INSERT INTO trimemory_orders VALUES (?, ?, ?, ?) ON CONFLICT (order_id) "
                "DO UPDATE SET record = excluded.record, address = excluded.address "
                "WHERE trimemory_orders.user_id = excluded.user_id",
                (order.order_id, user_id, order.model_dump_json(exclude={"shipping_address"}), address or None),
            )
        if not written:
            raise InvalidInputError(f"Another customer has the order {order.order_id!r}. Choose another id.")

    def orders(self, user_id: str) -> list[Order]:
        with self._db.read() as tx:
            rows = tx.all("SELECT record, address FROM trimemory_orders WHERE user_id = ?", (user_id,))
        orders = []
        for record, sealed in rows:
            address = sealed and self._codec.unseal(sealed)
            orders.append(Order.model_validate_json(record).model_copy(update={"shipping_address": address}))
        return sorted(orders, key=lambda order: order.order_id)

    def pay_refund(self, user_id: str, order_id: str, amount: Decimal, *, idempotency_key: str) -> Refund:
        """An order's refunds never pass what it cost."""
        with self._db.write() as tx:
            tx.lock(f"order:{order_id}")
            order, earlier = self._order(user_id, order_id), self._refunds(user_id, order_id)
            for refund in earlier:
                if refund.idempotency_key == idempotency_key or refund.amount == amount == order.amount:
                    return refund
            if not 0 <= amount <= order.amount - sum(refund.amount for refund in earlier):
                raise InvalidInputError(f"A refund of {amount} is not within what {order_id!r} cost, less its refunds.")
            written = tx.execute(
                "INSERT INTO trimemory_refunds VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                (order_id, user_id, idempotency_key, str(amount), _now(), len(earlier) + 1),
            )
            if not written:
                raise InvalidInputError(f"The key {idempotency_key!r} paid another order. Make it from the order id.")
            return self._refunds(user_id, order_id)[-1]

    def refund_status(self, user_id: str, order_id: str) -> Refund | None:
        """The latest refund."""
        refunds = self._refunds(user_id, order_id)
        return refunds[-1] if refunds else None

    def list_refunds(self, user_id: str, order_id: str) -> list[Refund]:
        return self._refunds(user_id, order_id)

    def cancel_order(self, user_id: str, order_id: str, *, idempotency_key: str) -> bool:
        with self._db.write() as tx:
            tx.lock(f"order:{order_id}")
            order = self._order(user_id, order_id)
            if order.shipped and not order.cancelled:
                return False
            self.put_order(user_id, order.model_copy(update={"cancelled": True}))
        return True

    def start_return(self, user_id: str, order_id: str, items: dict[str, int], *, idempotency_key: str) -> str:
        """Say where to send the goods. This shop has no warehouse to tell."""
        self._order(user_id, order_id)
        recipient = ", ".join(filter(None, [self._seller, self._seller_address]))
        return f"Please send the parcel to {recipient}, marked {order_id}."

    def change_address(self, user_id: str, order_id: str, address: str, *, idempotency_key: str) -> bool:
        with self._db.write() as tx:
            tx.lock(f"order:{order_id}")
            order = self._order(user_id, order_id)
            if order.shipped:
                return order.shipping_address == address
            self.put_order(user_id, order.model_copy(update={"shipping_address": address}))
        return True

    def issue_invoice(self, user_id: str, order_id: str, billing: BillingDetails) -> Invoice:
        with self._db.write() as tx:
            order = self._order(user_id, order_id)
            tx.lock(_NUMBERING)
            rows = self._invoices(user_id, order_id)
            if not rows:
                self._add_invoice(user_id, order_id, billing, None)
            elif rows[-1].billing is None:  # its details were erased: it takes new ones, and keeps its number
                sql = "UPDATE trimemory_invoices SET billing = ? WHERE number = ?"
                tx.execute(sql, (self._codec.seal(billing.model_dump_json()), rows[-1].number))
            return self._invoice(order, self._invoices(user_id, order_id)[-1])

    def find_invoice(self, user_id: str, order_id: str) -> Invoice | None:
        """The one in force, if earlier ones were replaced."""
        rows = self._invoices(user_id, order_id)
        if not rows or rows[-1].billing is None:
            return None
        return self._invoice(self._order(user_id, order_id), rows[-1])

    def replace_invoice(self, user_id: str, order_id: str, billing: BillingDetails, *, replaces: str) -> Invoice:
        with self._db.write() as tx:
            order = self._order(user_id, order_id)
            tx.lock(_NUMBERING)
            rows = self._invoices(user_id, order_id)
            numbers = [_invoice_number(row.number) for row in rows]
            if replaces not in numbers:
                raise InvalidInputError(f"{order_id!r} has no invoice {replaces!r}. `find_invoice` gives its number.")
            if replaces == numbers[-1]:
                self._add_invoice(user_id, order_id, billing, rows[-1].number)
            return self._invoice(order, self._invoices(user_id, order_id)[numbers.index(replaces) + 1])

    def _refunds(self, user_id: str, order_id: str) -> list[Refund]:
        with self._db.read() as tx:
            rows = tx.all(
                "SELECT number, amount, paid_at, idempotency_key FROM trimemory_refunds "
                "WHERE user_id = ? AND order_id = ? ORDER BY number",
                (user_id, order_id),
            )
        refunds = []
        for number, amount, paid_at, key in rows:
            name = f"RF-{order_id}" if number == 1 else f"RF-{order_id}-{number}"
            refunds.append(
                Refund(refund_id=name, order_id=order_id, amount=amount, paid_at=paid_at, idempotency_key=key)
            )
        return refunds

    def _invoices(self, user_id: str, order_id: str) -> list[_InvoiceRow]:
        with self._db.read() as tx:
            rows = tx.all(
                "SELECT number, issued_at, billing, replaces FROM trimemory_invoices "
                "WHERE user_id = ? AND order_id = ? ORDER BY number",
                (user_id, order_id),
            )
        return [_InvoiceRow(*row) for row in rows]

    def _add_invoice(self, user_id: str, order_id: str, billing: BillingDetails, replaces: int | None) -> None:
        with self._db.write() as tx:
            tx.execute(
                "INSERT INTO trimemory_invoices "
                "VALUES (?, ?, (SELECT COALESCE(MAX(number), 0) + 1 FROM trimemory_invoices), ?, ?, ?)",
                (order_id, user_id, _now(), self._codec.seal(billing.model_dump_json()), replaces),
            )

    def _order(self, user_id: str, order_id: str) -> Order:
        for order in self.orders(user_id):
            if order.order_id == order_id:
                return order
        raise InvalidInputError(f"The customer has no order {order_id!r}. `orders` lists those they have.")

    def _invoice(self, order: Order, row: _InvoiceRow) -> Invoice:
        return Invoice(
            number=_invoice_number(row.number),
            order=order,
            billing=BillingDetails.model_validate_json(self._codec.unseal(row.billing or "")),
            issued_at=datetime.fromisoformat(row.issued_at),
            seller=self._seller,
            seller_address=self._seller_address,
            seller_tax_id=self._seller_tax_id,
            replaces=None if row.replaces is None else _invoice_number(row.replaces),
        )


def kind_of(shop: Shop, memory: TriMemory) -> ShopKind:
    """Return "local" only if a new `LocalShop(memory)` would pay just as this shop does. A subclass may not."""
    if not isinstance(shop, LocalShop) or shop._db is not backend_of(memory).db:
        return "own"
    for name in _PAYING_METHODS:
        if getattr(shop, name) != getattr(LocalShop, name).__get__(shop):
            return "own"
    return "local"


def holds_order(memory: TriMemory, user_id: str, order_id: str | None) -> bool:
    """Whether the order is the local shop's. Unlike making a `LocalShop`, asking adds no sample orders."""
    with backend_of(memory).db.read() as tx:
        sql = "SELECT 1 FROM trimemory_orders WHERE user_id = ? AND order_id = ?"
        return bool(tx.one(sql, (user_id, order_id or "")))


def _sample_orders() -> list[Order]:
    bought = datetime.now(UTC) - timedelta(days=3)
    return [
        Order(order_id="ORD-1001", title="Python course", amount=Decimal(299), purchased_at=bought, progress=12),
        Order(
            order_id="ORD-1002",
            title="Machine learning course",
            amount=Decimal(499),
            purchased_at=bought,
            progress=35,
            shipped=True,
        ),
    ]


def _invoice_number(number: int) -> str:
    return f"INV-{number:06}"


def _now() -> str:
    return datetime.now(UTC).isoformat()
