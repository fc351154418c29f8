"""A support agent for refunds and invoices, and what a business needs to add its own shop and workflows."""

from langgraph_trimemory.support.agent import SupportAgent
from langgraph_trimemory.support.documents import Document
from langgraph_trimemory.support.ledger import PendingCase
from langgraph_trimemory.support.replies import Reply
from langgraph_trimemory.support.shop.interface import BillingDetails, Invoice, Order, Refund, Shop, ShopError
from langgraph_trimemory.support.shop.local import LocalShop
from langgraph_trimemory.support.workflows.case import Case
from langgraph_trimemory.support.workflows.invoice import INVOICE
from langgraph_trimemory.support.workflows.refund import REFUND
from langgraph_trimemory.support.workflows.workflow import Workflow

__all__ = [
    "INVOICE",
    "REFUND",
    "BillingDetails",
    "Case",
    "Document",
    "Invoice",
    "LocalShop",
    "Order",
    "PendingCase",
    "Refund",
    "Reply",
    "Shop",
    "ShopError",
    "SupportAgent",
    "Workflow",
]
