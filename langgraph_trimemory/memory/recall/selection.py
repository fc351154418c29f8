"""Which of the scored chunks are wanted, and in what order they are offered to the prompt."""

from typing import NamedTuple

import numpy as np

from langgraph_trimemory.search.features import Features, weigh
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.matching import best_of
from langgraph_trimemory.search.scoring import Scores
from langgraph_trimemory.search.vectors import Floats, Ints, Mask, hamming

_FLOOR = 1.0  # standard deviations
_LOWER_FLOOR = 3.0  # for each share of resonance: a broad question is answered by many weak matches
_OUTSTANDING, _GUESSES = 2.5, 2  # where nothing bears on a question, so few of such a score are still quoted
_ANSWERED = 3  # matches whose replies are above the floor too
_CANDIDATES, _COMPARED = 1000, 200  # chunks that are put in order, and that are compared with each other
_SHORT_QUESTION = 100  # bytes; a longer question often states something on its way
_OVERHEAD = 40  # bytes that any quote costs beside its text
_ECHO = 0.85  # the cosine of a near copy
_BROAD = 0.15  # the weight of resonance from which quotes are spread over time
_DAY = 86_400_000_000  # microseconds


class Selection(NamedTuple):
    """The chunks that may be quoted."""

    order: Ints  # their positions, best first
    wanted: Mask  # [n]: the chunks that are above the floor
    talk: Mask  # [n]: those of the conversation that the question asks about
    scores: Floats  # [n], as they are reported
    features: Features  # all that decided the order


def above_floor(scored: Scores, index: ChunkIndex, breadth: float, *, needs_past: bool) -> Mask:
    """Mark the chunks that bear on the question, and the replies to the best of them.

    If the past has a part in the question at all, what else stands out counts too: an answer may share no word with it.
    """
    wanted = scored.bears.copy()
    if needs_past or wanted.any():
        wanted |= scored.scores - scored.prior.clip(max=0) >= _FLOOR - _LOWER_FLOOR * breadth
    else:
        wanted[best_of(scored.scores, scored.open & (scored.scores >= _OUTSTANDING), _GUESSES)] = True
    # A question is often like an old request, and unlike its answer.
    replies = best_of(scored.scores, scored.bears, _ANSWERED) + 1
    replies = replies[replies < len(index)]
    wanted[replies] |= index.follows[replies]
    return wanted & scored.open


def in_order(scored: Scores, index: ChunkIndex, wanted: Mask, talk: Mask, breadth: float, width: int) -> Selection:
    """Order the wanted chunks by what each is worth in a prompt. Those of `talk` lead, whatever their subject."""
    columns, count = index.columns, len(index)
    content: Features = {"that_talk": talk, "short_question": columns.asks & (columns.size < _SHORT_QUESTION)}
    cost: Features = {"length": np.log(columns.size + np.float32(_OVERHEAD))}
    scores = scored.scores + weigh(content, count)
    worth = scores + weigh(cost, count)
    order = best_of(worth, wanted, _CANDIDATES)

    # The last features say what a chunk adds to those ahead of it, so each needs the order so far.
    echoes: Features = {"echo": _echoes(index, order, width)}
    worth += weigh(echoes, count)
    order = order[np.argsort(-worth[order], kind="stable")]
    crowding: Features = {}
    if breadth > _BROAD and not talk.any():
        crowding["same_day"] = breadth * _crowding(index, order)
        worth += weigh(crowding, count)
        order = order[np.argsort(-worth[order], kind="stable")]
    return Selection(order, wanted, talk, scores, scored.features | content | cost | echoes | crowding)


def _echoes(index: ChunkIndex, order: Ints, width: int) -> Floats:
    """Count the near copies ahead of each chunk: forty wordings of one line must not crowd out a different one."""
    leading = order[:_COMPARED]
    leading = leading[index.columns.known[leading] > 0]
    signs = index.columns.signs[:, leading]
    are_alike = hamming(signs, signs) < width * np.arccos(_ECHO) / np.pi
    echoes = np.zeros(len(index), np.float32)
    echoes[leading] = np.tril(are_alike, -1).sum(1)
    return echoes


def _crowding(index: ChunkIndex, order: Ints) -> Floats:
    """Count, in e-folds, the chunks of the same day ahead of each: a broad question needs a little from every day."""
    days = index.columns.time[order] // _DAY
    crowding = np.zeros(len(index), np.float32)
    by_day = np.argsort(days, kind="stable")
    first_of_day = np.searchsorted(days[by_day], days[by_day])
    crowding[order[by_day]] = np.log1p(np.arange(len(order)) - first_of_day)
    return crowding
