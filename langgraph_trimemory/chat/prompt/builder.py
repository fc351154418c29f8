"""The prompt builder that the wrapper and the middleware share.

    system | [notes, recalled] user | assistant | [newly recalled] user | assistant, tools... | [newly recalled] user

Providers expect a conversation that only grows: they cache its start, and some sign it. So a prompt is the one before
it, byte for byte, and then what is new. Only when that does not fit, or the one before cannot be made again, is the
history compacted.
"""

import copy
import math
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.chat.caller import Caller
from langgraph_trimemory.chat.prompt import planning
from langgraph_trimemory.chat.prompt.compaction import BudgetError, compact
from langgraph_trimemory.chat.prompt.counting import TokenCounter, count_text, count_tokens
from langgraph_trimemory.chat.prompt.fixes import FixFinder
from langgraph_trimemory.chat.prompt.history import History
from langgraph_trimemory.chat.prompt.overflow import Overflow, checked_overflow, excerpt
from langgraph_trimemory.chat.prompt.reading import MessageReader
from langgraph_trimemory.chat.prompt.recalling import Recalled, Recaller
from langgraph_trimemory.chat.prompt.record import PromptRecord, digest_of
from langgraph_trimemory.chat.prompt.replay import Plan, previous_plan
from langgraph_trimemory.chat.providers.attachments import is_attachment
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.reading import Whose
from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.recall.conversation import Conversation
from langgraph_trimemory.memory.recall.quotes import Quote
from langgraph_trimemory.memory.retrievers import Engine

DEFAULT_BUDGET = 8192

_EXCERPT_SHARE = 0.6  # of the room. The rest is for recall, the turns before and the steps that follow
_CACHE_MARGIN = 1.08  # a compacted prompt has more short messages, which we count for more
# Our tokens for each of a provider's: the least, the guess where its reply does not say, and the most.
_LEAST_RATIO, _USUAL_RATIO, _MOST_RATIO = 0.7, 1.1, 1.35

_default_reader = MessageReader(count_tokens)


class BudgetWarning(UserWarning):
    """A model was sent more than `token_budget`."""


@dataclass(frozen=True)
class PromptRequest:
    """The messages of one call, and all else that its prompt depends on."""

    messages: Sequence[BaseMessage]
    rows: Sequence[int | None]  # of each message in the session log
    config: RunnableConfig = field(default_factory=RunnableConfig)
    caller: Caller = field(default_factory=Caller)
    schemas: str = ""  # its tools and output format
    new: Collection[int] | None = None  # in a turn, the indexes of the messages that it has just logged
    least_cached: int = 0  # the tokens of the shortest prompt that the model's provider caches
    is_withheld: bool = False  # its turn was begun incognito


@dataclass(frozen=True)
class Prompt:
    """What a model is to be sent, and how that was chosen."""

    messages: list[BaseMessage]
    tokens: int  # with those of the tools
    report: dict[str, Any]  # for `response_metadata`, as is the record
    record: PromptRecord
    shown: Sequence[int]  # the indexes of the caller's messages that it holds whole
    recalled: Recalled
    plan: Plan


class PromptBuilder:
    """Builds prompts within one budget. It keeps nothing of a conversation between calls."""

    def __init__(
        self,
        budget: int,
        backend: Backend | None,
        engine: object,
        counter: TokenCounter | None,
        overflow: Overflow = "raise",
    ) -> None:
        if not isinstance(budget, int) or isinstance(budget, bool) or budget < 1:
            raise InvalidInputError(f"token_budget must be a whole number above 0, not {budget!r}.")
        if counter is not None and not callable(counter):
            raise InvalidInputError(f"token_counter must be a function of messages, not a {type(counter).__name__}.")
        self.budget, self.backend, self._overflow = budget, backend, checked_overflow(overflow)
        self.engine = backend.engine_for(engine) if backend else Engine(engine)
        self.counter: TokenCounter = counter or count_tokens
        self._reader = MessageReader(counter) if counter else _default_reader

    def without_memory(self) -> "PromptBuilder":
        """Return a builder that recalls only from the messages that it is given."""
        builder = copy.copy(self)
        builder.backend = None
        return builder

    def count_schemas(self, schemas: str) -> int:
        """Count the tokens of a call's tools and output format."""
        return math.ceil(count_text(schemas, self.counter)) if schemas else 0

    def build(self, request: PromptRequest) -> Prompt:
        """Return a prompt within the budget: the previous one grown if that fits, and otherwise a new one."""
        history, conversation = self.read(request)
        if self.backend and request.new:  # also in a turn that has nothing to search yet
            self.backend.embeddings.start(Whose(conversation.user_id, conversation.thread_id), self.engine)
        recaller = Recaller(self.backend, self.engine, history, conversation, request.config)
        room = self._room(request, history)
        finder = FixFinder(history, recaller, request.config, room)

        previous = None
        if not planning.cannot_grow(history, recaller, room):
            previous = previous_plan(history, recaller, request.schemas)
        plan = planning.grown(previous, history, recaller, finder, room) if previous else None
        if plan:
            prompt = self._render(request, history, plan)
            if prompt.tokens <= self.budget:
                return prompt
        least_cached = self._least_cached(request, history, previous) - (self.budget - room)
        is_full = previous is not None
        compacted = partial(planning.compacted, history, recaller, is_full=is_full, least_cached=least_cached)
        hinted = partial(planning.hinted, compacted, history, finder, previous.hints if previous else ())
        return self._fitted(request, history, hinted)

    def read(self, request: PromptRequest) -> tuple[History, Conversation]:
        """Return the call's messages as a prompt and a search need them. Membership is looked up anew each time."""
        user_id, thread_id, zone, scope, space = request.caller
        owner, spaces = self.backend.owners.audience(user_id, thread_id, space) if self.backend else (user_id, ())
        members = {}
        if self.backend and thread_id and isinstance(owner, Space):
            members = self.backend.log.members(thread_id, request.rows)
        history = self._history(request, self.engine, members)
        question = len(history) - 1 if history.question is None else history.question
        member = user_id if spaces or owner != user_id else None
        conversation = Conversation(
            history.passages, request.rows, question, owner, thread_id, zone, scope, request.new, spaces, member
        )
        return history, replace(conversation, is_withheld=request.is_withheld)

    def trim(self, request: PromptRequest) -> Prompt:
        """Return the newest of the history that fits the budget. It needs neither a database nor the encoder."""
        history = self._history(request, None, {})
        return self._fitted(request, history, partial(planning.trimmed, history))

    def _history(self, request: PromptRequest, engine: Engine | None, members: dict[int, str]) -> History:
        """Read the messages. If the newest does not fit and may be excerpted, its excerpt takes its place."""
        history = History(request.messages, self._reader, members)
        if self._overflow == "raise" or history.question is None:
            return history
        room = self._room(request, history)
        share = int(_EXCERPT_SHARE * room)
        if history.costs[history.question] > share and compact(history, room, 0, lambda: 0, jumps=False) is None:
            message, retriever = history.messages[history.question], engine.retriever if engine else None
            history.send_excerpt(history.question, excerpt(message, share, self.counter, retriever))
        return history

    def _room(self, request: PromptRequest, history: History) -> int:
        """Count the tokens that the system messages and the tools leave of the budget."""
        return self.budget - self.count_schemas(request.schemas) - history.cost(history.systems, {})

    def _least_cached(self, request: PromptRequest, history: History, previous: Plan | None) -> int:
        """Return the shortest prompt that the provider caches, in our tokens. Its last reply says how it counts."""
        if not request.least_cached or previous is None:
            return 0
        usage = getattr(history.messages[previous.given], "usage_metadata", None) or {}
        ratio = _USUAL_RATIO
        if usage.get("input_tokens"):
            ours = self.counter(previous.render(history, previous.given)) + self.count_schemas(request.schemas)
            ratio = min(max(ours / usage["input_tokens"], _LEAST_RATIO), _MOST_RATIO)
        return int(_CACHE_MARGIN * ratio * request.least_cached)

    def _fitted(self, request: PromptRequest, history: History, plan_in: Callable[[int], Plan | None]) -> Prompt:
        """Plan a prompt in less room until it fits. A user's counter may count the whole for more than its parts."""
        room, margin = self._room(request, history), 0
        while margin <= 2 * self.budget:
            plan = plan_in(room - margin)
            if plan is None:
                return self._over_budget(request, history, room - margin)
            prompt = self._render(request, history, plan)
            if prompt.tokens <= self.budget:
                return prompt
            margin += max(prompt.tokens - self.budget, margin)
        raise BudgetError(f"No prompt fits a token_budget of {self.budget} by this token_counter.")

    def _render(self, request: PromptRequest, history: History, plan: Plan) -> Prompt:
        """Return the plan's messages, with the report and the record that go on their reply."""
        messages, recalled = plan.render(history, len(history)), plan.recalled
        digest = digest_of(request.schemas, messages)
        record = PromptRecord(given=len(history), digest=digest, window=plan.window.to_record())
        if recalled.is_new and recalled.addition.text:
            record.added = recalled.addition.to_record()
        record.hints = [hint.record for hint in plan.new_hints]
        recalled = replace(recalled, relevant=[*_fixes_in_turn(plan, history), *recalled.relevant])
        tokens = self.counter(messages)
        report = {**recalled.report(), "tokens_saved": max(history.given_tokens - tokens, 0)}
        tokens += self.count_schemas(request.schemas)
        return Prompt(messages, tokens, report, record, history.whole(plan.window), recalled, plan)

    def _over_budget(self, request: PromptRequest, history: History, room: int) -> Prompt:
        """Send the prompt if attachments alone are in the way, since they are only estimated. Otherwise raise."""
        turn = history.spoken_between(history.question or 0, len(history))
        opening, _ = history.steps(turn)
        attached = sum(
            history.costs[index] - self.counter([_without_attachments(history.messages[index])]) for index in opening
        )
        window = compact(history, room + attached, 0, lambda: 0, jumps=False) if attached else None
        if window is None:
            may_help = self._overflow == "raise" and room > 0
            raise BudgetError(
                f"token_budget is {self.budget}, but the system messages and tools take {self.budget - room} tokens "
                "and the newest message, with its last tool call, does not fit in the rest. Raise token_budget, or "
                "shorten them." + (' With overflow="excerpt", a long message is sent in part.' if may_help else "")
            )
        warnings.warn(
            f"The newest message's attachments take about {attached:,} tokens, so this prompt is over the "
            f"token_budget of {self.budget:,}, and recalls nothing. Raise token_budget.",
            BudgetWarning,
            stacklevel=1,
        )
        return self._render(request, history, Plan(window))


def _fixes_in_turn(plan: Plan, history: History) -> list[Quote]:
    """Return a quote of each message that the hints of the current turn show, and that was not recalled otherwise."""
    quotes: dict[int, Quote] = {}
    for hint in reversed(plan.hints):
        if hint.record.at >= min(history.question or 0, plan.given):
            quotes |= {quote.key: quote for quote in hint.quotes}
    named = {quote.key for quote in plan.recalled.relevant}
    return [quote for key, quote in quotes.items() if key not in named]


def _without_attachments(message: BaseMessage) -> BaseMessage:
    """Return the message with its text alone."""
    if isinstance(message.content, str):
        return message
    return message.model_copy(update={"content": [block for block in message.content if not is_attachment(block)]})
