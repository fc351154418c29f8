"""How like the question each chunk and each note is, by the application's own embeddings.

Models differ in their scale: unrelated texts have a cosine of 0 by some, and of 0.7 by others. So a cosine is measured
as its *lift*, which is 0 for an ordinary text and 1 for the question itself.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from langgraph_trimemory.memory.derived.embeddings.embedder import EmbeddingsError
from langgraph_trimemory.memory.derived.embeddings.projection import digest_of
from langgraph_trimemory.memory.derived.embeddings.texts import text_to_send
from langgraph_trimemory.memory.derived.embeddings.vectors import Vectors
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.log.passages import USER
from langgraph_trimemory.memory.recall.archive import Archive, Stores
from langgraph_trimemory.memory.recall.conversation import UNLOGGED, Conversation
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.matching import Likeness
from langgraph_trimemory.search.vectors import Floats, Ints, standardise

_BEARS = 0.3  # the lift from which a chunk has to do with the question
_ENOUGH = 8  # vectors, whose median is then what is ordinary. With fewer, the model's sample stands for that
_QUERIES = 2  # of the messages that search, since each may cost a call
_PART_BITS = 16


class Compared(NamedTuple):
    """What the embeddings add to one search."""

    chunks: Mapping[int, Likeness] = {}  # for each message that searches, by its index in the conversation
    notes: Floats | None = None  # the lift of each note
    failure: str | None = None


def compare(stores: Stores | None, archive: Archive, conversation: Conversation, weights: dict[int, float]) -> Compared:
    """Compare the archive with the messages that search, which are given by their indexes with their weights."""
    if stores is None or stores.embeddings.embedder is None or not conversation.shared.readings:
        return Compared()
    projection, embedder = stores.embeddings, stores.embeddings.embedder
    owners = [reading.whose for reading in conversation.shared.readings.values()]
    texts = _questions(conversation, weights, masks_secrets=projection.masks_secrets)
    if not texts:
        return Compared()
    try:
        model = embedder.model(is_urgent=True)
        queries = {number: embedder.query(model, text) for number, text in texts.items()}
    except EmbeddingsError as error:
        return Compared(failure=str(error))
    if conversation.new is None:  # a search should find what was only just stored
        projection.wait(owners)
    vectors = [projection.vectors(whose, model) for whose in owners]
    of_chunks, of_notes = _of_chunks(vectors, archive.index), _of_notes(vectors, archive.notes.notes)
    of_chunks[archive.index.of_messages([conversation.key(conversation.question)])] = -1  # it would set the scale

    chunks, notes = {}, np.zeros(len(of_notes), np.float32)
    for number, query in queries.items():
        cosines = np.concatenate([each.cosines(query) for each in vectors])
        seen = cosines[of_chunks[of_chunks >= 0]]
        ordinary = float(np.median(seen) if len(seen) >= _ENOUGH else query @ model.sample)
        lifts = np.zeros(len(cosines) + 1, np.float32)  # the last is for the position -1
        lifts[:-1] = (cosines - ordinary) / max(1 - ordinary, 0.01)
        scores = np.zeros(len(of_chunks), np.float32)
        if len(seen):
            scores[of_chunks >= 0] = standardise(seen)
        chunks[number] = Likeness(scores, lifts[of_chunks] >= _BEARS)
        notes += lifts[of_notes] * weights[number] / sum(weights[each] for each in queries)
    return Compared(chunks, notes)


def _questions(conversation: Conversation, weights: dict[int, float], *, masks_secrets: bool) -> dict[int, str]:
    """Return the text of the user's weightiest messages. One that is not in the log may have been said incognito."""
    texts: dict[int, str] = {}
    for number in sorted(weights, key=weights.__getitem__, reverse=True):
        passage, is_question = conversation.passages[number], number == conversation.question
        is_logged = conversation.key(number) < UNLOGGED
        may_be_sent = not conversation.is_withheld if is_question else is_logged and passage.role == USER
        text = text_to_send(passage, passage.asking_parts, masks_secrets=masks_secrets) if may_be_sent else ""
        if text and len(texts) < _QUERIES:
            texts[number] = text
    return texts


def _of_chunks(vectors: Sequence[Vectors], index: ChunkIndex) -> Ints:
    """Return the position of each chunk's vector among all the owners', or -1 if it has none: [n]."""
    positions = np.full(len(index), -1)
    logged = int(index.columns.message.searchsorted(UNLOGGED))
    if logged:
        chunks = index.columns.message[:logged] << _PART_BITS | index.columns.part[:logged]  # in ascending order
        pieces = np.concatenate([each.pieces["item"] << _PART_BITS | each.pieces["part"] for each in vectors])
        places = chunks.searchsorted(pieces).clip(max=logged - 1)
        found = np.flatnonzero(chunks[places] == pieces)
        positions[places[found]] = found
    return positions


def _of_notes(vectors: Sequence[Vectors], notes: Sequence[Noted]) -> Ints:
    """Return the same for each note."""
    digests, start = [digest_of(note) for note in notes], 0
    positions: dict[int, int] = {}
    for each in vectors:
        positions |= {digest: start + position for digest, position in each.positions(digests).items()}
        start += len(each.pieces)
    return np.array([positions.get(digest, -1) for digest in digests], np.int64)
