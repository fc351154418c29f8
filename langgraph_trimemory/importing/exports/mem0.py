"""A memory of Mem0's, as its `get_all` gives it."""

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
