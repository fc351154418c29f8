"""What `policies.resolve` returns, and its short form for a prompt."""

import json
import re
from typing import Any

from langgraph_trimemory.memory.policies.documents import PolicyDocument, same_value
from langgraph_trimemory.memory.values import Record
from langgraph_trimemory.stored_names import stored_in
from langgraph_trimemory.text.keywords import content_words

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|(?<=。)|\n+")
_LEAST_EXCERPT = 60  # characters


@stored_in("memory.policy_packet")
class PolicyFact(Record):
    """The value that a rule has, and the document that gives it."""

    value: Any
    doc_id: str


@stored_in("memory.policy_packet")
class Rejected(Record):
    """A document that bears on the query but is not in force, and the reason."""

    doc_id: str
    reason: str


@stored_in("memory.policy_packet")
class Conflict(Record):
    """A rule on which documents of equal standing disagree."""

    rule: str
    values: dict[str, Any]  # by doc_id


@stored_in("memory.policy_packet")
class CompactMemoryPacket(Record):
    """The documents and the rules that are in force about a query, and why the others are not."""

    in_force: list[PolicyDocument] = []  # the leading document first
    facts: dict[str, PolicyFact] = {}  # by rule. A rule in conflict is not here
    rejected: list[Rejected] = []
    conflicts: list[Conflict] = []

    def render(self, query: str = "", max_chars: int = 1500) -> str:
        """Return the conflicts, the rules, and each document's sentences closest to the query, each with its source."""
        lines = []
        for conflict in self.conflicts:
            sides = [f"{_spell(value)} [{doc_id}]" for doc_id, value in conflict.values.items()]
            lines.append(f"Unresolved conflict on {conflict.rule}: {' against '.join(sides)}")
        lines += [f"{rule} = {_spell(fact.value)} [{fact.doc_id}]" for rule, fact in self.facts.items()]
        lines = _fitting(lines, max_chars // 2)
        for index, document in enumerate(self.in_force):
            room = max_chars - sum(len(line) + 1 for line in lines)
            share = room if index == len(self.in_force) - 1 else room // 2
            heading = self._heading(document)
            if room - len(heading) >= _LEAST_EXCERPT:
                lines.append(heading + _excerpt(document.content, query, max(share - len(heading), _LEAST_EXCERPT)))
        lines += [f"Not in force: [{each.doc_id}] {each.reason}" for each in self.rejected]
        return "\n".join(_fitting(lines, max_chars))

    def _heading(self, document: PolicyDocument) -> str:
        notes = [document.authority, f"from {document.effective_date}"]
        if document.expires:
            notes.append(f"until {document.expires}")
        if document.status == "temporary":
            notes.append("temporary")
        if document.amends:
            notes.append(f"amends {', '.join(document.amends)}")
        for rule, value in document.rules.items():
            if rule in self.facts and not same_value(self.facts[rule].value, value):
                notes.append(f"its {rule} is overridden")
        return f"[{document.doc_id}] {document.title} ({'; '.join(notes)}): "


def _spell(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _fitting(lines: list[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        if len(line) <= room:
            kept.append(line)
            room -= len(line) + 1
    return kept


def _excerpt(content: str, query: str, room: int) -> str:
    """Return whole sentences in their order, with a mark wherever some are left out."""
    sentences = [sentence.strip() for sentence in _SENTENCE_END.split(content) if sentence.strip()]
    asked = set(content_words(query))
    matches = [len(asked.intersection(content_words(sentence))) for sentence in sentences]
    # A figure often stands in the line after the one that names its subject.
    worth = [match + before / 2 for match, before in zip(matches, [0, *matches], strict=False)]
    chosen = set()
    for index in sorted(range(len(sentences)), key=lambda index: -worth[index]):
        if len(sentences[index]) + 3 <= room - 2:
            chosen.add(index)
            room -= len(sentences[index]) + 3
    if not chosen:
        return sentences[worth.index(max(worth))][: room - 2] + " …"
    parts = [sentence if index in chosen else "…" for index, sentence in enumerate(sentences)]
    return re.sub("…(?: …)+", "…", " ".join(parts))
