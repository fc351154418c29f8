"""The search as a retriever run. Text goes in its input and its documents' content, never in metadata."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from langchain_core.documents import Document
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config

from langgraph_trimemory.memory.recall.quotes import Quote

NO_SEARCH = {"kv": 1.0, "trn": 0.0, "ret": 0.0}  # with nothing to search, the window is all there is


@dataclass
class Found:
    """What a traced search has found. The code that searches fills it in."""

    quotes: Sequence[Quote] = ()
    gate: dict[str, float] = field(default_factory=lambda: dict(NO_SEARCH))


@contextmanager
def traced_search(config: RunnableConfig, query: str) -> Iterator[Found]:
    """Show the block to the config's callbacks as a retriever's run."""
    found = Found()
    manager = get_callback_manager_for_config(config)
    run = manager.on_retriever_start(None, query, name="recall") if manager.handlers else None
    try:
        yield found
    except BaseException as error:
        if run:
            run.on_retriever_error(error)
        raise
    if run:
        run.on_retriever_end([_document(quote, found.gate) for quote in found.quotes])


def _document(quote: Quote, gate: dict[str, float]) -> Document:
    """Return the quote as a retriever's result."""
    passage = quote.passage
    metadata = {
        "score": round(quote.score, 3),
        "gate": gate,
        "role": passage.role,
        "note": quote.note,
        "thread_id": passage.thread_id,
        "created_at": passage.created_at and passage.created_at.isoformat(),
    }
    return Document(quote.text, id=passage.id, metadata=metadata)
