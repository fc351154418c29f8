"""`memory.search`: recall for an application, with no prompt to build."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time
from itertools import islice

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.derived.index.describing import microseconds
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.derived.reading import Whose
from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.log.passages import USER, Passage, row_id
from langgraph_trimemory.memory.recall.archive import Stores
from langgraph_trimemory.memory.recall.conversation import Conversation
from langgraph_trimemory.memory.recall.quotes import Quote
from langgraph_trimemory.memory.recall.ranking import Ranking
from langgraph_trimemory.memory.recall.recall import Filters, recall
from langgraph_trimemory.memory.values import Record
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.text.dates import read_date
from langgraph_trimemory.text.keywords import content_words

Moment = datetime | date | str

_LOOKED_AT = 100  # chunks beyond those that the hits may take
_LONGEST = 10_000  # characters of one hit
_NEAR_NOTE = 0.3  # the cosine with the query
_WHOLE_PIECES = 4  # a message with no more is given whole


class Hit(Record):
    """A message or a section of a document that bears on a query. Of a long one, `text` has the pieces that do."""

    id: str  # valid across restarts
    text: str
    role: str  # "user", "assistant", "tool" or "document"
    thread_id: str  # of an attachment, that of its message. Empty for a document that was added
    created_at: datetime
    score: float  # in standard deviations over the user's messages
    scope: str | None = None
    space: str | None = None  # the name of the space that it belongs to
    member: str | None = None  # of that space, who wrote it
    document_id: str | None = None
    title: str | None = None  # of that document
    page: int | None = None


def check_query(query: object) -> None:
    """Refuse a query that is blank or is not text."""
    if not isinstance(query, str) or not query.strip():
        raise InvalidInputError("query must be text that says what to look for.")


def check_limit(limit: object) -> None:
    """Refuse a limit that is not a whole number above 0."""
    if type(limit) is not int or limit < 1:
        raise InvalidInputError(f"limit must be a whole number above 0, not {limit!r}.")


def rank(
    stores: Stores, retriever: Retriever, whose: Whose, query: str, filters: Filters, spaces: Sequence[Space] = ()
) -> Ranking:
    """Search the owner's log, and those of `spaces`, as if the query had just been asked in a new conversation."""
    asked = Passage(query, USER, None, None, None)
    conversation = Conversation([asked], [None], 0, whose.user_id, scope=whose.scope, spaces=spaces)
    return recall(stores, retriever, conversation, filters=filters)


def hits(ranking: Ranking, limit: int, longest: int = _LONGEST) -> list[Hit]:
    """Return the best messages. One of more than `longest` characters gives the best pieces that fit, or one."""
    found: dict[int, Quote] = {}
    for position, quote in islice(ranking.best(), 2 * limit + _LOOKED_AT):
        if not ranking.bears_on_question(position):
            continue
        if quote.passage.concealed:  # a search shows all, so that it can be deleted
            quote = replace(quote, passage=replace(quote.passage, concealed=()))
        if quote.key in found:
            longer = found[quote.key].joined(quote)
            if len(longer.text) <= longest:
                found[quote.key] = longer
        elif len(found) < limit:
            found[quote.key] = quote
    return [_hit(quote, longest) for quote in sorted(found.values(), key=lambda quote: -quote.score)]


def near_notes(ranking: Ranking, query: str, filters: Filters) -> list[Noted]:
    """Return the notes that bear on the query, by meaning or by a word, nearest first."""
    words, near = set(content_words(query)), []
    for note in ranking.archive.notes.unsorted:
        is_near = ranking.notes.nearness(note) >= _NEAR_NOTE or not words.isdisjoint(content_words(note.text))
        when = microseconds(note.created_at)
        is_late = filters.until is not None and when > microseconds(filters.until)
        if note.is_sure and is_near and when >= microseconds(filters.since) and not is_late:
            near.append(note)
    return sorted(near, key=ranking.notes.nearness, reverse=True)


def read_filters(thread_id: str | None, since: Moment | None, until: Moment | None) -> Filters:
    """Check and convert the arguments that confine a search."""
    filters = Filters(thread_id, _moment(since, "since", time.min), _moment(until, "until", time.max))
    if filters.since and filters.until and filters.since > filters.until:
        raise InvalidInputError(f"since ({since}) is later than until ({until}). Swap them.")
    return filters


def _moment(value: Moment | None, name: str, time_of_day: time) -> datetime | None:
    """Return the value as a time. A bare day starts or ends at `time_of_day`, and a time with no zone is in UTC."""
    if value is None:
        return None
    if not isinstance(value, date | str):
        raise InvalidInputError(f"{name} must be a datetime, a date or text, not a {type(value).__name__}.")
    try:
        if isinstance(value, str) and ":" in value:
            value = datetime.fromisoformat(value.strip())
        moment = value if isinstance(value, datetime) else datetime.combine(read_date(value), time_of_day)
    except ValueError as error:
        raise InvalidInputError(f"{name}: {error}.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _hit(quote: Quote, longest: int) -> Hit:
    """Return the quote as an application sees it. A short message is given whole."""
    passage = quote.passage
    created_at = passage.created_at or datetime.now(UTC)
    is_short = len(passage.text) <= longest and len(passage.spans) <= _WHOLE_PIECES
    hit = Hit.model_construct(
        id=row_id(quote.key),
        text=passage.text if is_short else quote.text.strip(),
        role=passage.role,
        thread_id=str(passage.thread_id),
        created_at=created_at.replace(tzinfo=created_at.tzinfo or UTC),
        score=quote.score,
        scope=passage.scope,
        space=passage.space and passage.space.name,
        member=passage.member,
    )
    if citation := passage.citation:
        source = {"document_id": citation.document_id, "title": citation.title, "page": citation.page}
        return hit.model_copy(update={**source, "thread_id": citation.thread_id or ""})
    return hit
