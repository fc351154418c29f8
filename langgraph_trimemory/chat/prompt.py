"""The prompt builder that the wrapper and the middleware share.

system messages | the window | recalled memory | the newest user message and its tool calls
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.chat import quoting
from langgraph_trimemory.chat.background import Background, read_background
from langgraph_trimemory.chat.block import Section, block
from langgraph_trimemory.chat.counting import TokenCounter, count_text, count_tokens
from langgraph_trimemory.chat.reading import Reader
from langgraph_trimemory.chat.tracing import Found, traced_search
from langgraph_trimemory.chat.window import BudgetError, MessageWindow
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.profile.blacklist import Blacklist
from langgraph_trimemory.memory.recall.conversation import UNLOGGED, Conversation
from langgraph_trimemory.memory.recall.passages import USER
from langgraph_trimemory.memory.recall.quotes import Quote
from langgraph_trimemory.memory.recall.ranking import Ranking
from langgraph_trimemory.memory.recall.recall import recall
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.text.keywords import content_words

DEFAULT_BUDGET = 8192

_BACKGROUND_SHARE, _BACKGROUND_TOKENS = 0.33, 1500  # the most that the profile, episodes and policies take of the room
_WHOLE_HISTORY = 2 / 3  # of the room; a longer history gives way to what other threads may hold

_default_reader = Reader(count_tokens)


class Caller(NamedTuple):
    config: RunnableConfig
    rows: Sequence[int | None]  # of each message in the session log
    user_id: str | None = None
    thread_id: str | None = None


@dataclass(frozen=True)
class Prompt:
    messages: list[BaseMessage]
    report: dict[str, Any]  # for `response_metadata`
    shown: Sequence[int] = ()  # the indexes of the caller's messages that it holds whole
    quotes: Sequence[Quote] = ()
    ranking: Ranking | None = None


class PromptBuilder:
    def __init__(self, budget: int, backend: Backend | None, engine: object, counter: TokenCounter | None) -> None:
        if not isinstance(budget, int) or isinstance(budget, bool) or budget < 1:
            raise InvalidInputError(f"token_budget must be a whole number above 0, not {budget!r}.")
        self.budget, self.backend = budget, backend
        self.engine = backend.engine_for(engine) if backend else Engine(engine)
        self.counter: TokenCounter = counter or count_tokens
        self._reader = Reader(counter) if counter else _default_reader

    def build(self, messages: Sequence[BaseMessage], caller: Caller, reserved: int = 0) -> Prompt:
        """A prompt within the budget, of which tools and output formats have `reserved` some."""
        reading = self._reader.read(messages)
        margin = 0
        # A user's counter need not be additive: the whole may count for more than its parts.
        while margin <= 2 * self.budget:
            window = MessageWindow(messages, reading, self.budget, reserved + margin, self.counter)
            question = len(messages) - 1 if window.question is None else window.question
            conversation = Conversation(reading.passages, caller.rows, question, caller.user_id, caller.thread_id)
            prompt = self._build(window, conversation, caller.config)
            used = self.counter(prompt.messages)
            if used + reserved <= self.budget:
                prompt.report["tokens_saved"] = max(window.total - used, 0)
                return prompt
            margin += max(used + reserved - self.budget, margin)
        raise BudgetError(f"No prompt fits a token_budget of {self.budget} by this token_counter.")

    def _build(self, window: MessageWindow, conversation: Conversation, config: RunnableConfig) -> Prompt:
        sections: list[Section] = []
        blacklist, log_has_more = Blacklist(), False
        if self.backend:
            background = self._background(self.backend, conversation, config)
            free = window.room - window.cost(window.turn) - self.counter([block([])])
            sections = background.sections(min(_BACKGROUND_SHARE * free, _BACKGROUND_TOKENS), self.counter)
            blacklist = background.blacklist
            log_has_more = self.backend.log.holds_more(conversation.user_id, conversation.thread_id, conversation.rows)

        needed = self.counter([block(sections)]) if sections else 0
        history_fits = window.talk + needed <= (_WHOLE_HISTORY if log_has_more else 1) * window.room
        kept = window.everything() if history_fits else window.recent()
        room = window.room - window.cost(kept)
        while sections and self.counter([block(sections)]) > room:
            sections[-1].entries.pop()
            sections = [section for section in sections if section.entries]

        shown = [index for index, message in kept.items() if window.is_whole(index, message)]
        found, ranking = Found(), None
        if conversation.queries() and (log_has_more or len(shown) < window.spoken):
            with traced_search(config, conversation.passages[conversation.question].text) as found:
                indexes = self.backend.indexes if self.backend else None
                ranking = recall(indexes, self.engine.retriever, conversation, shown=shown)
                quotes = quoting.choose(ranking, room - self.counter([block(sections)]), self.counter, blacklist.allows)
                found.gate, found.quotes = ranking.gate, self._fitting(sections, quotes, room)

        sections += quoting.sections(found.quotes)
        report = {
            "gate": {path: round(weight, 4) for path, weight in found.gate.items()},
            "recalled": [quote.passage.id or f"#{quote.key - UNLOGGED}" for quote in found.quotes],
        }
        messages = window.assemble(kept, block(sections) if sections else None)
        return Prompt(messages, report, shown, found.quotes, ranking)

    def _background(self, backend: Backend, conversation: Conversation, config: RunnableConfig) -> Background:
        passages = [conversation.passages[index] for index in conversation.queries()]
        asked = [passage.text[:2000] for passage in passages if passage.role == USER] or [""]
        # A message with hardly a word of its own leans on the one before.
        subject = asked[0] if len(content_words(asked[0])) > 1 else " ".join(asked[:2])
        scope = config.get("configurable", {}).get("policy_scope")
        return read_background(backend, self.engine, conversation.user_id, asked[0], subject, scope)

    def _fitting(self, sections: list[Section], quotes: list[Quote], room: int) -> list[Quote]:
        """The quotes less the last few, if the block proves larger than the sum of its parts."""
        while quotes:
            excess = self.counter([block([*sections, *quoting.sections(quotes)])]) - room
            if excess <= 0:
                break
            while quotes and excess > 0:
                excess -= int(count_text(quotes.pop().text, self.counter)) + 3
        return quotes
