"""The gate's verdict on the latest messages: how far to trust each path, and which messages search.

ret   the newest message searches the archive with its own tokens
kv    the messages before it search in its place: "are you sure?" names nothing itself
trn   the resonance state, a slow sum of what was said, points at what keeps coming up
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from langgraph_trimemory.search.chunks import Chunk, token_signs
from langgraph_trimemory.search.gate import ARCHIVE, WINDOW, weigh_paths
from langgraph_trimemory.search.note_head import chance_of
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.vectors import Floats, Mask

NEGLIGIBLE = 0.08  # a path or a message with less of the weight is not searched with

_UNREAD = np.log([0.3, 0.01, 0.69], dtype=np.float32)  # the gate's logits for text that the encoder cannot read
_REPLY_SHARE = 0.3  # a follow-up is more about what the user asked than about what was answered


class Route(NamedTuple):
    """The weights of the paths, and of the messages that search."""

    gate: Floats  # [3], in the order of PATHS, for the newest message
    token_gates: list[Floats]  # [t, 3] for each message
    searchers: dict[int, float]  # the weight with which each message searches the archive


def route(retriever: Retriever, messages: Sequence[Sequence[Chunk]], from_user: Sequence[bool]) -> Route:
    """Weigh the paths for the latest `messages`, which come newest first."""
    # With nothing before the message, the window has no tokens to search with.
    has_window = len(messages) > 1 or not (retriever.use_resonance or retriever.use_archive)
    available = np.array([has_window, retriever.use_resonance, retriever.use_archive])
    token_gates = [retriever.gate(token_signs(chunks, retriever.encoder.width), available) for chunks in messages]
    gates = [_mean_gate(chunks, tokens, available) for chunks, tokens in zip(messages, token_gates, strict=True)]
    if has_window and retriever.use_archive:
        # The gate reads token by token. The head for notes reads a message whole, and knows a bare nudge better.
        nudge = chance_of(retriever.gate.notes, messages[0], "chat")
        gates[0] = (1 - nudge) * gates[0] + nudge * np.eye(len(available), dtype=np.float32)[WINDOW]
    return Route(gates[0], token_gates, _searchers(gates, from_user) if retriever.use_archive else {})


def _mean_gate(chunks: Sequence[Chunk], token_gates: Floats, available: Mask) -> Floats:
    """Return the gate of a whole message: the mean of its tokens' gates, as far as the encoder could read it."""
    unread = weigh_paths(_UNREAD, available)
    if not len(token_gates):
        return unread
    known = sum(chunk.known for chunk in chunks) / len(chunks)
    return np.asarray(known * token_gates.mean(0) + (1 - known) * unread, np.float32)


def _searchers(gates: list[Floats], from_user: Sequence[bool]) -> dict[int, float]:
    """Share out the window's weight. It passes back through the user's messages until one of them names something."""
    claims, passed = [], 1.0
    for gate, is_users in zip(gates[1:], from_user[1:], strict=True):
        if is_users:
            claims.append(passed * float(gate[ARCHIVE]))
            passed *= float(gate[WINDOW])
        else:
            claims.append(passed * float(gate[ARCHIVE]) * _REPLY_SHARE)
    window = float(gates[0][WINDOW]) / (sum(claims) or 1)
    weights = [float(gates[0][ARCHIVE]), *(window * claim for claim in claims)]
    return {number: weight for number, weight in enumerate(weights) if weight > NEGLIGIBLE}
