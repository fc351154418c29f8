"""The invoice workflow. An order gets one invoice, which is sent again as often as it is asked for."""

from langgraph_trimemory.support.documents import credit_note, invoice_document
from langgraph_trimemory.support.shop.interface import BillingDetails
from langgraph_trimemory.support.understanding import billing
from langgraph_trimemory.support.understanding.classifier import phrases
from langgraph_trimemory.support.wording import day, money
from langgraph_trimemory.support.workflows.case import Case
from langgraph_trimemory.support.workflows.workflow import Workflow

BILLING = "billing_details"  # the key in the profile

_ATTEMPTS = 3


def find_order(case: Case) -> None:
    case.order()


def billing_details(case: Case) -> None:
    order = case.order()
    remembered = case.memory.profile.get(case.user_id).get(BILLING)
    given = case.data.get(BILLING, {}) | billing.labelled_details(case.text)
    if issued := case.shop.find_invoice(case.user_id, order.order_id):
        case.data |= {BILLING: issued.billing.model_dump(), "again": True, "unchanged": bool(given)}
        return
    details = dict(remembered.value) if remembered else {}
    if given.get("name", details.get("name")) != details.get("name"):  # another payer has another address
        details = {}
    details |= given
    for _ in range(_ATTEMPTS + 1):
        details = {name: value for name, value in details.items() if len(value) <= billing.MAX_LENGTH}
        if not (missing := [name for name in ("name", "address") if name not in details]):
            if not remembered or details != remembered.value:
                case.memory.profile.set(case.user_id, BILLING, details)
            case.data[BILLING] = details
            return
        answer = case.ask(f"Which billing {' and '.join(missing)} should the invoice for {order.order_id} show?")
        details |= billing.answered_details(answer, details)
    case.say('I could not read those details. Ask again like this: "Invoice for my order. Name: ... Address: ..."')
    case.stop()


def issue(case: Case) -> None:
    order = case.order()
    refund = case.shop.refund_status(case.user_id, order.order_id)
    invoice = case.shop.issue_invoice(case.user_id, order.order_id, BillingDetails(**case.data[BILLING]))
    case.attach(invoice_document(invoice))
    if refund:
        case.attach(credit_note(invoice, refund))
    case.data |= {
        "number": invoice.number,
        "total": money(order.amount, order.currency),
        "refunded": refund and day(refund.paid_at),
    }


def deliver(case: Case) -> None:
    data, order_id = case.data, case._record.order_id
    again = " again" if data.get("again") else ""
    case.say(
        f"Here is invoice {data['number']} for {order_id}{again}. "
        f"It is for {data['total']}, and made out to {data[BILLING]['name']}.",
        f"Invoice {data['number']} for {order_id}{again}: {data['total']}.",
    )
    if data["refunded"]:
        case.say(f"The order was refunded on {data['refunded']}, so a credit note comes with it.")
    if data.get("unchanged"):
        case.say("An issued invoice keeps its billing details.")
    case.finish(
        "resent" if again else "issued",
        f"Invoice {data['number']} for {order_id} was sent{again}.",
        {"order_id": order_id},
    )


INVOICE = Workflow(
    "invoice",
    1,
    [find_order, billing_details, issue, deliver],
    examples=phrases("invoice"),
    description="get an invoice",
)
