"""What a question would recall, and why. No model is called, and nothing is logged."""

from typing import Any

from langchain_core.messages import HumanMessage

from langgraph_trimemory.chat.library import Library
from langgraph_trimemory.chat.passages import Passage, passage_of
from langgraph_trimemory.chat.prompt import Caller, PromptBuilder
from langgraph_trimemory.memory import TriMemory


def explanation(memory: TriMemory, user_id: str, thread_id: str | None, question: str, budget: int) -> dict[str, Any]:
    """As JSON, for a question that would come next in the thread, or first in a new one."""
    from langgraph_trimemory.chat.ranking import Ranking
    from langgraph_trimemory.engine.chunks import token_ids
    from langgraph_trimemory.engine.layers.gate import PATHS

    entries = memory.sessions.entries(thread_id) if thread_id and memory._owners.check(thread_id, user_id) else []
    messages = [*(entry.message for entry in entries), HumanMessage(question)]
    caller = Caller({}, user_id, thread_id, [*(entry.id for entry in entries), None])
    prompt = PromptBuilder(budget, memory, None, None).build(messages, caller)
    library = Library.of_log(None, memory, user_id, thread_id)
    ranking = prompt.ranking or Ranking(library, [passage_of(messages[-1])], shown=prompt.kept)
    tokens = ranking.corpus.router.encoder.spell(token_ids(ranking.query_chunks).tolist())
    places = {each.row: "window" for each in prompt.kept} | {each.passage.row: "recalled" for each in prompt.quotes}
    return {
        "user_id": user_id,
        "thread_id": thread_id,
        "question": question,
        "gate": ranking.gate,
        "tokens": [
            {"token": token, **dict(zip(PATHS, weights, strict=True))}
            for token, weights in zip(tokens, ranking.token_gates.tolist(), strict=True)
        ],
        "recalled": [
            {**_described(each.passage), "text": each.text, "score": each.score}
            for each in sorted(prompt.quotes, key=lambda each: -each.score)
        ],
        "timeline": [{**_described(each), "place": places.get(each.row)} for each in library.shelf.passages],
    }


def _described(passage: Passage) -> dict[str, Any]:
    return {
        "id": passage.id,
        "thread_id": passage.thread_id,
        "speaker": passage.speaker,
        "created_at": passage.created_at and passage.created_at.isoformat(),
        "text": passage.text,
    }
