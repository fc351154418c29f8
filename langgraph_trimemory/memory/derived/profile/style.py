"""Whether a message asks for short or long replies, and whether for good or only this once.

A clause counts only if it has a word for length and every other word in it is one that people use to talk about
replies. So "I need a detailed invoice" and "my boss prefers short replies" are passed over with no list of
documents or of bosses, while the order of the words stays free. Negations are then counted to find the direction.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Literal, NamedTuple

from langgraph_trimemory.memory.derived.profile import style_words as english
from langgraph_trimemory.text.sentences import own_sentences, spelled_out

Style = Literal["concise", "detailed"]


class Force(IntEnum):
    ONCE = 1  # "Briefly, please."
    REMARK = 2  # "That was a bit long."
    STANDING = 3  # "Please answer briefly."


class StyleWish(NamedTuple):
    style: Style
    force: Force
    sentence: str


_SHORT = english.SHORT | english.CONCISE
_OF_PROSE = english.CONCISE | english.DETAILED | english.EXCESS
_CUES = _SHORT | english.LONG | _OF_PROSE
_TURNING = english.NEGATING | english.OMITTING

_CLAUSE_END = re.compile(r"[,;:()!?.–—]| - |\b(?:and|but|because|since|cause|though|so (?=i|please|keep|be|just))\b")
_WORD = re.compile(r"[\w§]+")
_CONDITION = re.compile(r"\b(?:if|unless|when|whenever|in case)\b|^(?:for|on|with|regarding) (?!always|once|me)")
_OTHER_PEOPLE = re.compile(
    r"^(?:(?:my|our) (?!\w*prefer|style|only|one|request)\w+|he|she|they)\b.*\b(?:like|prefer|want|hate)"
)
_RETRACTED = re.compile(r"\b(?:just kidding|jk|only joking|never ?mind|scratch that)\W*$", re.IGNORECASE)
# With a piece of writing under discussion, "keep it short" is about that piece.
_A_PIECE = re.compile(
    r"\b(?:write|draft|compose|rewrite|summari[sz]e|edit|create|prepare)\b(?: \w+)? (?:a|an|the|my|this|some)\b",
    re.IGNORECASE,
)
_OWN_SPEECH = re.compile(
    r"\b(?:i|we|let me)(?: (?:will|would|can|could|should|must|shall|am|was|do|not|to|try|trying|going|have|need|want"
    r"|like|tend|just|always|usually|really|never))* (?:be|being|keep|make|give|answer|reply|respond|explain|write"
    r"|talk|speak|put|go|ramble|rambling|elaborate|are|skip|spare|cut|add|provide|include|send)\b"
    r"|^to (?:be|keep|put|make|cut)\b|\bmy (?:\w+ )?(?:answers?|repl(?:y|ies)|responses?|messages|explanations?)\b"
    r"|\bmy (?:\w+ )?(?:details|questions?)\b|\bi (?:am|was) (?:\w+ )?(?:brief|concise|thorough|wordy|verbose|terse)$"
)
_A_QUESTION = re.compile(r"^(?:are|is|was|were|do you(?! have to| need to)|do i|does|should|have you)\b")
_A_MANNER = re.compile(r"\b(?:be|being|stay|(?:keep|keeping|kept) (?:it|things|them|everything)|make them|you are)\b")
_A_MATTER = re.compile(r"\b(?:that|this|those|these|there|was|were|(?:explain|describe|answer|make|put|say) it)\b")
_ABOUT_ONE_THING = re.compile(
    r"^(?:(?:please|can|could|would|you|just|now|once) )*"
    r"(?:(?:briefly|concisely|thoroughly|elaborate|gist)\b"
    r"|(?:explain|describe|tell|answer|summari[sz]e|go|list)\b.*\b(?:briefly|concisely|thoroughly|detailed)\b"
    r"|(?:give me|i (?:need|want|would like)) (?:a|an|the) (?:\w+ ){1,2}(?:answer|explanation|summary|overview)\b)"
)


def asked_style(text: str) -> Style | None:
    """Return the style that this message asks for, whether for good or for one answer."""
    wishes = [wish for wish in style_wishes(own_sentences(text)) if wish.force != Force.REMARK]
    return wishes[-1].style if wishes else None


def style_wishes(sentences: list[str]) -> Iterator[StyleWish]:
    """Yield at most one wish for each sentence, in order."""
    if sentences and _RETRACTED.search(sentences[-1]):
        return
    about_a_piece = any(map(_A_PIECE.search, sentences))
    for sentence in sentences:
        if wish := _wish(sentence, about_a_piece):
            yield wish


def _wish(sentence: str, about_a_piece: bool) -> StyleWish | None:
    plain = spelled_out(sentence).rstrip(".!? ")
    for pattern, replacement in english.IDIOMS:
        plain = pattern.sub(replacement, plain)
    clauses = [words for clause in _CLAUSE_END.split(plain) if (words := _WORD.findall(clause))]
    # A clause such as "from now on" or "just this once" colours the whole sentence.
    framing = {word for words in clauses if english.KNOWN.issuperset(words) for word in words}
    found: list[tuple[Style, Force]] = []
    for index, words in enumerate(clauses):
        if _CUES.isdisjoint(words):
            continue
        if _OTHER_PEOPLE.search(" ".join(words)) and not any("i" in later for later in clauses[index:]):
            break
        style = _direction(words)
        force = _force(words, framing, about_a_piece)
        if style and force:
            found.append((style, force))
        elif style and found and len(words) == 1 and style != found[-1][0]:
            return None  # "be brief but thorough"
    if not found:
        return None
    style, force = max(reversed(found), key=lambda wish: wish[1])
    is_contradicted = any(other != style and strength == force for other, strength in found)
    if is_contradicted or _CONDITION.search(plain.strip()):
        return None
    return StyleWish(style, force, sentence)


def _direction(words: list[str]) -> Style | None:
    first = next(index for index, word in enumerate(words) if word in _CUES)
    short = words[first] in _SHORT
    # In "short answers rather than long ones", the first is what is wanted.
    rival = next((i for i, word in enumerate(words) if word in _CUES and (word in _SHORT) != short), None)
    if rival is not None:
        contrast = [i for i in range(first, rival) if words[i] in english.CONTRASTS or words[i] == "to"]
        if contrast:
            words = words[: contrast[0]]
        elif _TURNING.isdisjoint(words[first:rival]):
            return None
        else:  # "short answers without the fluff"
            words = words[: first + 1]
    negations = sum(word in english.NEGATING for word in words)
    omissions = sum(word in english.OMITTING for word in words)
    if negations > 1:
        return None
    turns = negations + omissions or int(_is_complaint(words))
    if words[first] in english.EXCESS and not turns % 2:
        return None
    return "concise" if short != bool(turns % 2) else "detailed"


def _is_complaint(words: list[str]) -> bool:
    if not english.TOO.isdisjoint(words[:-1]) or "why" in words:
        return True
    mildly = not {"bit", "little", "tad", "quite", "pretty", "so", "rather", "maybe"}.isdisjoint(words)
    return mildly and _is_description(words) and "more" not in words


def _is_description(words: list[str]) -> bool:
    """Return whether the clause says how replies are, not how they should be."""
    praise = {"best", "better", "fine", "good", "great", "nice", "ideal", "enough", "plenty", "preferable"}
    praise |= {"appreciated", "welcome", "helpful", "useful", "please", "favourite", "favorite"}
    states = not {"is", "are", "was", "were"}.isdisjoint(words)
    return states and praise.isdisjoint(words) and english.WANTING.isdisjoint(words)


def _force(words: list[str], framing: set[str], about_a_piece: bool) -> Force | None:
    clause, present = " ".join(words), set(words)
    if _OWN_SPEECH.search(clause) or _A_QUESTION.search(clause):
        return None
    if not present <= english.KNOWN:
        return Force.ONCE if _ABOUT_ONE_THING.search(clause) else None

    general = "always" in framing or bool(present & english.REPLIES)
    of_replies = present & (english.REPLIES | english.REPLY | english.SPEAKING) or _A_MANNER.search(clause)
    of_detail = present & {"detail", "details", "depth"} and (general or present & (_TURNING | {"more", "much", "too"}))
    comparing = present & {"shorter", "longer"} and ("please" in framing or general) and len(words) <= 4
    if not (of_replies or of_detail or comparing or present & _OF_PROSE):
        return None
    if "time" in present and not present & (english.REPLIES | english.EXCESS | {"read", "details"}):
        return None  # "a long time"
    if re.search(r"\blong (?:to|for)\b(?! read| me)", clause) or re.search(r"\bbe (?:too |very )?long$", clause):
        return None  # a wait

    turned = bool(present & _TURNING) or _is_complaint(words)
    if _is_description(words) and not turned:
        return None
    if "thanks" in present and "for" in present:
        return None
    if "once" in framing or (about_a_piece and not general):
        return Force.ONCE
    if framing & english.HEDGES and "you" not in present:
        return Force.REMARK
    if _A_MATTER.search(clause) and not general:
        return Force.REMARK if turned and present & {"is", "was", "were"} else Force.ONCE
    is_preference = present & english.WANTING and present & _OF_PROSE - {"gist", "elaborate"}
    if general or is_preference or _A_MANNER.search(clause):
        return Force.ONCE if _is_single(words) and not general else Force.STANDING
    if _is_single(words):
        return Force.REMARK if _is_complaint(words) else Force.ONCE
    if present & (english.SPEAKING | {"answer", "reply", "messages"}) or present & _TURNING or "brevity" in present:
        return Force.STANDING
    return Force.REMARK if turned else Force.ONCE


def _is_single(words: list[str]) -> bool:
    """Return whether the clause speaks of one reply: "a short answer", "the gist", "short answer, please"."""
    if not {"gist", "elaborate"}.isdisjoint(words):
        return True
    nouns = [i for i, word in enumerate(words) if word in english.REPLY and word != "messages"]
    return any(i and (words[i - 1] in _CUES or words[i - 1] in {"a", "the", "your"}) for i in nouns)
