"""A memory of Mem0's, as its `get_all` gives it, whole or a page at a time."""

from collections.abc import Mapping, Sequence

from langgraph_trimemory.importing.exports.fields import (
    BrokenRecordError,
    Fields,
    Id,
    Moment,
    checked,
    latest,
    note_texts,
)
from langgraph_trimemory.importing.records import Statement


class _Memory(Fields):
    id: Id
    memory: str
    user_id: Id | None = None
    created_at: Moment = None
    updated_at: Moment = None


def read_memory(record: object) -> Statement:
    memory = checked(_Memory, record, "it")
    texts = note_texts(memory.memory)
    if not texts:
        raise BrokenRecordError("its `memory` is blank")
    updated_at = latest(memory.created_at, memory.updated_at)
    return Statement(memory.id, texts, "fact", memory.created_at or updated_at, updated_at, memory.user_id)


def missing_pages(pages: Sequence[Mapping[str, object]], found: int) -> str | None:
    """Say what these pages of a reply lack, or return None if the `found` memories in them are all."""
    if not pages:
        return None
    total = 0
    for page in pages:
        count = str(page.get("count", page.get("total")))
        if count.isdecimal() and len(count) < 20:
            total = max(total, int(count))
    advice = "Get the other pages from Mem0, and import each in the same way."
    if found < total:
        return f"is only part of a paged reply: it holds {found:,} of {total:,} memories. {advice}"
    if all(page.get("next") for page in pages) or all(page.get("previous") for page in pages):
        return f"is only part of a paged reply: it links to another page. {advice}"
    return None
