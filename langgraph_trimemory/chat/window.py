"""Which messages are sent as messages: the system's, a window of recent turns, and the current turn.

A turn runs from one user message to the next, so a window of whole turns never parts a tool call from its
results. The window's start moves in jumps of half its allowance. Between jumps each prompt begins with the one
before, which is what providers' prompt caches need.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise

from langchain_core.messages import BaseMessage, ToolMessage

from langgraph_trimemory.chat.counting import TokenCounter
from langgraph_trimemory.chat.reading import Reading
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.recall.passages import ASSISTANT, SYSTEM, USER

Kept = dict[int, BaseMessage]  # by index; a clipped message is a copy

_WINDOW_SHARE = 0.25  # of the room
_RECALL_TOKENS = 3072  # beyond this, more recall gains little, so the window takes the rest
_LAST_TURN_SHARE = 0.6  # "explain that" needs the turn before, even a long one
_CLIPPED_TURN_SHARE = 0.7
_LEAST_RESULT = 48  # tokens; rather than clip results shorter, the oldest calls go


class BudgetError(InvalidInputError):
    """What must be sent whole does not fit in `token_budget`."""


class MessageWindow:
    def __init__(
        self,
        messages: Sequence[BaseMessage],
        reading: Reading,
        budget: int,
        reserved: int,
        counter: TokenCounter,
    ) -> None:
        passages, self._costs = reading
        self._messages, self._passages, self._counter = messages, passages, counter
        self._systems = [index for index, passage in enumerate(passages) if passage.role == SYSTEM]
        costs = list(self._costs)
        self.total = sum(costs)
        self.room = budget - reserved - sum(costs[index] for index in self._systems)
        for index in self._systems:
            costs[index] = 0
        self._before = [0, *accumulate(costs)]  # the tokens ahead of each message, the system's aside
        self.question = self._turn_before(len(messages))
        self.start = self.question or 0
        self.talk, self.spoken = self._before[-1], len(messages) - len(self._systems)  # tokens, and messages
        turn = self._fit(self.start, len(messages), self.room, _CLIPPED_TURN_SHARE)
        if turn is None:
            raise BudgetError(
                f"token_budget is {budget}, but the system messages and tools take {budget - self.room} tokens and "
                f"the newest message, with its last tool call, does not fit in the rest. Raise token_budget, or "
                "shorten them."
            )
        self.turn = turn

    def everything(self) -> Kept:
        return {index: self._messages[index] for index in self._spoken(0, len(self._messages))}

    def recent(self) -> Kept:
        """The window and the current turn."""
        free = self.room - self.cost(self.turn)
        allowance = min(max(int(_WINDOW_SHARE * self.room), self.room - _RECALL_TOKENS), 2 * free // 3)
        jump = max(allowance // 2, 1)
        first = bisect_left(self._before, -((allowance - self._before[self.start]) // jump) * jump)
        first = next((i for i in range(first, self.start) if self._passages[i].role == USER), self.start)
        if first < self.start:
            return {index: self._messages[index] for index in self._spoken(first, self.start)} | self.turn
        last = self._turn_before(self.start)
        kept = None if last is None else self._fit(last, self.start, int(_LAST_TURN_SHARE * free), 0.5)
        return (kept or {}) | self.turn

    def is_whole(self, index: int, message: BaseMessage) -> bool:
        return message is self._messages[index]

    def cost(self, kept: Kept) -> int:
        return sum(
            self._costs[index] if self.is_whole(index, message) else self._counter([message])
            for index, message in kept.items()
        )

    def assemble(self, kept: Kept, block: BaseMessage | None) -> list[BaseMessage]:
        chosen = {index: self._messages[index] for index in self._systems} | kept
        at = min(self.turn, default=len(self._messages))
        before = [message for index, message in sorted(chosen.items()) if index < at]
        after = [message for index, message in sorted(chosen.items()) if index >= at]
        return [*before, block, *after] if block else before + after

    def _turn_before(self, end: int) -> int | None:
        return next((index for index in reversed(range(end)) if self._passages[index].role == USER), None)

    def _spoken(self, start: int, end: int) -> list[int]:
        return [index for index in range(start, end) if self._passages[index].role != SYSTEM]

    def _fit(self, start: int, end: int, room: int, share: float) -> Kept | None:
        """A turn within the room: whole, or else in a share of it, with results clipped and old calls left out."""
        indexes = self._spoken(start, end)
        if self._before[end] - self._before[start] <= room:
            return {index: self._messages[index] for index in indexes}
        starts = [at for at, index in enumerate(indexes) if self._passages[index].role == ASSISTANT]
        opening = indexes[: starts[0]] if starts else indexes
        steps = [indexes[first:last] for first, last in pairwise([*starts, len(indexes)])]
        for limit in (int(share * room), room):
            kept, least = opening, self._least(opening)
            for step in reversed(steps):
                if (least := least + self._least(step)) > limit:
                    break
                kept = kept + step
            if self._least(kept) <= limit and (len(kept) > len(opening) or not steps):
                clipped = self._clip_results(sorted(kept), limit)
                if self.cost(clipped) <= room:
                    return clipped
        return None

    def _is_result(self, index: int) -> bool:
        return isinstance(self._messages[index], ToolMessage)

    def _least(self, indexes: list[int]) -> int:
        costs = ((index, self._costs[index]) for index in indexes)
        return sum(min(cost, _LEAST_RESULT) if self._is_result(index) else cost for index, cost in costs)

    def _clip_results(self, indexes: list[int], room: int) -> Kept:
        """Short results stay whole, and long ones share equally what is left."""
        kept = {index: self._messages[index] for index in indexes}
        results = sorted(filter(self._is_result, indexes), key=lambda index: self._costs[index])
        room -= sum(self._costs[index] for index in indexes if not self._is_result(index))
        for done, index in enumerate(results):
            if self._costs[index] > (share := room // (len(results) - done)):
                kept[index] = _clip(kept[index], self._passages[index].text, share, self._counter)
            room -= self.cost({index: kept[index]})
        return kept


def _clip(message: BaseMessage, text: str, tokens: int, counter: TokenCounter) -> BaseMessage:
    """As much of the start and the end as fits. Images stay if they can, and what goes is said to have gone."""
    blocks = [] if isinstance(message.content, str) else [b for b in message.content if isinstance(b, dict)]
    attached = [block for block in blocks if block.get("type") not in (None, "text", "json")]

    def cut(length: int, others: list[dict[str, object]]) -> BaseMessage:
        lost = f" and {len(attached) - len(others)} attachments" if len(others) < len(attached) else ""
        tail = length // 4
        notice = f"[… clipped: {len(text) - length:,} characters{lost} left out …]"
        kept = f"{text[: length - tail]}\n{notice}\n{text[len(text) - tail :]}"
        return message.model_copy(update={"content": [{"type": "text", "text": kept}, *others] if others else kept})

    others = [block for block in attached if block.get("type") in ("image", "image_url")]
    if counter([cut(0, others)]) > tokens:
        others = []
    too_long = bisect_left(
        range(min(len(text), 16 * tokens) + 1), True, key=lambda n: counter([cut(n, others)]) > tokens
    )
    return cut(max(too_long - 1, 0), others)
