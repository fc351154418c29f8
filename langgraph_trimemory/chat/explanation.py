"""What a question would recall, and why. No model is called, and nothing is logged."""

from typing import Any

from langchain_core.messages import HumanMessage

from langgraph_trimemory.chat.prompt import Caller, PromptBuilder
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.owners import threads_of
from langgraph_trimemory.memory.recall.conversation import Conversation
from langgraph_trimemory.memory.recall.passages import Passage, logged_passage, passage_of
from langgraph_trimemory.memory.recall.ranking import Ranking
from langgraph_trimemory.memory.recall.recall import recall
from langgraph_trimemory.search.chunks import token_ids
from langgraph_trimemory.search.gate import PATHS


def explanation(backend: Backend, user_id: str, thread_id: str | None, question: str, budget: int) -> dict[str, Any]:
    """As JSON, for a question that would come next in the thread, or first in a new one."""
    entries = backend.log.entries(thread_id) if thread_id and backend.owners.check(thread_id, user_id) else []
    messages = [*(entry.message for entry in entries), HumanMessage(question)]
    rows = [*(entry.id for entry in entries), None]
    prompt = PromptBuilder(budget, backend, None, None).build(messages, Caller({}, rows, user_id, thread_id))
    ranking = prompt.ranking
    if ranking is None:  # the prompt needed no search, but the gate is still worth seeing
        conversation = Conversation([passage_of(messages[-1])], [None], 0, user_id, thread_id)
        ranking = recall(backend.indexes, backend.engine.retriever, conversation)
    places = {rows[index]: "window" for index in prompt.shown} | {quote.key: "recalled" for quote in prompt.quotes}
    return {
        "user_id": user_id,
        "thread_id": thread_id,
        "question": question,
        "gate": ranking.gate,
        "tokens": _tokens(ranking),
        "recalled": [
            {**_described(quote.passage), "text": quote.text, "score": quote.score}
            for quote in sorted(prompt.quotes, key=lambda quote: -quote.score)
        ],
        "timeline": _timeline(backend, user_id, places),
    }


def _tokens(ranking: Ranking) -> list[dict[str, Any]]:
    tokens = ranking.archive.retriever.encoder.spell(token_ids(ranking.query.chunks).tolist())
    return [
        {"token": token, **dict(zip(PATHS, weights, strict=True))}
        for token, weights in zip(tokens, ranking.scored.token_gates.tolist(), strict=True)
    ]


def _timeline(backend: Backend, user_id: str, places: dict[int | None, str]) -> list[dict[str, Any]]:
    with backend.db.read() as tx:
        entries = [entry for thread in threads_of(tx, user_id) for entry in backend.log.entries(thread.thread_id)]
    entries.sort(key=lambda entry: entry.id)
    return [{**_described(logged_passage(entry)), "place": places.get(entry.id)} for entry in entries]


def _described(passage: Passage) -> dict[str, Any]:
    return {
        "id": passage.id,
        "thread_id": passage.thread_id,
        "speaker": passage.speaker,
        "created_at": passage.created_at and passage.created_at.isoformat(),
        "text": passage.text,
    }
