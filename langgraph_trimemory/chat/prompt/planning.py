"""Sharing a prompt's room between the window and what is recalled: by growing, by compacting, or by trimming.

`room` is always the tokens that the budget leaves beside the system messages and the tools.
"""

import math

from langgraph_trimemory.chat.prompt.compaction import compact
from langgraph_trimemory.chat.prompt.counting import count_text, count_tokens
from langgraph_trimemory.chat.prompt.history import History, Window
from langgraph_trimemory.chat.prompt.recalling import REPORT, Recalled, Recaller
from langgraph_trimemory.chat.prompt.replay import Plan, last_quoted

_SMALL = 4096  # tokens of room; with less, recall needs most of it on every turn
_MOST_RECALL = 3072  # tokens; beyond this, more recall gains little
# What a compaction leaves to the window, and what a turn's recall may take, as shares of the room.
_SMALL_WINDOW, _DEEP_WINDOW, _DEEP_LOOP = 0.15, 0.15, 0.25
_FIRST_RECALL, _NEXT_RECALL, _LOOP_RECALL = 0.22, 0.11, 0.12
_WHOLE_HISTORY = 2 / 3  # of the room; a longer history gives way to what other threads may hold


def cannot_grow(history: History, recaller: Recaller, room: int) -> bool:
    """Return whether a small prompt's last quotes alone leave too little for a new question, and need not be read."""
    if room >= _SMALL or history.question != len(history) - 1 or history.counter is not count_tokens:
        return False
    return last_quoted(history) / 4 > 2 * _SMALL_WINDOW * room and recaller.log_has_more


def grown(previous: Plan, history: History, recaller: Recaller, room: int) -> Plan | None:
    """Return the previous prompt with the new messages and what a new question recalls, or None if that is too long."""
    earlier = list(previous.additions.values())
    added = sum(count_text(addition.text, history.counter) + 1 for addition in earlier if addition.text)
    left = room - history.window_cost(previous.window) - math.ceil(added)
    if left < 0:
        return None
    if history.question is None or history.question < previous.given:  # the next step of a turn
        return previous
    wanted = (1 - _SMALL_WINDOW) * room if room < _SMALL else min(_NEXT_RECALL * room, _MOST_RECALL)
    if left < 0.9 * wanted and recaller.has_more_than(previous.window):
        return None
    allowance = left if room < _SMALL else min(wanted, left)
    reach = max(allowance, min(_FIRST_RECALL * room, _MOST_RECALL))
    return previous.with_recalled(history.question, recaller.recall(previous.window, earlier, allowance, reach))


def compacted(history: History, recaller: Recaller, room: int, *, is_full: bool) -> Plan | None:
    """Plan a prompt afresh. If the previous one `is_full`, cut deeply, so that this one can grow for several turns."""
    is_deep = is_full and (room >= _SMALL or history.is_in_loop)
    window = _deep_window(history, recaller, room) if is_deep else _shallow_window(history, recaller, room)
    if window is None:
        return None
    free = room - history.window_cost(window)
    if is_deep:
        share = _LOOP_RECALL if history.is_in_loop else _FIRST_RECALL
        free = min(free, int(share * room))
    free = min(free, _MOST_RECALL) if is_deep or room >= _SMALL else free
    recalled = Recalled() if history.question is None else recaller.recall(window, [], free, free)
    if _is_as_given(history, window) and not recaller.backend and not recalled.addition.text:
        window = Window()
    return Plan(window).with_recalled(history.question or 0, recalled)


def trimmed(history: History, room: int) -> Plan | None:
    """Plan a prompt of the newest messages that fit, with nothing recalled."""
    window: Window | None = Window(len(history), history.spoken)
    if history.cost(history.spoken, {}) > room:
        window = compact(history, room, room, lambda: 1, jumps=True)
    if window is None:
        return None
    return Plan(Window() if _is_as_given(history, window) else window)


def _deep_window(history: History, recaller: Recaller, room: int) -> Window | None:
    """Return a window that leaves most of the room to later turns and steps."""
    share = _DEEP_LOOP if history.is_in_loop else _DEEP_WINDOW
    return compact(history, room, int(share * room), recaller.leaning, jumps=False)


def _shallow_window(history: History, recaller: Recaller, room: int) -> Window | None:
    """Return the whole history if it fits, and otherwise a window that leaves room for this turn's recall alone."""
    most = _WHOLE_HISTORY * room if recaller.log_has_more else room
    if history.cost(history.spoken, {}) + recaller.background_size(room) <= most:
        return Window(len(history), history.spoken)
    allowance = max(int(_SMALL_WINDOW * room), room - _MOST_RECALL)
    if history.is_in_loop:
        allowance = max(allowance, room // 2)
    return compact(history, room, allowance, recaller.leaning, jumps=True)


def _is_as_given(history: History, window: Window) -> bool:
    """Return whether this is the whole history, and no reply in it is known to have answered another prompt."""
    is_whole = len(window.kept) == len(history.spoken) and not window.clipped
    return is_whole and not any(REPORT in message.response_metadata for message in history.messages)
