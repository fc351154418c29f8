"""Finding the notes in a user's messages, with the heads that were trained beside the gate.

The head first reads each sentence from its message's chunks, which exist already. There a sentence is coloured by
its neighbours, so one that may be a note is then encoded alone, and that reading decides.

A note whose message has no date, which can happen only without a memory, never ends by itself.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import MAXYEAR, UTC, datetime, timedelta
from operator import attrgetter
from typing import cast

import numpy as np

from langgraph_trimemory.memory.derived.index.encoding import Allowance, Encodings, encode_texts
from langgraph_trimemory.memory.derived.notes.note import Kind, Noted
from langgraph_trimemory.memory.log.passages import USER, Passage
from langgraph_trimemory.search.chunks import Chunk, mean_signs, tokens_within
from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.search.note_head import KIND_OF_LABEL, KINDS, LABELS, SPANS, NoteHead, by_kind
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.vectors import Floats, unit
from langgraph_trimemory.text.ends import stated_end
from langgraph_trimemory.text.pieces import Span
from langgraph_trimemory.text.sentences import list_end, own_spans, without_quotations

_WORTH_READING_ALONE = 0.07  # the probability, in context, of being a note or of opening a play
_WORTH_KEEPING, _LIKELY_RULE = 0.15, 0.25
_LEADS_IN, _SHORT_LIST = 0.5, 500  # the probability from which a list's first line is a note, and a list's characters
_NEGATION = re.compile(r"\b(?:no|not|cannot|never|avoid)\b|n['’]t\b", re.IGNORECASE)
_READABLE = 0.8  # the share of a sentence that the encoder must know
_AT_EACH_END = 8  # sentences; the middle of a longer message is material, not talk
_READ_AT_ONCE = 256  # sentences
_VECTOR_SCALE = 400  # int8 then covers components up to 0.32, which a unit vector of signs hardly reaches

# Most of a long message explains, and much of that sounds a little like a rule. So there its probability is cubed.
_SHORT_MESSAGE, _IN_LONG_MESSAGE = 200, 3  # characters, and the power

_REQUESTS = [LABELS.index(("none", subject)) for subject in ("task", "question", "constraint")]
_PLAY = LABELS.index(("none", "play"))
_LASTING, _UNSTATED, _DAYS, _MONTHS, _UNTIL = range(len(SPANS))
_PASSING = 0.6  # the probability from which a fact fades. To lose a lasting one is the worse mistake
_FADES_AFTER = {_DAYS: timedelta(days=14), _MONTHS: timedelta(days=240)}


def _unread() -> Floats:
    return np.zeros(0, np.float32)


@dataclass
class _Sentence:
    """A sentence of a message, and what the head makes of it."""

    span: Span
    text: str
    tokens: Chunk
    is_alone: bool  # its tokens were read with no neighbour
    labels: Floats = field(default_factory=_unread)  # the probability of each of the LABELS
    spans: Floats = field(default_factory=_unread)  # and of the SPANS

    @property
    def chance_of_note(self) -> float:
        return float(self.labels[KIND_OF_LABEL > 0].sum())


def find_notes(
    retriever: Retriever, passages: Mapping[int, Passage], encoded: Encodings, allowance: Allowance
) -> list[Noted]:
    """Return the notes in those of the passages that are the user's. `encoded` has the chunks of each."""
    head, encoder = retriever.gate.notes, retriever.encoder
    if head is None:
        return []
    by_message = {}
    for key, passage in passages.items():
        if passage.role == USER and passage.spans:
            by_message[key] = _sentences(encoder, passage, encoded[key])
    sentences = [sentence for theirs in by_message.values() for sentence in theirs]
    _read(head, sentences)
    _read_alone(head, encoder, sentences, allowance)
    _read_around_quotations(head, encoder, sentences)

    notes = []
    for key, theirs in by_message.items():
        passage = passages[key]
        for sentence, kind, confidence in _candidates(_with_lists(head, encoder, passage, theirs)):
            note = Noted(sentence.text, kind, "", confidence, passage.created_at, scope=passage.scope)
            note = replace(note, message=key, span=sentence.span, thread_id=passage.thread_id, member=passage.member)
            notes.append(_described(note, sentence, retriever))
    return notes


def read_again(retriever: Retriever, notes: Sequence[Noted]) -> list[Noted]:
    """Describe notes that were written by hand, or found by another encoder or release. Each keeps its kind."""
    chunks = encode_texts(retriever.encoder, [note.text for note in notes])
    sentences = [_Sentence(note.span, note.text, chunks[note.text], is_alone=True) for note in notes]
    if retriever.gate.notes:
        _read(retriever.gate.notes, [sentence for sentence in sentences if sentence.tokens.known > _READABLE])
    return [_described(note, sentence, retriever) for note, sentence in zip(notes, sentences, strict=True)]


def _sentences(encoder: Encoder, passage: Passage, chunks: Sequence[Chunk]) -> list[_Sentence]:
    """Return the writer's own sentences that the encoder could read, with their tokens as they stand in the chunks."""
    spans = own_spans(passage.own_text)
    spans = spans[:_AT_EACH_END] + spans[_AT_EACH_END:][-_AT_EACH_END:]
    sentences = []
    for (start, stop), chunk in zip(passage.spans, chunks, strict=True):
        piece = passage.text[start:stop]
        inside = [span for span in spans if start <= (span[0] + span[1]) // 2 < stop]
        if not inside or chunk.known < _READABLE:
            continue
        is_alone = piece.strip() == passage.text[slice(*inside[0])]
        relative = [(first - start, last - start) for first, last in inside]
        tokens = [chunk] if is_alone else tokens_within(encoder, piece, chunk, relative)
        for span, theirs in zip(inside, tokens, strict=True):
            if theirs.length > 1:
                sentences.append(_Sentence(span, passage.text[slice(*span)], theirs, is_alone))
    return sentences


def _read(head: NoteHead, sentences: Sequence[_Sentence]) -> None:
    """Give each sentence the head's probabilities for its tokens."""
    for start in range(0, len(sentences), _READ_AT_ONCE):
        batch = sentences[start : start + _READ_AT_ONCE]
        for sentence, labels, spans in zip(batch, *head([each.tokens for each in batch]), strict=True):
            sentence.labels, sentence.spans = labels, spans


def _read_alone(head: NoteHead, encoder: Encoder, sentences: Sequence[_Sentence], allowance: Allowance) -> None:
    """Encode and read again the sentences that may matter, newest first, while the allowance lasts."""
    chosen = []
    for sentence in reversed(sentences):
        may_matter = sentence.chance_of_note + sentence.labels[_PLAY] > _WORTH_READING_ALONE
        if may_matter and not sentence.is_alone and allowance.take_sentence(sentence.text):
            chosen.append(sentence)
    chunks = encode_texts(encoder, [sentence.text for sentence in chosen])
    chosen = [sentence for sentence in chosen if chunks[sentence.text].length]
    for sentence in chosen:
        sentence.tokens = chunks[sentence.text]
    _read(head, chosen)


def _read_around_quotations(head: NoteHead, encoder: Encoder, sentences: Sequence[_Sentence]) -> None:
    """Label the sentences that quote something by the writer's words alone, so that no quoted order makes a note."""
    own_words = [without_quotations(sentence.text) for sentence in sentences]
    quoting = [(each, words) for each, words in zip(sentences, own_words, strict=True) if words != each.text]
    chunks = encode_texts(encoder, [words for _, words in quoting])
    for sentence, words in quoting:
        if chunks[words].length:
            [sentence.labels], [sentence.spans] = head([chunks[words]])


def _with_lists(head: NoteHead, encoder: Encoder, passage: Passage, sentences: Sequence[_Sentence]) -> list[_Sentence]:
    """Join each list to the line that leads into it, if its items mean something else without that line.

    The items under "Our conventions:" stand alone. "Use sudo" under "Never:" does not.
    """
    kept, position = [], 0
    for sentence in sentences:
        start, stop = sentence.span[0], list_end(passage.own_text, sentence.span)
        if start < position:
            continue
        if stop and _governs_list(sentence, stop):
            text, position = passage.text[start:stop], stop
            whole = _Sentence((start, stop), text, encode_texts(encoder, [text])[text], is_alone=True)
            _read(head, [whole])
            likelier = max(sentence, whole, key=attrgetter("chance_of_note"))
            kept.append(replace(whole, labels=likelier.labels, spans=likelier.spans))
        else:
            kept.append(sentence)
    return kept


def _governs_list(lead_in: _Sentence, stop: int) -> bool:
    """Return whether the line forbids the items, or is a note of which they are a short part."""
    if _NEGATION.search(lead_in.text):
        return True
    return lead_in.chance_of_note >= _LEADS_IN and stop - lead_in.span[0] <= _SHORT_LIST


def _candidates(sentences: Sequence[_Sentence]) -> Iterator[tuple[_Sentence, Kind, float]]:
    """Yield the sentences of one message that may be notes, each with its kind and how sure that is."""
    is_long = sum(len(sentence.text) for sentence in sentences) > _SHORT_MESSAGE
    for sentence in sentences:
        if sentence.labels[_PLAY] > 0.5:  # all that follows is said in play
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


def _described(note: Noted, sentence: _Sentence, retriever: Retriever) -> Noted:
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
