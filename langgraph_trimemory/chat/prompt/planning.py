"""Sharing a prompt's room between the window, recall and extracts: by growing, by compacting, or by trimming.

`room` is always the tokens that the budget leaves beside the system messages and the tools.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median

from langgraph_trimemory.chat.prompt.additions import Addition
from langgraph_trimemory.chat.prompt.compaction import compact
from langgraph_trimemory.chat.prompt.counting import count_text, count_tokens
from langgraph_trimemory.chat.prompt.fixes import FixFinder
from langgraph_trimemory.chat.prompt.hints import Hint, tokens_of_hints
from langgraph_trimemory.chat.prompt.history import History, Window
from langgraph_trimemory.chat.prompt.keeping import Keeper
from langgraph_trimemory.chat.prompt.recalling import REPORT, Recalled, Recaller
from langgraph_trimemory.chat.prompt.replay import Plan, last_quoted
from langgraph_trimemory.memory.derived.profile.blacklist import Blacklist

_SMALL = 4096  # tokens of room; with less, recall needs most of it on every turn
_MOST_RECALL = 3072  # tokens; beyond this, more recall gains little
_WHOLE_HISTORY = 2 / 3  # of the room; a longer history gives way to what other threads may hold
# As shares of the room: what a compaction leaves to the window, and what a turn's recall may take.
_SMALL_WINDOW, _DEEP_WINDOW, _WORK_WINDOW = 0.15, 0.15, 0.2
_FIRST_RECALL, _NEXT_RECALL, _WORK_RECALL = 0.22, 0.11, 0.12
# The extracts' share at a deep compaction, and their tokens: what they may take of a small room, and of any.
_DEEP_EXTRACTS, _SMALL_EXTRACTS, _MOST_EXTRACTS = 0.2, 1200, 3072
_SMALL_EXTRACTS_SHARE = 0.6
_TURN_EXTRACTS = 1600  # tokens that they may take at the start of a turn, when no steps are waiting for the room
_RESERVED_SHARE, _RESERVED = 0.2, 400  # the share and the most tokens that even the newest result must leave to them
_STEPS_KEPT, _STEP_MARGIN = 0.7, 1.05  # the share of a loop's next steps that they leave room for, each a little larger
_KEPT_HINTS = 1  # of earlier steps, through a compaction

_CACHEABLE = 0.75  # of the room; a prompt that must be longer to be cached cannot grow for long enough to gain by it
_WIDENINGS, _LEAST_WIDENING = 6, 0.07  # the most tries, and the share that each adds: turns and steps come whole


def cannot_grow(history: History, recaller: Recaller, room: int) -> bool:
    """Return whether a small prompt's last quotes alone leave too little for a new question, and need not be read."""
    if room >= _SMALL or history.question != len(history) - 1 or history.counter is not count_tokens:
        return False
    return last_quoted(history) / 4 > 2 * _SMALL_WINDOW * room and recaller.log_has_more


def grown(previous: Plan, history: History, recaller: Recaller, finder: FixFinder, room: int) -> Plan | None:
    """Return the previous prompt with the new messages and what they recall, or None if that is too long."""
    previous = replace(previous, hints=[*previous.hints, *finder.wanted(previous.window, previous.hints)])
    left = room - _tokens_of(previous, history)
    if left < 0:
        return None
    if history.question is None or history.question < previous.given:  # the next step of a turn
        return previous
    wanted = (1 - _SMALL_WINDOW) * room if room < _SMALL else min(_NEXT_RECALL * room, _MOST_RECALL)
    if left < 0.9 * wanted and recaller.has_more_than(previous.window):
        return None
    allowance = left if room < _SMALL else min(wanted, left)
    reach = max(allowance, min(_FIRST_RECALL * room, _MOST_RECALL))
    earlier = list(previous.additions.values())
    return previous.with_recalled(history.question, recaller.recall(previous.window, earlier, allowance, reach))


def compacted(history: History, recaller: Recaller, room: int, *, is_full: bool, least_cached: int) -> Plan | None:
    """Plan a prompt afresh. If the previous one `is_full`, cut deeply, so that this one can grow for several turns.

    The provider caches nothing until `least_cached` tokens of the room are used, so a deep cut stops short of that.
    """
    if not is_full or (room < _SMALL and not history.is_in_loop):
        return _shallow(history, recaller, room)
    floor = least_cached if least_cached <= _CACHEABLE * room else 0
    allowance = int((_WORK_WINDOW if history.is_in_loop else _DEEP_WINDOW) * room)
    plan = _deep(history, recaller, room, allowance)
    for _ in range(_WIDENINGS):
        shortfall = floor - _tokens_of(plan, history) if plan and floor > 0 else 0
        if shortfall <= 0:
            break
        allowance += max(shortfall, int(_LEAST_WIDENING * room))
        plan = _deep(history, recaller, room, allowance)
    return plan


def hinted(
    plan_in: Callable[[int], Plan | None], history: History, finder: FixFinder, earlier: Sequence[Hint], room: int
) -> Plan | None:
    """Plan a prompt afresh, with room for its hints. The current turn keeps the `earlier` ones of results that stay.

    Which hints are needed depends on the window, and a smaller window may need more. The request comes before any.
    """
    current = [hint for hint in earlier if hint.record.at > (history.question or 0)]
    reserved = tokens_of_hints(finder.wanted(Window()), history)
    while (plan := plan_in(room - reserved)) is not None:
        sent = set(history.sent(plan.window, len(history)))
        new = [hint for hint in finder.wanted(plan.window) if hint.record.at in sent]
        told = {hint.record.error for hint in new}
        kept = [hint for hint in current if hint.record.at in sent and hint.record.error not in told]
        plan = replace(plan, hints=[*kept[-_KEPT_HINTS:], *new])
        needed = tokens_of_hints(plan.hints, history)
        if needed <= reserved or _tokens_of(plan, history) <= room:
            return plan
        reserved = needed
    return plan_in(room) if reserved else None


def trimmed(history: History, room: int) -> Plan | None:
    """Plan a prompt of the newest messages that fit, and what the work needs of the rest. Nothing is recalled."""
    if history.cost(history.spoken, {}) <= room:
        whole = Window(len(history), history.spoken)
        return Plan(Window() if _is_as_given(history, whole) else whole)
    allowance = _work_allowance(room) if history.is_working else room
    window = _window(history, room, allowance, lambda: 1, jumps=True)
    if window is None:
        return None
    if not history.is_working:
        return Plan(window)
    extracts = Keeper(history, window, Blacklist()).choose(room - history.window_cost(window))
    return Plan(window).with_recalled(history.question or 0, Recalled(Addition(extracts=extracts)))


def _shallow(history: History, recaller: Recaller, room: int) -> Plan | None:
    """Plan a prompt that may fill the room: the whole history if it fits, and what is recalled."""
    window: Window | None = Window(len(history), history.spoken)
    most = _WHOLE_HISTORY * room if recaller.log_has_more else room
    if history.cost(history.spoken, {}) + recaller.background_size(room) > most:
        allowance = max(int(_SMALL_WINDOW * room), room - _MOST_RECALL)
        if history.is_working:
            allowance = _work_allowance(room)
        elif history.is_in_loop:
            allowance = max(allowance, room // 2)
        window = _window(history, room, allowance, recaller.leaning, jumps=True)
    if window is None:
        return None
    return _filled(history, recaller, window, room, room if room < _SMALL else _MOST_RECALL, _MOST_EXTRACTS)


def _deep(history: History, recaller: Recaller, room: int, allowance: int) -> Plan | None:
    """Plan a prompt with a window of about `allowance` tokens, which leaves room for later turns and steps."""
    window = _window(history, room, allowance, recaller.leaning, jumps=False)
    if window is None:
        return None
    for_recall = min(int((_WORK_RECALL if history.is_in_loop else _FIRST_RECALL) * room), _MOST_RECALL)
    for_extracts = max(_DEEP_EXTRACTS * room, min(_SMALL_EXTRACTS, _SMALL_EXTRACTS_SHARE * room))
    if not history.is_in_loop:
        for_extracts = max(for_extracts, _TURN_EXTRACTS)
    elif room >= _SMALL:
        for_extracts = min(for_extracts, max(_spare_in_loop(history, window, room), _RESERVED))
    return _filled(history, recaller, window, room, for_recall, min(int(for_extracts), _MOST_EXTRACTS))


def _spare_in_loop(history: History, window: Window, room: int) -> float:
    """Return the tokens that can be taken while most of the steps that would fit before the next compaction still do.

    Where results are large, only two or three fit, and the loss of one costs much of the cache.
    """
    _, steps = history.steps(history.spoken_between(history.question or 0, len(history)))
    step = _STEP_MARGIN * median(history.cost(each, {}) for each in steps)
    free = room - history.window_cost(window)
    return free - step * math.ceil(_STEPS_KEPT * (free // max(step, 1)))


def _window(history: History, room: int, allowance: int, leaning: Callable[[], float], *, jumps: bool) -> Window | None:
    """Compact the history. While tools are in use, leave some room for extracts, unless the request itself needs it."""
    if history.is_working:
        reserved = min(int(_RESERVED_SHARE * room), _RESERVED)
        window = compact(history, room - reserved, allowance, leaning, jumps=jumps)
        if window:
            return window
    return compact(history, room, allowance, leaning, jumps=jumps)


def _filled(
    history: History, recaller: Recaller, window: Window, room: int, for_recall: int, for_extracts: int
) -> Plan:
    """Add what the question recalls and what the work needs to the window, each within its most tokens."""
    free = room - history.window_cost(window)
    for_recall = min(for_recall, free)
    recalled = Recalled()
    if history.is_working:
        # The extracts have the first claim, but are chosen again at the end, so that they repeat nothing recalled.
        keeper, least = Keeper(history, window, recaller.blacklist), min(for_recall, int(_WORK_RECALL * room))
        wanted = keeper.tokens_of(keeper.choose(min(for_extracts, free - least)))
        for_recall = max(for_recall - wanted, least)
        recalled = recaller.recall(window, [], for_recall, for_recall)
        left = room - _tokens_of(Plan(window, {0: recalled.addition}), history)
        extracts = keeper.choose(min(for_extracts, left), recalled.addition.text)
        recalled = replace(recalled, addition=replace(recalled.addition, extracts=extracts))
    elif history.question is not None:
        recalled = recaller.recall(window, [], for_recall, for_recall)
    if _is_as_given(history, window) and not recaller.backend and not recalled.addition.text:
        window = Window()
    return Plan(window).with_recalled(history.question or 0, recalled)


def _work_allowance(room: int) -> int:
    """Return the tokens for a window that need not leave room to grow, while tools are in use."""
    return max(int(_WORK_WINDOW * room), room - _MOST_EXTRACTS)


def _tokens_of(plan: Plan, history: History) -> int:
    """Count the tokens that the plan takes of the room."""
    texts = [addition.text for addition in plan.additions.values() if addition.text]
    added = math.ceil(sum(count_text(text, history.counter) + 1 for text in texts))
    return history.window_cost(plan.window) + added + tokens_of_hints(plan.hints, history)


def _is_as_given(history: History, window: Window) -> bool:
    """Return whether this is the whole history, and no reply in it is known to have answered another prompt."""
    is_whole = len(window.kept) == len(history.spoken) and not window.clipped
    return is_whole and not any(REPORT in message.response_metadata for message in history.messages)
