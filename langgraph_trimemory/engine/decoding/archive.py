"""One step of the archive path. A new chunk takes the slot of the one that it evicts, so no other is moved."""

import torch
from torch import Tensor

from langgraph_trimemory.engine.decoding.affine import Affine, normalizing
from langgraph_trimemory.engine.layers.archive import CHUNK_NAMES, Archive, Chunks, used_slots
from langgraph_trimemory.engine.state import State, blank_state


class ArchiveStep:
    """Writes and searches the archive with what `x` [B, d] holds, and keeps the result in `recalled` [B, w]."""

    def __init__(self, layer: Archive, x: Tensor) -> None:
        self._layer = layer
        self._norm = normalizing(layer.norm, x)
        entries = x.new_empty(len(x), 2 * layer.width + 1)
        self._project = Affine(layer.project.weight, layer.project.bias, entries)
        self._entries, self._queries = entries[:, None], entries[:, None, : layer.width]
        held = blank_state(layer.layout(x.dtype), len(x), x.device).tensors
        self._chunks = Chunks(*(held[name] for name in CHUNK_NAMES))
        self._waiting, self._waiting_ids = held["archive.waiting"], held["archive.waiting_ids"]
        self._numbers = x.new_empty(len(x), layer.capacity, dtype=torch.long)  # they rise with a chunk's arrival
        self._searched: Chunks | None = None  # the slots that any row has filled
        self._visible: Tensor | None = None  # which of those each row has, unless all have them all
        self.recalled = x.new_empty(len(x), layer.width)
        self.available = x.new_empty(len(x), dtype=torch.bool)  # whether a row has any chunk

    def load(self, state: State) -> None:
        """Copy this path's part of the state."""
        for name, part in zip(CHUNK_NAMES, self._chunks, strict=True):
            part.copy_(state.tensors[name])
        self._waiting, self._waiting_ids = state.tensors["archive.waiting"], state.tensors["archive.waiting_ids"]
        self._numbers.copy_(torch.arange(self._layer.capacity, device=self._numbers.device))
        self.recalled.zero_()
        self._count([self._layer.filled(position) for position in state.positions])

    def advance(self, ids: Tensor, positions: list[int]) -> bool:
        """Take in the tokens `ids` [B, 1], which stand at these positions. Return whether a chunk has arrived."""
        layer = self._layer
        self._project.apply(self._norm())
        timeline = torch.cat([self._waiting, self._entries], 1)
        timeline_ids = torch.cat([self._waiting_ids, ids.int()], 1)
        self._waiting, self._waiting_ids = timeline[:, 1:], timeline_ids[:, 1:]
        due = [row for row, position in enumerate(positions) if layer.archived(position + 1) > layer.archived(position)]
        if due:
            rows = ids.new_tensor(due)
            arriving = layer.cut(timeline[rows], timeline_ids[rows], rows.new_zeros(len(due), 1))
            self._admit(rows, arriving, [positions[row] for row in due])
            self._count([layer.filled(position + 1) for position in positions])
        if self._searched is not None:
            self.recalled.copy_(layer.read(self._queries, timeline_ids, self._searched, self._visible)[:, 0])
        return bool(due)

    def tensors(self) -> dict[str, Tensor]:
        """Return a copy of this path's part of the state, with the oldest chunk first."""
        rows, slots = self._numbers.shape
        starts = torch.arange(0, rows * slots, slots, device=self._numbers.device)
        order = (self._numbers.argsort(1) + starts[:, None]).flatten()
        tensors = {}
        for name, part in zip(CHUNK_NAMES, self._chunks, strict=True):
            tensors[name] = part.flatten(0, 1).index_select(0, order).view(part.shape)
        return tensors | {"archive.waiting": self._waiting.clone(), "archive.waiting_ids": self._waiting_ids.clone()}

    def _admit(self, rows: Tensor, arriving: Chunks, positions: list[int]) -> None:
        """Give each row's chunk a free slot, or that of the oldest among the least salient, unless it is less so."""
        layer, numbers = self._layer, self._numbers[rows]
        used = used_slots([layer.filled(position) for position in positions], layer.capacity, rows.device)[:, 0]
        saliency = self._chunks.scores[rows].amax(-1).where(used, -torch.inf)
        lowest = saliency.amin(1, keepdim=True)
        slots = numbers.where(saliency == lowest, torch.iinfo(numbers.dtype).max).argmin(1, keepdim=True)
        is_kept = arriving.scores.amax(-1) >= lowest  # [R, 1]
        new_numbers = rows.new_tensor([layer.archived(position) for position in positions])[:, None]
        place = rows[:, None], slots
        for part, new in zip((*self._chunks, self._numbers), (*arriving, new_numbers), strict=True):
            part[place] = new.where(is_kept.view(-1, *[1] * (new.dim() - 1)), part[place])

    def _count(self, filled: list[int]) -> None:
        """Note how many slots each row has filled."""
        most = max(filled)
        self._searched = Chunks(*(part[:, :most] for part in self._chunks)) if most else None
        self._visible = used_slots(filled, most, self.recalled.device) if min(filled) < most else None
        self.available.copy_(self.available.new_tensor([count > 0 for count in filled]))
