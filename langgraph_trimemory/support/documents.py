"""Invoices and credit notes as self-contained pages. Every value is escaped, and the page can run nothing."""

import re
from datetime import datetime
from decimal import Decimal
from html import escape

from pydantic import BaseModel

from langgraph_trimemory.support.shop.interface import Invoice, Order, Refund
from langgraph_trimemory.support.wording import counted, day, money

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 42em; margin: 3em auto; padding: 0 1em }}
h2 {{ font-size: .8em; color: #666; text-transform: uppercase; margin: 2em 0 .2em }}
p {{ margin: 0; white-space: pre-line; overflow-wrap: anywhere }}
table {{ width: 100%; border-collapse: collapse; margin-top: 2.5em }}
th, td {{ text-align: left; padding: .6em 0; border-bottom: 1px solid #ccc }}
th:last-child, td:last-child {{ text-align: right }}
</style>
</head>
<body>
<h1>{title}</h1>
<p>Issued on {issued}. {note}</p>
<h2>From</h2>
<p>{seller}</p>
<h2>Billed to</h2>
<p dir="auto">{customer}</p>
<table>
<tr><th>Item</th><th>Order</th><th>Amount</th></tr>
{rows}
<tr><th colspan="2">Total</th><th>{total}</th></tr>
</table>
</body>
</html>
"""


class Document(BaseModel, frozen=True):
    """A file that goes with a reply."""

    filename: str
    content: str
    media_type: str = "text/html"


def invoice_document(invoice: Invoice) -> Document:
    note = f"Paid on {day(invoice.order.purchased_at)}."
    if invoice.replaces:
        note += f" Replaces invoice {invoice.replaces}."
    return _page(f"Invoice {invoice.number}", invoice, _lines(invoice.order), invoice.issued_at, note)


def credit_note(invoice: Invoice, refund: Refund) -> Document:
    """An issued invoice is never edited: each refund gets a document of its own that offsets it."""
    note = f"Credits invoice {invoice.number}. Refunded on {day(refund.paid_at)}."
    issued, order = max(invoice.issued_at, refund.paid_at), invoice.order
    title = order.title if refund.amount == order.amount else f"Part of {order.title}"
    return _page(f"Credit note {refund.refund_id}", invoice, [(title, -refund.amount)], issued, note)


def reversing_credit_note(wrong: Invoice, corrected: Invoice) -> Document:
    """Offsets the whole of an invoice that another replaces. No money moves."""
    note = f"Credits invoice {wrong.number}, which invoice {corrected.number} replaces."
    lines = [(title, -amount) for title, amount in _lines(wrong.order)]
    return _page(f"Credit note CN-{wrong.number}", wrong, lines, corrected.issued_at, note)


def _lines(order: Order) -> list[tuple[str, Decimal]]:
    """They add up to the order's amount."""
    if not order.items:
        return [(order.title, order.amount)]
    lines = [(counted(item.quantity, item.title), item.price * item.quantity) for item in order.items]
    if rest := order.amount - sum(amount for _, amount in lines):
        lines.append(("Other charges" if rest > 0 else "Discount", rest))
    return lines


def _page(title: str, invoice: Invoice, lines: list[tuple[str, Decimal]], issued: datetime, note: str) -> Document:
    billing, order = invoice.billing, invoice.order
    fields = {
        "title": title,
        "issued": day(issued),
        "note": note,
        "seller": invoice.seller,
        "customer": f"{billing.name}\n{billing.address}" + (f"\nTax ID: {billing.tax_id}" if billing.tax_id else ""),
        "total": money(sum((amount for _, amount in lines), Decimal(0)), order.currency),
    }
    rows = []
    for item, amount in lines:
        cells = (item, order.order_id, money(amount, order.currency))
        rows.append("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in cells) + "</tr>")
    return Document(
        filename=re.sub(r"[^\w-]+", "-", title) + ".html",
        content=_PAGE.format(rows="\n".join(rows), **{name: escape(value) for name, value in fields.items()}),
    )
