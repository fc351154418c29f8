"""The resonance path for chat: a linear recurrence along the chunks.

Run over the matches, it carries each one to its neighbours, because an answer seldom repeats its question. Run over
the chunks' vectors, it is a slow sum of what was said, which points at what keeps coming up.
"""

import numpy as np

from langgraph_trimemory.search.chunks import mean_signs
from langgraph_trimemory.search.features import Features
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.matching import ReadChunks, best_of, cosines
from langgraph_trimemory.search.vectors import Floats, Mask, standardise, unit, unpack_signs

_CARRY_ABOVE = 0.5  # the score from which a match is carried
_CARRY_DECAY = 0.6  # from one message to the next
_REACH = 16  # messages; the decay leaves nothing of a match that is further away
_THEME_SPAN = 1024  # the time constant of the resonance state, in chunks
_THEME_CHUNKS = 4 * _THEME_SPAN  # older ones would add under 2% to it
_THEME_SHORTLIST = 256


def neighbours(scores: Floats, index: ChunkIndex) -> Features:
    """Return what each chunk gains from the matches before and after its message, within its own conversation.

    A message matches as well as its best chunk, and the chunks of a long one share what it gains.
    """
    keys = index.columns.message
    is_start = np.append(True, keys[1:] != keys[:-1])
    messages = np.cumsum(is_start) - 1  # [n]: which of the m messages each chunk is part of
    follows = index.follows[is_start]  # [m]
    drive = np.zeros(len(follows), np.float32)
    np.maximum.at(drive, messages, scores - _CARRY_ABOVE)
    shares = np.sqrt(1 / np.bincount(messages), dtype=np.float32)
    onwards = shares * _carry(drive, follows)
    backwards = shares * _carry(drive[::-1], np.roll(follows, -1)[::-1])[::-1]
    return {"after_match": onwards[messages], "before_match": backwards[messages]}


def themes(index: ChunkIndex, read: ReadChunks, commonplace: Floats) -> Floats:
    """Return how well each chunk agrees with the resonance state. A topic that recurs adds up; the rest cancels.

    The decay is constant, so the last state of the recurrence is one weighted sum. The signs in the index give a
    rough state, and the chunks that agree with that one are read to make it exact.
    """
    width = commonplace.shape[1]
    saliency = index.columns.saliency * (index.originals == np.arange(len(index)))  # copies count once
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
    return standardise(((agreement - own) * saliency)[index.originals])


def _topics(vectors: Floats, commonplace: Floats) -> Floats:
    """Return the directions of the vectors, less what all talk has in common."""
    return unit(vectors - vectors @ commonplace.T @ commonplace)


def _carry(drive: Floats, follows: Mask) -> Floats:
    """Run `r[i] = decay * r[i-1] + drive[i-1]`, starting afresh where a message does not follow the one before.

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
