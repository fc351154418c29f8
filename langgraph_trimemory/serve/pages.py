"""The HTML templates, which the console and `trimemory explain --html` share. Every value in them stays text."""

import json
import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from langgraph_trimemory.memory import Space

# Control characters but white space, the marks that reorder a line, and lone surrogates, which UTF-8 cannot hold.
_INVISIBLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def render(template: str, /, **values: object) -> str:
    return _environment.get_template(template).render(values)


def static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def visible(text: str) -> str:
    """Spell out each character that a browser would drop, or obey instead of showing."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def money(amount: Decimal, currency: str | None) -> str:
    """Write an amount with its decimals, such as 1,200.00 EUR, so that no reader takes it for 1.2."""
    places = max(2, len(f"{amount.normalize():f}".partition(".")[2]))
    return f"{amount:,.{places}f} {currency or ''}".strip()


def spelled(value: object) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _local(moment: datetime) -> datetime:
    """In this machine's zone, which is the reader's too."""
    with suppress(OverflowError, ValueError, OSError):  # the first and the last day that there are
        return moment.astimezone()
    return moment


def owner_name(owner: str) -> str:
    """Return an owner as a page names it: a user's id, or "acme (space)"."""
    return f"{owner.name} (space)" if isinstance(owner, Space) else owner


def _day(moment: datetime | None) -> str:
    return f"{_local(moment).day} {_local(moment):%b %Y}" if moment else "undated"


def _minute(moment: datetime | None) -> str:
    return f"{_day(moment)}, {_local(moment):%H:%M}" if moment else "undated"


def _zone() -> str:
    """Return the name of this machine's zone, in which all times are shown."""
    return f"{datetime.now().astimezone():%Z}"


def _shown(value: object) -> object:
    """What each `{{ value }}` passes through before it is escaped. Only a macro's own output is markup."""
    if isinstance(value, Markup):
        return Markup(visible(value))
    return "" if value is None else visible(str(value))


_environment = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters.update(counted=counted, money=money, spelled=spelled, day=_day, minute=_minute)
_environment.filters["owner_name"] = owner_name
_environment.globals["zone"] = _zone
_environment.tests["space"] = lambda owner: isinstance(owner, Space)
_environment.globals.update(Space=Space, static=static, PATHS={"kv": "window", "trn": "resonance", "ret": "archive"})
