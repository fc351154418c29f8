"""A shop that sends goods out and takes them back, with one order in each state."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from langgraph_trimemory.support import LineItem
from tests.support.desk import Desk, Till, items

ANA = "ana"


class Warehouse(Till):
    """Writes down each return and each change of address, once for each key."""

    after_acting = staticmethod(lambda: None)
    status = "paid"  # of every refund

    def __init__(self, memory):
        super().__init__(memory)
        with self._db.write() as tx:
            tx.lock("till")
            tx.execute("CREATE TABLE IF NOT EXISTS jobs (key TEXT PRIMARY KEY, job TEXT)")

    @property
    def jobs(self):
        with self._db.read() as tx:
            return sorted(job for (job,) in tx.all("SELECT job FROM jobs"))

    def start_return(self, user_id, order_id, items, *, idempotency_key):
        self._note(idempotency_key, f"{order_id} {dict(sorted(items.items()))}")
        return "Use the label R-77."

    def change_address(self, user_id, order_id, address, *, idempotency_key):
        changed = super().change_address(user_id, order_id, address, idempotency_key=idempotency_key)
        if changed:
            self._note(idempotency_key, f"{order_id} {address}")
        return changed

    def _refunds(self, user_id, order_id):
        return [each.model_copy(update={"status": self.status}) for each in super()._refunds(user_id, order_id)]

    def _note(self, key, job):
        with self._db.write() as tx:
            tx.execute("INSERT INTO jobs VALUES (?, ?) ON CONFLICT DO NOTHING", (key, job))
        self.after_acting()


def days_ago(days):
    return datetime.now(UTC).date() - timedelta(days=days)


class GoodsDesk(Desk):
    def __init__(self, memory, **options):
        super().__init__(memory, shop=Warehouse, **options)

    def say(self, *texts, user=ANA, **options):
        return super().say(*texts, user=user, **options)

    def stock(self):
        socks = LineItem(item_id="socks", title="Wool socks", price=Decimal(8), quantity=3)
        self.sell("A-100", 99, "Home", ANA, 20, items=[*items(lamp=40, kettle=35), socks], delivered_on=days_ago(2))
        self.sell("A-200", 450, "Camping", ANA, items=items(tent=300, boots=150), shipping_address="1 Old Road, Leeds")
        self.sell("A-300", 900, "Bicycle", ANA, shipped=True, expected_on=date(2099, 1, 5))
        desk = [
            LineItem(item_id="gaming", title="Gaming keyboard", price=Decimal(90)),
            LineItem(item_id="office", title="Office keyboard", price=Decimal(60)),
            LineItem(item_id="blue", title="T-shirt", price=Decimal(20), options={"color": "blue"}),
            LineItem(item_id="red", title="T-shirt", price=Decimal(21), options={"color": "red"}),
        ]
        self.sell("A-400", 191, "Study", ANA, 20, items=desk, delivered_on=days_ago(3))
        self.sell("A-500", 500, "Espresso machine", ANA, 40, delivered_on=days_ago(8))
        return self
