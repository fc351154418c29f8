"""The prompt builder that the wrapper and the middleware share.

system messages | the window | recalled memory | the newest user message and its tool calls
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.chat import quoting
from langgraph_trimemory.chat.block import Line, block
from langgraph_trimemory.chat.counting import TokenCounter, count_text, count_tokens
from langgraph_trimemory.chat.layers import Layers
from langgraph_trimemory.chat.library import Library
from langgraph_trimemory.chat.passages import SYSTEM, TOOL, USER, Passage, Reader
from langgraph_trimemory.chat.tracing import Found, traced_search
from langgraph_trimemory.chat.window import BudgetError, Kept, Window
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import TriMemory
from langgraph_trimemory.text.keywords import content_words

if TYPE_CHECKING:
    from langgraph_trimemory.chat.ranking import Ranking
    from langgraph_trimemory.engine import TriMemoryEngine

DEFAULT_BUDGET = 8192

_QUERIES = 5  # the newest user message, and those before it that may search in its place
_LAYER_SHARE, _LAYER_TOKENS = 0.33, 1500  # the most that the profile, episodes and policies take of the room
_WHOLE_HISTORY = 2 / 3  # of the room; a longer history gives way to what other threads may hold

_default_reader = Reader(count_tokens)


class Caller(NamedTuple):
    config: RunnableConfig
    user_id: str | None = None
    thread_id: str | None = None
    rows: Sequence[int | None] = ()  # of each message in the session log, if the call is recorded


@dataclass(frozen=True)
class Prompt:
    messages: list[BaseMessage]
    report: dict[str, Any]  # for `response_metadata`
    kept: Sequence[Passage] = ()
    quotes: Sequence[quoting.Quote] = ()
    ranking: "Ranking | None" = None


class PromptBuilder:
    def __init__(
        self, budget: int, memory: TriMemory | None, engine: "TriMemoryEngine | None", counter: TokenCounter | None
    ) -> None:
        if not isinstance(budget, int) or isinstance(budget, bool) or budget < 1:
            raise InvalidInputError(f"token_budget must be a whole number above 0, not {budget!r}.")
        if memory is not None and not isinstance(memory, TriMemory):
            raise InvalidInputError(f"memory must be a TriMemory, not a {type(memory).__name__}.")
        if engine is not None:
            if not hasattr(engine, "route"):
                raise InvalidInputError(f"engine must be a TriMemoryEngine, not a {type(engine).__name__}.")
            engine._routing()
        self.budget, self.memory, self.engine = budget, memory, engine
        self.counter: TokenCounter = counter or count_tokens
        self._reader = Reader(counter) if counter else _default_reader

    def build(self, messages: Sequence[BaseMessage], caller: Caller, reserved: int = 0) -> Prompt:
        """A prompt within the budget, of which tools and output formats have `reserved` some."""
        given = self._reader.read(messages)
        margin = 0
        # A user's counter need not be additive: the whole may count for more than its parts.
        while True:
            window = Window(messages, given, self.budget, reserved + margin, self.counter)
            prompt = self._build(window, given, caller)
            used = self.counter(prompt.messages)
            if used + reserved <= self.budget:
                prompt.report["tokens_saved"] = max(window.total - used, 0)
                return prompt
            if margin > self.budget:
                raise BudgetError(f"No prompt fits a token_budget of {self.budget} by this token_counter.")
            margin += max(used + reserved - self.budget, margin)

    def _build(self, window: Window, given: list[Passage], caller: Caller) -> Prompt:
        library, layers, passages, elsewhere = None, None, given, False
        if self.memory:
            library = Library.of_log(self.engine, self.memory, caller.user_id, caller.thread_id)
            rows = caller.rows or library.find(given, caller.thread_id)
            passages = list(map(library.shelf.rows.get, rows, given))  # the corpus holds the log's, with their dates
            elsewhere = len(library.shelf.rows) > len(library.shelf.rows.keys() & rows)
            layers = Layers(self.memory, caller.user_id, "" if window.question is None else given[window.question].text)
        queries = queries_of(passages, window.question)
        notes = self._notes(layers, queries, window, caller) if layers else []
        needed = self.counter([block(notes)]) if notes else 0
        whole = window.talk + needed <= (_WHOLE_HISTORY if elsewhere else 1) * window.room
        kept = window.everything() if whole else window.recent()
        room = window.room - window.cost(kept)
        while notes and self.counter([block(notes)]) > room:
            notes.pop()

        shown = [passages[index] for index, message in kept.items() if window.is_whole(index, message)]
        found, ranking = Found(), None
        if queries and (elsewhere or len(kept) < window.spoken or len(shown) < len(kept)):
            with traced_search(caller.config, queries[0].text) as found:
                ranking = self._rank(library, passages, queries, window.turn, shown, caller)
                free = room - self.counter([block(notes)])
                quotes = quoting.choose(ranking, free, self.counter, layers.allows if layers else lambda _: True)
                found.gate, found.quotes = ranking.gate, self._fitting(notes, quotes, room)
        lines = [*notes, *quoting.lines(found.quotes)]
        recalled = [each.passage.id or f"#{given.index(each.passage)}" for each in found.quotes]
        report = {"gate": {path: round(weight, 4) for path, weight in found.gate.items()}, "recalled": recalled}
        return Prompt(window.assemble(kept, block(lines) if lines else None), report, shown, found.quotes, ranking)

    def _notes(self, layers: Layers, queries: list[Passage], window: Window, caller: Caller) -> list[Line]:
        room = window.room - window.cost(window.turn) - self.counter([block([])])
        scope = caller.config.get("configurable", {}).get("policy_scope")
        return layers.lines(_subject(queries), scope, min(_LAYER_SHARE * room, _LAYER_TOKENS), self.counter)

    def _rank(
        self,
        library: Library | None,
        passages: list[Passage],
        queries: list[Passage],
        turn: Kept,
        shown: list[Passage],
        caller: Caller,
    ) -> "Ranking":
        """The current turn stays out of the corpus, so that a question does not find itself."""
        from langgraph_trimemory.chat.ranking import Ranking

        loose = [
            each for at, each in enumerate(passages) if each.row is None and each.role != SYSTEM and at not in turn
        ]
        if library is None:
            return Ranking(Library.of_messages(self.engine, loose, caller.thread_id), queries, shown=shown)
        return Ranking(library, queries, shown=shown, held_back={passages[at] for at in turn}, unlogged=loose)

    def _fitting(self, notes: list[Line], quotes: list[quoting.Quote], room: int) -> list[quoting.Quote]:
        while quotes and (excess := self.counter([block([*notes, *quoting.lines(quotes)])]) - room) > 0:
            while quotes and excess > 0:
                excess -= int(count_text(quotes.pop().text, self.counter)) + 3
        return quotes


def queries_of(passages: list[Passage], question: int | None) -> list[Passage]:
    """Newest first."""
    earlier = passages[: len(passages) if question is None else question + 1][-8 * _QUERIES :]
    spoken = [each for each in reversed(earlier) if each.role not in (SYSTEM, TOOL)]
    return spoken[:1] + [each for each in spoken[1:] if each.spans][: _QUERIES - 1]


def _subject(queries: list[Passage]) -> str:
    """What to look up in episodes and policies. A message with hardly a word of its own leans on the one before."""
    texts = [each.text[:2000] for each in queries if each.role == USER]
    return " ".join(texts[: 2 if texts and len(content_words(texts[0])) < 2 else 1])
