"""Invoices and credit notes as self-contained pages. Every value is escaped, and the page can run nothing."""

import re
from datetime import datetime
from decimal import Decimal
from html import escape

from pydantic import BaseModel

from langgraph_trimemory.support.shop.interface import Invoice, Refund
from langgraph_trimemory.support.wording import day, money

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
<tr><td>{item}</td><td>{order}</td><td>{amount}</td></tr>
<tr><th colspan="2">Total</th><th>{amount}</th></tr>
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
    return _page(f"Invoice {invoice.number}", invoice, invoice.order.amount, invoice.issued_at, note)


def credit_note(invoice: Invoice, refund: Refund) -> Document:
    """An issued invoice is never edited: a refund gets a document of its own that offsets it."""
    note = f"Credits invoice {invoice.number}. Refunded on {day(refund.paid_at)}."
    issued = max(invoice.issued_at, refund.paid_at)
    return _page(f"Credit note {refund.refund_id}", invoice, -refund.amount, issued, note)


def _page(title: str, invoice: Invoice, amount: Decimal, issued: datetime, note: str) -> Document:
    billing = invoice.billing
    fields = {
        "title": title,
        "issued": day(issued),
        "note": note,
        "seller": invoice.seller,
        "customer": f"{billing.name}\n{billing.address}" + (f"\nTax ID: {billing.tax_id}" if billing.tax_id else ""),
        "item": invoice.order.title,
        "order": invoice.order.order_id,
        "amount": money(amount, invoice.order.currency),
    }
    return Document(
        filename=re.sub(r"[^\w-]+", "-", title) + ".html",
        content=_PAGE.format_map({name: escape(value) for name, value in fields.items()}),
    )
