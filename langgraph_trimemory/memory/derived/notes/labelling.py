"""The sentences of a user's messages, each with the probabilities that the head for notes gives it.

The head first reads each sentence from its message's chunks, which exist already. There a sentence is coloured by
its neighbours, so one that may be a note is then encoded alone, and that reading decides.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

import numpy as np

from langgraph_trimemory.memory.derived.index.encoding import Allowance, Encodings, encode_texts
from langgraph_trimemory.memory.log.passages import USER, Passage
from langgraph_trimemory.search.chunks import Chunk, tokens_within
from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.search.matching import READABLE
from langgraph_trimemory.search.note_head import KIND_OF_LABEL, LABELS, NoteHead
from langgraph_trimemory.search.vectors import Floats
from langgraph_trimemory.text.pieces import Span
from langgraph_trimemory.text.sentences import list_end, own_spans, without_quotations

_WORTH_READING_ALONE = 0.07  # the probability, in context, of being a note or of opening a play
_LEADS_IN, _SHORT_LIST = 0.5, 500  # the probability from which a list's first line is a note, and a list's characters
_NEGATION = re.compile(r"\b(?:no|not|cannot|never|avoid)\b|n['’]t\b", re.IGNORECASE)
_AT_EACH_END = 8  # sentences; the middle of a longer message is material, not talk
_READ_AT_ONCE = 256  # sentences
_PLAY = LABELS.index(("none", "play"))


def _unread() -> Floats:
    return np.zeros(0, np.float32)


@dataclass
class Sentence:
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

    @property
    def chance_of_play(self) -> float:
        """The probability that it opens a role-play."""
        return float(self.labels[_PLAY])


def read_messages(
    head: NoteHead, encoder: Encoder, passages: Mapping[int, Passage], encoded: Encodings, allowance: Allowance
) -> dict[int, list[Sentence]]:
    """Return the labelled sentences of each of the passages that is the user's. `encoded` has the chunks of each."""
    by_message = {}
    for key, passage in passages.items():
        if passage.role == USER and passage.spans:
            by_message[key] = _sentences(encoder, passage, encoded[key])
    sentences = [sentence for theirs in by_message.values() for sentence in theirs]
    _read(head, sentences)
    _read_alone(head, encoder, sentences, allowance)
    _read_around_quotations(head, encoder, sentences)
    return {key: _with_lists(head, encoder, passages[key], theirs) for key, theirs in by_message.items()}


def read_texts(head: NoteHead | None, encoder: Encoder, texts: Sequence[str]) -> list[Sentence]:
    """Return each text as one sentence. It has no labels if there is no head, or the encoder cannot read it."""
    chunks = encode_texts(encoder, texts)
    sentences = [Sentence((0, len(text)), text, chunks[text], is_alone=True) for text in texts]
    if head:
        _read(head, [sentence for sentence in sentences if sentence.tokens.known > READABLE])
    return sentences


def _sentences(encoder: Encoder, passage: Passage, chunks: Sequence[Chunk]) -> list[Sentence]:
    """Return the writer's own sentences that the encoder could read, with their tokens as they stand in the chunks."""
    spans = own_spans(passage.own_text)
    spans = spans[:_AT_EACH_END] + spans[_AT_EACH_END:][-_AT_EACH_END:]
    sentences = []
    for (start, stop), chunk in zip(passage.spans, chunks, strict=True):
        piece = passage.text[start:stop]
        inside = [span for span in spans if start <= (span[0] + span[1]) // 2 < stop]
        if not inside or chunk.known < READABLE:
            continue
        is_alone = piece.strip() == passage.text[slice(*inside[0])]
        relative = [(first - start, last - start) for first, last in inside]
        tokens = [chunk] if is_alone else tokens_within(encoder, piece, chunk, relative)
        for span, theirs in zip(inside, tokens, strict=True):
            if theirs.length > 1:
                sentences.append(Sentence(span, passage.text[slice(*span)], theirs, is_alone))
    return sentences


def _read(head: NoteHead, sentences: Sequence[Sentence]) -> None:
    """Give each sentence the head's probabilities for its tokens."""
    for start in range(0, len(sentences), _READ_AT_ONCE):
        batch = sentences[start : start + _READ_AT_ONCE]
        for sentence, labels, spans in zip(batch, *head([each.tokens for each in batch]), strict=True):
            sentence.labels, sentence.spans = labels, spans


def _read_alone(head: NoteHead, encoder: Encoder, sentences: Sequence[Sentence], allowance: Allowance) -> None:
    """Encode and read again the sentences that may matter, newest first, while the allowance lasts."""
    chosen = []
    for sentence in reversed(sentences):
        may_matter = sentence.chance_of_note + sentence.chance_of_play > _WORTH_READING_ALONE
        if may_matter and not sentence.is_alone and allowance.take_sentence(sentence.text):
            chosen.append(sentence)
    chunks = encode_texts(encoder, [sentence.text for sentence in chosen])
    chosen = [sentence for sentence in chosen if chunks[sentence.text].length]
    for sentence in chosen:
        sentence.tokens = chunks[sentence.text]
    _read(head, chosen)


def _read_around_quotations(head: NoteHead, encoder: Encoder, sentences: Sequence[Sentence]) -> None:
    """Label the sentences that quote something by the writer's words alone, so that no quoted order makes a note."""
    own_words = [without_quotations(sentence.text) for sentence in sentences]
    quoting = [(each, words) for each, words in zip(sentences, own_words, strict=True) if words != each.text]
    chunks = encode_texts(encoder, [words for _, words in quoting])
    for sentence, words in quoting:
        if chunks[words].length:
            [sentence.labels], [sentence.spans] = head([chunks[words]])


def _with_lists(head: NoteHead, encoder: Encoder, passage: Passage, sentences: Sequence[Sentence]) -> list[Sentence]:
    """Join each list to the line that leads into it, if its items mean something else without that line.

    The items under "Our conventions:" stand alone. "Use sudo" under "Never:" does not.
    """
    kept, position = [], 0
    for sentence in sentences:
        start = sentence.span[0]
        if start < position:  # it is an item of the list that was just joined
            continue
        stop = list_end(passage.own_text, sentence.span)
        if stop and _governs_list(sentence, stop):
            text, position = passage.text[start:stop], stop
            whole = Sentence((start, stop), text, encode_texts(encoder, [text])[text], is_alone=True)
            _read(head, [whole])
            likelier = max(sentence, whole, key=attrgetter("chance_of_note"))
            kept.append(replace(whole, labels=likelier.labels, spans=likelier.spans))
        else:
            kept.append(sentence)
    return kept


def _governs_list(lead_in: Sentence, stop: int) -> bool:
    """Return whether the line forbids the items, or is a note of which they are a short part."""
    if _NEGATION.search(lead_in.text):
        return True
    return lead_in.chance_of_note >= _LEADS_IN and stop - lead_in.span[0] <= _SHORT_LIST
