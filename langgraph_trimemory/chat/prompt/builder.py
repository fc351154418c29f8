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
from langgraph_trimemory.chat.prompt.compaction import BudgetError, compact
from langgraph_trimemory.chat.prompt.counting import TokenCounter, count_text, count_tokens
from langgraph_trimemory.chat.prompt.history import History, Window
from langgraph_trimemory.chat.prompt.reading import Reader
from langgraph_trimemory.chat.prompt.recalling import REPORT, Recalled, Recaller
from langgraph_trimemory.chat.prompt.record import PromptRecord, digest_of
from langgraph_trimemory.chat.prompt.replay import Layout, last_quoted, previous_layout
from langgraph_trimemory.chat.providers.attachments import is_attachment
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.recall.conversation import Conversation
from langgraph_trimemory.memory.retrievers import Engine

DEFAULT_BUDGET = 8192

_SMALL = 4096  # tokens of room; with less, recall needs most of it on every turn
_MOST_RECALL = 3072  # tokens; beyond this, more recall gains little
# What a compaction leaves to the window, and what a turn's recall may take, as shares of the room.
_SMALL_WINDOW, _DEEP_WINDOW, _DEEP_LOOP = 0.15, 0.15, 0.25
_FIRST_RECALL, _NEXT_RECALL, _LOOP_RECALL = 0.22, 0.11, 0.12
_WHOLE_HISTORY = 2 / 3  # of the room; a longer history gives way to what other threads may hold

_default_reader = Reader(count_tokens)


class BudgetWarning(UserWarning):
    """A model was sent more than `token_budget`."""


@dataclass(frozen=True)
class Request:
    """What one call asks for."""

    messages: Sequence[BaseMessage]
    rows: Sequence[int | None]  # of each message in the session log
    config: RunnableConfig = field(default_factory=RunnableConfig)
    caller: Caller = field(default_factory=Caller)
    schemas: str = ""  # its tools and output format
    new: Collection[int] | None = None  # in a turn, the indexes of the messages that it has just logged


@dataclass(frozen=True)
class Prompt:
    messages: list[BaseMessage]
    report: dict[str, Any]  # for `response_metadata`, as is the record
    record: PromptRecord
    shown: Sequence[int]  # the indexes of the caller's messages that it holds whole
    recalled: Recalled


class PromptBuilder:
    def __init__(self, budget: int, backend: Backend | None, engine: object, counter: TokenCounter | None) -> None:
        if not isinstance(budget, int) or isinstance(budget, bool) or budget < 1:
            raise InvalidInputError(f"token_budget must be a whole number above 0, not {budget!r}.")
        self.budget, self.backend = budget, backend
        self.engine = backend.engine_for(engine) if backend else Engine(engine)
        self.counter: TokenCounter = counter or count_tokens
        self._reader = Reader(counter) if counter else _default_reader

    def without_memory(self) -> "PromptBuilder":
        builder = copy.copy(self)
        builder.backend = None
        return builder

    def count_schemas(self, schemas: str) -> int:
        return math.ceil(count_text(schemas, self.counter)) if schemas else 0

    def build(self, request: Request) -> Prompt:
        """A prompt within the budget."""
        history = History(request.messages, self._reader.read(request.messages), self.counter)
        question = len(history) - 1 if history.question is None else history.question
        conversation = Conversation(history.passages, request.rows, question, *request.caller, request.new)
        recaller = Recaller(self.backend, self.engine, history, conversation, request.config)
        limit = self.budget - self.count_schemas(request.schemas)
        room = limit - history.cost(history.systems, {})

        previous = None
        if not _cannot_grow(history, recaller, room):
            previous = previous_layout(history, recaller, request.schemas)
        if previous and (grown := _grown(previous, history, recaller, room)):
            prompt = _assemble(request, history, *grown)
            if self.counter(prompt.messages) <= limit:
                return self._reported(prompt, history)

        return self._fitted(request, history, partial(_compacted, history, recaller, is_full=previous is not None))

    def trim(self, request: Request) -> Prompt:
        """Return the newest of the history that fits the budget. It needs neither a database nor the encoder."""
        history = History(request.messages, self._reader.read(request.messages), self.counter)
        return self._fitted(request, history, partial(_trimmed, history))

    def _fitted(
        self, request: Request, history: History, lay_out: Callable[[int], tuple[Layout, Recalled] | None]
    ) -> Prompt:
        """Lay a prompt out in less room until it fits. A user's counter may count the whole for more than its parts."""
        limit = self.budget - self.count_schemas(request.schemas)
        room, margin = limit - history.cost(history.systems, {}), 0
        while margin <= 2 * self.budget:
            laid_out = lay_out(room - margin)
            if laid_out is None:
                return self._over_budget(request, history, room - margin)
            prompt = _assemble(request, history, *laid_out)
            excess = self.counter(prompt.messages) - limit
            if excess <= 0:
                return self._reported(prompt, history)
            margin += max(excess, margin)
        raise BudgetError(f"No prompt fits a token_budget of {self.budget} by this token_counter.")

    def _reported(self, prompt: Prompt, history: History) -> Prompt:
        saved = max(sum(history.costs) - self.counter(prompt.messages), 0)
        return replace(prompt, report={**prompt.report, "tokens_saved": saved})

    def _over_budget(self, request: Request, history: History, room: int) -> Prompt:
        """Attachments are only estimated, and cannot be cut. If they alone are in the way, they are sent."""
        turn = history.spoken_between(history.question or 0, len(history))
        opening, _ = history.steps(turn)
        attached = sum(
            history.costs[index] - self.counter([_without_attachments(history.messages[index])]) for index in opening
        )
        window = compact(history, room + attached, 0, lambda: 0, jumps=False) if attached else None
        if window is None:
            raise BudgetError(
                f"token_budget is {self.budget}, but the system messages and tools take {self.budget - room} tokens "
                "and the newest message, with its last tool call, does not fit in the rest. Raise token_budget, or "
                "shorten them."
            )
        warnings.warn(
            f"The newest message's attachments take about {attached:,} tokens, so this prompt is over the "
            f"token_budget of {self.budget:,}, and recalls nothing. Raise token_budget.",
            BudgetWarning,
            stacklevel=1,
        )
        return self._reported(_assemble(request, history, Layout(window), Recalled()), history)


def _cannot_grow(history: History, recaller: Recaller, room: int) -> bool:
    """Whether a small prompt's last quotes alone leave too little for a new question. They then need not be read."""
    if room >= _SMALL or history.question != len(history) - 1 or history.counter is not count_tokens:
        return False
    return last_quoted(history) / 4 > 2 * _SMALL_WINDOW * room and recaller.log_has_more


def _grown(previous: Layout, history: History, recaller: Recaller, room: int) -> tuple[Layout, Recalled] | None:
    """The prompt before with the new messages, and what a new question recalls. None if that does not fit."""
    texts = previous.texts(recaller.conversation.zone)
    added = sum(count_text(text, history.counter) + 1 for text in texts.values() if text)
    left = room - history.window_cost(previous.window) - math.ceil(added)
    if left < 0:
        return None
    if history.question is None or history.question < previous.given:  # the next step of a turn
        return previous, previous.recalled(history.question)
    wanted = (1 - _SMALL_WINDOW) * room if room < _SMALL else min(_NEXT_RECALL * room, _MOST_RECALL)
    if left < 0.9 * wanted and recaller.has_more_than(previous.window):
        return None
    allowance = left if room < _SMALL else min(wanted, left)
    reach = max(allowance, min(_FIRST_RECALL * room, _MOST_RECALL))
    recalled = recaller.recall(previous.window, list(previous.additions.values()), allowance, reach)
    return previous.with_addition(history.question, recalled.addition), recalled


def _compacted(history: History, recaller: Recaller, room: int, *, is_full: bool) -> tuple[Layout, Recalled] | None:
    """A prompt built afresh. One that `is_full` is cut deeply, so that it can then grow for several turns."""
    talk = history.cost(history.spoken, {})
    in_loop = bool(history.steps(history.spoken_between(history.question or 0, len(history)))[1])
    is_deep = is_full and (room >= _SMALL or in_loop)
    window: Window | None = Window(len(history), history.spoken)
    if is_deep:
        window = compact(
            history, room, int((_DEEP_LOOP if in_loop else _DEEP_WINDOW) * room), recaller.leaning, jumps=False
        )
    elif talk + recaller.background_size(room) > (_WHOLE_HISTORY if recaller.log_has_more else 1) * room:
        allowance = max(int(_SMALL_WINDOW * room), room - _MOST_RECALL)
        window = compact(
            history, room, max(allowance, room // 2) if in_loop else allowance, recaller.leaning, jumps=True
        )
    if window is None:
        return None
    free = room - history.window_cost(window)
    if is_deep:
        free = min(free, int((_LOOP_RECALL if in_loop else _FIRST_RECALL) * room), _MOST_RECALL)
    elif room >= _SMALL:
        free = min(free, _MOST_RECALL)
    recalled = Recalled() if history.question is None else recaller.recall(window, [], free, free)
    if _is_as_given(history, window) and not recaller.backend and not recalled.addition:
        window = Window()
    return Layout(window).with_addition(history.question or 0, recalled.addition), recalled


def _trimmed(history: History, room: int) -> tuple[Layout, Recalled] | None:
    window: Window | None = Window(len(history), history.spoken)
    if history.cost(history.spoken, {}) > room:
        window = compact(history, room, room, lambda: 1, jumps=True)
    if window is None:
        return None
    return Layout(Window() if _is_as_given(history, window) else window), Recalled()


def _is_as_given(history: History, window: Window) -> bool:
    """Whether this is the whole history, and no reply in it is known to have answered another prompt."""
    is_whole = len(window.kept) == len(history.spoken) and not window.clipped
    return is_whole and not any(REPORT in message.response_metadata for message in history.messages)


def _assemble(request: Request, history: History, layout: Layout, recalled: Recalled) -> Prompt:
    messages = history.render(layout.window, len(history), layout.texts(request.caller.zone))
    record = PromptRecord(
        given=len(history), digest=digest_of(request.schemas, messages), window=layout.window.record()
    )
    if recalled.is_new and recalled.addition:
        record.added = recalled.addition.record()
    return Prompt(messages, recalled.report(), record, history.whole(layout.window), recalled)


def _without_attachments(message: BaseMessage) -> BaseMessage:
    if isinstance(message.content, str):
        return message
    return message.model_copy(update={"content": [block for block in message.content if not is_attachment(block)]})
