"""The archive path: salient chunks that left the window, searched by cosine.

In the language model, each token's hidden state gives a key, a value and a score. A later token matches the keys
and reads the value of the token after the match. The score is added to the match, so training raises it for tokens
that prove worth reading. A chunk's saliency is the highest of its scores.

A chunk is archived at the step when its first token leaves the window, so no token is ever out of both. The read
is a softmax over every archived token: with no top-k cut, rounding cannot change what is read.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from langgraph_trimemory.engine.config import PathSettings
from langgraph_trimemory.engine.layers.linear import Linear

# Multiplies the cosines, before training. At 10 a match wins unaided, and the scores never learn what to keep.
_SHARPNESS = 5.0
_BAG_FADING = 0.5  # the weight of a token in a query's bag, relative to the token after it


def cosine(queries: Tensor, keys: Tensor, *, unit_keys: bool = False) -> Tensor:
    """The cosines [..., Q, N] of `queries` [..., Q, d] with `keys` [..., N, d]. A zero vector scores 0.

    `unit_keys` promises keys of length 1, which saves two passes over them.
    """
    return F.normalize(queries, dim=-1) @ (keys if unit_keys else F.normalize(keys, dim=-1)).mT


def most_salient(saliency: Tensor, capacity: int) -> Tensor:
    """Which of the chunks [..., N] a full archive keeps, as indices in time order. On a tie the oldest goes."""
    dropped = max(saliency.shape[-1] - capacity, 0)
    return saliency.argsort(dim=-1, stable=True)[..., dropped:].sort(dim=-1).values


def bag_cosine(ids: Tensor, span: int, chunks: Tensor) -> Tensor:
    """Cosines [B, T, N] of token counts: each run of `span` in `ids` [B, span - 1 + T], with `chunks` [B, N, C].

    A run's later tokens count for more. Ids are compared in pairs, so that the cost does not
    depend on the vocabulary.
    """
    runs = ids.unfold(1, span, 1)
    weights = _BAG_FADING ** torch.arange(span - 1, -1, -1, device=ids.device)
    counts = (ids[:, :, None, None] == chunks[:, None]).sum(-1, dtype=weights.dtype)
    overlap = (counts.unfold(1, span, 1) * weights).sum(-1)
    run_squares = (_same(runs) * weights.outer(weights)).sum((-1, -2))
    chunk_squares = _same(chunks).sum((-1, -2))
    return overlap * (run_squares[:, :, None] * chunk_squares[:, None]).rsqrt()


def _same(ids: Tensor) -> Tensor:
    return ids[..., :, None] == ids[..., None, :]


class Chunks(NamedTuple):
    """Oldest first, with the unused slots last."""

    keys: Tensor  # [B, N, C, w], unit length
    values: Tensor  # [B, N, C, w], each of the token after
    scores: Tensor  # [B, N, C]
    ids: Tensor  # [B, N, C]


class Recall(NamedTuple):
    read: Tensor  # [B·T, w]
    available: Tensor  # [B·T], false while the archive is empty


CHUNK_NAMES = tuple(f"archive.{name}" for name in Chunks._fields)


class Archive(nn.Module):
    def __init__(self, d_model: int, settings: PathSettings) -> None:
        super().__init__()
        self.window, self.chunk = settings.window_size, settings.chunk_size
        self.capacity, self.mode = settings.max_retrieval_chunks, settings.search_mode
        self.width = max(32, d_model // 8)
        self.norm = nn.LayerNorm(d_model)
        self.project = Linear(d_model, 2 * self.width + 1)
        self.log_sharpness = nn.Parameter(torch.tensor(math.log(_SHARPNESS)))

    def layout(self, dtype: torch.dtype) -> dict[str, tuple[tuple[int, ...], torch.dtype]]:
        """The state of one sequence: the chunks, and the window's tokens, which wait to be cut into chunks."""
        slots = (self.capacity, self.chunk)
        return {
            "archive.keys": ((*slots, self.width), dtype),
            "archive.values": ((*slots, self.width), dtype),
            "archive.scores": (slots, dtype),
            "archive.ids": (slots, torch.int32),
            "archive.waiting": ((self.window, 2 * self.width + 1), dtype),
            "archive.waiting_ids": ((self.window,), torch.int32),
        }

    def forward(
        self, x: Tensor, ids: Tensor, positions: Sequence[int], held: Mapping[str, Tensor]
    ) -> tuple[Recall | None, dict[str, Tensor]]:
        """What `x` [B·T, d] recalls, or None if every row's archive is still empty, and the next state."""
        batch, steps = ids.shape
        entries = self.project(self.norm(x)).view(batch, steps, -1).to(held["archive.waiting"].dtype)
        timeline = torch.cat([held["archive.waiting"], entries], 1)
        timeline_ids = torch.cat([held["archive.waiting_ids"], ids.int()], 1)
        stored = Chunks(*(held[name] for name in CHUNK_NAMES))

        filled = [self.filled(position) for position in positions]
        arrivals = self._arrivals(positions, steps, x.device)
        chunks = Chunks(*(part.narrow(1, 0, max(filled)) for part in stored))
        visible = used_slots(filled, max(filled), x.device)
        if arrivals is not None:
            chunks = Chunks(*map(_join, chunks, self.cut(timeline, timeline_ids, arrivals)))
            visible, stored = self._admit(chunks, visible, arrivals, steps)

        state = dict(zip(CHUNK_NAMES, stored, strict=True))
        state["archive.waiting"] = timeline[:, steps:].clone()
        state["archive.waiting_ids"] = timeline_ids[:, steps:].clone()
        if not visible.shape[2]:
            return None, state
        sees_all = arrivals is None and min(filled) == max(filled)
        read = self.read(entries[..., : self.width], timeline_ids, chunks, None if sees_all else visible)
        return Recall(read.flatten(0, 1), visible.any(-1).expand(batch, steps).flatten()), state

    def read(self, queries: Tensor, timeline_ids: Tensor, chunks: Chunks, visible: Tensor | None) -> Tensor:
        """Return what `queries` [B, T, w] read [B, T, w] in the chunks that are `visible` [B, T, N], or in all."""
        match = self._match(queries, timeline_ids, chunks)
        logits = torch.addcmul(chunks.scores[:, None], match, self.log_sharpness.exp())
        if visible is not None:
            # Not -inf: a token with nothing to read must get a finite value, which the gate then multiplies by 0.
            logits = torch.where(visible[..., None], logits, torch.finfo(logits.dtype).min)
        return logits.flatten(2).softmax(-1) @ chunks.values.flatten(1, 2)

    def archived(self, position: int) -> int:
        """How many chunks have left the window once `position` tokens are in."""
        return max(0, -((self.window - position) // self.chunk))

    def filled(self, position: int) -> int:
        return min(self.archived(position), self.capacity)

    def _arrivals(self, positions: Sequence[int], steps: int, device: torch.device) -> Tensor | None:
        """The steps [B, M] at which each row's next chunks arrive. None if none does within `steps`."""
        first = [self.archived(position) * self.chunk + self.window - position for position in positions]
        if min(first) >= steps:
            return None
        later = torch.arange(0, steps - min(first), self.chunk, device=device)
        return torch.tensor(first, device=device)[:, None] + later

    def cut(self, timeline: Tensor, timeline_ids: Tensor, arrivals: Tensor) -> Chunks:
        """The timeline starts one window before step 0, so a chunk that arrives at step s starts at index s."""
        rows = torch.arange(len(arrivals), device=arrivals.device)[:, None, None]
        starts = arrivals.clamp_max(timeline.shape[1] - self.window - 1)  # the late ones are never admitted
        spans = starts[..., None] + torch.arange(self.chunk + 1, device=arrivals.device)
        keys, values, scores = timeline[rows, spans].split_with_sizes((self.width, self.width, 1), -1)
        keys = F.normalize(keys[:, :, :-1], dim=-1).to(values.dtype)
        return Chunks(keys, values[:, :, 1:], scores[:, :, :-1, 0], timeline_ids[rows, spans[..., :-1]])

    def _admit(self, chunks: Chunks, used: Tensor, arrivals: Tensor, steps: int) -> tuple[Tensor, Chunks]:
        """Which of the old and arriving chunks each step sees [B, T, N + M], and the archive after the last step.

        Saliency never changes, so evicting one chunk at a time leaves the most salient of all that have arrived.
        That makes the archive of every step independent of the others.
        """
        batch, count = arrivals.shape
        order = torch.arange(count + 1, device=arrivals.device)
        offered = torch.cat([used.expand(-1, count + 1, -1), (order[:-1] < order[:, None]).expand(batch, -1, -1)], 2)
        saliency = chunks.scores.detach().float().amax(-1)[:, None].where(offered, -torch.inf)
        kept = torch.zeros_like(offered).scatter(2, most_salient(saliency, self.capacity), True) & offered

        rows = torch.arange(batch, device=arrivals.device)[:, None]
        arrived = (arrivals[:, None] <= torch.arange(steps, device=arrivals.device)[:, None]).sum(-1)
        visible = kept[rows, arrived]
        slots = (~visible[:, -1]).argsort(dim=-1, stable=True)[:, : self.capacity]
        flat = (slots + rows * visible.shape[2]).flatten()  # selecting rows is many times faster than indexing
        chosen = (part.flatten(0, 1).index_select(0, flat).unflatten(0, slots.shape) for part in chunks)
        return visible, Chunks(*(_pad(part, self.capacity) for part in chosen))

    def _match(self, queries: Tensor, timeline_ids: Tensor, chunks: Chunks) -> Tensor:
        """How well each step matches each archived token: [B, T, N, C], or [B, T, N, 1] by bags alone."""
        matches: list[Tensor] = []
        if self.mode != "bag":
            hidden = cosine(queries, chunks.keys.flatten(1, 2), unit_keys=True)
            matches.append(hidden.unflatten(2, (-1, self.chunk)))
        if self.mode != "hidden":
            # No token is read before the window is full, so the padding of a new stream is never in a bag.
            recent = timeline_ids[:, self.window - self.chunk + 1 :]
            matches.append(bag_cosine(recent, self.chunk, chunks.ids)[..., None].to(queries.dtype))
        return matches[0] if len(matches) == 1 else (matches[0] + matches[1]) / 2


def used_slots(filled: Sequence[int], slots: int, device: torch.device) -> Tensor:
    """Which slots [B, 1, N] hold a chunk."""
    return torch.arange(slots, device=device) < torch.tensor(filled, device=device)[:, None, None]


def _join(old: Tensor, new: Tensor) -> Tensor:
    return torch.cat([old, new], 1)


def _pad(part: Tensor, slots: int) -> Tensor:
    if part.shape[1] == slots:
        return part
    return _join(part, part.new_zeros(len(part), slots - part.shape[1], *part.shape[2:]))
