"""The little grammar that is read by rule: clauses, consent, refusal and questions.

Consent moves money, so it is a closed vocabulary. A message with any word outside it is not a yes, and the question
is asked again. No model and no classifier has a say in it.
"""

import re
import unicodedata
from decimal import Decimal

from langgraph_trimemory.support.understanding.references import id_pattern

_MAX_CLAUSES = 8

_YES = r"yes+|yeah|yep|yup|y|go ahead|go for it|do it|please do|proceed|confirm|confirmed|i agree|absolutely|definitely"
# These also merely acknowledge ("ok, thanks"), so they are a yes only on their own.
_WEAK_YES = r"ok|okay|sure|alright|all right|fine|of course|correct|sounds good|that's right"
_FILLER = (
    r"please|pls|thanks|thank you|now|and|with|it|that|this|the|my|a|for|of|order|refund|money back|i|do|want|"
    r"i'm|am|i'd like|would like|you can|let's|just|process|pay|issue|send|great|good|perfect|that's|is|to|me|full"
)
_CONSENT = re.compile(rf"(?:(?:{_YES}|{_WEAK_YES}|{_FILLER}) )+")
_HEDGE = re.compile(
    r"\b(?:but|if|unless|first|before|after|later|wait|hold|only|not|no|never|don't|actually|instead)\b"
)
_DROP = r"never ?mind|forget (?:it|that|about it)|cancel(?: it| that)?|stop|leave it|skip it|not now|(?:maybe )?later"
_NO = r"no|nope|nah|n|not yet|not really|don't(?: do it)?|do not|i'd rather not|i (?:have )?changed my mind"
_POLITE = r"please|thanks|thank you|actually|oh|ok|sorry|just|wait"
_RETRY = re.compile(
    r"\b(?:try (?:it |that |this |the \w+ |my \w+ )?(?:again|once more|now)|retry|finish (?:it|that|my|the))\b"
)
_REFUND = r"(?:refund(?:s|ed|ing)?|reimburs\w+|money back)"
_DECLINES_REFUND = re.compile(
    rf"""(?<!why\ )(?<!you\ )(?<!they\ )\b(?:don't|do\ not|never)\ (?:refund|reimburse)\b
    | \b(?:don't|do\ not|no\ longer|didn't|never)\ (?:really\ |actually\ )?
      (?:want(?:ed)?|need|give\ me|send|issue|process|pay|ask(?:ed)?\ for)
      \ (?:(?:a|any|the|my|that|to|be|get)\ )*{_REFUND}
    | \b(?:cancel|withdraw|stop|forget|drop|retract)\ (?:about\ )?(?:my|the|that|this)
      \ (?:request\ for\ (?:a\ )?)?{_REFUND}""",
    re.VERBOSE,
)
_QUESTION = re.compile(
    r"(?:(?:and|so|then|also|hey|hi|please|by the way) )*"
    r"(?:what|what's|whats|who|who's|whose|where|where's|when|which|why|how|tell me|remind me|"
    r"(?:do|did|can|could|would|will|have|are) (?:you|i|we)|(?:is|was|does) (?:my|it|there|the))\b"
)
_BREAK = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？])|\n+|,?\s+(?=(?:and|but|also|plus|then)\s)|,\s+(?!\d)", re.IGNORECASE)


def plain(text: str) -> str:
    """Lower-case words, one space apart."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return re.sub(r"\bdont\b", "don't", " ".join(re.findall(r"\w+(?:'\w+)?", text)))


def clauses(text: str) -> list[str]:
    """The text in order, cut where another request could begin. The last clause takes all that is left."""
    parts = _BREAK.split(" ".join(re.split(r"[ \t]+", text.strip())), maxsplit=_MAX_CLAUSES - 1)
    return [part.strip() for part in parts if part.strip()]


def is_question(text: str) -> bool:
    return "?" in text or "？" in text or bool(_QUESTION.match(plain(text)))


def is_yes(text: str, order_id: str | None = None, amount: str | None = None) -> bool:
    """Whether the whole text consents. It may repeat the order and the amount, and name no others."""
    if "?" in text or "？" in text:
        return False
    text = text.casefold()
    if order_id:
        text = re.sub(id_pattern(order_id), " ", text)
    for number in re.finditer(r"\d+(?:[,.]\d+)*(?: ?(?:usd|eur|gbp|dollars|euros|pounds)\b)?", text):
        figure = number[0].rstrip("abcdefghijklmnopqrstuvwxyz ").replace(",", "")
        is_amount = amount is not None and figure.count(".") < 2 and Decimal(figure) == Decimal(amount)
        if is_amount or [figure] == re.findall(r"\d+", order_id or "")[-1:]:
            text = text.replace(number[0], " ", 1)
    words = plain(text)
    if re.fullmatch(rf"(?:{_WEAK_YES})(?: please)?", words):
        return True
    return len(words) < 120 and bool(_CONSENT.fullmatch(words + " ") and re.search(rf"\b(?:{_YES})\b", words))


def after_yes(text: str) -> str | None:
    """What follows a firm yes that opens the text and is not taken back or made conditional by the rest."""
    parts = clauses(text)
    for count in range(len(parts) - 1, 0, -1):
        head, rest = " ".join(parts[:count]), ", ".join(parts[count:])
        if is_yes(head) and re.search(rf"\b(?:{_YES})\b", plain(head)) and not _HEDGE.search(plain(rest)):
            return rest
    return None


def leans_yes(text: str) -> bool:
    """Whether the text starts like a yes, or hesitates, so that the question is worth asking again."""
    words = plain(text)
    return not words or bool(
        re.match(rf"(?:{_YES}|{_WEAK_YES}|maybe|hm+|i guess|i think so|(?:i'm )?not sure)\b", words)
    )


def same_again(text: str) -> str | None:
    """The rest of "and ...?" or "what about ...?", which asks the last question again of something else."""
    found = re.fullmatch(
        r"(?:ok(?:ay)?\W+)?(?:(?:and )?(?:what|how) about|and|same for) (.{1,60})", text.strip(), re.IGNORECASE
    )
    return found[1] if found else None


def is_no(text: str) -> bool:
    return _only(text, f"{_NO}|{_DROP}")


def drops_question(text: str) -> bool:
    return _only(text, _DROP, besides="no")


def asks_to_retry(text: str) -> bool:
    words = plain(text)
    return len(words) < 60 and bool(_RETRY.search(words)) and not _HEDGE.search(words)


def declines_refund(text: str) -> bool:
    """An encoder reads "don't refund me" much as it reads "refund me", so negation is found by rule."""
    return any(_DECLINES_REFUND.search(plain(clause)) for clause in clauses(text))


def _only(text: str, phrases: str, besides: str = "please") -> bool:
    words = plain(text)
    if len(words) > 60 or not re.search(rf"\b(?:{phrases})\b", words):
        return False
    return bool(re.fullmatch(rf"(?:(?:{phrases}|{_POLITE}|{besides}) )+", words + " "))
