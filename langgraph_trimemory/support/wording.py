"""How figures and lists are written for a customer."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal


def money(amount: Decimal | str, currency: str) -> str:
    """Never rounded: 299 USD, 5,000 USD, 19.90 USD, 1.125 KWD."""
    exact = Decimal(amount).normalize()
    places = len(f"{exact:f}".partition(".")[2])
    return f"{exact:,.{max(places, 2) if places else 0}f} {currency}"


def counted(count: int, title: str) -> str:
    return title if count == 1 else f"{count} × {title}"


def days(count: int) -> str:
    return "1 day" if count == 1 else f"{count} days"


def day(when: date) -> str:
    return f"{when:%Y-%m-%d}"


def listing(items: Iterable[str], conjunction: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last
