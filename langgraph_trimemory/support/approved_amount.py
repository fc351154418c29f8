"""Reading the amount that a person approves. The console, the command and `resolve` all read it here."""

import re
import unicodedata
from decimal import Decimal

from babel.numbers import get_currency_precision

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.policies.numbers import read_number
from langgraph_trimemory.support.understanding.amounts import names_currency

_WRITTEN = re.compile(r"(?P<before>[^\d\s.,+-]*)\s*(?P<figure>\d(?:[\d.,'’\s]{0,30}\d)?)\s*(?P<after>[^\d\s.,]*)")
_TWO_READINGS = re.compile(r"(?!0)(\d{1,3})[.,](\d{3})")  # the mark is a decimal point to some, and not to others


def read_amount(given: object, asked: Decimal, currency: str | None) -> Decimal:
    """Return the amount, which is above 0 and at most `asked`. Refuse any text that could mean two amounts."""
    places = max(get_currency_precision((currency or "").upper()), len(f"{asked.normalize():f}".partition(".")[2]))
    if isinstance(given, str):
        amount = _read_text(unicodedata.normalize("NFKC", given).strip(), asked, currency, places)
    elif type(given) in (Decimal, int):
        amount = read_number(given)
    else:
        raise InvalidInputError(f"The amount must be a Decimal or text such as '12.50', not {given!r}.")
    if amount is None or (amount == 0 and asked != 0):
        raise InvalidInputError(f"The amount must be a number above 0, such as 12.50, not {str(given)[:60]!r}.")
    if amount > asked:
        raise InvalidInputError(f"The case is for {asked}, so {amount} cannot be approved. Give less.")
    if amount != round(amount, places):
        raise InvalidInputError(f"The amount {amount} has more decimal places than can be paid. Round it.")
    return amount


def _read_text(text: str, asked: Decimal, currency: str | None, places: int) -> Decimal | None:
    written = _WRITTEN.fullmatch(text)
    if written is None:
        return None
    for unit in filter(None, [written["before"], written["after"]]):
        if not (currency and names_currency(unit, currency)):
            raise InvalidInputError(f"The amount {text!r} is not in the case's currency. Give the number alone.")
    if unclear := _TWO_READINGS.fullmatch(written["figure"]):
        whole, rest = unclear.groups()
        large, small = Decimal(whole + rest), Decimal(f"{whole}.{rest}")
        if places > 2 and large > asked:  # as with dinars, where only one reading can be paid
            return small
        decimal = f"{small:.2f}" if rest.endswith("0") else f"{small:.4f}"
        raise InvalidInputError(f"The amount {text!r} can be read in two ways. Write {large} or {decimal}.")
    return read_number(written["figure"])
