from decimal import Decimal

import pytest

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.support.approved_amount import read_amount


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("12,50", "12.50"), ("12.5", "12.5"), ("1200,50", "1200.50"), ("1.200,50", "1200.50"), ("1,200.50", "1200.50"),
        ("1 200", "1200"), ("1\u202f200,50", "1200.50"), ("1'200.50", "1200.50"), (" 1200 ", "1200"), ("0,50", "0.5"),
        ("１２．５０", "12.5"), ("€12,50", "12.5"), ("12,50 EUR", "12.5"), ("12 euros", "12"), ("1.2000", "1.2"),
        (Decimal("1.200"), "1.2"), (Decimal("1E+3"), "1000"), (1200, "1200"),
    ],
)  # fmt: skip
def test_an_amount_with_one_reading(given, meant):
    assert read_amount(given, Decimal(5000), "EUR") == Decimal(meant)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("1.200", "Write 1200 or 1.20"), ("1,200", "two ways"), ("€ 12.345", "two ways"), ("999,000", "two ways"),
        ("$12", "currency"), ("12 USD", "currency"), ("50%", "currency"), ("2k", "currency"), ("0,125", "above 0"),
        ("12,50,00", "above 0"), ("1.2.3", "above 0"), ("12 50", "above 0"), ("-5", "above 0"), ("1e3", "above 0"),
        ("", "above 0"), ("0", "above 0"), ("9" * 5000, "above 0"), (Decimal("NaN"), "above 0"),
        ("5000,01", "Give less"), ("1234.567", "decimal places"), (12.5, "Decimal or text"), (True, "Decimal or text"),
    ],
    ids=lambda value: str(value)[:12],
)  # fmt: skip
def test_any_other_is_refused_with_its_cause(given, cause):
    with pytest.raises(TriMemoryError, match=cause):
        read_amount(given, Decimal(5000), "EUR")


def test_three_decimals_are_read_where_only_they_can_be_paid():
    assert read_amount("1.125", Decimal("20.500"), "KWD") == Decimal("1.125")
    with pytest.raises(TriMemoryError, match=r"Write 1125 or 1\.1250"):
        read_amount("1.125", Decimal("2000.500"), "KWD")
