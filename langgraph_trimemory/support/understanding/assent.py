"""How an answer opens: the set phrases of which a yes is made, and the remarks that are left after them."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from langgraph_trimemory.support.understanding import yes_no
from langgraph_trimemory.support.understanding.spelling import plain


class Role(Enum):
    """The part that a set phrase plays in an answer."""

    YES = auto()
    COMMAND = auto()  # a yes to an offer, and a request where there is none: "refund it"
    ALONE = auto()  # a yes only as a whole clause, since other sentences open with it: "correct my address"
    FOREIGN_YES = auto()
    OK = auto()  # it may merely acknowledge, as in "ok, thanks" and "oh, ok"
    PLEASE = auto()
    THANKS = auto()
    COURTESY = auto()
    LEAD_IN = auto()  # something must follow it: "yes, well" is no yes
    ECHO = auto()  # it names what was offered


_ASSENTS = frozenset({Role.YES, Role.COMMAND, Role.ALONE})
_CLAUSE_END = re.compile(r"[.,;:!\n()。、，！]+|\s-+\s|[–—]")

_GOOD = "good great fine perfect lovely brilliant wonderful excellent awesome fantastic super".split()
_PHRASES = {  # commas part the entries
    Role.FOREIGN_YES: yes_no.YES,
    Role.YES: (
        "yes, yeah, yea, ye, yeh, yah, yep, yup, ya, yas, aye, yessir, affirmative, sure thing, you bet, you betcha, "
        "go ahead, go right ahead, let's go ahead, go for it, do it, do that, do so, please do so, proceed, "
        "i confirm, we confirm, i agree, i accept, i approve, i consent, i authorise, i authorize, by all means, "
        "that works, works for me, that's right, that's correct, that is right, that is correct, that's the one, "
        "that's it, that's a yes, it's a yes, my answer is yes, the answer is yes, "
        + ", ".join(f"{start} {word}" for start in ("sounds", "that would be", "that'd be") for word in _GOOD)
    ),
    Role.COMMAND: (
        "refund it, refund me, refund the order, refund the amount, refund the full amount, process it, issue it, "
        "put it through, send it through, process the refund, issue the refund, approve the refund"
    ),
    Role.ALONE: (
        "y, sure, for sure, of course, absolutely, definitely, certainly, totally, exactly, indeed, obviously, gladly, "
        "correct, confirm, confirmed, agreed, agree, approved, approve, accepted, accept, deal, please do, go on, "
        "let's go, fine, that's fine, that is fine, that's perfect, that's great, fine by me, happy with that, i do, "
        "i'm sure, you can, you may"
    ),
    Role.OK: "ok, okay, okey, okie, k, kk, okey dokey, okie dokie, alright, alrighty, all right",
    Role.PLEASE: "please, pls, plz, kindly, then",
    Role.THANKS: "thanks, thank you, thank u, thx, ty, cheers, ta",
    Role.COURTESY: (
        "thanks a lot, thanks so much, thank you so much, thank you very much, many thanks, thanks again, sir, madam, "
        "ma'am, mate, ji, great, perfect, good, cool, lovely, brilliant, awesome, excellent, wonderful, fantastic, x, "
        f"{yes_no.COURTESIES}"
    ),
    Role.LEAD_IN: (
        "oh, ah, omg, wow, well, hi, hey, hello, good morning, good afternoon, good evening, and, so, just, let's, "
        "right, righto, hell, heck, with, for, of, to"
    ),
    Role.ECHO: (
        "the order, my order, the amount, the full amount, the refund, a refund, refund, that, that one, "
        "that order, now"
    ),
}


class Clause(NamedTuple):
    """One clause of an answer."""

    roles: list[Role]  # of the set phrases that open it
    remark: str  # the rest, if there is any


class _Phrase(NamedTuple):
    role: Role
    stop: int  # the number of words up to its end


def plain_clauses(text: str) -> list[str]:
    """Return the text cut at its punctuation, in plain words. A stretched word such as "yesss" is shortened."""
    unstretched = re.sub(r"([a-z])\1{2,}", r"\1", text.casefold())
    return [clause for clause in map(plain, _CLAUSE_END.split(unstretched)) if clause]


def opens_with_yes(clauses: Sequence[Clause]) -> bool:
    """Return whether the set phrases that come before any remark say yes."""
    opening: list[Role] = []
    for clause in clauses:
        opening += clause.roles
        if clause.remark:
            break
    has_remark = any(clause.remark for clause in clauses)
    if not opening or (not has_remark and opening[-1] is Role.LEAD_IN):
        return False
    if _ASSENTS.intersection(opening):
        return True
    if Role.FOREIGN_YES in opening:
        return not has_remark  # which could not be read
    only_acknowledges = set(opening) in ({Role.OK, Role.THANKS}, {Role.OK, Role.LEAD_IN}) and not has_remark
    return Role.OK in opening and not only_acknowledges


def read_clause(text: str) -> Clause:
    """Part a clause of plain words into the set phrases that open it and the remark that follows."""
    words = text.split()
    found = _opening_phrases(words)
    if found and found[-1].stop == len(words):
        return Clause([phrase.role for phrase in found], "")
    # The remark may have begun with the last phrases: "correct my address", "sure is a lot", "deal with it".
    while found and found[-1].role in (Role.LEAD_IN, Role.ECHO):
        found.pop()
    if found and found[-1].role is Role.ALONE:
        found.pop()
    return Clause([phrase.role for phrase in found], " ".join(words[found[-1].stop if found else 0 :]))


def _opening_phrases(words: list[str]) -> list[_Phrase]:
    """Return the set phrases with which the words begin, taking the longest at each place."""
    roles, start = phrase_roles(), 0
    found: list[_Phrase] = []
    while stops := [stop for stop in range(start + 1, len(words) + 1) if " ".join(words[start:stop]) in roles]:
        role = roles[" ".join(words[start : stops[-1]])]
        if role is Role.ECHO and found and found[-1].role is Role.ALONE:  # "confirm the amount" is a request
            break
        start = stops[-1]
        found.append(_Phrase(role, start))
    return found


@cache
def phrase_roles() -> dict[str, Role]:
    """Return the role of each phrase, which is spelt as `plain` gives it, with and without its apostrophes."""
    known = {}
    for role, entries in _PHRASES.items():
        for entry in entries.split(","):
            phrase = plain(entry)
            known[phrase] = known[phrase.replace("'", "")] = role
    return known
