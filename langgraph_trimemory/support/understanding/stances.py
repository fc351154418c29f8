"""What each clause of a request says of the things that it names: wanted, kept, at fault, or only spoken of.

A verb such as "return" or "keep" settles it. A bare name goes with its list. The encoder judges the rest, by the
examples in `phrases/stance_*.txt`.
"""

from collections.abc import Sequence
from enum import Enum
from itertools import pairwise

from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.support.understanding.classifier import fitted_classifier, phrases
from langgraph_trimemory.support.understanding.items import ANYTHING
from langgraph_trimemory.support.understanding.message import Clause, Message
from langgraph_trimemory.support.understanding.words import AUXILIARIES, COPULAS, FUNCTION_WORDS, PRONOUNS, Word, texts

_SURE = 0.4


class Stance(Enum):
    """How a clause speaks of what it names."""

    WANTED = "wanted"  # the request is for it
    KEPT = "kept"  # the request is not for it
    FAULTED = "faulted"  # something is wrong with it
    OVERPRICED = "overpriced"  # it cost too much, so less than its price may be meant
    TOLD = "told"


def stances_of(message: Message, encoder: Encoder) -> list[Stance]:
    """Return the stance of each clause."""
    clauses = message.clauses
    found = [_by_verb(clause) for clause in clauses]
    is_bare = [
        stance is None and is_only_a_name(message, clause) for stance, clause in zip(found, clauses, strict=True)
    ]
    undecided = [at for at, stance in enumerate(found) if stance is None and not is_bare[at]]
    for at, stance in zip(undecided, _by_meaning(message, [clauses[at] for at in undecided], encoder), strict=True):
        found[at] = stance
    stances: list[Stance] = []
    for at, own in enumerate(found):
        stances.append(own or _of_its_list(clauses, found, stances, at))
    for at in range(1, len(clauses)):  # "I was going to return the lamp, but I'll keep it"
        keeps_it = clauses[at].does("keep") and texts(clauses[at].words) & {"it", "them"}
        if keeps_it and not clauses[at].names_something and clauses[at - 1].does("return"):
            stances[at - 1] = Stance.KEPT
    return stances


def is_only_a_name(message: Message, clause: Clause) -> bool:
    """Return whether the clause names something and says nothing of it: "and the lamp that came last week"."""
    names = [mention.first for mention in clause.mentions]
    names += [at for at, word in enumerate(clause.words, clause.first) if word.is_id]
    if not names:
        return False
    opening = message.words[clause.first : min(names)]
    if any(word.is_content and word.stem not in ANYTHING and not word.text[0].isdigit() for word in opening):
        return False
    if any(word.text in AUXILIARIES or word.text in PRONOUNS - {"it's"} or word.is_negation for word in opening):
        return False
    for mention in clause.mentions[:1]:
        trailing = [message.words[at] for at in mention.describing if not message.words[at].mark]
        features = ANYTHING.union(*(thing.features() for thing in mention.things))
        if any(word.stem not in features for word in trailing):
            return False
    return not _has_own_verb(clause.words[min(names) - clause.first :])


def _has_own_verb(words: Sequence[Word]) -> bool:
    """Return whether a verb follows that is not part of a relative clause."""
    for before, word in pairwise(words):
        is_verb = word.text in AUXILIARIES or word.text.endswith("n't")
        if is_verb and not word.is_title and before.text not in ("that", "which", "i", "it", "we", "you", "they"):
            return True
    return False


def _by_verb(clause: Clause) -> Stance | None:
    if clause.excludes or clause.does("keep"):
        return Stance.WANTED if clause.does("refund", "return") and not clause.names_something else Stance.KEPT
    if clause.drops:
        return Stance.KEPT
    if clause.actions or "keep" in clause.refused.values():
        return Stance.WANTED
    if {"refund", "return", "cancel"}.intersection(clause.refused.values()):
        return Stance.KEPT
    if all(word.text in FUNCTION_WORDS and word.text not in ("want", "need") for word in clause.words):
        return Stance.TOLD
    return None


def _by_meaning(message: Message, clauses: Sequence[Clause], encoder: Encoder) -> list[Stance]:
    if not clauses:
        return []
    examples = {stance.value: phrases(f"stance_{stance.value}") for stance in Stance}
    classifier = fitted_classifier(examples, frozenset(), encoder)
    stances = []
    for clause, scores in zip(clauses, classifier.score([message.masked([each]) for each in clauses]), strict=True):
        stance = Stance(max(scores, key=scores.__getitem__))
        if stance is Stance.KEPT and any(word.is_negation for word in clause.words):
            stance = Stance.FAULTED  # the encoder takes "doesn't fit well" for praise
        is_sure = scores[stance.value] >= _SURE or stance is Stance.FAULTED
        stances.append(stance if is_sure else Stance.TOLD)
    return stances


def _of_its_list(
    clauses: Sequence[Clause], found: Sequence[Stance | None], earlier: Sequence[Stance], at: int
) -> Stance:
    """Return the stance of a bare name: that of the clause whose subject it shares, or else of the one before."""
    end = at
    while end < len(clauses) and found[end] is None:
        end += 1
    opens_sentence = all(found[each] is None for each in range(at) if clauses[each].sentence == clauses[at].sentence)
    if end < len(clauses) and clauses[end].sentence == clauses[at].sentence and clauses[end].words[0].text == "and":
        is_plural = any(word.text in COPULAS and word.text.startswith(("are", "were")) for word in clauses[end].words)
        if clauses[end].names_something and (opens_sentence or is_plural):
            return found[end] or Stance.TOLD
    opening = clauses[at].words[0]
    if opening.text in ("for", "about", "regarding", "on", "in", "from") and not clauses[at].mentions:
        return Stance.TOLD  # it says which order the next clause is about
    if all(stance is Stance.TOLD for stance in earlier) and not any(each.names_something for each in clauses[:at]):
        is_all_there_is = not any(stance is Stance.WANTED for stance in found)
        return Stance.WANTED if is_all_there_is else Stance.TOLD
    before = at - 1
    while before and earlier[before] is not Stance.WANTED and not clauses[before].names_something:
        before -= 1  # past a reason or a description: "the lamp, which is broken, and the kettle"
    if earlier[before] is Stance.KEPT and (opening.text in ("but", "just", "only") or opening.mark in (".", ";")):
        return Stance.WANTED  # "not the lamp, just the kettle"
    return earlier[before]
