"""Finding the notes in a user's messages, with the heads that were trained beside the gate.

A note whose message has no date, which can happen only without a memory, never ends by itself.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import MAXYEAR, UTC, datetime, timedelta
from typing import cast

import numpy as np

from langgraph_trimemory.memory.derived.index.encoding import Allowance, Encodings
from langgraph_trimemory.memory.derived.notes.labelling import Sentence, read_messages, read_texts
from langgraph_trimemory.memory.derived.notes.note import Kind, Noted
from langgraph_trimemory.memory.log.passages import Passage
from langgraph_trimemory.search.chunks import mean_signs
from langgraph_trimemory.search.note_head import KIND_OF_LABEL, KINDS, LABELS, SPANS, by_kind
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.vectors import Floats, unit
from langgraph_trimemory.text.ends import stated_end

_WORTH_KEEPING, _LIKELY_RULE = 0.15, 0.25
_VECTOR_SCALE = 400  # int8 then covers components up to 0.32, which a unit vector of signs hardly reaches

# Most of a long message explains, and much of that sounds a little like a rule. So there its probability is cubed.
_SHORT_MESSAGE, _IN_LONG_MESSAGE = 200, 3  # characters, and the power

_REQUESTS = [LABELS.index(("none", subject)) for subject in ("task", "question", "constraint")]
_LASTING, _UNSTATED, _DAYS, _MONTHS, _UNTIL = range(len(SPANS))
_PASSING = 0.6  # the probability from which a fact fades. To lose a lasting one is the worse mistake
_FADES_AFTER = {_DAYS: timedelta(days=14), _MONTHS: timedelta(days=240)}


def find_notes(
    retriever: Retriever, passages: Mapping[int, Passage], encoded: Encodings, allowance: Allowance
) -> list[Noted]:
    """Return the notes in those of the passages that are the user's. `encoded` has the chunks of each."""
    head, encoder = retriever.gate.notes, retriever.encoder
    if head is None:
        return []
    notes = []
    for key, sentences in read_messages(head, encoder, passages, encoded, allowance).items():
        passage = passages[key]
        for sentence, kind, confidence in _candidates(sentences):
            note = Noted(sentence.text, kind, "", confidence, passage.created_at, scope=passage.scope)
            note = replace(note, message=key, span=sentence.span, thread_id=passage.thread_id, member=passage.member)
            notes.append(_described(note, sentence, retriever))
    return notes


def read_again(retriever: Retriever, notes: Sequence[Noted]) -> list[Noted]:
    """Describe notes that were written by hand, or found by another encoder or release. Each keeps its kind."""
    sentences = read_texts(retriever.gate.notes, retriever.encoder, [note.text for note in notes])
    return [_described(note, sentence, retriever) for note, sentence in zip(notes, sentences, strict=True)]


def _candidates(sentences: Sequence[Sentence]) -> Iterator[tuple[Sentence, Kind, float]]:
    """Yield the sentences of one message that may be notes, each with its kind and how sure that is."""
    is_long = sum(len(sentence.text) for sentence in sentences) > _SHORT_MESSAGE
    for sentence in sentences:
        if sentence.chance_of_play > 0.5:  # all that follows is said in play
            return
        _, instruction, fact, preference = by_kind(sentence.labels[None])[0].tolist()
        is_likely_rule = instruction >= max(_LIKELY_RULE, fact + preference)
        if any(other.labels[_REQUESTS].sum() > 0.5 for other in sentences if other is not sentence):
            instruction *= float(sentence.spans[_LASTING] + sentence.spans[_UNTIL])  # a bare order is for that task
        if is_long:
            instruction **= _IN_LONG_MESSAGE
        if is_likely_rule:  # its setting can make it unsure, but it is still quoted for a request that is near it
            instruction = max(instruction, _WORTH_KEEPING)
        # "I can't eat gluten" is a note, whether it is a fact or a preference.
        confidence = max(instruction, fact + preference)
        if confidence >= _WORTH_KEEPING and not sentence.text.endswith(":"):
            kind = "instruction" if instruction == confidence else "fact" if fact >= preference else "preference"
            yield sentence, cast(Kind, kind), confidence


def _described(note: Noted, sentence: Sentence, retriever: Retriever) -> Noted:
    """Return the note with its vector and, if the head could read it, its subject, its end and its traits."""
    encoder, gate = retriever.encoder, retriever.gate
    vector = np.rint(_VECTOR_SCALE * unit(mean_signs([sentence.tokens], encoder.width)[0])).clip(-127, 127)
    note = replace(note, vector=vector.astype(np.int8).tobytes(), encoder=encoder.fingerprint, heads=gate.heads)
    if not len(sentence.labels):
        return replace(note, subject=note.subject if note.is_reflected else "other", traits=b"")
    _, subject = LABELS[int(np.argmax(sentence.labels * (KINDS.index(note.kind) == KIND_OF_LABEL)))]
    is_list = note.text.partition("\n")[0].rstrip().endswith(":")  # a change to one item must not supersede them all
    traits = gate.pairs.traits(sentence.tokens, sentence.labels) if gate.pairs and not is_list else b""
    is_applications = note.message is None and note.author == "application"  # it ends only when it was told to
    until = note.until if note.until or is_applications else _end(note, sentence.spans)
    return replace(note, subject=note.subject if note.is_reflected else subject, traits=traits, until=until)


def _end(note: Noted, spans: Floats) -> datetime | None:
    """Return the end that the note states, or when it fades. One that lasts, or has no date, has none."""
    if note.created_at is None or spans[_LASTING] + spans[_UNSTATED] > 1 - _PASSING:
        return None
    said = note.created_at if note.created_at.tzinfo else note.created_at.replace(tzinfo=UTC)
    if stated := stated_end(note.text, said):
        return stated
    if note.kind != "fact" or said.year == MAXYEAR:  # a rule "until the audit is over" holds until it is lifted
        return None
    return said + _FADES_AFTER[_DAYS if spans[_DAYS] > spans[_MONTHS] + spans[_UNTIL] else _MONTHS]
