"""Invoices and credit notes as self-contained pages. Every value is escaped, and the page can run nothing."""

import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.support.invoice_lines import Line, lines_of, refunded_lines, tax_by_rate
from langgraph_trimemory.support.pdf import pdf_of
from langgraph_trimemory.support.shop.interface import Invoice, Refund
from langgraph_trimemory.support.wording import day, money

_TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)


class Document(BaseModel, frozen=True):
    """A file that goes with a reply."""

    filename: str
    content: str
    media_type: str = "text/html"

    def pdf(self) -> bytes:
        """Return the page as a PDF, with its fonts inside. This needs the `pdf` extra."""
        if self.media_type != "text/html":
            raise InvalidInputError(f"{self.filename} is {self.media_type}, and only HTML can be made into a PDF.")
        return pdf_of(self.content)

    apdf = in_thread(pdf)


def invoice_document(invoice: Invoice) -> Document:
    """Return the invoice as a page."""
    note = f"Paid on {day(invoice.order.purchased_at)}."
    if invoice.replaces:
        note += f" Replaces invoice {invoice.replaces}."
    return _page(f"Invoice {invoice.number}", invoice, lines_of(invoice.order), invoice.issued_at, note)


def credit_note(invoice: Invoice, refund: Refund, items: dict[str, int] | None = None) -> Document:
    """Return the document that offsets an invoice by one refund. `items` counts what that was for, by item id."""
    note = f"Credits invoice {invoice.number}. Refunded on {day(refund.paid_at)}."
    lines = _negated(refunded_lines(invoice.order, refund.amount, items or {}))
    return _page(f"Credit note {refund.refund_id}", invoice, lines, max(invoice.issued_at, refund.paid_at), note)


def reversing_credit_note(wrong: Invoice, corrected: Invoice) -> Document:
    """Return the document that offsets the whole of an invoice that another replaces. No money moves."""
    note = f"Credits invoice {wrong.number}, which invoice {corrected.number} replaces."
    return _page(f"Credit note CN-{wrong.number}", wrong, _negated(lines_of(wrong.order)), corrected.issued_at, note)


def _negated(lines: Sequence[Line]) -> list[Line]:
    return [line._replace(gross=-line.gross) for line in lines]


def _page(title: str, invoice: Invoice, lines: Sequence[Line], issued: datetime, note: str) -> Document:
    currency = invoice.order.currency
    total = sum((line.gross for line in lines), Decimal(0))
    taxes = tax_by_rate(lines, currency)
    content = _TEMPLATES.get_template("invoice.html").render(
        title=title,
        invoice=invoice,
        issued=day(issued),
        note=note,
        lines=lines,
        taxes=taxes,
        net=total - sum(tax.tax for tax in taxes),
        total=total,
        money=lambda amount: money(amount, currency),
        percent=lambda rate: "" if rate is None else f"{rate.normalize():f}%",
    )
    return Document(filename=re.sub(r"[^\w-]+", "-", title) + ".html", content=content)
