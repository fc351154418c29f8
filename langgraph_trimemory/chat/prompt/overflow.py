"""`overflow="excerpt"`: what is sent of a newest message that does not fit. The log keeps all of it.

The excerpt has the start, the end, and the pieces that bear on what the message asks. People put their question before
or after what they paste, so it is looked for among the sentences at both ends.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Literal, NamedTuple, get_args

import numpy as np
from langchain_core.messages import BaseMessage

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.chat.prompt.counting import TokenCounter
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.derived.documents.attachments import attachments_of
from langgraph_trimemory.memory.derived.documents.formats import UnreadableError
from langgraph_trimemory.memory.derived.index.describing import segment_of, term_keys
from langgraph_trimemory.memory.derived.index.encoding import encode_passages, encode_texts
from langgraph_trimemory.memory.log.documents import cited
from langgraph_trimemory.memory.log.passages import USER, Passage
from langgraph_trimemory.search.chunks import Chunk
from langgraph_trimemory.search.features import weigh
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.matching import Query, best_of, match
from langgraph_trimemory.search.note_head import chance_of
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.vectors import Floats, Ints, standardise
from langgraph_trimemory.text.keywords import keywords
from langgraph_trimemory.text.pieces import piece_spans
from langgraph_trimemory.text.sentences import sentence_spans

Overflow = Literal["raise", "excerpt"]

_NOTICE = "[This message is too long to send whole. Here are its start, its end and the parts that bear on it.]\n"
_END_CHARACTERS, _END_SENTENCES, _LONGEST_QUESTION = 2000, 3, 400  # in which the question is looked for
_ASKING = 0.5  # of the likeliest sentence's weight; one with less does not search
_ENCODED = 128  # pieces, about five seconds. Any others are compared by their keywords alone
_NEIGHBOUR = 0.5  # the share of a piece's score that those beside it have at least, as a clause may run on


class _Piece(NamedTuple):
    text: str
    source: str = ""  # the attachment and the page that it is from


class _Ranked(NamedTuple):
    pieces: list[_Piece]
    order: list[int]  # their places, from the one that can least be spared
    blocks: list[int]  # the places of the attachments that they stand for


_recent: Lru[_Ranked] = erasable(Lru(32 << 20))  # each step of a turn makes the same excerpt again


def checked_overflow(overflow: Overflow) -> Overflow:
    if overflow not in get_args(Overflow):
        raise InvalidInputError(f"overflow must be 'raise' or 'excerpt', not {overflow!r}.")
    return overflow


def excerpt(message: BaseMessage, tokens: int, counter: TokenCounter, retriever: Retriever | None) -> BaseMessage:
    """Return the message within so many tokens, or as short as it gets. With no retriever, it goes by keywords."""
    key = (retriever and retriever.index_name, blake2b(ascii(message.content).encode()).digest())
    ranked = _recent.get(key)
    if ranked is None:
        ranked = _ranked(message, retriever)
        _recent.put(key, ranked, 1000 + sum(100 + len(piece.text) for piece in ranked.pieces))
    if not ranked.pieces:
        return message
    counts = range(min(len(ranked.order), tokens) + 1)
    too_many = bisect_left(counts, True, lo=2, key=lambda count: counter([_with(message, ranked, count)]) > tokens)
    return _with(message, ranked, max(too_many - 1, 2))


def _with(message: BaseMessage, ranked: _Ranked, count: int) -> BaseMessage:
    """Return the message with just this many of its pieces, and a mark wherever any are left out."""
    kept = set(ranked.order[:count])
    parts, left_out, source = [_NOTICE], 0, ""
    for place, piece in enumerate(ranked.pieces):
        if place not in kept:
            left_out += len(piece.text)
            continue
        if left_out:
            parts.append(f"\n[… {left_out:,} characters left out …]\n")
        if piece.source != source:
            parts.append(f"\n[From the attached {piece.source}]\n")
        parts.append(piece.text)
        left_out, source = 0, piece.source
    if isinstance(message.content, str):
        return message.model_copy(update={"content": "".join(parts)})
    others = []
    for place, block in enumerate(message.content):
        if isinstance(block, dict) and block.get("type") != "text" and place not in ranked.blocks:
            others.append(block)
    return message.model_copy(update={"content": [{"type": "text", "text": "".join(parts)}, *others]})


def _ranked(message: BaseMessage, retriever: Retriever | None) -> _Ranked:
    """Cut the message's text, and then its attachments, into pieces, and put those in order."""
    blocks = [message.content] if isinstance(message.content, str) else message.content
    texts = [message.model_copy(update={"content": [block]}).text for block in blocks]
    text = "\n\n".join(filter(None, texts))
    pieces, read = _pieces(text), []
    ends = [0, len(pieces) - 1, len(pieces)]
    for attachment in attachments_of(message):
        try:
            content = attachment.read()
        except UnreadableError:  # it is sent as it is, since the model may be able to read it
            continue
        read.append(attachment.place)
        for page in content.pages:
            pieces += _pieces(page.text, cited(content.title, page.page))
    if not pieces:
        return _Ranked([], [], [])
    scores = _scores([piece.text for piece in pieces], _questions(text, retriever), retriever)
    beside = np.maximum(np.append(scores[1:], 0), np.append(0, scores[:-1]))
    by_score = np.argsort(-np.maximum(scores, _NEIGHBOUR * beside), kind="stable").tolist()
    ends = [place for place in (0, len(pieces) - 1, *ends) if 0 <= place < len(pieces)]
    return _Ranked(pieces, list(dict.fromkeys([*ends, *by_score])), read)


def _pieces(text: str, source: str = "") -> list[_Piece]:
    return [_Piece(text[start:stop], source) for start, stop in piece_spans(text)]


def _questions(text: str, retriever: Retriever | None) -> list[str]:
    """Return those of the first and the last sentences that are likeliest to be the request."""
    start, end = text[:_END_CHARACTERS], text[-_END_CHARACTERS:]
    first = [start[slice(*span)] for span in sentence_spans(start)[:_END_SENTENCES]]
    last = [end[slice(*span)] for span in sentence_spans(end)[-_END_SENTENCES:]]
    weights = {}
    for sentence in (*first, *last):
        sentence = sentence[-_LONGEST_QUESTION:]
        weights[sentence] = 0.1 + sentence.endswith(("?", "？"))
        if retriever:
            chunks = [encode_texts(retriever.encoder, [sentence])[sentence]]
            asks = sum(chance_of(retriever.gate.notes, chunks, subject) for subject in ("question", "task"))
            weights[sentence] = max(weights[sentence], asks)
    return [sentence for sentence, weight in weights.items() if weight >= _ASKING * max(weights.values())]


def _scores(texts: Sequence[str], questions: Sequence[str], retriever: Retriever | None) -> Floats:
    """Return each text's worth from 0 to 1, by its better rank: that by keywords alone, or that which recall gives.

    So an id in a log, all of whose lines mean the same, is found as surely as a clause that is put in other words.
    """
    for question in questions:  # which would else be its own best match
        texts = [text.replace(question, "") for text in texts]
    passages = {place: Passage(text, USER, None, None, None) for place, text in enumerate(texts) if text.strip()}
    scores = np.zeros(len(texts), np.float32)
    if not questions or not passages:
        return scores
    index = ChunkIndex.of([segment_of(passages, retriever.encoder.width if retriever else 8)])
    by_keywords = np.max([standardise(index.keyword_scores(_terms(each))) for each in questions], axis=0)
    rankings = [by_keywords]
    if retriever:
        chosen = index.columns.message[best_of(by_keywords, np.ones(len(index), bool), _ENCODED)].tolist()
        rankings.append(_by_meaning(index, {place: passages[place] for place in chosen}, questions, retriever))
    for ranking in rankings:
        best = best_of(ranking, ranking > 0, len(index))
        np.maximum.at(scores, index.columns.message[best], 1 / np.arange(1, len(best) + 1, dtype=np.float32))
    return scores


def _by_meaning(
    index: ChunkIndex, chosen: Mapping[int, Passage], questions: Sequence[str], retriever: Retriever
) -> Floats:
    """Encode the chosen passages, and return each chunk's best score for any of the questions."""
    encoded = encode_passages(retriever.encoder, chosen)
    index = ChunkIndex.of([segment.with_chunks(encoded, retriever) for segment in index.segments])

    def read(positions: Ints) -> list[Chunk]:
        places, parts = index.columns.message[positions].tolist(), index.columns.part[positions].tolist()
        return [
            encoded[place][part] if place in encoded else Chunk() for place, part in zip(places, parts, strict=True)
        ]

    scores, everything = [], np.ones(len(index), bool)
    asked = encode_texts(retriever.encoder, questions)
    for question in questions:
        chunk, terms = asked[question], _terms(question)
        query = Query([chunk], 1, True, np.ones(chunk.length, np.float32), terms, terms, {}, [], False)
        scores.append(weigh(match(query, index, read, everything, retriever.encoder.width).features, len(index)))
    return np.asarray(np.max(scores, axis=0), np.float32)


def _terms(question: str) -> Ints:
    return term_keys(set(keywords(question, characters=True)))
