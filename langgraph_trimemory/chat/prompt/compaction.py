"""Choosing a new window, when a prompt cannot simply grow from the one before.

The current turn comes first: its request and its newest step whole, then as many older steps as there is room for.
Then come earlier turns, newest first. A turn that is too long gives up its oldest results first, then its oldest
steps, and its request last. A tool call and its results stay or go together.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from langchain_core.messages import AIMessage

from langgraph_trimemory.chat.prompt.history import History, Window
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.log.passages import TOOL

_NOTICE = 50  # tokens of the line that says which steps are left out
_OLD_REPLY = 400  # characters that are left of a long reply in an old step
_MARKS_SHARE = 0.25  # of a turn's room, for old steps whose results are left out
# Of what the current turn leaves, for a last turn that is long. "Explain that" needs it, and a new subject hardly does.
_LAST_TURN_SHARES = (0.07, 0.6)
_LAST_WORK_TURN_SHARE = 0.35  # while tools are in use, when extracts make better use of the rest
_CUT_SHARE = 0.5  # of its room, for a step that does not fit whole in any case
_TASK_TURNS = 3  # long turns whose requests are kept, since they may hold the rules for the task


class BudgetError(InvalidInputError):
    """What must be sent whole does not fit in `token_budget`."""


@dataclass
class _Part:
    """Some messages, as they would be sent."""

    kept: list[int] = field(default_factory=list)
    clipped: dict[int, int] = field(default_factory=dict)
    cost: int = 0

    def __add__(self, other: "_Part") -> "_Part":
        return _Part(self.kept + other.kept, self.clipped | other.clipped, self.cost + other.cost)


def compact(history: History, room: int, allowance: int, leaning: Callable[[], float], *, jumps: bool) -> Window | None:
    """Return a window of about `allowance` tokens and at most `room`, or None if not even the request fits.

    With `jumps` its start moves by half of the allowance at a time, so that providers' caches still help a caller
    whose prompts are all built afresh. `leaning` says how far the request leans on the turn before it, from 0 to 1.
    """
    start = history.question or 0
    current = _fit_turn(history, history.spoken_between(start, len(history)), room, allowance, is_current=True)
    if current is None:
        return None
    free = room - current.cost
    if current.clipped or len(current.kept) < len(history.spoken_between(start, len(history))):
        allowance = min(allowance // 2, free)  # a long turn has had its share, and the next step needs room
        earlier = _long_turns(history, start, allowance)
    else:
        allowance = min(allowance, 2 * free // 3)
        earlier = _whole_turns(history, start, allowance, jumps)
        if not earlier.kept and history.turn_start_before(start) is not None:
            least, most = _LAST_TURN_SHARES
            share = most if _follows_long_turn(history, start) else least + (most - least) * leaning()
            if history.is_working:
                share = min(share, _LAST_WORK_TURN_SHARE)
            earlier = _long_turns(history, start, int(share * free))
        elif earlier.kept and _follows_long_turn(history, earlier.kept[0]):
            earlier += _long_turns(history, earlier.kept[0], allowance - earlier.cost)
    whole = earlier + current
    return Window(len(history), sorted(whole.kept), whole.clipped)


def _whole_turns(history: History, end: int, allowance: int, jumps: bool) -> _Part:
    """Return the newest turns before `end` that fit whole in the allowance."""
    spoken = history.spoken_between(0, end)
    before = [0]  # the tokens ahead of each of those messages
    for index in spoken:
        before.append(before[-1] + history.costs[index])
    least = before[-1] - allowance
    if jumps:
        jump = max(allowance // 2, 1)
        least = -(-least // jump) * jump
    first = [*spoken, end][min(bisect_left(before, least), len(spoken))]
    if least > 0:
        first = history.turn_starts[bisect_left(history.turn_starts, first)] if history.turn_starts else end
    return _whole(history, history.spoken_between(first, end))


def _follows_long_turn(history: History, start: int) -> bool:
    """Return whether the turn before this one used tools, and so may be a task that is still going on."""
    before = history.turn_start_before(start)
    return before is not None and any(passage.role == TOOL for passage in history.passages[before:start])


def _long_turns(history: History, end: int, room: int) -> _Part:
    """Return the last turn before `end` shortened, and those before it for as long as they used tools."""
    starts = history.turn_starts[: bisect_left(history.turn_starts, end)][-_TASK_TURNS:]
    turns = _Part()
    for start, stop in reversed(list(pairwise([*starts, end]))):
        if turns.kept and not _follows_long_turn(history, stop):
            break
        left = room - turns.cost
        turn = _fit_turn(history, history.spoken_between(start, stop), left, left // 2, is_current=False)
        if turn is None:
            break
        turns += turn
    return turns


def _fit_turn(history: History, turn: list[int], room: int, allowance: int, *, is_current: bool) -> _Part | None:
    """Fit the turn's request and newest step in `room`, and its older steps as far as `allowance` goes."""
    whole = _whole(history, turn)
    opening, steps = history.steps(turn)
    if whole.cost <= (room if len(steps) < 2 or not is_current else min(allowance, room)):
        return whole
    if len(steps) > 1:
        room -= _NOTICE + max(history.moved_cost(step[:1]) for step in steps)
    request: _Part | None = _whole(history, opening)
    if not is_current:
        request = _fit(history, opening, 2 * room // 3 if steps else room)
    if request is None or request.cost > room:
        return None
    if not steps:
        return request
    left = room - request.cost
    newest = _whole(history, steps[-1])
    if newest.cost > left:
        cut = _fit(history, steps[-1], int(_CUT_SHARE * left)) or _fit(history, steps[-1], left)
        if cut is None:
            return None
        newest = cut
    left = min(left - newest.cost, max(allowance - newest.cost, int(_MARKS_SHARE * allowance)))
    return request + _older_steps(history, steps[:-1], left, int(_MARKS_SHARE * allowance)) + newest


def _older_steps(history: History, steps: list[list[int]], room: int, for_marks: int) -> _Part:
    """Take steps, newest first: whole while they fit, then with marks in place of their results."""
    part, waiting = _Part(), list(steps)
    while waiting:
        whole = _whole(history, waiting[-1])
        if part.cost + whole.cost > room - for_marks * (len(waiting) > 1):
            break
        part += whole
        waiting.pop()
    room = min(room, part.cost + for_marks)
    for step in reversed(waiting):
        marked = _marked(history, step)
        if part.cost + marked.cost > room:
            break
        part += marked
    return part


def _marked(history: History, step: list[int]) -> _Part:
    """Return the step at its shortest. A result that is shorter than its mark stays."""
    clipped = {}
    for index in step:
        length = _OLD_REPLY if isinstance(history.messages[index], AIMessage) else 0
        if history.cost([index], {index: length}) < history.costs[index]:
            clipped[index] = length
    return _Part(step, clipped, history.cost(step, clipped))


def _fit(history: History, indexes: Sequence[int], room: int) -> _Part | None:
    """Fit all of these messages in the room. Short ones stay whole, and long ones share equally what is left."""
    part = _Part()
    for done, index in enumerate(sorted(indexes, key=history.costs.__getitem__)):
        share, clipped = (room - part.cost) // (len(indexes) - done), {}
        if history.costs[index] > share:
            clipped = {index: _longest_within(history, index, share)}
        part += _Part([index], clipped, history.cost([index], clipped))
    return part if part.cost <= room else None


def _longest_within(history: History, index: int, tokens: int) -> int:
    """Return the most characters that can be left of the message within so many tokens."""
    lengths = range(16 * max(tokens, 0) + 1)
    too_long = bisect_left(lengths, True, lo=1, key=lambda length: history.cost([index], {index: length}) > tokens)
    return too_long - 1


def _whole(history: History, indexes: Sequence[int]) -> _Part:
    """Return these messages uncut."""
    return _Part(list(indexes), {}, history.cost(indexes, {}))
