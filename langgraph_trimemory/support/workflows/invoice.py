"""The invoice workflow. An order has one invoice in force, which is sent again as often as it is asked for.

An issued invoice is never edited. To correct one, the shop credits it and issues another.
"""

from langgraph_trimemory.support.documents import credit_note, invoice_document, reversing_credit_note
from langgraph_trimemory.support.shop.interface import BillingDetails, Invoice
from langgraph_trimemory.support.understanding import billing
from langgraph_trimemory.support.understanding.classifier import phrases
from langgraph_trimemory.support.wording import day, listing, money
from langgraph_trimemory.support.workflows.case import Case
from langgraph_trimemory.support.workflows.workflow import Workflow

BILLING = "billing_details"  # the key in the profile

_ATTEMPTS = 3


def find_order(case: Case) -> None:
    case.order()


def billing_details(case: Case) -> None:
    order = case.order()
    given = billing.stated_details(case.text) | case.data.get(BILLING, {})  # a model's reading comes first
    for text in case.words[1:]:
        given |= billing.stated_details(text)
    if issued := case.shop.find_invoice(case.user_id, order.order_id):
        _correct_or_resend(case, issued, given)
        return
    details = _remembered(case)
    if "name" in details and given.get("name", details["name"]) != details["name"]:  # another payer has another address
        details = {}
    if billing.says_wrong(case.text) and not given:
        details = {}
    elif billing.says_moved(case.text):
        details.pop("address", None)
    case.data[BILLING] = _complete(case, details | given)
    _store(case, case.data[BILLING])


def issue(case: Case) -> None:
    order, details = case.order(), BillingDetails(**case.data[BILLING])
    balance = case.balance()
    refunds = balance.refunds
    if "replaces" in case.data:
        wrong = Invoice.model_validate(case.data["replaces"])
        invoice = case.shop.replace_invoice(case.user_id, order.order_id, details, replaces=wrong.number)
        case.attach(reversing_credit_note(wrong, invoice))
    else:
        invoice = case.shop.issue_invoice(case.user_id, order.order_id, details)
    case.attach(invoice_document(invoice))
    for refund in refunds:
        case.attach(credit_note(invoice, refund, balance.items_by_refund.get(refund.refund_id)))
    case.data |= {
        BILLING: invoice.billing.model_dump(),
        "number": invoice.number,
        "total": money(order.amount, order.currency),
        "refunded": listing(dict.fromkeys(day(refund.paid_at) for refund in refunds)) if refunds else None,
        "refunds": len(refunds),
        "in_part": sum(refund.amount for refund in refunds) < order.amount,
    }


def deliver(case: Case) -> None:
    data, order_id = case.data, case.order_id
    again = " again" if data.get("again") else ""
    case.say(
        f"Here is invoice {data['number']} for {order_id}{again}. "
        f"It is for {data['total']}, and made out to {data[BILLING]['name']}.",
        f"Invoice {data['number']} for {order_id}{again}: {data['total']}.",
    )
    if data["refunded"]:
        notes = "a credit note comes with it" if data.get("refunds", 1) == 1 else "each refund has its credit note"
        case.say(
            f"{'Part of the' if data.get('in_part') else 'The'} order was refunded on {data['refunded']}, so {notes}."
        )
    if data.get("unchanged"):
        case.say("An issued invoice keeps its billing details, and I can't replace it myself.")
        case.offer_person()
    if "replaces" in data:
        wrong = data["replaces"]["number"]
        case.say(f"It replaces {wrong}, which the attached credit note cancels.")
        case.finish("corrected", f"Invoice {data['number']} for {order_id} replaced {wrong}.", {"order_id": order_id})
    case.finish(
        "resent" if again else "issued",
        f"Invoice {data['number']} for {order_id} was sent{again}.",
        {"order_id": order_id},
    )


def remember_billing_address(case: Case) -> None:
    """Keep a billing address that the customer gives outside any invoice, for the next one."""
    given = billing.stated_details(case.text)
    if "address" not in given:
        answer = case.ask("What is your new billing address?")
        given |= billing.stated_details(answer) or {"address": answer.strip()}
    if len(given.get("address", "")) > billing.MAX_LENGTH or not billing.is_an_address(given.get("address", "")):
        forget_billing_address(case)
        case.say("I could not read that as an address. I will ask for it when you next need an invoice.")
        return
    _store(case, _remembered(case) | given)
    case.say(f"From now on, new invoices will show the address {given['address']}.")


def forget_billing_address(case: Case) -> None:
    """Drop a remembered address that may be out of date, so that the next invoice asks for it."""
    details = _remembered(case)
    if details.pop("address", None):
        _store(case, details)


def _correct_or_resend(case: Case, issued: Invoice, given: dict[str, str]) -> None:
    stated = issued.billing.model_dump(exclude_none=True)
    is_wrong = stated | given != stated or (billing.says_wrong(case.text) and not given)
    if not is_wrong or not case.shop.can_replace_invoices:
        case.data |= {BILLING: stated, "again": True, "unchanged": is_wrong}
        return
    if not given:
        answer = case.ask(f"Invoice {issued.number} is made out to {_spelt_out(stated)}. What should it show instead?")
        given = billing.corrected_details(answer, case.text)
    details = _complete(case, stated | given)
    if details == stated:
        case.data |= {BILLING: stated, "again": True}
        return
    question = (
        f"Shall I cancel invoice {issued.number} with a credit note, and issue a new one to {_spelt_out(details)}?"
    )
    if not case.confirm(question):
        case.say(f"All right, invoice {issued.number} stays as it is.")
        case.stop()
    case.data |= {BILLING: details, "replaces": issued.model_dump(mode="json")}
    _store(case, case.data[BILLING])


def _complete(case: Case, details: dict[str, str]) -> dict[str, str]:
    """Ask for what is missing. After a few attempts the case ends."""
    attempts = 0
    while True:
        details = {name: value for name, value in details.items() if len(value) <= billing.MAX_LENGTH}
        missing = [name for name in ("name", "address") if name not in details]
        if not missing:
            return details
        if attempts == _ATTEMPTS:
            case.say("I could not read those details.")
            case.say('Ask again like this: "Invoice for my order. Name: ... Address: ..."')
            case.offer_person()
            case.stop()
        answer = case.ask(f"Which billing {' and '.join(missing)} should the invoice for {case.order_id} show?")
        details |= billing.answered_details(answer, details)
        attempts += 1


def _remembered(case: Case) -> dict[str, str]:
    fact = case.memory.profile.get(case.user_id).get(BILLING)
    return dict(fact.value) if fact else {}


def _store(case: Case, details: dict[str, str]) -> None:
    lasting = {name: value for name, value in details.items() if name != "reference"}  # which is one order's
    if lasting != _remembered(case):
        case.memory.profile.set(case.user_id, BILLING, lasting)


def _spelt_out(details: dict[str, str]) -> str:
    tax_id = f", tax ID {details['tax_id']}" if "tax_id" in details else ""
    reference = f", reference {details['reference']}" if "reference" in details else ""
    return f"{details['name']}, {details['address']}{tax_id}{reference}"


INVOICE = Workflow(
    "invoice",
    1,
    [find_order, billing_details, issue, deliver],
    examples=phrases("invoice"),
    description="get an invoice",
)
