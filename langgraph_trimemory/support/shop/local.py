"""The default shop: orders, refunds and invoices in the memory's own database. No real money moves."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.memory.memory import backend_of
from langgraph_trimemory.support.shop.interface import BillingDetails, Invoice, Order, Refund

SAMPLE_USER = "u_001"


class LocalShop:
    """A `Shop` to try the agent on. The first one on a database gives `u_001` two orders, three days old."""

    def __init__(self, memory: TriMemory, *, seller: str = "Example Courses") -> None:
        self._db = backend_of(memory).db
        self._seller = seller
        if not self.orders(SAMPLE_USER):
            with self._db.write() as tx:
                tx.executemany(
                    "INSERT INTO trimemory_orders VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                    [(order.order_id, SAMPLE_USER, order.model_dump_json()) for order in _sample_orders()],
                )

    def put_order(self, user_id: str, order: Order) -> None:
        """Add an order, or replace the customer's order of that id."""
        with self._db.write() as tx:
            written = tx.execute(
                "INSERT INTO trimemory_orders VALUES (?, ?, ?) ON CONFLICT (order_id) "
                "DO UPDATE SET record = excluded.record WHERE trimemory_orders.user_id = excluded.user_id",
                (order.order_id, user_id, order.model_dump_json()),
            )
        if not written:
            raise InvalidInputError(f"Another customer has the order {order.order_id!r}. Choose another id.")

    def orders(self, user_id: str) -> list[Order]:
        with self._db.read() as tx:
            rows = tx.all("SELECT record FROM trimemory_orders WHERE user_id = ?", (user_id,))
        return sorted((Order.model_validate_json(record) for (record,) in rows), key=lambda o: o.order_id)

    def pay_refund(self, user_id: str, order_id: str, amount: Decimal, *, idempotency_key: str) -> Refund:
        with self._db.write() as tx:
            if not 0 <= amount <= self._order(user_id, order_id).amount:
                raise InvalidInputError(f"A refund of {amount} is not within what {order_id!r} cost.")
            tx.execute(
                "INSERT INTO trimemory_refunds VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                (order_id, user_id, idempotency_key, str(amount), _now()),
            )
            refund = self.refund_status(user_id, order_id)
        if refund is None:
            raise InvalidInputError(f"The key {idempotency_key!r} paid another order. Make it from the order id.")
        return refund

    def refund_status(self, user_id: str, order_id: str) -> Refund | None:
        with self._db.read() as tx:
            row = tx.one(
                "SELECT amount, paid_at FROM trimemory_refunds WHERE user_id = ? AND order_id = ?",
                (user_id, order_id),
            )
        if row is None:
            return None
        return Refund(refund_id=f"RF-{order_id}", order_id=order_id, amount=row[0], paid_at=row[1])

    def issue_invoice(self, user_id: str, order_id: str, billing: BillingDetails) -> Invoice:
        with self._db.write() as tx:
            order = self._order(user_id, order_id)
            tx.lock("invoice numbers")  # a database sequence would leave gaps
            # An invoice whose billing details were erased takes new ones, and keeps its number.
            [(number, issued_at, kept)] = tx.all(
                "INSERT INTO trimemory_invoices "
                "VALUES (?, ?, (SELECT COALESCE(MAX(number), 0) + 1 FROM trimemory_invoices), ?, ?) "
                "ON CONFLICT (order_id) DO UPDATE SET billing = COALESCE(trimemory_invoices.billing, excluded.billing) "
                "RETURNING number, issued_at, billing",
                (order_id, user_id, _now(), billing.model_dump_json()),
            )
        return self._invoice(order, number, issued_at, kept)

    def find_invoice(self, user_id: str, order_id: str) -> Invoice | None:
        with self._db.read() as tx:
            row = tx.one(
                "SELECT number, issued_at, billing FROM trimemory_invoices "
                "WHERE user_id = ? AND order_id = ? AND billing IS NOT NULL",
                (user_id, order_id),
            )
        return None if row is None else self._invoice(self._order(user_id, order_id), *row)

    def _order(self, user_id: str, order_id: str) -> Order:
        for order in self.orders(user_id):
            if order.order_id == order_id:
                return order
        raise InvalidInputError(f"The customer has no order {order_id!r}. `orders` lists those they have.")

    def _invoice(self, order: Order, number: int, issued_at: str, billing: str) -> Invoice:
        return Invoice(
            number=f"INV-{number:06}",
            order=order,
            billing=BillingDetails.model_validate_json(billing),
            issued_at=datetime.fromisoformat(issued_at),
            seller=self._seller,
        )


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


def _now() -> str:
    return datetime.now(UTC).isoformat()
