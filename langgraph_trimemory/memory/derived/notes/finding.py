"""Finding the notes in a user's messages, with the head that was trained beside the gate.

The head first reads each sentence from its message's chunks, which exist already. There a sentence is coloured by
its neighbours, so one that may be a note is then encoded alone, and that reading decides.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from langgraph_trimemory.memory.derived.index.encoding import Allowance, Encodings, encode_texts
from langgraph_trimemory.memory.derived.notes.note import Kind, Noted
from langgraph_trimemory.memory.log.passages import USER, Passage
from langgraph_trimemory.search.chunks import Chunk, mean_signs, tokens_within
from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.search.note_head import KIND_OF_LABEL, KINDS, LABELS, NoteHead, by_kind
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.vectors import Floats, unit
from langgraph_trimemory.text.pieces import Span
from langgraph_trimemory.text.sentences import own_spans

_WORTH_READING_ALONE = 0.05  # the probability of being a note, in context
_WORTH_KEEPING = 0.25
_READABLE = 0.8  # the share of a sentence that the encoder must know
_AT_EACH_END = 8  # sentences; the middle of a longer message is material, not talk
_REQUESTS = [LABELS.index(("none", subject)) for subject in ("task", "question")]
_VECTOR_SCALE = 400  # int8 then covers components up to 0.32, which a unit vector of signs hardly reaches
# Whatever follows one of these is said in play.
_PLAY = re.compile(
    r"\b(?:pretend|role-?play|let'?s play|act(?:ing)? as|in character|(?:imagine|suppose) (?:that|you|i|we)"
    r"|hypothetical|you are (?:now )?an? |you(?:'re| will be) (?:now )?an? )",
    re.IGNORECASE,
)
_SHORT_MESSAGE = 300  # characters
_FIRST_PERSON = re.compile(r"\b(?:i|im|me|my|mine|we|us|our)\b", re.IGNORECASE)
_FOR_GOOD = re.compile(
    r"\b(?:always|never|whenever|every|each time|any ?time|future|from (?:now|here|today)|going forward|default"
    r"|any ?more|no longer|no more|stop|again|when i|if i|remember|as a rule|in general|all (?:of )?(?:your|my))\b",
    re.IGNORECASE,
)


@dataclass
class _Sentence:
    key: int  # of its message
    span: Span
    text: str
    tokens: Chunk
    is_alone: bool  # its tokens were read with no neighbour


def find_notes(
    retriever: Retriever, passages: Mapping[int, Passage], encoded: Encodings, allowance: Allowance
) -> list[Noted]:
    """The notes in those of the passages that are the user's. `encoded` has the chunks of each."""
    head, encoder = retriever.gate.notes, retriever.encoder
    sentences = []
    for key, passage in passages.items():
        if passage.role == USER and passage.spans:
            sentences += _sentences(encoder, key, passage, encoded[key])
    if head is None or not sentences:
        return []
    probabilities = head([sentence.tokens for sentence in sentences])
    _read_alone(head, encoder, sentences, probabilities, allowance)

    requests = probabilities[:, _REQUESTS].sum(1) > 0.5
    with_tasks = {each.key for each, is_request in zip(sentences, requests, strict=True) if is_request}
    notes = []
    for number in np.flatnonzero(by_kind(probabilities)[:, 0] < 1 - _WORTH_KEEPING).tolist():
        sentence, passage = sentences[number], passages[sentences[number].key]
        kind, subject, confidence = _verdict(probabilities[number])
        confidence *= _credit(kind, sentence.text, passage.text, sentence.key in with_tasks)
        if confidence < _WORTH_KEEPING:
            continue
        note = Noted(sentence.text, kind, subject, confidence, passage.created_at, scope=passage.scope)
        note = replace(note, message=sentence.key, span=sentence.span, thread_id=passage.thread_id)
        notes.append(_with_vector(note, sentence.tokens, encoder))
    return notes


def read_again(retriever: Retriever, notes: Sequence[Noted]) -> list[Noted]:
    """With this encoder's vector and subject, for notes that were written by hand or found by another encoder."""
    chunks = encode_texts(retriever.encoder, [note.text for note in notes])
    read = []
    for note in notes:
        tokens, subject = chunks[note.text], "other"
        if retriever.gate.notes and tokens.known > _READABLE:
            subject = _subject(retriever.gate.notes([tokens])[0], note.kind)
        read.append(_with_vector(replace(note, subject=subject), tokens, retriever.encoder))
    return read


def _sentences(encoder: Encoder, key: int, passage: Passage, chunks: Sequence[Chunk]) -> list[_Sentence]:
    """The writer's own sentences that the encoder could read, each with its tokens as they stand in the chunks."""
    spans = own_spans(passage.text)
    if play := _PLAY.search(passage.text, 0, 2000):
        spans = [span for span in spans if span[1] <= play.start()]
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
                sentences.append(_Sentence(key, span, passage.text[slice(*span)], theirs, is_alone))
    return sentences


def _read_alone(
    head: NoteHead, encoder: Encoder, sentences: list[_Sentence], probabilities: Floats, allowance: Allowance
) -> None:
    """Replace the tokens and the probabilities of those that may be notes, newest first, while the allowance lasts."""
    chosen = []
    for number in np.flatnonzero(by_kind(probabilities)[:, 0] < 1 - _WORTH_READING_ALONE).tolist()[::-1]:
        if not sentences[number].is_alone and allowance.take_sentence(sentences[number].text):
            chosen.append(number)
    chunks = encode_texts(encoder, [sentences[number].text for number in chosen])
    chosen = [number for number in chosen if chunks[sentences[number].text].length]
    for number in chosen:
        sentences[number].tokens = chunks[sentences[number].text]
    if chosen:
        probabilities[chosen] = head([sentences[number].tokens for number in chosen])


def _credit(kind: Kind, sentence: str, message: str, beside_task: bool) -> float:
    """How far the rest of its message lets a sentence be a note. The head sees the sentence alone."""
    is_long = len(message) > _SHORT_MESSAGE
    if not sentence.isascii() and not _FOR_GOOD.search(sentence) and not _FIRST_PERSON.search(sentence):
        return 0.5 if is_long else 1  # the words that are looked for are English
    if kind != "instruction":
        return 0.5 if is_long and not _FIRST_PERSON.search(sentence) else 1
    if _FOR_GOOD.search(sentence):
        return 0.75 if is_long and not _FIRST_PERSON.search(sentence) else 1
    return 0 if beside_task or is_long else 0.8  # a rule for that task, or a line of a document


def _verdict(probabilities: Floats) -> tuple[Kind, str, float]:
    """The likeliest kind of note, its subject, and how sure that is."""
    _, instruction, fact, preference = by_kind(probabilities[None])[0].tolist()
    kind = cast(Kind, KINDS[1 + int(np.argmax([instruction, fact, preference]))])
    # "I can't eat gluten" is a note, whether it is a fact or a preference.
    confidence = instruction if kind == "instruction" else fact + preference
    return kind, _subject(probabilities, kind), confidence


def _subject(probabilities: Floats, kind: Kind) -> str:
    return LABELS[int(np.argmax(probabilities * (KINDS.index(kind) == KIND_OF_LABEL)))][1]


def _with_vector(note: Noted, tokens: Chunk, encoder: Encoder) -> Noted:
    vector = np.rint(_VECTOR_SCALE * unit(mean_signs([tokens], encoder.width)[0])).clip(-127, 127)
    return replace(note, vector=vector.astype(np.int8).tobytes(), encoder=encoder.fingerprint)
