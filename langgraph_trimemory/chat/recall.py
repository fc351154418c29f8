"""Recall with no prompt to build: what the user has said that answers a question, if anything does."""

from collections.abc import Sequence
from itertools import islice

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.chat.layers import Layers
from langgraph_trimemory.chat.library import Library
from langgraph_trimemory.chat.passages import USER, passage_of
from langgraph_trimemory.chat.prompt import queries_of
from langgraph_trimemory.chat.quoting import Quote
from langgraph_trimemory.chat.tracing import Found, traced_search
from langgraph_trimemory.memory import TriMemory

# An answer matches by its tokens or as a whole. A score cannot tell, because something always scores highest.
_BY_TOKENS, _AS_A_WHOLE = 0.3, 0.36
_LOOKED_AT = 20


def recall(
    memory: TriMemory, messages: Sequence[BaseMessage], user_id: str, thread_id: str, config: RunnableConfig
) -> Found:
    """The best statement of the user's for the last of the messages, with any that revise it."""
    from langgraph_trimemory.chat.ranking import Ranking

    library = Library.of_log(None, memory, user_id, thread_id)
    given = list(map(passage_of, messages))
    passages = list(map(library.shelf.rows.get, library.find(given, thread_id), given))
    allows = Layers(memory, user_id, given[-1].text).allows
    with traced_search(config, given[-1].text) as found:
        ranking = Ranking(library, queries_of(passages, None), shown=passages[-1:], held_back=passages[-1:])
        pieces, traits = ranking.corpus.pieces, ranking.corpus.traits
        stated = (
            index for index in ranking.best(allows) if pieces[index].passage.role == USER and not traits["asks"][index]
        )
        best = [
            index
            for index in islice(stated, _LOOKED_AT)
            if ranking.similarity[index] >= _BY_TOKENS or ranking.closeness(index) >= _AS_A_WHOLE
        ][:1]
        best += [later for index in best for later in ranking.revisions(index) if allows(pieces[later].text)]
        found.gate = ranking.gate
        found.quotes = [Quote(pieces[at].passage, float(ranking.scores[at]), at, {pieces[at].at}) for at in best]
    return found
