"""Answering a question from what the customer has said before, with no language model."""

from collections.abc import Sequence
from itertools import islice

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.chat.prompt.tracing import Found, traced_search
from langgraph_trimemory.memory import identity
from langgraph_trimemory.memory.derived.profile.blacklist import Blacklist
from langgraph_trimemory.memory.derived.profile.extraction import TOPICS
from langgraph_trimemory.memory.log.passages import USER, passage_of
from langgraph_trimemory.memory.recall.conversation import Conversation
from langgraph_trimemory.memory.recall.quotes import Quote
from langgraph_trimemory.memory.recall.ranking import Ranking
from langgraph_trimemory.memory.recall.recall import recall
from langgraph_trimemory.support.state import Who
from langgraph_trimemory.support.workflows.case import Setting

_LOOKED_AT = 20  # statements


def remember(setting: Setting, messages: Sequence[BaseMessage], caller: Who, config: RunnableConfig) -> Found:
    """The customer's best statement for the last of the messages, with any that revise it."""
    backend, passages = setting.backend, list(map(passage_of, messages))
    rows = backend.log.find(caller.thread_id, messages)
    scope = identity.optional_identifier(identity.setting("memory_scope", config), "memory_scope")
    question = len(passages) - 1
    conversation = Conversation(passages, rows, question, caller.user_id, caller.thread_id, scope=scope, new=[question])
    blacklist = Blacklist.of(backend.slots.history(caller.user_id, TOPICS), passages[-1].text)
    with traced_search(config, passages[-1].text) as found:
        ranking = recall(backend.stores, setting.engine.retriever, conversation)
        found.gate, found.quotes = ranking.gate, _best_statement(ranking, blacklist)
    return found


def _best_statement(ranking: Ranking, blacklist: Blacklist) -> list[Quote]:
    statements = (
        (position, quote)
        for position, quote in ranking.best()
        if quote.passage.role == USER and quote.words.strip() and not ranking.asks(position)
        if blacklist.allows(quote.text, own_words=True)
    )
    for position, quote in islice(statements, _LOOKED_AT):
        if ranking.bears_on_question(position):
            return [
                quote,
                *(later for later in ranking.revisions(position) if blacklist.allows(later.text, own_words=True)),
            ]
    return []
