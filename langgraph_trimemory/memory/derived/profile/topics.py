"""Topics that a user does not want brought up: noticing the request, and noticing the topic."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langgraph_trimemory.text.keywords import keywords
from langgraph_trimemory.text.sentences import own_sentences, spelled_out

_LONGEST_TOPIC = 5  # words

_LEAD = (
    r"(?:^|[,;:–—] ?| - |\b(?:and|but|so) )"
    r"(?:(?:please|just|also|oh|ok|okay|now|hey|seriously|kindly|actually|really|from now on|going forward"
    r"|(?:can|could|would|will) you|you (?:can|should|must|need to|have to)|i (?:said|told you(?: to)?)"
    r"|i (?:would )?(?:want|need|like|prefer|rather|appreciate)(?: it)?(?: if| that)? you(?: to| would| could)?) )*"
)
_DONT = r"(?:stop|quit|avoid|refrain from|no more|never|(?:do |did )?not|no need to)(?: (?:ever|keep|always|again))?"
_RAISE = (
    r"(?:mention(?:ing|s of|ed)?|bring(?:ing)? up|rais(?:e|ing)|discuss(?:ing)?|suggest(?:ing)?|recommend(?:ing)?"
    r"|(?:offer|pitch|push|promot|advertis|upsell|plugg?)(?:e|ing)?(?: me)?|"
    r"(?:try(?:ing)? to )?(?:up)?sell(?:ing)? me(?: on)?"
    r"|(?:talk|speak|go|tell|ask|remind|nagg?|bugg?|pester|bother)(?:ing)?(?: to| on)?(?: me)? about|"
    r"remind(?:ing)? me of)"
)
_HEAR = (
    r"(?:hear(?:ing)?|talk(?:ing)?|be(?:ing)? (?:told|reminded|asked))(?: any ?more| anything(?: else| more)?|"
    r" another word)? (?:about|of)"
)
_BLOCKS = [
    re.compile(_LEAD + pattern)
    for pattern in [
        rf"{_DONT} {_RAISE} (?P<topic>.+)",
        rf"{_DONT} bring(?:ing)? (?P<topic>.+?) up\b",
        rf"i (?:really )?(?:do not (?:ever )?(?:want|wish|need) to|never want to|would (?:rather|prefer) not(?: to)?"
        rf"|am (?:so |really )?(?:tired|sick|sick and tired) of|am done) (?:{_HEAR}|discuss|"
        rf"(?:you (?:to )?){_RAISE}) (?P<topic>.+)",
        rf"i do not want you (?:to )?{_RAISE} (?P<topic>.+)",
        rf"let us (?:not|never|stop) {_RAISE} (?P<topic>.+)",
        r"(?:enough|no more(?: talk)?|shut up|not another word) (?:about|of|with) (?P<topic>.+)",
        r"(?:no more|stop(?: with)?(?: the)?) (?P<topic>[\w -]+?) (?:talk|offers|pitches|suggestions|"
        r"recommendations|ads)\b",
        r"(?:drop|avoid|stay off|stay away from) the (?:subject|topic) of (?P<topic>.+)",
        r"(?P<topic>[\w '-]+?) (?:is|are) off[- ]limits",
    ]
]
_LIFT = re.compile(
    _LEAD + r"(?:you (?:can|may)|feel free to|it is (?:ok|okay|fine)(?: now)? to|i do not mind(?: you)?|we can)"
    rf"(?: now| start)? (?:{_RAISE}|{_HEAR}) (?P<topic>.+)"
)
_A_TASK = re.compile(
    _LEAD
    + r"(?:help me(?: to)? )?(?:write|draft|compose|rewrite|reword|summari[sz]e|edit|create|prepare|make|plan|give me"
    r"|generate|translate|describe|explain|reply to|respond to|put together|come up with|outline|list|send|suggest"
    r"|recommend|find me|tell me (?:an?|about|how)|help me with|i (?:need|want|would like) (?:an?|some|help))\b"
    r"(?! (?:sure|it stop))"
)
_FOR_GOOD = re.compile(
    r"\b(?:never|ever|again|any ?more|stop|quit|no more|enough|from now|going forward|future|to me|with me|me about"
    r"|hear|off[- ]limits|tired|sick)\b"
)
_OFFERING = re.compile(r"\b(?:suggest|recommend|offer|pitch|push|promot|advertis|sell|upsell|plug)", re.IGNORECASE)
_TOPIC_END = re.compile(
    r"[;:.!?(–—]| - |,? \b(?:again|any ?more|ever|please|thanks|thank you|to me|with me|on me|at me|at all|all the time"
    r"|every|from now|going forward|in (?:the )?future|in (?:your|every)|because|since|but|so|now|already|constantly"
    r"|unless|until|ok|okay|i|it|they|that is|you|we|just)\b"
)
# A secret to keep from a third party, a remark about one document, or a pause: not a topic to drop.
_NOT_A_TOPIC = re.compile(
    r"§|\b(?:to|in|on|with) (?:my|him|her|them|any\w+|the|his|our|this|that)\b|\b(?:yet|today|for now|right now|"
    r"this time|if|when)\b"
)
_NO_TOPIC_WORD = frozenset(
    "it this that them those these anything things stuff something what how why me him her you yourself is are was "
    "were have has do does tell give send show answer get help let be keep stop not can will".split()
)
_DETERMINER = re.compile(
    r"^(?:(?:and|or|the|a|an|any|my|your|our|all|those|these|that|this|more|about|(?:topic|subject) of) )+"
)


class TopicWish(NamedTuple):
    topics: list[str]
    lifted: bool  # the user allows these again
    sentence: str


def topic_wishes(sentences: list[str], before: str = "") -> Iterator[TopicWish]:
    """Yield the lasting wishes. Beside a task, here or in the message `before`, a wish must say that it lasts."""
    has_task = any(map(_A_TASK.search, map(spelled_out, [*sentences, *own_sentences(before)])))
    for sentence in sentences:
        plain = spelled_out(sentence)
        if has_task and not _FOR_GOOD.search(plain) and not _LIFT.search(plain):
            continue
        for pattern in (*_BLOCKS, _LIFT):
            position = 0
            while found := pattern.search(plain, position):
                if topics := _topics(found["topic"]):
                    yield TopicWish(topics, pattern is _LIFT, sentence)
                position = found.start("topic") + 1


def is_about_offers(sentence: str) -> bool:
    """Return whether the wish is only not to be offered something. Its topic may still be spoken of."""
    return bool(_OFFERING.search(sentence))


def mentions(text: str, topic: str) -> bool:
    """Return whether the text has every keyword of the topic, in any inflection."""
    wanted = set(keywords(topic))
    return wanted <= set(keywords(text)) if wanted else topic.casefold() in text.casefold().split()


def blocked(topics: Sequence[str], query: str) -> list[str]:
    """Return the topics that the query does not ask about. To say "stop mentioning it" is not to ask."""
    named = [topic for topic in topics if mentions(query, topic)]
    if named:
        wishes = topic_wishes(own_sentences(query))
        refused = " ".join(topic for wish in wishes if not wish.lifted for topic in wish.topics)
        named = [topic for topic in named if not mentions(refused, topic)]
    return [topic for topic in topics if topic not in named]


def _topics(text: str) -> list[str]:
    end = _TOPIC_END.search(text)
    listed = text[: end.start()] if end else text
    if _NOT_A_TOPIC.search(text[: len(listed) + 4]):
        return []
    if not re.search(r"\b(?:and|or)\b", listed):  # with no "and", a comma ends the clause
        listed = listed.partition(",")[0]
    topics = []
    for part in re.split(r",| and | or | nor |/", listed):
        topic = _DETERMINER.sub("", re.sub(r"[^\w '+#&-]", "", part).strip())
        words = topic.split()
        if not words:
            continue
        if len(words) > _LONGEST_TOPIC or not _NO_TOPIC_WORD.isdisjoint(words):
            break
        topics.append(" ".join(words))
    return topics
