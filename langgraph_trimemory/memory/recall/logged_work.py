"""Reading from the log the work in which an error may have been fixed.

The newest messages are read as they are, so a result is found as soon as it is logged, with no encoder. A process does
that at the first failure that it sees for a user, and later reads only what is new. Of a longer log, the rest is read
only around the results that the index finds by the error's keywords.

The index has no results that are `tool_result` blocks of a user's message, so older fixes among those are missed.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.derived.index.describing import term_keys
from langgraph_trimemory.memory.derived.reading import Sources
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.standing import TOOL, Visibility
from langgraph_trimemory.memory.owners import Head, heads
from langgraph_trimemory.memory.recall.archive import Stores, open_archive
from langgraph_trimemory.memory.recall.conversation import UNLOGGED, Conversation
from langgraph_trimemory.memory.recall.steps import Work
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.text.keywords import keywords

_NEWEST = 5000  # messages
_PAGE = 500
_HITS, _BEFORE_HIT, _AFTER_HIT = 10, 20, 120  # older results for each error, and the messages read around each
_CACHE_BYTES, _EVENT_BYTES = 128 << 20, 1000


class _Read(NamedTuple):
    """What this process has read of a thread: the rows that follow `after`, up to `last`."""

    epoch: str  # the thread has a new one after any edit or deletion
    after: int
    last: int
    rows: int
    work: Work


_caches: WeakKeyDictionary[Sources, Lru[_Read]] = WeakKeyDictionary()  # by database, then by thread and scope


def logged_work(stores: Stores, engine: Engine, conversation: Conversation, errors: Sequence[str]) -> list[Work]:
    """Return the work that may hold these errors, in the threads that the conversation may recall from."""
    sources, user_id, scope = stores.sources, conversation.user_id, conversation.scope
    cache = _caches.setdefault(sources, erasable(Lru(_CACHE_BYTES)))
    threads = heads(sources.db.lookups, user_id, conversation.thread_id)
    newest: dict[str, _Read] = {}
    left = _NEWEST
    for thread_id, head in sorted(threads.items(), key=lambda each: -each[1].tip):
        if left <= 0:
            break
        read = cache.get((thread_id, scope))
        if read is None or read.epoch != head.epoch:
            after = messages.live_row_from_end(sources.db.lookups, thread_id, left) or 0
            read = _Read(head.epoch, after, after, 0, Work())
        read = newest[thread_id] = _read_on(sources, thread_id, head, read, scope)
        cache.put((thread_id, scope), read, _EVENT_BYTES * (len(read.work.events) + 1), owner=user_id or thread_id)
        left -= read.rows

    works = [read.work for read in newest.values()]
    if len(newest) < len(threads) or any(read.after for read in newest.values()):
        for hit in _older_hits(stores, engine, conversation, errors, works):
            if hit.session_id in threads:
                works.append(_work_around(sources, hit, scope))
    return works


def _read_on(sources: Sources, thread_id: str, head: Head, read: _Read, scope: str | None) -> _Read:
    """Return what is known of the thread once its new rows are read too."""
    while read.last < head.tip:
        entries = messages.page(sources.db.lookups, sources.codec, thread_id, read.last, _PAGE)
        last = entries[-1].id if entries else head.tip
        read = read._replace(last=last, rows=read.rows + len(entries), work=_extended(read.work, entries, scope))
    return read


def _older_hits(
    stores: Stores, engine: Engine, conversation: Conversation, errors: Sequence[str], read: Sequence[Work]
) -> Iterator[LogEntry]:
    """Yield the results that best match each error's keywords, of those that have not been `read`."""
    terms = [term_keys(keywords(error, characters=True)) for error in errors]
    index = open_archive(stores, engine.retriever, conversation, terms[0]).index
    rows = index.columns.message
    seen = [row for work in read for row in work.result_keys()]
    is_older = index.columns.bulky & (rows < UNLOGGED) & ~np.isin(rows, seen)
    if not is_older.any():
        return
    for theirs in terms:
        shared = np.where(is_older, index.shared_keywords(theirs), 0)
        if shared.max() > 0:
            best = np.unique(rows[shared == shared.max()])
            # The first time is the likeliest to have been worked out, and the last to hold still.
            chosen = {*best[: _HITS // 2].tolist(), *best[-_HITS // 2 :].tolist()}
            yield from stores.sources.entries(list(chosen))


def _work_around(sources: Sources, hit: LogEntry, scope: str | None) -> Work:
    """Return the work from just before this result's call, to where its fix must have ended."""
    lookups = sources.db.lookups
    before = sorted(messages.ids_between(lookups, hit.session_id, 0, hit.id))[-_BEFORE_HIT:]
    after = min(before, default=hit.id) - 1
    entries = messages.page(lookups, sources.codec, hit.session_id, after, _BEFORE_HIT + _AFTER_HIT)
    return _extended(Work(), entries, scope)


def _extended(work: Work, entries: Sequence[LogEntry], scope: str | None) -> Work:
    """Return a copy of the work with these messages, as the scope sees them. Other calls may be using the original."""
    work = work.copy()
    for entry in entries:
        role, is_recallable = entry.standing.author, entry.standing.visibility == Visibility.RECALLABLE
        is_in_view = not entry.deleted and entry.scope in (None, scope)
        is_result_of_memory = is_in_view and role == TOOL and not is_recallable
        if entry.live and not is_result_of_memory:
            work.add(entry.id, entry.message, role, is_hidden=not (is_in_view and is_recallable))
    return work
