"""The resonance path for chat: a linear recurrence along the chunks.

Run over the matches, it carries each one to its neighbours, because an answer seldom repeats its question. Run over
the chunks' vectors, it is a slow sum of what was said, which points at what keeps coming up.
"""

import numpy as np

from langgraph_trimemory.search.chunks import mean_signs
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.matching import ReadChunks, best_of, cosines
from langgraph_trimemory.search.vectors import Floats, Ints, Mask, unit, unpack_signs

_CARRY_ON, _CARRY_BACK, _CARRY_DECAY, _CARRY_ABOVE = 0.35, 0.25, 0.6, 0.5
_REACH = 16  # chunks; the decay leaves nothing of a match that is further away
_THEME_SPAN = 1024  # the time constant of the resonance state, in chunks
_THEME_CHUNKS = 4 * _THEME_SPAN  # older ones would add under 2% to it
_THEME_SHORTLIST = 256
_SPREAD = 6.0


def carry(scores: Floats, follows: Mask) -> Floats:
    """What each place gains from the matches around it, within its own conversation."""
    drive = np.maximum(scores - _CARRY_ABOVE, 0)
    onwards = _from_earlier(drive, follows)
    backwards = _from_earlier(drive[::-1], np.roll(follows, -1)[::-1])[::-1]
    return np.asarray(_CARRY_ON * onwards + _CARRY_BACK * backwards, np.float32)


def carry_by_message(scores: Floats, index: ChunkIndex) -> Floats:
    """The same from message to message, each by its best chunk. The chunks of a long one share what it gains."""
    keys = index.columns.message
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    counts = np.diff(np.append(starts, len(keys)))
    gains = carry(np.maximum.reduceat(scores, starts), index.follows[starts])
    return np.asarray(np.repeat(gains / np.sqrt(counts), counts), np.float32)


def spread(days: Ints) -> Floats:
    """For chunks in the order of their scores, what each loses for those of its day that are ahead of it.

    A question about the course of things needs a little from every conversation, not the most from the nearest.
    """
    ahead = np.tril(days[:, None] == days[None], -1).sum(1)
    return np.asarray(_SPREAD * np.log1p(ahead), np.float32)


def themes(index: ChunkIndex, read: ReadChunks, saliency: Floats, commonplace: Floats) -> Floats:
    """How well each chunk agrees with the resonance state. A topic that recurs adds up; the rest cancels.

    The decay is constant, so the last state of the recurrence is one weighted sum. The signs in the index give a
    rough state, and the chunks that agree with that one are read to make it exact.
    """
    width = commonplace.shape[1]
    drives = saliency * np.exp(-np.arange(len(index), dtype=np.float32)[::-1] / _THEME_SPAN)
    drives[:-_THEME_CHUNKS] = 0
    recent = unpack_signs(index.columns.signs[:, -_THEME_CHUNKS:], width)
    state = drives[-_THEME_CHUNKS:] @ _topics(recent, commonplace)
    agreement = cosines(index, state)

    shortlist = best_of(agreement * saliency, saliency > 0, _THEME_SHORTLIST)
    rough = _topics(unpack_signs(index.columns.signs[:, shortlist], width), commonplace)
    exact = _topics(mean_signs(read(shortlist), width), commonplace)
    state += drives[shortlist] @ (exact - rough)
    agreement[shortlist] = exact @ unit(state)
    own = drives / max(float(np.linalg.norm(state)), 1e-6)  # a chunk is no theme for agreeing with itself
    return np.asarray((agreement - own) * saliency, np.float32)


def _topics(vectors: Floats, commonplace: Floats) -> Floats:
    return unit(vectors - vectors @ commonplace.T @ commonplace)


def _from_earlier(drive: Floats, follows: Mask) -> Floats:
    """`r[i] = decay * r[i-1] + drive[i-1]`, starting afresh where a chunk does not follow the one before.

    Each round doubles the distance that is covered.
    """
    state = np.roll(drive, 1) * follows
    decay = np.float32(_CARRY_DECAY) * follows
    distance = 1
    while distance < _REACH:
        state[distance:] += decay[distance:] * state[:-distance]
        decay[distance:] *= decay[:-distance]
        distance *= 2
    return np.asarray(state, np.float32)
