"""The engine's read-out for chat: a score for each past chunk, mixed from where the three paths point.

    ret   the newest message searches the archive with its own tokens
    kv    the messages before it search in its place: "are you sure?" names nothing itself
    trn   the resonance state, a slow sum of what was said, points at what keeps coming up

The gate weighs the paths for each token of the newest message. The recurrence also runs both ways along
the chunks, carrying a match to its neighbours, because an answer seldom repeats its question.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from langgraph_trimemory.engine.chunks import Chunk, Past, mean_signs, token_signs
from langgraph_trimemory.engine.encoder import Encoder, load_encoder
from langgraph_trimemory.engine.gate_files import load_gate
from langgraph_trimemory.engine.layers.archive import cosine
from langgraph_trimemory.engine.layers.gate import PATHS, Gate, weigh_paths
from langgraph_trimemory.engine.layers.resonance import scan
from langgraph_trimemory.engine.search import Query, search, standardise

_KV, _TRN, _RET = map(PATHS.index, ("kv", "trn", "ret"))
_UNREAD = torch.tensor([0.3, 0.01, 0.69]).log()  # the gate's logits for text that the encoder cannot read
_NEGLIGIBLE = 0.08  # a search with less of the weight is not run
_REPLY_SHARE = 0.5  # a follow-up is more about what the user asked than about what was answered
_CARRY_ON, _CARRY_BACK, _CARRY_DECAY, _CARRY_ABOVE = 0.35, 0.25, 0.6, 0.5
_THEME_SPAN = 1024  # the time constant of the resonance state, in chunks
_SALIENT_LENGTH = 6  # tokens; anything shorter says less


class Turn(NamedTuple):
    queries: list[Query]  # the latest messages, newest first
    copies: Tensor  # [n]: for each chunk, the index of the newest chunk with the same text
    shown: Tensor  # [n] bool: already in the prompt


class Route(NamedTuple):
    scores: Tensor  # [n], in standard deviations
    similarity: Tensor  # [n], 0 to 1: unlike a score, it is low for every chunk when nothing matches
    gate: Tensor  # [3], in the order of PATHS
    token_gates: Tensor  # [t, 3], for the newest message


@dataclass(frozen=True, eq=False)
class Router:
    """Holds no state of any conversation. The encoder runs on its device, the search on the CPU."""

    encoder: Encoder
    gate: Gate
    commonplace: Tensor  # [k, d], orthonormal: the directions that all chat shares, whatever its topic
    capacity: int

    def no_past(self) -> Past:
        return Past.empty(self.encoder.width, self.encoder.vocabulary)

    def extend(self, past: Past, chunks: Sequence[Chunk], follows: Sequence[bool]) -> Past:
        """Archive more chunks. The salient ones are those that the gate reads as naming something."""
        means = mean_signs(chunks, self.encoder.width)
        naming = self.gate(means, torch.ones(len(PATHS), dtype=torch.bool))[:, _RET]
        length = torch.tensor([chunk.length for chunk in chunks])
        saliency = naming * (length / _SALIENT_LENGTH).clamp(max=1)
        return past.extended(chunks, means, saliency, torch.tensor(follows, dtype=torch.bool))

    def __call__(self, turn: Turn, past: Past, *, enable_trn: bool, enable_retrieval: bool) -> Route:
        signs = [token_signs(query.chunks, self.encoder.width) for query in turn.queries]
        # With nothing before the message, the window has no tokens to search with.
        has_window = len(signs) > 1 or not (enable_trn or enable_retrieval)
        available = torch.tensor([has_window, enable_trn, enable_retrieval])
        token_gates = [self.gate(tokens, available) for tokens in signs]
        gates = [_mean_gate(*pair, available) for pair in zip(turn.queries, token_gates, strict=True)]
        scores, similarity = torch.zeros(len(past)), torch.zeros(len(past))
        if not len(past):
            return Route(scores, similarity, gates[0], token_gates[0])

        vectors = past.vectors()
        newest = turn.copies == torch.arange(len(past))
        if enable_retrieval:
            prior = torch.zeros(len(past))
            for index, weight in _searchers(turn.queries, gates):
                query = turn.queries[index]
                found = search(query, signs[index], token_gates[index][:, _RET], past, vectors, newest & ~turn.shown)
                scores += weight * found.scores[turn.copies].masked_fill(turn.shown, 0)
                similarity += weight * found.similarity[turn.copies]
                prior += weight * query.prior
            if enable_trn:
                scores += _carry(scores, past.follows)
            scores += prior
        if gates[0][_TRN] > _NEGLIGIBLE:
            themes = self._themes(vectors, past.saliency * newest)
            scores += gates[0][_TRN] * standardise(themes)
            similarity += gates[0][_TRN] * themes.clamp(min=0)
        return Route(scores, similarity, gates[0], token_gates[0])

    def _themes(self, vectors: Tensor, saliency: Tensor) -> Tensor:
        """How well each chunk agrees with the resonance state. A topic that recurs adds up; the rest cancels.

        The decay is constant, so the last state of the recurrence is one weighted sum.
        """
        topics = F.normalize(vectors - vectors @ self.commonplace.T @ self.commonplace, dim=-1)
        age = torch.arange(len(vectors)).flip(0)
        drives = saliency * torch.exp(-age / _THEME_SPAN)
        state = drives @ topics
        own = drives / state.norm().clamp(min=1e-6)  # a chunk is no theme for agreeing with itself
        agreement: Tensor = cosine(state[None], topics)[0] - own
        return agreement * saliency


def load_router(
    encoder: str | os.PathLike[str] | None,
    gate: str | os.PathLike[str] | None,
    device: str | torch.device,
    capacity: int,
) -> Router:
    loaded = load_encoder(encoder, device)
    return Router(loaded, *load_gate(loaded, gate), capacity)


def _mean_gate(query: Query, token_gates: Tensor, available: Tensor) -> Tensor:
    unread = weigh_paths(_UNREAD, available)
    if not len(token_gates):
        return unread
    known = sum(chunk.known for chunk in query.chunks) / len(query.chunks)
    return known * token_gates.mean(0) + (1 - known) * unread


def _searchers(queries: list[Query], gates: list[Tensor]) -> list[tuple[int, float]]:
    """Which messages search, and with what weight.

    The window's weight passes back through the user's messages until one of them names something.
    """
    claims, passed = [], 1.0
    for query, gate in zip(queries[1:], gates[1:], strict=True):
        claims.append(passed * float(gate[_RET]) * (1 if query.from_user else _REPLY_SHARE))
        passed *= float(gate[_KV]) if query.from_user else 1
    window = float(gates[0][_KV]) / (sum(claims) or 1)
    weights = [float(gates[0][_RET]), *(window * claim for claim in claims)]
    return [(index, weight) for index, weight in enumerate(weights) if weight > _NEGLIGIBLE]


def _carry(scores: Tensor, follows: Tensor) -> Tensor:
    """What each chunk gains from the matches around it, within its own conversation."""
    drive = (scores - _CARRY_ABOVE).clamp(min=0)
    joined = torch.stack([follows, follows.roll(-1).flip(0)]).float()  # [2, n]: forwards, backwards
    before = torch.stack([drive, drive.flip(0)]).roll(1, 1) * joined
    onwards, backwards = scan((_CARRY_DECAY * joined)[..., None], before[..., None])[..., 0]
    return torch.add(_CARRY_ON * onwards, _CARRY_BACK * backwards.flip(0))
