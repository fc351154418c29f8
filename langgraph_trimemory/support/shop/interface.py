"""What the agent needs from a business, and what more it can do for a shop that offers more."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Literal, Protocol, Self, runtime_checkable

from pydantic import AwareDatetime, BaseModel, Field, field_validator, model_validator

from langgraph_trimemory.errors import WithheldError
from langgraph_trimemory.stored_names import stored_in


@stored_in("support.shop")
class LineItem(BaseModel, frozen=True, coerce_numbers_to_str=True):
    """A part of an order that can be refunded alone. Its id is unique in the order."""

    item_id: str = Field(min_length=1)
    title: str
    price: Decimal = Field(ge=0, description="What the customer paid for one.")
    quantity: int = Field(default=1, ge=1)
    options: dict[str, str] = Field(default={}, description="What tells it from others of its title, such as a size.")
    tax_rate: Decimal | None = Field(default=None, ge=0, description="In percent. The price includes the tax.")

    def __hash__(self) -> int:
        return hash((self.item_id, self.title, self.price, self.quantity))  # a dict of options has no hash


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
    items: tuple[LineItem, ...] = ()
    cancelled: bool = False
    tracking: str | None = Field(default=None, description="The carrier's number, or a link.")
    shipped_on: date | None = None
    expected_on: date | None = Field(default=None, description="When it should be delivered.")
    delivered_on: date | None = None
    shipping_address: str | None = None

    @model_validator(mode="after")
    def _delivered_has_shipped(self) -> Self:
        if self.delivered_on:
            object.__setattr__(self, "shipped", True)
        return self

    @field_validator("items")
    @classmethod
    def _ids_differ(cls, items: tuple[LineItem, ...]) -> tuple[LineItem, ...]:
        if len({item.item_id for item in items}) < len(items):
            raise ValueError("two line items have one item_id. Give each its own, or use quantity")
        return items


@stored_in("support.shop")
class Refund(BaseModel, frozen=True):
    """Money that was paid back, or that the shop has tried to pay back."""

    refund_id: str
    order_id: str
    amount: Decimal
    paid_at: AwareDatetime
    idempotency_key: str | None = None  # the key that it was paid under, if the agent paid it
    status: Literal["paid", "pending", "failed"] = "paid"


@stored_in("support.shop")
class BillingDetails(BaseModel, frozen=True):
    """Who an invoice is made out to, in the customer's own words."""

    name: str
    address: str
    tax_id: str | None = None
    reference: str | None = None  # the buyer's own number for the order


@stored_in("support.shop")
class Invoice(BaseModel, frozen=True):
    """An issued invoice. It never changes."""

    number: str
    order: Order
    billing: BillingDetails
    issued_at: AwareDatetime
    seller: str
    replaces: str | None = None  # the number of the invoice that this one corrects
    seller_address: str | None = None
    seller_tax_id: str | None = None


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


class PartialRefunds(Protocol):
    """A shop with this method accepts several calls of `pay_refund` for one order, each for a part of it."""

    def list_refunds(self, user_id: str, order_id: str) -> Sequence[Refund]:
        """Every refund of the order, whoever paid it, each with its `idempotency_key` if it has one."""


class Cancellations(Protocol):
    """A shop with this method lets the agent cancel orders."""

    def cancel_order(self, user_id: str, order_id: str, *, idempotency_key: str) -> bool:
        """Stop the order, and pay nothing. True if it is cancelled now or was before, and False if it has shipped."""


class Returns(Protocol):
    """A shop with this method takes delivered goods back, and pays for them once they have arrived."""

    def start_return(self, user_id: str, order_id: str, items: dict[str, int], *, idempotency_key: str) -> str:
        """Open one return for each key, of so many of each item by its id. Return what to tell the customer."""


class AddressChanges(Protocol):
    """A shop with this method lets the agent send an order elsewhere."""

    def change_address(self, user_id: str, order_id: str, address: str, *, idempotency_key: str) -> bool:
        """Return True if the order now goes to this address, and False if it has shipped."""


class InvoiceCorrections(Protocol):
    """A shop with this method lets the agent correct an invoice's billing details."""

    def replace_invoice(self, user_id: str, order_id: str, billing: BillingDetails, *, replaces: str) -> Invoice:
        """Credit the invoice numbered `replaces`, and issue a new one. A second call returns the first call's."""


class ShopError(WithheldError):
    """The shop raised `original`, or did not answer in time. The call may still have taken effect."""
