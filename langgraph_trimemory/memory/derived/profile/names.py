"""What a user asks to be called."""

import re
from typing import NamedTuple

_LEAD = (
    r"(?:^|[,;:–—-] ?|\b(?:and|but|so) )"
    r"(?:(?:hi|hello|hey|there|oh|ok|okay|yes|no|well|also|actually|btw|fyi|just|please|pls|instead|from now on"
    r"|by the way|remember(?: that)?|note that|you (?:can|may|should)|(?:can|could|would|will) you|feel free to"
    r"|i(?:'d| would)? (?:prefer|rather|like|want)(?: it)?(?: if| that)? you(?: to)?) )*"
)
_STATED = re.compile(
    _LEAD + r"(?:(?:my (?:(?:first|full|real|preferred|actual) )?(?:nick)?name|the name(?='s))"
    r"(?:'?s| is|:)(?: actually| now| spelled| spelt)?"
    r"|(?P<call>(?:(?:everyone|everybody|people|most people|(?:my )?friends) (?:just )?)?call(?:s|ed)? me)"
    r"|(?:address|refer to) me as|i (?:usually |now )?go by|i(?:'?m| am) (?:called|known as)"
    r"|i(?:'d| would)? (?:prefer|like|want) (?:to be|being) (?:called|addressed as)|i prefer to go by) ",
    re.IGNORECASE,
)
_INTRODUCED = re.compile(
    r"^(?P<greeting>(?:hi|hello|hey|good (?:morning|afternoon|evening))(?: there)?\W+)?"
    r"(?:i'?m|i am|(?(greeting)(?:this is|it's)|(?!))) ",
    re.IGNORECASE,
)
_GREETING = re.compile(r"(?:hi|hello|hey|good \w+)(?: there)?\W*", re.IGNORECASE)
_NAME_END = re.compile(
    r"\s*(?:[,;:!?(–—]| - |(?<!\b[DM]r)(?<!\bMs)(?<!\bMrs)(?<!\bProf)\.|[^\w\s.'-]|$"
    r"|\b(?:and|but|please|pls|thanks|instead|from|going forward|not|btw|by the way|for short|here|though|i)\b)",
    re.IGNORECASE,
)
_NAME_WORD = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*\.?")
_PARTICLES = {"de", "del", "della", "da", "di", "dos", "van", "von", "der", "den", "la", "le", "al", "bin"}
# What else follows "call me", "my name is" and "I'm".
_NOT_NAMES = frozenset(
    """
    a an the my your his her their our this that it what whatever when whenever if once after before at on in to for
    with about by as so too very not no never now then back later soon today tomorrow tonight asap sometime anytime
    again maybe first next right direct home instead names anything something nothing one up out over here there
    monday tuesday wednesday thursday friday saturday sunday morning afternoon evening noon early late
    crazy stupid silly dumb paranoid lazy old old-fashioned picky naive cynical sceptical skeptical curious mad
    wrong incorrect correct different blank empty private secret irrelevant unimportant important common long short
    unusual weird invalid unknown none same misspelt visible hidden gone also still already just really
    sorry fine good ok okay well ready done new sure happy glad angry upset furious sick ill busy unable able unhappy
    bus car train bike plane foot sir madam buddy dude mate urgent serious ridiculous unacceptable
    vegan vegetarian muslim jewish catholic hindu buddhist premium pro vip admin support
    american canadian mexican brazilian british english irish scottish welsh french german italian spanish dutch
    swiss swedish danish norwegian finnish polish russian ukrainian greek turkish indian pakistani korean
    australian african asian european nigerian egyptian israeli thai filipino
    """.split()
)
_NOT_A_NAME_IN_LOWER_CASE = re.compile(r"\w{4,}(?:ly|ing|(?<!m)ed|ous|ful|able|ible|ive|less)|\w+ic(?<!eric)")


class Name(NamedTuple):
    name: str
    explicit: bool  # False for a bare "I'm Ana", which might as well be "I'm Basque"
    sentence: str


def stated_name(sentences: list[str]) -> Name | None:
    """Return the last name given. What the user asks to be called goes before what their name is."""
    found: list[tuple[int, Name]] = []
    greeted = False
    for sentence in sentences:
        for stated in _STATED.finditer(sentence):
            rest = sentence[stated.end() :]
            idiom = stated["call"] and re.match(r"[^,]*,? but\b", rest)  # "call me fussy, but..."
            if not idiom and (name := _name(rest, any_case=True)):
                found.append((2 if stated["call"] else 1, Name(name, True, sentence)))
        introduced = _INTRODUCED.match(sentence)
        if introduced and (name := _name(sentence[introduced.end() :], any_case=False)):
            found.append((0, Name(name, greeted or bool(introduced["greeting"]), sentence)))
        greeted = bool(_GREETING.fullmatch(sentence))
    return max(reversed(found), key=lambda ranked: ranked[0])[1] if found else None


def _name(text: str, *, any_case: bool) -> str | None:
    end = _NAME_END.search(text)
    words = text[: end.start() if end else None].split()
    if not 0 < len(words) <= 4 or not all(map(_NAME_WORD.fullmatch, words)):
        return None
    if any(word.lower() in _NOT_NAMES or word.lower().endswith(("'s", "nese", "guese")) for word in words):
        return None
    if all(word in _PARTICLES or not word[0].islower() for word in words) and not text.isupper():
        return " ".join(words)
    if not any_case or len(words) > 2:
        return None
    if any(_NOT_A_NAME_IN_LOWER_CASE.fullmatch(word.lower()) for word in words):
        return words[0] if len(words) == 1 and len(words[0]) <= 3 else None
    return " ".join(words).title()
