"""The little grammar that is read by rule: clauses, yes and no, refusal and questions.

A yes that moves money is read in `consent.py`.
"""

import re

from langgraph_trimemory.support.understanding import assent, yes_no
from langgraph_trimemory.support.understanding.spelling import plain as plain

_MAX_CLAUSES = 8


def _any_of(entries: str) -> str:
    return "|".join(sorted({plain(entry) for entry in entries.split(",")}))


_YES = r"yes+|yeah|yep|yup|y|go ahead|go for it|do it|please do|proceed|confirm|confirmed|i agree|absolutely|definitely"
_YES += f"|{_any_of(yes_no.YES)}"
_YES += r"|ok|okay|sure|alright|all right|fine|of course|correct|sounds good|that's right"
_HEDGE = re.compile(
    r"\b(?:but|if|unless|first|before|after|later|wait|hold|only|not|no|never|don't|actually|instead)\b"
)
_DROP = r"never ?mind|forget (?:it|that|about it)|cancel(?: it| that)?|stop|leave it|skip it|not now|(?:maybe )?later"
_NO = r"no|nope|nah|n|not yet|not really|don't(?: do it)?|do not|i'd rather not|i (?:have )?changed my mind"
_NO += f"|{_any_of(yes_no.NO)}"
_POLITE = rf"please|thanks|thank you|actually|oh|ok|sorry|just|wait|keep it|{_any_of(yes_no.COURTESIES)}"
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
      \ (?:request\ for\ (?:a\ )?)?(?:{_REFUND}|return\b)
    | (?<!why\ )(?<!you\ )\b(?:don't|do\ not)\ (?:want\ (?:you\ )?to\ )?cancel\b""",
    re.VERBOSE,
)
_DECLINES_PERSON = re.compile(
    r"\b(?:don't|do not|no) (?:need|want)(?: (?:to (?:talk|speak) (?:to|with)|for))?"
    r" (?:an? )?(?:human|person|agent|anyone)"
)
_ASKS_REFUND = re.compile(
    r"(?:(?:and|but|so|please|just|only|can you|could you|i (?:just |only )?(?:want|need)|i'd like|a) )*"
    r"(?:refund|reimburse|return) (?!request|isn't|is\b|not\b|needed)\w"
)
_DEMANDS_REFUND = re.compile(
    r"\b(?:want|demand|give me|issue|like(?: to (?:get|have|be issued))?|(?:can|do) i (?:get"
    r"|have)) (?:a (?:full )?refund"
    r"|back my money)|\b(?:want|give me) my money back"
)
_EARLIER_REFUND = re.compile(r"\b(?:(?:my|the|this|that) refund|already|requested|asked|promised|returned|when)\b")
_ASKS_FOR_SOMETHING = re.compile(
    r"\b(?:want|wanna|need|like (?:to|an?|my)|give|send|get me|cancel|refund|money back|invoice|receipt|track|status"
    r"|talk|speak|human|person|agent|manager|someone|customer (?:service|care|support)"
    r"|operator|representative|book|policy|exchange|swap|call me|connect|transfer me|put me through)\b"
)
_MEANT = re.compile(r"\b(?:i mean[t]?|meant|wrong (?:one|order|item)|not (?:that|this) (?:one|order)|the other)\b")
_CORRECTS = re.compile(r"(?:no+|nope|sorry|oops|oh|wait|actually|not the|my (?:bad|mistake))\b")
_COMPLAINS = re.compile(
    r"\b(?:never (?:came|arrived|got|received|showed)|lost|stolen|missing|late|delayed|overdue|stuck|broken|damaged"
    r"|(?:not|hasn't|haven't|didn't|hasnt|havent|didnt) (?:\w+ )?(?:arrived?|come|received?|got|get|here|delivered)"
    r"|still (?:no|not|waiting|nothing)|wrong|faulty|defective|leak\w*|(?:not|doesn't|doesnt|won't|stopped) work\w*"
    r"|charged|scam|fraud|complain\w*|problem|issue|error|hacked|useless|terrible|awful|worst|angry)\b"
)
_PRAISES = re.compile(
    r"\b(?:is|are|was|were|fits?|works?|looks?) (?:\w+ly )?(?:fine|great|good|ok|okay|perfect\w*|lovely|well)\b"
    r"|\b(?:i|we) like\b|\b(?:thank|enjoy|lov|finished)"
)
_NOT_RECEIVED = re.compile(
    r"\b(?:never|not|hasn'?t|haven'?t|didn'?t) (?:been |yet )?(?:came|come|arrived?|delivered|show(?:ed)? up"
    r"|turn(?:ed)? up|(?:got|get|received?) (?:it|them|anything|(?:my|the) (?:order|parcel|package|item)))\b"
    r"|\bstolen\b"
)
_OBJECTS = re.compile(
    r"\b(?:unfair|(?:not|isn't|isnt) (?:fair|right|true|correct|ok|okay|acceptable|good enough|happy)|unacceptable"
    r"|ridiculous|absurd|outrageous|nonsense|rubbish|joke|scam|disagree|dispute|appeal|object|insist|reconsider"
    r"|exception|(?:don't|do not|can't|won't) (?:care|agree|accept)|wrong|mistake|anyway|regardless|still want|come on"
    r"|seriously|kidding|rights|illegal|law\w*|chargeback|sue|broken|faulty|damaged|defective|never|only|barely)\b"
    r"|^but\b"
)
_QUESTION = re.compile(
    r"(?:(?:and|so|then|also|hey|hi|please|just|by the way) )*"
    r"(?:what|what's|whats|who|who's|whose|where|where's|when|which|why|how|tell me|remind me|"
    r"(?:do|did|can|could|would|will|have|are) (?:you|i|we)|(?:is|was|does) (?:my|it|there|the))\b"
)
_BREAK = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？])|\n+|,?\s+(?=(?:and|but|also|plus|then)\s)|,\s+(?!\d)", re.IGNORECASE)


def clauses(text: str) -> list[str]:
    """The text in order, cut where another request could begin. The last clause takes all that is left."""
    parts = _BREAK.split(" ".join(re.split(r"[ \t]+", text.strip())), maxsplit=_MAX_CLAUSES - 1)
    return [part.strip() for part in parts if part.strip()]


def is_question(text: str) -> bool:
    return "?" in text or "？" in text or bool(_QUESTION.match(plain(text)))


def opens_with_question(text: str) -> bool:
    """Unlike "It leaks, why does it do that?", which first tells something."""
    return any(is_question(clause) for clause in clauses(text)[:1])


def asks_for_something(text: str) -> bool:
    """Whether the text has the form of a request. One that has not merely tells something."""
    opens_as_question = bool(_QUESTION.match(plain(text)))
    return opens_as_question or bool(_ASKS_FOR_SOMETHING.search(plain(text)))


def asks_for_a_fact(text: str) -> bool:
    return bool(re.match(r"(?:what|what's|whats|which|who|who's|where|when|remind me|do you remember)\b", plain(text)))


def tells_something(text: str) -> bool:
    """Whether the text has the form of a statement, as a fact to remember has, and a wish or a noise has not."""
    words = plain(text)
    has_subject = re.search(
        r"\b(?:i|i'm|i've|i'll|we|we're|is|are|was|were|has|it's)\b|\b(?:my|our|the)(?: \S+){3}", words
    )
    return bool(has_subject) and len(words.split()) > 2 and not re.search(r"\b(?:i|we) (?:want|need|wanna)\b", words)


def is_yes(text: str) -> bool:
    """Return whether the text is a yes in set phrases, and says nothing else."""
    read = [assent.read_clause(clause) for clause in assent.plain_clauses(text)]
    is_bare = not any(clause.remark for clause in read)
    roles = {role for clause in read for role in clause.roles}
    if mentions_refund(text) and roles.isdisjoint({assent.Role.YES, assent.Role.ALONE}):
        return False  # "ok, refund it" asks for one
    return is_bare and assent.opens_with_yes(read) and not re.search("[?？]", text)


def accepts(text: str) -> bool:
    """A looser yes, for an offer that moves no money."""
    words = plain(text)
    if re.fullmatch(r"please|pls|go on|that would (?:be \w+|help)|i'd like that|if you (?:can|could)", words):
        return True
    return bool(re.match(rf"(?:{_YES})\b", words)) and not re.search(r"\b(?:no|not|thanks)\b", words)


def leans_yes(text: str) -> bool:
    """Whether the text starts like a yes, or hesitates, so that the question is worth asking again."""
    words = plain(text)
    if re.fullmatch(r"(?:wait )?what(?: do you mean)?|huh|wait|h(?:ang|old) on|i don't (?:understand|know)", words):
        return True
    return not words or bool(re.match(rf"(?:{_YES}|maybe|hm+|i guess|i think so|(?:i'm )?not sure)\b", words))


def points_at_something(text: str) -> bool:
    """Return whether the text opens as an answer to "which one?" does."""
    return bool(re.match(r"(?:the|it|it's|its|that|that's|order|from|for)\b", plain(text)))


def same_again(text: str) -> str | None:
    """The rest of "and ...?" or "what about ...?", which asks the last question again of something else."""
    found = re.fullmatch(
        r"(?:(?:ok|okay|oh)\W+)?(?:(?:and )?(?:what|how) about|and|also|plus|same for) (.{1,60})",
        text.strip(),
        re.IGNORECASE,
    )
    return found[1] if found else None


def says_meant(text: str) -> bool:
    return bool(_MEANT.search(plain(text)))


def corrects(text: str) -> bool:
    """Whether the text sets out to put the last request right: "no, sorry, ...", "I meant ..."."""
    return says_meant(text) or bool(_CORRECTS.match(plain(text)))


def complains(text: str) -> bool:
    return bool(_COMPLAINS.search(plain(text)))


def praises(text: str) -> bool:
    """Return whether the text speaks well of something."""
    return bool(_PRAISES.search(plain(text)))


def says_not_received(text: str) -> bool:
    """Return whether the text says that the goods never reached the customer, who then has none to send back."""
    return bool(_NOT_RECEIVED.search(plain(text)))


def does_not_know(text: str) -> bool:
    """Return whether the text says that the customer cannot answer."""
    return bool(re.search(r"(?:n't|not|no) (?:know|remember|recall|sure|idea|have|find)\b|\bforg[eo]t\b", plain(text)))


def objects(text: str) -> bool:
    """Whether the text, coming after a refusal, disputes it."""
    return bool(_OBJECTS.search(plain(text))) and not drops_question(text)


def is_no(text: str) -> bool:
    return _only(text, f"{_NO}|{_DROP}")


def drops_question(text: str) -> bool:
    return _only(text, _DROP, besides="no")


def asks_to_retry(text: str) -> bool:
    words = plain(text)
    return len(words) < 60 and bool(_RETRY.search(words)) and not _HEDGE.search(words)


def declines_refund(text: str) -> bool:
    """An encoder reads "don't refund me" much as it reads "refund me", so negation is found by rule."""
    return any(_DECLINES_REFUND.search(plain(clause)) for clause in clauses(text)) and not asks_for_refund(text)


def declines_person(text: str) -> bool:
    return bool(_DECLINES_PERSON.search(plain(text)))


def asks_for_refund(text: str) -> bool:
    """Whether a clause plainly does, and no later one takes it back: "refund the socks, I'm keeping the jacket"."""
    asks = False
    for clause in map(plain, clauses(text)):
        if _DECLINES_REFUND.search(clause):
            asks = asks and bool(re.search(r"refund (?:for )?the \w+$", clause))
        elif _ASKS_REFUND.match(clause):
            asks = True
    return asks


def demands_new_refund(text: str) -> bool:
    """Whether the text asks for a refund, and speaks of none that is under way."""
    words = plain(text)
    return bool(_DEMANDS_REFUND.search(words)) and not _EARLIER_REFUND.search(words)


def mentions_refund(text: str) -> bool:
    return bool(re.search(rf"{_REFUND}|\b(?:back|return) (?:my|the) money", plain(text)))


def asks_to_cancel(text: str) -> bool:
    return bool(re.search(r"(?<!not )(?<!n't )\b(?:cancel|call off)\b", plain(text)))


def _only(text: str, phrases: str, besides: str = "please") -> bool:
    words = plain(text)
    if len(words) > 60 or not re.search(rf"\b(?:{phrases})\b", words):
        return False
    return bool(re.fullmatch(rf"(?:(?:{phrases}|{_POLITE}|{besides}) )+", words + " "))
