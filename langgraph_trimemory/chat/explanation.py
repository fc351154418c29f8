"""What a question would recall, and why. No model is called, and nothing is logged."""

from langchain_core.messages import BaseMessage, HumanMessage

from langgraph_trimemory.chat.caller import Caller
from langgraph_trimemory.chat.excerpt import Excerpt, of_quote
from langgraph_trimemory.chat.prompt.builder import PromptBuilder, PromptRequest
from langgraph_trimemory.chat.prompt.counting import count_tokens
from langgraph_trimemory.chat.reasons import Outcome, expected
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.profile.blacklist import Blacklist
from langgraph_trimemory.memory.derived.profile.extraction import TOPICS
from langgraph_trimemory.memory.log.passages import row_id
from langgraph_trimemory.memory.recall.ranking import Ranking
from langgraph_trimemory.memory.recall.recall import recall
from langgraph_trimemory.memory.values import Record
from langgraph_trimemory.search.chunks import token_ids
from langgraph_trimemory.search.gate import PATHS


class Explanation(Record):
    """What a model would be sent for a question. A gate has the weights of "kv", "trn" and "ret"."""

    user_id: str
    thread_id: str | None
    scope: str | None
    question: str
    gate: dict[str, float]
    tokens: list[tuple[str, dict[str, float]]]  # each token of the question, with its own gate
    recalled: list[Excerpt]  # best first
    window: list[str]  # the `message_id` of each message that the prompt holds whole
    prompt: list[BaseMessage]
    prompt_tokens: int
    why: list[tuple[Excerpt, str]]  # each message or note that was asked about, with why it was recalled or was not


def explanation(backend: Backend, caller: Caller, question: str, budget: int, why: str | None) -> Explanation:
    """Explain a question that would come next in the caller's thread, or first in a new one."""
    user_id, thread_id = caller.user_id or "", caller.thread_id
    entries = backend.log.entries(thread_id) if thread_id else []
    messages = [*(entry.message for entry in entries), HumanMessage(question)]
    rows = [*(entry.id for entry in entries), None]
    builder = PromptBuilder(budget, backend, None, None)
    prompt = builder.build(PromptRequest(messages, rows, caller=caller))
    ranking = prompt.recalled.ranking
    if ranking is None:  # the prompt needed no search, but the gate is still worth seeing
        _, conversation = builder.read(PromptRequest(messages[-1:], [None], caller=caller))
        ranking = recall(backend.stores, backend.engine.retriever, conversation)
    quotes = sorted(prompt.recalled.relevant, key=lambda quote: -quote.score)
    window = [entries[index].id for index in prompt.shown if index < len(entries)]

    reasons = []
    if why is not None:
        blacklist = Blacklist.of(backend.slots.history(user_id, TOPICS, caller.scope), question)
        outcome = Outcome(
            ranking, caller.scope, blacklist, prompt.plan.quotes(), {quote.key for quote in quotes}, window
        )
        spaces = backend.owners.audience(user_id, thread_id, None).spaces
        for asked in expected(backend, [user_id, *spaces], why):
            reasons.append((asked.shown(), outcome.reason(asked)))

    return Explanation.model_construct(
        user_id=user_id,
        thread_id=thread_id,
        scope=caller.scope,
        question=question,
        gate=ranking.gate,
        tokens=_tokens(ranking),
        recalled=[of_quote(quote, quote.score) for quote in quotes],
        window=[row_id(row) for row in window],
        prompt=prompt.messages,
        prompt_tokens=count_tokens(prompt.messages),
        why=reasons,
    )


def _tokens(ranking: Ranking) -> list[tuple[str, dict[str, float]]]:
    """Return each token of the question with its own gate."""
    tokens = ranking.archive.retriever.encoder.spell(token_ids(ranking.asked).tolist())
    gates = [dict(zip(PATHS, weights, strict=True)) for weights in ranking.route.token_gates[0].tolist()]
    return list(zip(tokens, gates, strict=True))
