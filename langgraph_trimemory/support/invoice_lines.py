"""The lines of an invoice or a credit note, and the tax that they include.

Prices include their tax. It is worked out once for each rate, from that rate's total, so net and tax add up exactly.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from langgraph_trimemory.support.shop.interface import Order
from langgraph_trimemory.support.wording import counted, rounded


class Line(NamedTuple):
    """One row of a document."""

    title: str
    gross: Decimal
    rate: Decimal | None = None  # in percent, or None if the shop has given none


class Tax(NamedTuple):
    """The tax at one rate, and the net amount that it is on."""

    rate: Decimal
    net: Decimal
    tax: Decimal


def lines_of(order: Order) -> list[Line]:
    """Return lines that add up to the order's amount. A discount or a charge is taxed as the goods are."""
    if not order.items:
        return [Line(order.title, order.amount)]
    lines = _item_lines(order, {item.item_id: item.quantity for item in order.items})
    if rest := order.amount - sum(line.gross for line in lines):
        lines += _shared_out("Other charges" if rest > 0 else "Discount", rest, lines, order.currency)
    return lines


def refunded_lines(order: Order, amount: Decimal, items: Mapping[str, int]) -> list[Line]:
    """Return lines that add up to a refund. One that is not the price of its items is shared among their rates."""
    if amount == order.amount:
        return lines_of(order)
    lines = _item_lines(order, items)
    if lines and amount == sum(line.gross for line in lines):
        return lines
    return _shared_out(f"Part of {order.title}", amount, lines or lines_of(order), order.currency)


def tax_by_rate(lines: Sequence[Line], currency: str) -> list[Tax]:
    """Return the tax that the lines include, the lowest rate first."""
    taxes = []
    for rate, gross in _gross_by_rate(lines).items():
        if rate is not None:
            tax = rounded(gross * rate / (100 + rate), currency)
            taxes.append(Tax(rate, gross - tax, tax))
    return sorted(taxes)


def _item_lines(order: Order, counts: Mapping[str, int]) -> list[Line]:
    lines = []
    for item in order.items:
        if count := counts.get(item.item_id):
            options = f" ({', '.join(item.options.values())})" if item.options else ""
            lines.append(Line(counted(count, item.title) + options, item.price * count, item.tax_rate))
    return lines


def _gross_by_rate(lines: Sequence[Line]) -> dict[Decimal | None, Decimal]:
    totals: dict[Decimal | None, Decimal] = {}
    for line in lines:
        totals[line.rate] = totals.get(line.rate, Decimal(0)) + line.gross
    return totals


def _shared_out(title: str, amount: Decimal, among: Sequence[Line], currency: str) -> list[Line]:
    """Return the amount as a line for each rate, in proportion to the given lines. The last takes the rounding."""
    totals = {rate: gross for rate, gross in _gross_by_rate(among).items() if gross}
    *rates, last = list(totals) or [among[0].rate]
    lines = []
    for rate in rates:
        lines.append(Line(title, rounded(amount * totals[rate] / sum(totals.values()), currency), rate))
    return [*lines, Line(title, amount - sum(line.gross for line in lines), last)]
