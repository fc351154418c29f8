"""What a question would recall, and why. No model is called, and nothing is logged."""

from typing import Any

from langchain_core.messages import HumanMessage

from langgraph_trimemory.chat.caller import Caller
from langgraph_trimemory.chat.prompt import PromptBuilder, Request
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import Entry
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.owners import threads_of
from langgraph_trimemory.memory.profile.blacklist import Blacklist
from langgraph_trimemory.memory.profile.extraction import TOPICS
from langgraph_trimemory.memory.recall.conversation import Conversation
from langgraph_trimemory.memory.recall.passages import USER, Passage, logged_passage, passage_of, row_id
from langgraph_trimemory.memory.recall.ranking import Ranking
from langgraph_trimemory.memory.recall.recall import recall
from langgraph_trimemory.search.chunks import token_ids
from langgraph_trimemory.search.gate import PATHS

_EXPLAINED = 5  # messages that hold the words asked about


def explanation(
    backend: Backend, caller: Caller, question: str, budget: int, wanted: str | None = None
) -> dict[str, Any]:
    """As JSON, for a question that would come next in the caller's thread, or first in a new one.

    `wanted` is the id of a message, or some of its words. The result then says why it was recalled, or was not.
    """
    user_id, thread_id = str(caller.user_id), caller.thread_id
    entries = backend.log.entries(thread_id) if thread_id and backend.owners.check(thread_id, user_id) else []
    messages = [*(entry.message for entry in entries), HumanMessage(question)]
    rows = [*(entry.id for entry in entries), None]
    prompt = PromptBuilder(budget, backend, None, None).build(Request(messages, rows, caller=caller))
    ranking, quotes = prompt.recalled.ranking, prompt.recalled.relevant
    if ranking is None:  # the prompt needed no search, but the gate is still worth seeing
        conversation = Conversation([passage_of(messages[-1])], [None], 0, *caller)
        ranking = recall(backend.stores, backend.engine.retriever, conversation)
    places = {rows[index]: "window" for index in prompt.shown} | {quote.key: "recalled" for quote in quotes}
    logged = _logged(backend, user_id)
    found = {
        "user_id": user_id,
        "thread_id": thread_id,
        "question": question,
        "gate": ranking.gate,
        "tokens": _tokens(ranking),
        "recalled": [
            {**_described(quote.passage), "text": quote.text, "score": quote.score, "note": quote.note}
            for quote in sorted(quotes, key=lambda quote: -quote.score)
        ],
        "timeline": [
            {**_described(logged_passage(entry)), "place": places.get(entry.id)} for entry in logged if entry.live
        ],
    }
    if wanted is not None:
        blacklist = Blacklist.of(backend.slots.history(user_id, TOPICS), question)
        found["why"] = [
            {**_described(logged_passage(entry)), "reason": _reason(entry, places.get(entry.id), ranking, blacklist)}
            for entry in _named(logged, wanted)
        ]
    return found


def _tokens(ranking: Ranking) -> list[dict[str, Any]]:
    tokens = ranking.archive.retriever.encoder.spell(token_ids(ranking.asked).tolist())
    return [
        {"token": token, **dict(zip(PATHS, weights, strict=True))}
        for token, weights in zip(tokens, ranking.route.token_gates[0].tolist(), strict=True)
    ]


def _logged(backend: Backend, user_id: str) -> list[Entry]:
    """All of the user's messages, oldest first, the abandoned ones too."""
    with backend.db.read() as tx:
        threads = [thread.thread_id for thread in threads_of(tx, user_id)]
        entries = [entry for thread_id in threads for entry in backend.log.entries(thread_id, forks=True)]
    return sorted(entries, key=lambda entry: entry.id)


def _named(entries: list[Entry], wanted: str) -> list[Entry]:
    named = [entry for entry in entries if wanted in (row_id(entry.id), entry.message.id)]
    named = named or [entry for entry in entries if wanted.casefold() in logged_passage(entry).text.casefold()]
    if not named:
        raise InvalidInputError(f"No message of this user's has the id or the words {wanted!r}. It was never logged.")
    return named[-_EXPLAINED:]


def _reason(entry: Entry, place: str | None, ranking: Ranking, blacklist: Blacklist) -> str:
    passage = logged_passage(entry)
    if place:
        return "It is in the window, so it needs no recall." if place == "window" else "It was recalled."
    if not entry.live:
        return "It is on a branch that an edit or a regeneration abandoned."
    if not blacklist.allows(passage.text, own_words=passage.role == USER):
        return f"The user asked not to hear about: {', '.join(blacklist.topics)}."
    return ranking.why_not(entry.id)


def _described(passage: Passage) -> dict[str, Any]:
    return {
        "id": passage.id,
        "thread_id": passage.thread_id,
        "speaker": passage.speaker,
        "created_at": passage.created_at and passage.created_at.isoformat(),
        "text": passage.text,
    }
