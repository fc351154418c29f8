"""A support agent for orders, refunds and invoices, and what a business needs to add its own shop and workflows."""

from langgraph_trimemory.support.agent import SupportAgent
from langgraph_trimemory.support.approvals import Approvals
from langgraph_trimemory.support.documents import Document, credit_note, invoice_document
from langgraph_trimemory.support.replies import Reply
from langgraph_trimemory.support.review import PendingCase
from langgraph_trimemory.support.shop.interface import (
    AddressChanges,
    BillingDetails,
    Cancellations,
    Invoice,
    InvoiceCorrections,
    LineItem,
    Order,
    PartialRefunds,
    Refund,
    Returns,
    Shop,
    ShopError,
)
from langgraph_trimemory.support.shop.local import LocalShop
from langgraph_trimemory.support.workflows.case import Case
from langgraph_trimemory.support.workflows.invoice import INVOICE
from langgraph_trimemory.support.workflows.refund import REFUND
from langgraph_trimemory.support.workflows.workflow import Workflow

__all__ = [
    "INVOICE",
    "REFUND",
    "AddressChanges",
    "Approvals",
    "BillingDetails",
    "Cancellations",
    "Case",
    "Document",
    "Invoice",
    "InvoiceCorrections",
    "LineItem",
    "LocalShop",
    "Order",
    "PartialRefunds",
    "PendingCase",
    "Refund",
    "Reply",
    "Returns",
    "Shop",
    "ShopError",
    "SupportAgent",
    "Workflow",
    "credit_note",
    "invoice_document",
]
