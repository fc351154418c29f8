"""The one search behind the prompt, the support agent, `explain` and `memory.search`.

The gate decides which messages search. Each gives a table of features, the tables are mixed and weighed, and the
chunks above the floor are put in order.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.derived.index.describing import hash_of, microseconds, term_keys
from langgraph_trimemory.memory.derived.index.encoding import encode_texts
from langgraph_trimemory.memory.derived.notes.index import NoteIndex
from langgraph_trimemory.memory.log.passages import ASSISTANT, Passage
from langgraph_trimemory.memory.recall import selection
from langgraph_trimemory.memory.recall.archive import Archive, Stores, open_archive
from langgraph_trimemory.memory.recall.conversation import Conversation
from langgraph_trimemory.memory.recall.embedded import compare
from langgraph_trimemory.memory.recall.note_selection import NoteSelection
from langgraph_trimemory.memory.recall.priors import SpeakerPrior, TimePrior, speaker_prior, time_prior
from langgraph_trimemory.memory.recall.ranking import Ranking
from langgraph_trimemory.search.chunks import Chunk
from langgraph_trimemory.search.gate import ARCHIVE, RESONANCE, WINDOW
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.matching import READABLE, Query
from langgraph_trimemory.search.note_head import chance_of
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.routing import Route, route
from langgraph_trimemory.search.scoring import score
from langgraph_trimemory.search.vectors import Mask, unit
from langgraph_trimemory.text.keywords import content_words, keywords


class Filters(NamedTuple):
    """The thread and the times to which a search is confined."""

    thread_id: str | None = None
    since: datetime | None = None
    until: datetime | None = None  # inclusive


_NO_FILTERS = Filters()
_GREETING = 0.7  # the probability from which a message only greets or thanks, and recalls nothing
_LEANING = 1.5  # a message leans wholly on the window from two thirds of the weight


class _Search(NamedTuple):
    """One message's part in a search."""

    query: Query
    speaker: SpeakerPrior
    time: TimePrior


def recall(
    stores: Stores | None,
    retriever: Retriever,
    conversation: Conversation,
    *,
    shown: Collection[int] = (),
    filters: Filters = _NO_FILTERS,
) -> Ranking:
    """Rank all that was said before by how much it bears on the conversation's question.

    With no `stores` there is no log, and only the conversation is searched. `shown` are the indexes of its messages
    that the caller has already, so that neither they nor their copies are found.
    """
    numbers = conversation.queries()
    passages = [conversation.passages[number] for number in numbers]
    terms = term_keys(keywords(_asking_text(passages[0]), characters=True))
    archive = open_archive(stores, retriever, conversation, terms)
    index = archive.index

    encoded = archive.query_chunks(
        conversation, dict(zip(numbers, [each.asking_parts for each in passages], strict=True))
    )
    chunks = [encoded[number] or [Chunk()] for number in numbers]
    path = route(retriever, chunks, [passage.role != ASSISTANT for passage in passages])
    places = sorted({0, *path.searchers})
    searches = [_search(archive, conversation, passages[at], chunks[at], path, at) for at in places]
    only_greets = chance_of(retriever.gate.notes, chunks[0], "greeting") >= _GREETING
    weights = {} if only_greets else {numbers[at]: weight for at, weight in path.searchers.items()}
    compared = compare(stores, archive, conversation, weights)
    queries = []
    for at, search in zip(places, searches, strict=True):
        if search.query.weight:
            queries.append(search.query._replace(likeness=compared.chunks.get(numbers[at])))

    hidden = index.of_messages([conversation.key(number) for number in (*shown, conversation.question)])
    hidden |= archive.attachments(set(map(conversation.key, shown)))
    allowed = _unseen(index, hidden, searches) & _within(index, filters)
    breadth = float(path.gate[RESONANCE])
    scored = score(retriever, queries, breadth, index, archive.chunks, allowed)

    talk = np.logical_or.reduce([search.time.talk for search in searches]) & scored.open & retriever.use_archive
    wanted, asked = np.zeros(len(index), bool), np.zeros(retriever.encoder.width, np.float32)
    if not only_greets:
        needs_past = any(search.speaker.is_personal or search.query.known < READABLE for search in searches)
        wanted = selection.above_floor(scored, index, breadth, needs_past=needs_past) | talk
        for query in queries:
            asked += query.weight * query.vector(len(asked))
    selected = selection.in_order(scored, index, wanted, talk, breadth, retriever.encoder.width)
    noted = archive.notes if retriever.use_archive else NoteIndex([], len(asked))
    now = passages[0].created_at or values.now()
    notes = NoteSelection(noted, unit(asked), now, retriever.gate.trades, conversation.member)
    if compared.notes is not None:
        notes.bring_nearer(compared.notes)
    # A member who names another, as in "lunch with ben", still has their own notes.
    names_speaker = conversation.member is None and any(search.speaker.name for search in searches)
    asks_of_past = searches[0].speaker.is_personal
    return Ranking(archive, chunks[0], path, scored, selected, notes, names_speaker, asks_of_past, compared.failure)


def leaning(retriever: Retriever, passage: Passage) -> float:
    """Return how far a message leans on the turn before: 0 if it stands alone, and 1 for "why?" or "make it short"."""
    texts = list(map(passage.piece, passage.asking_parts))
    encoded = encode_texts(retriever.encoder, texts)
    chunks = [encoded[text] for text in texts] or [Chunk()]
    if min(chunk.known for chunk in chunks) <= READABLE:
        return 1
    on_window = float(route(retriever, [chunks, chunks], [True, True]).gate[WINDOW])
    corrects = chance_of(retriever.gate.notes, chunks, "constraint")
    return min(_LEANING * (on_window + corrects), 1)


def _search(
    archive: Archive, conversation: Conversation, passage: Passage, chunks: list[Chunk], path: Route, place: int
) -> _Search:
    """Return what the message searches with. Its `place` among those that may search is 0 for the newest."""
    text, now = _asking_text(passage), passage.created_at or values.now()
    speaker = speaker_prior(archive.index, text)
    time = time_prior(archive.index, text, now, conversation.zone, conversation.thread_id)
    query = Query(
        chunks=chunks,
        weight=path.searchers.get(place, 0),
        is_newest=place == 0,
        shares=path.token_gates[place][:, ARCHIVE],
        terms=term_keys(set(keywords(text, characters=True)) - set(keywords(speaker.name))),
        subject_terms=term_keys(set(content_words(text))),
        priors=speaker.features | time.features,
        spent=archive.retriever.encoder.tokenize(speaker.name),
        # Among wordy replies, what is most like a good match is mostly more talk on its topic.
        follows_leads=not speaker.has_wordy_replies,
    )
    return _Search(query, speaker, time)


def _asking_text(passage: Passage) -> str:
    """Return the text of the parts that say what a message asks."""
    return " ".join(map(passage.piece, passage.asking_parts))


def _unseen(index: ChunkIndex, hidden: Mask, searches: Sequence[_Search]) -> Mask:
    """Mark all but the hidden chunks and their copies. The same words on a day that is asked about are no copy."""
    has_hidden_copy = np.zeros(len(index), bool)
    has_hidden_copy[index.originals[hidden]] = True
    unseen = ~has_hidden_copy[index.originals]
    for search in searches:
        for column in search.time.features.values():
            unseen |= (column > 0) & ~hidden
    return unseen


def _within(index: ChunkIndex, filters: Filters) -> Mask:
    """Mark the chunks that pass the filters."""
    within = np.ones(len(index), bool)
    if filters.thread_id is not None:
        within &= index.columns.thread == hash_of(filters.thread_id)
    if filters.since:
        within &= index.columns.time >= microseconds(filters.since)
    if filters.until:
        within &= index.columns.time <= microseconds(filters.until)
    return within
