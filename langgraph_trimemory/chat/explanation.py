"""What a question would recall, and why. No model is called, and nothing is logged."""

from langchain_core.messages import BaseMessage, HumanMessage

from langgraph_trimemory.chat.caller import Caller
from langgraph_trimemory.chat.excerpt import Excerpt, of_entry, of_quote
from langgraph_trimemory.chat.prompt.builder import PromptBuilder, PromptRequest
from langgraph_trimemory.chat.prompt.counting import count_tokens
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.profile.blacklist import Blacklist
from langgraph_trimemory.memory.derived.profile.extraction import TOPICS
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.passages import USER, logged_passage, row_id
from langgraph_trimemory.memory.members import spaces_of
from langgraph_trimemory.memory.owners import document_threads, threads_of
from langgraph_trimemory.memory.recall.ranking import Ranking
from langgraph_trimemory.memory.recall.recall import recall
from langgraph_trimemory.memory.values import Record
from langgraph_trimemory.search.chunks import token_ids
from langgraph_trimemory.search.gate import PATHS

_EXPLAINED = 5  # messages that hold the words asked about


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
    why: list[tuple[Excerpt, str]]  # each message that was asked about, with why it was recalled or was not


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
        for entry in _named(_logged(backend, user_id), why):
            if any(quote.key == entry.id for quote in quotes):
                reason = "It was recalled."
            elif entry.id in window:
                reason = "It is in the window, so it needs no recall."
            else:
                reason = _why_not(entry, caller.scope, ranking, blacklist)
            reasons.append((of_entry(entry), reason))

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


def _logged(backend: Backend, user_id: str) -> list[LogEntry]:
    """Return the messages and documents of the user and their spaces, oldest first, the abandoned ones too."""
    with backend.db.read() as tx:
        threads = []
        for owner in (user_id, *spaces_of(tx, user_id)):
            threads += [thread.thread_id for thread in threads_of(tx, owner)] + document_threads(tx, owner)
        entries = [entry for thread_id in threads for entry in backend.log.entries(thread_id, forks=True)]
    return sorted(entries, key=lambda entry: entry.id)


def _named(entries: list[LogEntry], wanted: str) -> list[LogEntry]:
    """Return the message with this id, or else the newest that hold these words."""
    named = [entry for entry in entries if wanted in (row_id(entry.id), entry.message.id)]
    named = named or [entry for entry in entries if wanted.casefold() in logged_passage(entry).text.casefold()]
    if not named:
        raise InvalidInputError(
            f"No message of this user's has the id or the words {wanted!r}. It was never logged, or was deleted."
        )
    return named[-_EXPLAINED:]


def _why_not(entry: LogEntry, scope: str | None, ranking: Ranking, blacklist: Blacklist) -> str:
    """Say why a message is neither recalled nor in the window."""
    passage = logged_passage(entry)
    if not entry.live:
        return "It is on a branch that an edit or a regeneration abandoned."
    if entry.deleted:
        return "It was deleted, or has expired."
    if entry.scope not in (None, scope):
        return f"It is in the scope {entry.scope!r}, and the question is not."
    if not passage.is_recalled:
        return "It is about the memory itself, such as a search's results, and those are never recalled."
    if not blacklist.allows(passage.text, own_words=passage.role == USER):
        return f"The user asked not to hear about: {', '.join(blacklist.topics)}."
    return ranking.why_not(entry.id)
