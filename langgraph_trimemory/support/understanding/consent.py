"""Whether an answer consents to an offer: a clear yes, with nothing after it that asks, limits or changes the offer.

Consent moves money, so in any doubt the question is asked again.

1. The grammar of a question, a condition or a contrast rules an answer out, and so does any figure but the offer's.
2. An answer that is all set phrases is a yes if they open with one of assent.
3. Any other is judged by a trained head. After a set phrase of assent, it must be sure that the rest is harmless. An
   assent in other words must be short and free of negation, and the head far surer.
"""

import logging
import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from langgraph_trimemory.memory.policies.numbers import read_number
from langgraph_trimemory.search.consent_head import ConsentHead, bare_words, load_consent_head
from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.support.understanding.amounts import CURRENCY, names_currency
from langgraph_trimemory.support.understanding.assent import opens_with_yes, phrase_roles, plain_clauses, read_clause
from langgraph_trimemory.support.understanding.order_ids import id_pattern
from langgraph_trimemory.support.understanding.spelling import Speller, plain
from langgraph_trimemory.text.keywords import content_words

logger = logging.getLogger(__name__)

_SURE, _CERTAIN = 1.0, 4.0  # the head's log-odds. A missed yes costs a question, and a false one money
_LONGEST, _SHORT = 60, 10  # words
_NEGATION = re.compile(r"\b(?:no|not|nope|nah|never|nothing|none|without)\b|n't\b")
_GLAD = frozenset("👍👌🙏✅✔☑👏🙌😊🙂😀😃😄😁☺❤♥💕💙💚💜🎉✨💯🥰😍🤗🤝")
_ORDER, _AMOUNT = "\ue000", "\ue001"  # stand for a mention of the offer's, until it is given its article
_SUM = re.compile(rf"(?P<before>{CURRENCY})? ?(?P<figure>\d(?:[\d.,]*\d)?)(?: ?(?P<after>{CURRENCY}))?")
_START = r"^(?:(?:and|so|just|well|oh)\ )*"
_AUXILIARY = r"(?:is|are|am|was|were|does|did|has|have|can|could|will|would|should|shall|may|must|wo)(?:n'?t)?"
_QUESTION_WORD = r"(?:what(?!\ an?\b)|what's|whats|which|who|where|when|why(?!\ not$)|how(?!\ \w+$))"
_RESERVATION = re.compile(
    rf"""\b(?:but|though|although|however|except|instead|rather|actually|only(?!$))\b  # a contrast
    | \b(?:if|unless|provided|providing|assuming|(?:as|so)\ long\ as|until|whether|maybe|perhaps)\b  # a condition
    | {_START}(?:once|after|before|first)\b | \bfirst$ | \b(?:not\ yet|not\ now|(?<!n't\ )wait|hold)\b  # a delay
    | \b(?:check|verify|wonder|wondering)\b  # a wish to check
    | \bcancel\b  # taking it back
    | \b(?:he|she|they)\ (?:said|says?)\b  # another's yes
    | \b\w+ed\ (?:right|correct|yes|no)$  # a tag question
    | {_START}{_QUESTION_WORD}\b | \b{_QUESTION_WORD}$
    | {_START}{_AUXILIARY}\ (?:it|that|this|there|the|my)\b
    | (?<!ahead\ )(?<!please\ )\b(?:{_AUXILIARY}|do|don't)\ (?:i|we|you)\b(?!'|\ (?:am|have\ to\ say)\b)""",
    re.VERBOSE,
)
# "I confirm" consents, but "confirm the refund" may ask us to, and to confirm an order is to want it.
_ASKS_TO_CONFIRM = re.compile(r"\bplease confirm\b|(?<!\bi )(?<!\bwe )\bconfirm (?!please\b)|\bconfirm the order\b")
_AND_AN_INVOICE = re.compile(
    r"\b(?:and|also) (?:also |please )*(?:send|email|give|issue|i need|i want|i'd like) (?:me )?(?:the|an?|my) "
    r"(?:invoice|receipt)(?: for (?:order )?[\w#-]+)?(?:,? (?:too|as well|please|thanks))*[.! ]*$",
    re.IGNORECASE,
)
_IT = r" +(?:it|them|(?:the|my) order)"
_COMMANDS = {
    "order_cancel": rf"\bcancel{_IT}\b|(?<=\W)cancel(?=(?: please)?\W*$)",
    "return": rf"\b(?:(?:start|open|process) +(?:it|(?:the|my|a) return)|return{_IT}|send{_IT} +back)\b",
    "address_change": rf"\b(?:(?:change|update)(?:{_IT}| +the address)|(?:send|ship){_IT} +there)\b",
}


class Offer(NamedTuple):
    """What the customer was asked about, which their yes may repeat."""

    order_id: str | None = None
    amount: Decimal | None = None
    currency: str | None = None
    titles: Sequence[str] = ()
    workflow: str = ""  # whose own verb is a yes: "cancel it" is a no to any other question


def consents(text: str, offer: Offer, encoder: Encoder) -> bool:
    """Return whether the text is a yes to the offer as it stands."""
    if len(text.split()) > _LONGEST or any(map(_casts_doubt, unicodedata.normalize("NFKC", text))):
        return False
    text = _in_general_words(text, offer)
    if re.search(rf"\d|{CURRENCY}", text):
        return False
    parts = [_mended(part, encoder) for part in plain_clauses(text)]
    clauses = [read_clause(part) for part in parts]
    remarks = [clause.remark for clause in clauses if clause.remark]
    if any(map(_RESERVATION.search, remarks)) or any(map(_ASKS_TO_CONFIRM.search, parts)):
        return False
    if not remarks:
        return opens_with_yes(clauses)
    words = " ".join(parts)
    if opens_with_yes(clauses):
        return _log_odds(words, encoder) >= _SURE
    is_short_and_plain = len(words.split()) <= _SHORT and not _NEGATION.search(words)
    return is_short_and_plain and _log_odds(words, encoder) >= _CERTAIN


def split_off_invoice(text: str) -> tuple[str, str | None]:
    """Return the answer, and a request for an invoice if it ends with one. That alone leaves an offer as it stands."""
    found = _AND_AN_INVOICE.search(text)
    return (text[: found.start()], found[0]) if found else (text, None)


def _casts_doubt(character: str) -> bool:
    """Return whether it is a question mark, or an emoji that is not plainly glad."""
    return character in "?¿؟" or (unicodedata.category(character) == "So" and character not in _GLAD)


def _in_general_words(text: str, offer: Offer) -> str:
    """Put "the order" and "the amount" wherever the text names those of the offer, as the head has learned them."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    text = re.sub(r"(?<!\d)100 ?%", "totally", text)  # as a share too, it is all of it
    if offer.order_id:
        text = re.sub(id_pattern(offer.order_id), _ORDER, text)
        for number in re.findall(r"\d{3,}", offer.order_id)[-1:]:
            text = re.sub(rf"\border (?:number )?#?{number}\b|#{number}\b|(?<![\w.,-]){number}(?=\W*$)", _ORDER, text)
    for title in offer.titles:
        for word in plain(title).split():
            if content_words(word) and word not in phrase_roles() and word.isalpha():
                text = re.sub(rf"\b{re.escape(word)}\b", _ORDER, text)
    text = _SUM.sub(lambda found: _AMOUNT if _is_offered(found, offer) else found[0], text)
    text = re.sub(rf"(?:\b(?:the|my) +)?(?:order +)?(?:{_ORDER} *)+", " the order ", text)
    text = re.sub(rf"(?:\bthe +)?(full +)?{_AMOUNT}", r" the \1amount ", text)
    if offer.workflow == "return":
        text = re.sub(r"\bwith the return\b", "", text)
    if offer.workflow in _COMMANDS:
        text = re.sub(_COMMANDS[offer.workflow], "do it", text)
    return text


def _is_offered(found: re.Match[str], offer: Offer) -> bool:
    units = filter(None, [found["before"], found["after"]])
    is_in_currency = all(offer.currency and names_currency(unit, offer.currency) for unit in units)
    return is_in_currency and offer.amount is not None and read_number(found["figure"]) == offer.amount


def _mended(text: str, encoder: Encoder) -> str:
    """Put right the slips in set phrases. A short word is one slip from too many others, and stays."""
    return " ".join(_speller(encoder).mend(word) if len(word) > 3 else word for word in text.split())


def _log_odds(words: str, encoder: Encoder) -> float:
    head = _head(encoder)
    return -math.inf if head is None else head(encoder.encode([bare_words(words)])[0])


@cache
def _speller(encoder: Encoder) -> Speller:
    return Speller(phrase_roles(), encoder)


@cache
def _head(encoder: Encoder) -> ConsentHead | None:
    head = load_consent_head(encoder)
    if head is None:
        logger.warning(
            "No head for consent ships for the encoder %s, so only set phrases count as a yes.", encoder.name
        )
    return head
