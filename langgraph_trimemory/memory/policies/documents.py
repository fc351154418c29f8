"""A policy document, and the checks that one, or a set of them, must pass."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal, InvalidOperation
from difflib import SequenceMatcher, get_close_matches
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.policies.numbers import read_number
from langgraph_trimemory.memory.values import Record, plain
from langgraph_trimemory.stored_names import stored_in
from langgraph_trimemory.text.dates import read_date

APPROVAL = "approval_above"  # the rule that keeps a large refund from being paid unseen


def fold(name: str) -> str:
    """Return an id, an authority or a scope as it is compared: without regard to case, spacing or letter width."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def field_name(name: object) -> str:
    return re.sub(r"[\s-]+", "_", fold(str(name)))


def spelt_like(name: str, rule: str) -> bool:
    """Return whether the name is the rule's, but for a typing error."""
    return SequenceMatcher(None, name.replace("_", ""), rule.replace("_", "")).ratio() >= 0.87


def labels(value: object) -> object:
    """Return one name or several as a list. A mapping such as {"region": "EU"} stands for "region=EU"."""
    if isinstance(value, Mapping):
        return [f"{key}={part}" for key, part in value.items()]
    names = value if isinstance(value, list | tuple | set) else [value]
    return [_text(name) for name in names if name is not None and _text(name) != ""]


def _text(value: object) -> object:
    is_text = isinstance(value, str | int) and not isinstance(value, bool)
    return unicodedata.normalize("NFC", str(value)).replace("\r\n", "\n").strip() if is_text else value


def _rules(value: object) -> object:
    if not isinstance(value, Mapping):
        return value or {}
    return dict(sorted(_by_name(plain(value, "rules")).items()))


def same_value(first: object, second: object) -> bool:
    """Return whether two documents agree on a rule. A number that was saved as text is that number."""
    if first is second or first == second:  # first, because as a number even the name "Nan" differs from itself
        return True
    number = read_number(first)
    if number is not None and number == read_number(second):
        return True
    try:
        return Decimal(str(first)) == Decimal(str(second))
    except InvalidOperation:
        return False


def _by_name(fields: Mapping[Any, Any]) -> dict[str, Any]:
    named = {field_name(name): value for name, value in fields.items()}
    if len(named) < len(fields):
        raise ValueError("two names differ only in letter case. Remove one")
    return named


Text = Annotated[str, BeforeValidator(_text), Field(min_length=1)]
Day = Annotated[date | None, BeforeValidator(lambda value: read_date(value) if _text(value) else None)]
Names = Annotated[list[str], BeforeValidator(labels)]
Status = Literal["approved", "temporary", "draft", "superseded"]


@stored_in("memory.policy_documents")
class PolicyDocument(Record):
    """A policy, with who issued it, when and where it is in force, and the rules that it sets."""

    doc_id: Text
    title: Text
    content: Text
    status: Annotated[Status, BeforeValidator(lambda value: fold(str(value)))]
    authority: Text
    effective_date: Day = None  # only a draft may have none
    expires: Day = None  # its last day in force
    supersedes: Names = []
    amends: Names = []
    scope: Names = []  # none means everywhere
    rules: Annotated[dict[str, Any], BeforeValidator(_rules)] = {}

    @model_validator(mode="after")
    def _check_dates(self) -> Self:
        if self.effective_date is None and self.status != "draft":
            raise ValueError("effective_date is missing. Only a draft may have none")
        if self.expires and self.effective_date and self.expires < self.effective_date:
            raise ValueError("expires is before effective_date. Correct one of them")
        return self


def read_documents(records: Iterable[tuple[str, object]]) -> dict[str, tuple[str, PolicyDocument]]:
    """Check records, each given after the place to name in an error, and return them by folded id."""
    found: dict[str, tuple[str, PolicyDocument]] = {}
    for place, record in records:
        document = _read(place, record)
        first_place, first = found.setdefault(fold(document.doc_id), (place, document))
        if first != document:
            raise InvalidInputError(f"{place}: the id {document.doc_id!r} is also that of {first_place}. Change one.")
    return found


def refuse_cycles(documents: Mapping[str, PolicyDocument], places: Mapping[str, str]) -> None:
    links = {key: map(fold, [*each.supersedes, *each.amends]) for key, each in documents.items()}
    try:
        TopologicalSorter(links).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise InvalidInputError(
            f"{next(places[key] for key in cycle if key in places)}: the links form a cycle, "
            f"{' -> '.join(documents[key].doc_id for key in cycle)}. Remove one `supersedes` or `amends`."
        ) from None


def _read(place: str, record: object) -> PolicyDocument:
    if isinstance(record, PolicyDocument):
        return record
    if not isinstance(record, Mapping):
        raise InvalidInputError(f"{place}: a document is a set of named fields, not a {type(record).__name__}.")
    try:
        fields = _by_name(record)
        if fields.get("doc_id"):
            place += f" ({str(fields['doc_id'])[:80]})"
        # Other fields are the business's own. But to pass over a misspelt link would change what is in force.
        for name in sorted(fields.keys() - PolicyDocument.model_fields.keys()):
            if spelt_like(name, APPROVAL):
                raise ValueError(f"{name!r} is a rule, and does nothing here. Move it under `rules`, as {APPROVAL!r}")
            meant = get_close_matches(name, PolicyDocument.model_fields.keys() - fields.keys(), 1, 0.8)
            if meant and not name.endswith("_by"):
                raise ValueError(f"there is no field {name!r}. Write {meant[0]!r}")
        return PolicyDocument.model_validate(fields)
    except ValidationError as error:
        raise InvalidInputError(f"{place}: {'; '.join(map(_fault, error.errors()))}.") from None
    except ValueError as error:
        raise InvalidInputError(f"{place}: {error}.") from None


def _fault(fault: Any) -> str:
    if fault["type"] == "missing" or (fault["loc"] and fault["input"] in (None, "")):
        return f"{fault['loc'][0]} is missing"
    return ": ".join([*map(str, fault["loc"][:1]), fault["msg"].removeprefix("Value error, ").rstrip(".")])
