"""An agent on a shop that can be made to fail, with short ways to talk to it."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

from langgraph_trimemory.support import LineItem, LocalShop, Order, Shop, SupportAgent

USER = "u_001"


class Till(LocalShop):
    """Writes down each payment, and honours nothing but the idempotency key, as a payment provider does."""

    before_paying = after_paying = before_cancelling = after_cancelling = staticmethod(lambda: None)

    def __init__(self, memory):
        super().__init__(memory)
        with self._db.write() as tx:
            tx.lock("till")
            tx.execute("CREATE TABLE IF NOT EXISTS till (key TEXT PRIMARY KEY, order_id TEXT, amount TEXT)")

    def pay_refund(self, user_id, order_id, amount, *, idempotency_key):
        self.before_paying()
        with self._db.write() as tx:
            tx.execute(
                "INSERT INTO till VALUES (?, ?, ?) ON CONFLICT DO NOTHING", (idempotency_key, order_id, str(amount))
            )
            refund = super().pay_refund(user_id, order_id, amount, idempotency_key=idempotency_key)
        self.after_paying()
        return refund

    def cancel_order(self, user_id, order_id, *, idempotency_key):
        self.before_cancelling()
        cancelled = super().cancel_order(user_id, order_id, idempotency_key=idempotency_key)
        self.after_cancelling()
        return cancelled


class Basic:
    """A shop with the five methods of release 0.1.0, and none of the optional ones."""

    def __init__(self, wrapped):
        for name in vars(Shop):
            if not name.startswith("_"):
                setattr(self, name, getattr(wrapped, name))


def items(**prices):
    return [LineItem(item_id=name, title=name.title(), price=Decimal(price)) for name, price in prices.items()]


class Desk:
    def __init__(self, memory, *, basic=False, shop=Till, **options):
        """A `Till` is the application's own shop. With `shop=LocalShop`, the console and the command can pay."""
        self.memory, self.shop = memory, shop(memory)
        self.agent = SupportAgent(memory, shop=Basic(self.shop) if basic else self.shop, **options)

    def say(self, *texts, thread="t", user=USER, **options):
        """The reply to the last of the texts."""
        return [self.agent.chat(text, user_id=user, thread_id=thread, **options) for text in texts][-1]

    def sell(self, order_id="ORD-2001", amount=5000, title="Bootcamp", user=USER, days=1, **fields):
        bought = datetime.now(UTC) - timedelta(days=days)
        self.shop.put_order(
            user, Order(order_id=order_id, title=title, amount=Decimal(amount), purchased_at=bought, **fields)
        )

    @property
    def paid(self):
        with self.memory._db.read() as tx:
            return sorted(tx.all("SELECT order_id, amount FROM till"))

    @property
    def outcomes(self):
        return [episode.outcome for episode in reversed(self.memory.episodes.search(USER, None, limit=99))]
