"""The one search behind the prompt, the support agent, `explain` and `memory.search`."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from langgraph_trimemory.memory.recall.archive import Archive, open_archive
from langgraph_trimemory.memory.recall.conversation import Conversation
from langgraph_trimemory.memory.recall.describing import hash_of, microseconds, term_keys
from langgraph_trimemory.memory.recall.indexes import IndexCache
from langgraph_trimemory.memory.recall.passages import USER, Passage
from langgraph_trimemory.memory.recall.priors import date_prior, speaker_prior
from langgraph_trimemory.memory.recall.ranking import Ranking
from langgraph_trimemory.search.chunks import Chunk
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.matching import Query
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.scoring import score
from langgraph_trimemory.search.vectors import Mask
from langgraph_trimemory.text.keywords import keywords


class Filters(NamedTuple):
    thread_id: str | None = None
    since: datetime | None = None
    until: datetime | None = None  # inclusive


_NO_FILTERS = Filters()


def recall(
    indexes: IndexCache | None,
    retriever: Retriever,
    conversation: Conversation,
    *,
    shown: Collection[int] = (),
    filters: Filters = _NO_FILTERS,
) -> Ranking:
    """Rank all that was said before by how much it bears on the conversation's question.

    With no `indexes` there is no log, and only the conversation is searched. `shown` are the indexes of its messages
    that the caller has already, so that neither they nor their copies are found.
    """
    numbers = conversation.queries() or [conversation.question]
    asked = _asking_text(conversation.passages[numbers[0]])
    archive = open_archive(indexes, retriever, conversation, term_keys(keywords(asked, characters=True)))
    queries = [_query(archive, conversation, number) for number in numbers]
    hidden = [conversation.key(number) for number in (*shown, conversation.question)]
    allowed = _not_shown(archive.index, hidden) & _within(archive.index, filters)
    return Ranking(archive, asked, queries[0], score(retriever, queries, archive.index, archive.chunks, allowed))


def _query(archive: Archive, conversation: Conversation, number: int) -> Query:
    passage = conversation.passages[number]
    text = _asking_text(passage)
    chunks = archive.query_chunks(conversation, number, _asking_parts(passage)) or [Chunk()]
    prior, name = speaker_prior(archive.index, text)
    prior += date_prior(archive.index, text, (passage.created_at or datetime.now(UTC)).date())
    terms = set(keywords(text, characters=True)) - set(keywords(name))
    return Query(chunks, passage.role == USER, term_keys(terms), prior, archive.retriever.encoder.tokenize(name))


def _asking_parts(passage: Passage) -> list[int]:
    """Of a long message, the start and the end say what it asks."""
    parts = list(range(len(passage.spans)))
    return parts[:1] + parts[1:][-2:]


def _asking_text(passage: Passage) -> str:
    return " ".join(map(passage.piece, _asking_parts(passage)))


def _not_shown(index: ChunkIndex, keys: Collection[int]) -> Mask:
    has_shown_copy = np.zeros(len(index), bool)
    has_shown_copy[index.originals[index.of_messages(keys)]] = True
    return ~has_shown_copy[index.originals]


def _within(index: ChunkIndex, filters: Filters) -> Mask:
    within = np.ones(len(index), bool)
    if filters.thread_id is not None:
        within &= index.columns.thread == hash_of(filters.thread_id)
    if filters.since:
        within &= index.columns.time >= microseconds(filters.since)
    if filters.until:
        within &= index.columns.time <= microseconds(filters.until)
    return within
