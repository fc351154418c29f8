"""Which documents are in force, in what order, and what their rules come to. No database here.

Documents are visited in the order of their links and ids, so the order in which they were added never matters.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from graphlib import TopologicalSorter

from langgraph_trimemory.memory.policies.documents import PolicyDocument, fold, same_value
from langgraph_trimemory.memory.policies.packet import CompactMemoryPacket, Conflict, PolicyFact, Rejected

_ID = re.compile(r"[a-z0-9](?:[a-z0-9_./-]*[a-z0-9])?")


class Rulebook:
    """Holds all the documents at one revision, with the links between them. A key is a folded doc_id."""

    def __init__(self, documents: Mapping[str, PolicyDocument], authorities: Sequence[str]) -> None:
        self.authorities = list(authorities)
        self._ranks = {fold(authority): rank for rank, authority in enumerate(authorities)}
        self._bases = {key: sorted(documents.keys() & map(fold, documents[key].amends)) for key in sorted(documents)}
        self.documents = {key: documents[key] for key in TopologicalSorter(self._bases).static_order()}
        self._successors: defaultdict[str, list[PolicyDocument]] = defaultdict(list)
        self._linked: defaultdict[str, set[str]] = defaultdict(set)
        self._citing: defaultdict[str, set[str]] = defaultdict(set)
        self._amended: dict[str, set[str]] = {}  # directly, or through a chain
        for key, document in self.documents.items():
            self._amended[key] = {each for base in self._bases[key] for each in (base, *self._amended[base])}
            for other in map(fold, document.supersedes):
                self._successors[other].append(document)
            cited = (word for word in _ID.findall(document.content.casefold()) if not word.isalpha() and len(word) > 3)
            self._tie(self._linked, key, map(fold, [*document.supersedes, *document.amends]))
            self._tie(self._citing, key, cited)

    def packet(self, relevant: Mapping[str, float], day: date, scope: Collection[str]) -> CompactMemoryPacket:
        """Return what is in force on the day, given the score of each document that was found."""
        scores = self._gather(relevant)
        reasons: dict[str, str | None] = {}
        for key in filter(scores.__contains__, self.documents):  # a base comes before its amendments
            reasons[key] = self._objection(key, day, scope)
            if not reasons[key] and self._bases[key] and all(reasons[base] for base in self._bases[key]):
                reasons[key] = f"it amends {', '.join(self.documents[key].amends)}, which is not in force"

        def precedence(key: str) -> tuple[object, ...]:
            began = self.documents[key].effective_date or date.min
            return self._rank(key)[0], -scores[key], -len(self._amended[key]), date.max - began, key

        in_force = sorted((key for key, reason in reasons.items() if not reason), key=precedence)
        facts, conflicts = {}, []
        for rule in sorted({rule for key in in_force for rule in self.documents[key].rules}):
            deciding = [self.documents[key] for key in self._deciding(rule, in_force)]
            values = {document.doc_id: document.rules[rule] for document in deciding}
            doc_id, value = next(iter(values.items()))
            if all(same_value(other, value) for other in values.values()):
                facts[rule] = PolicyFact(value=value, doc_id=doc_id)
            else:
                conflicts.append(Conflict(rule=rule, values=values))
        documents = [self.documents[key] for key in in_force]
        rejected = [Rejected(doc_id=self.documents[k].doc_id, reason=why) for k, why in sorted(reasons.items()) if why]
        return CompactMemoryPacket(in_force=documents, facts=facts, rejected=rejected, conflicts=conflicts)

    def _tie(self, ties: defaultdict[str, set[str]], key: str, others: Iterable[str]) -> None:
        for other in self.documents.keys() & others:
            ties[key].add(other)
            ties[other].add(key)

    def _gather(self, relevant: Mapping[str, float]) -> dict[str, float]:
        """Add what cites or is cited by a document found, and all that is linked to those or names their rules.

        Each takes the score of the best document that led to it.
        """
        naming = defaultdict(list)
        for key, document in self.documents.items():
            for rule in document.rules:
                naming[rule].append(key)
        scores: dict[str, float] = {}
        for found in sorted(relevant, key=lambda key: -relevant[key]):
            pending = [found, *self._citing.get(found, ())]
            while pending:
                key = pending.pop()
                if key not in scores:
                    scores[key] = relevant[found]
                    pending += self._linked.get(key, ())
                    pending += [other for rule in self.documents[key].rules for other in naming.pop(rule, ())]
        return scores

    def _objection(self, key: str, day: date, scope: Collection[str]) -> str | None:
        document = self.documents[key]
        if reason := _inapplicable(document, day, scope):
            return reason
        if document.expires and document.expires < day:
            return f"it expired on {document.expires}"
        successors = [each for each in self._successors.get(key, ()) if each.status != "draft"]
        for successor in successors:
            lapsed = successor.status == "temporary" and (successor.expires or day) < day
            if not lapsed and not _inapplicable(successor, day, scope):
                return f"it is superseded by {successor.doc_id}"
        # One that is marked superseded was still in force until its successor began.
        if document.status == "superseded" and not any((each.effective_date or day) > day for each in successors):
            return "it is superseded"
        return None

    def _rank(self, key: str) -> tuple[int, int]:
        """Return the highest rank among the document and what it amends, and then its own, which settles ties."""
        authorities = [fold(self.documents[each].authority) for each in (key, *self._amended[key])]
        ranks = [self._ranks.get(authority, len(self._ranks)) for authority in authorities]
        return min(ranks), ranks[0]

    def _deciding(self, rule: str, in_force: list[str]) -> list[str]:
        """Return the documents that name the rule, and that none overrides by a link or by authority."""
        naming = [key for key in in_force if rule in self.documents[key].rules]
        standing = [key for key in naming if not any(key in self._amended[other] for other in naming)]
        highest = min(self._rank(key)[0] for key in standing)
        standing = [key for key in standing if self._rank(key)[0] == highest]
        return [key for key in standing if not any(self._outranks(other, key) for other in standing)]

    def _outranks(self, key: str, other: str) -> bool:
        """Return whether the two amend the same document, and the first has the higher authority."""
        return bool(self._amended[key] & self._amended[other]) and self._rank(key) < self._rank(other)


def _inapplicable(document: PolicyDocument, day: date, scope: Collection[str]) -> str | None:
    if document.status == "draft":
        return "it is a draft"
    if document.effective_date and document.effective_date > day:
        return f"it takes effect on {document.effective_date}"
    if document.scope and not any(fold(label) in scope for label in document.scope):
        return f"its scope is {', '.join(document.scope)}"
    return None
