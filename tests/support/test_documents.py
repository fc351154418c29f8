"""Invoices and credit notes, as an accountant reads them."""

import re
import sys
from datetime import UTC, datetime
from decimal import Decimal
from io import BytesIO

import pytest
from pypdf import PdfReader

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.support import (
    BillingDetails,
    Document,
    Invoice,
    LineItem,
    LocalShop,
    Order,
    invoice_document,
)
from tests.support.desk import Desk

NOW = datetime.now(UTC)
TAXED = [
    LineItem(item_id="lamp", title="Lamp", price=Decimal(119), tax_rate=19),
    LineItem(item_id="book", title="Book", price=Decimal("10.70"), quantity=2, tax_rate=7),
]


def rows(document):
    return [re.sub(r"(<[^>]+>)+", "|", row).strip("|") for row in re.findall(r"<tr>.*</tr>", document.content)][1:]


def invoice(name="Ana", amount="140.40", currency="EUR", items=TAXED):
    order = Order(order_id="A-1", title="Set", amount=Decimal(amount), currency=currency, purchased_at=NOW, items=items)
    billing = BillingDetails(name=name, address="1 Road")
    return invoice_document(Invoice(number="1", order=order, billing=billing, issued_at=NOW, seller="Shop"))


def test_an_invoice_has_tax_by_rate_and_both_parties_and_a_credit_note_gives_back_the_items_tax(scratch):
    desk = Desk(scratch, shop=lambda memory: LocalShop(memory, seller_address="2 Mill Lane", seller_tax_id="DE811"))
    desk.sell(amount="140.40", currency="EUR", items=TAXED, user="ana")
    desk.say("Refund one book", "yes", user="ana")
    request = "Invoice please, our purchase order number is 4711-B. Name: Acme. Address: 1 Road, Lima"
    issued, credited = desk.say(request, user="ana").documents
    for text in ("2 Mill Lane\nTax ID: DE811", "Acme\n1 Road, Lima", "Your reference: 4711-B", "Order: ORD-2001"):
        assert text in issued.content
    assert rows(issued)[2:] == [
        "Net|120 EUR",
        "Tax at 7% on 20 EUR|1.40 EUR",
        "Tax at 19% on 100 EUR|19 EUR",
        "Total (gross)|140.40 EUR",
    ]
    assert rows(credited)[:3] == ["Book|7%|-10.70 EUR", "Net|-10 EUR", "Tax at 7% on -10 EUR|-0.70 EUR"]


def test_a_discount_lowers_each_rates_tax_and_tax_is_in_the_currencys_unit():
    assert rows(invoice(amount="70.20"))[2:5] == ["Discount|19%|-59.50 EUR", "Discount|7%|-10.70 EUR", "Net|60 EUR"]
    pesos = [LineItem(item_id="lamp", title="Lamp", price=Decimal(1001), tax_rate=19)]
    assert rows(invoice(amount="1001", currency="CLP", items=pesos))[2] == "Tax at 19% on 841 CLP|160 CLP"


@pytest.mark.parametrize(
    "said",
    [
        ["My billing address is now 9 Elm St, Boston, MA 02110", "Invoice for ORD-1002"],
        ["Invoice for ORD-1002, and bill it to 9 Elm St, Boston, MA 02110"],
        ["Invoice for ORD-1002 please. We have moved to 9 Elm St, Boston, MA 02110"],
    ],
)
def test_a_new_billing_address_takes_the_place_of_the_remembered_one(quick, said):
    quick.say("Invoice for ORD-1001. Name: Acme. Address: 1 Old Road, Lima")
    [document] = quick.say(*said, thread="b").documents
    assert "Acme\n9 Elm St, Boston, MA 02110<" in document.content


def test_a_pdf_keeps_names_in_other_scripts():
    names = ["株式会社山田", "北京贸易", "한국상사", "Ромашка", "Αθήνα", "Łódź", "Nguyễn", "<b>"]
    [page] = PdfReader(BytesIO(invoice("\n".join([*names, "شركة", "שלום", "भारत", "ไทย"])).pdf())).pages
    text = page.extract_text()
    assert [name for name in [*names, "140.40 EUR"] if name not in text] == []


def test_a_pdf_is_never_made_with_a_blank_for_a_letter_and_reads_no_file(tmp_path):
    with pytest.raises(TriMemoryError, match="No font has"):
        invoice("\U0010fffd").pdf()
    (tmp_path / "private.txt").write_text("private")
    page = f'<link rel="attachment" href="{(tmp_path / "private.txt").as_uri()}">Hello'
    assert PdfReader(BytesIO(Document(filename="a.html", content=page).pdf())).attachments == {}


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "weasyprint", None)
    with pytest.raises(TriMemoryError, match="pip install weasyprint"):
        invoice().pdf()
