"""How figures and lists are written for a customer."""

from collections.abc import Iterable
from datetime import date
from decimal import ROUND_HALF_UP, Decimal

from babel.numbers import get_currency_precision


def money(amount: Decimal | str, currency: str) -> str:
    """Never rounded: 299 USD, 5,000 USD, 19.90 USD, 1.125 KWD."""
    exact = Decimal(amount).normalize()
    places = len(f"{exact:f}".partition(".")[2])
    return f"{exact:,.{max(places, 2) if places else 0}f} {currency}"


def rounded(amount: Decimal, currency: str, rounding: str = ROUND_HALF_UP) -> Decimal:
    """Return the amount in the currency's smallest unit: cents for USD, and whole pesos for CLP."""
    return amount.quantize(Decimal(1).scaleb(-get_currency_precision(currency.upper())), rounding)


def counted(count: int, title: str) -> str:
    return title if count == 1 else f"{count} × {title}"


def days(count: int) -> str:
    return "1 day" if count == 1 else f"{count} days"


def day(when: date) -> str:
    return f"{when:%Y-%m-%d}"


def listing(items: Iterable[str], conjunction: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last
