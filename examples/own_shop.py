"""A business's own shop, and a workflow of its own, with no change to the package."""

from datetime import UTC, datetime
from decimal import Decimal

from langgraph_trimemory import TriMemory
from langgraph_trimemory.support import BillingDetails, Case, Invoice, LineItem, Order, Refund, SupportAgent, Workflow


class BikeShop:
    """In place of the dicts, call your order system and your payment provider."""

    def __init__(self) -> None:
        bike = Order(
            order_id="B-17",
            title="Gravel bike",
            amount=Decimal("899.90"),
            currency="EUR",
            purchased_at=datetime.now(UTC),
        )
        parts = [
            LineItem(item_id="H", title="Helmet", price=Decimal(60)),
            LineItem(item_id="L", title="Lock", price=Decimal(25)),
        ]
        extras = Order(
            order_id="B-18",
            title="Accessories",
            amount=Decimal(85),
            currency="EUR",
            purchased_at=datetime.now(UTC),
            items=parts,
        )
        self.sold = {"ana": [bike, extras]}
        self.refunds: dict[str, Refund] = {}
        self.invoices: dict[str, Invoice] = {}
        self.services: dict[str, str] = {}

    def orders(self, user_id: str) -> list[Order]:
        return self.sold.get(user_id, [])

    def pay_refund(self, user_id: str, order_id: str, amount: Decimal, *, idempotency_key: str) -> Refund:
        refund = Refund(
            refund_id=f"R-{len(self.refunds) + 1}",
            order_id=order_id,
            amount=amount,
            paid_at=datetime.now(UTC),
            idempotency_key=idempotency_key,
        )
        return self.refunds.setdefault(idempotency_key, refund)

    def refund_status(self, user_id: str, order_id: str) -> Refund | None:
        return next(iter(self.list_refunds(user_id, order_id)), None)

    def list_refunds(self, user_id: str, order_id: str) -> list[Refund]:
        """Optional. With it, the agent can refund a part of an order."""
        return [refund for refund in self.refunds.values() if refund.order_id == order_id]

    def issue_invoice(self, user_id: str, order_id: str, billing: BillingDetails) -> Invoice:
        [order] = [order for order in self.orders(user_id) if order.order_id == order_id]
        number = f"2027-{len(self.invoices) + 1}"
        invoice = Invoice(
            number=number, order=order, billing=billing, issued_at=datetime.now(UTC), seller="Example Bikes"
        )
        return self.invoices.setdefault(order_id, invoice)

    def find_invoice(self, user_id: str, order_id: str) -> Invoice | None:
        return self.invoices.get(order_id)


shop = BikeShop()


def choose_day(case: Case) -> None:
    case.data["day"] = case.ask(f"Which day suits you for the {case.order().title.lower()}?")


def book(case: Case) -> None:
    order, day = case.order(), case.data["day"]
    if not case.confirm(f"Shall I book a service for {order.order_id} on {day}?"):
        case.say("All right, nothing is booked.")
        case.stop()
    shop.services[order.order_id] = day
    case.say(f"Your service is booked for {day}. Bring the bike by nine.", concise=f"Booked for {day}.")
    case.finish("booked", f"A service of {order.order_id} was booked for {day}.")


SERVICE = Workflow(
    "service",
    1,
    [choose_day, book],
    description="book a service",
    examples=[
        "Book a service",
        "My bike needs a tune-up",
        "Can you look at my brakes?",
        "I'd like a repair appointment",
    ],
)

with TriMemory(":memory:") as memory:
    agent = SupportAgent(memory, shop=shop, workflows=[SERVICE])
    service = ["Could I book my bike in for a repair?", "Tuesday", "Yes"]
    refunds = ["Actually I want a refund", "Yes please", "Refund the lock too, I'm keeping the helmet", "Yes"]
    for text in [*service, *refunds]:
        print(f"> {text}\n{agent.chat(text, user_id='ana', thread_id='1').text}")
