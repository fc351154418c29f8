"""The one structure that holds what a customer asks for. Each message updates it, and code decides on it."""

from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, field_serializer

# What has to be asked before the request can be acted on.
Doubt = Literal["order", "no_such_order", "item", "count", "part"]


class Request(BaseModel, frozen=True):
    """What a customer asks for, of one order. Every id in it is one of the customer's own."""

    intent: str = ""
    order_id: str | None = None
    items: dict[str, int] = {}  # how many of each line item, by its id
    is_whole: bool = False  # all that is left of the order
    amount: Decimal | None = None  # a sum that the customer named, or the share that they named of a price
    address: str | None = None
    sends_back: bool = False  # they speak of giving the goods back, and not only of money
    wants_credit: bool = False  # they ask for store credit or a voucher
    doubt: Doubt | None = None
    choices: list[str] = []  # the orders or the items among which the doubt lies, as they are listed to the customer
    named: list[str] = []  # the items that were spoken of, which "both of them" then means
    unplaced: str = ""  # what was said before it was known of which order

    @field_serializer("amount")
    def _as_text(self, amount: Decimal | None) -> str | None:
        return None if amount is None else str(amount)

    def terms(self) -> tuple[object, ...]:
        """Return all that a customer confirms, so that two requests can be compared."""
        return self.order_id, self.items, self.is_whole, self.amount, self.address, self.wants_credit, self.doubt

    @property
    def is_partial(self) -> bool:
        """Whether there is any sign that less than the whole order is meant."""
        return bool(self.items) or self.amount is not None or self.doubt is not None
