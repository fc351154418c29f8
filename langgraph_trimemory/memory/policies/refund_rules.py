"""The rules that decide whether money is paid, and the mistakes that would switch one off unnoticed.

A rule that no document names does not apply. So a misspelt or blank `approval_above` would mean "pay anything".
"""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from langgraph_trimemory.memory.policies.documents import APPROVAL, PolicyDocument, spelt_like
from langgraph_trimemory.memory.policies.numbers import read_number

DECIDING = ("refund_days", "max_progress", APPROVAL)
DESCRIBING = ("refund_method", "arrival_days_min", "arrival_days_max", "refund_alternative")

_NO_LIMIT = {"none", "never", "no limit", "unlimited"}
_APPROVAL_WORDS = "approval approve approved review signoff authorise authorization manual manager escalate".split()
_AUTOMATIC_LIMIT = re.compile(r"auto.*(?:refund|pay|limit|max)|(?:max|limit).*auto|sign_off")
_ALIKE = 0.8


class Doubt(NamedTuple):
    """A deciding rule that cannot be taken as it stands."""

    doc_id: str
    written: str  # the rule's name in the document
    meant: str
    fault: str

    def __str__(self) -> str:
        return f"Policy {self.doc_id}: {self.fault}. While it is in force, every refund goes to a person."


def is_lifted(rule: str, value: object) -> bool:
    """Return whether the value says that there is no such limit. Only a limit on progress may say so by a blank."""
    if rule == "max_progress" and value in (None, ""):
        return True
    return isinstance(value, str) and value.strip().casefold() in _NO_LIMIT


def doubts_about(document: PolicyDocument) -> list[Doubt]:
    found = []
    for name, value in document.rules.items():
        if name in DECIDING:
            if read_number(value) is None and not is_lifted(name, value):
                is_blank = value is None or not str(value).strip()
                fault = "is blank" if is_blank else f"is {str(value)[:40]!r}, which is not one clear number"
                found.append(Doubt(document.doc_id, name, name, f"the rule {name} {fault}. Give it a plain number"))
        elif name not in DESCRIBING and (meant := _meant(name, value, document)):
            found.append(Doubt(document.doc_id, name, meant, f"there is no rule {name!r}. Write {meant!r}"))
    return found


def _meant(name: str, value: object, document: PolicyDocument) -> str | None:
    """Return the deciding rule that the name stands for, if any. A policy on expenses may have an `approval_limit`."""
    for rule in DECIDING:
        if spelt_like(name, rule):
            return rule
    is_limit = value is None or isinstance(value, dict) or bool(re.search(r"\d", str(value)))
    if APPROVAL in document.rules or not is_limit:
        return None
    if SequenceMatcher(None, name, APPROVAL).ratio() >= _ALIKE:
        return APPROVAL
    return APPROVAL if _is_about_refunds(document) and _is_about_approval(name) else None


def _is_about_refunds(document: PolicyDocument) -> bool:
    words = " ".join([document.doc_id, document.title, document.content, *document.amends, *document.rules])
    return bool(document.rules.keys() & {*DECIDING, *DESCRIBING}) or "refund" in words.casefold()


def _is_about_approval(name: str) -> bool:
    words = re.findall(r"[a-z]+", name)
    if re.search(r"days?|hours?|time", name):
        return False
    if "approv" in name or _AUTOMATIC_LIMIT.search(name):
        return True
    return any(SequenceMatcher(None, word, known).ratio() >= _ALIKE for word in words for known in _APPROVAL_WORDS)
