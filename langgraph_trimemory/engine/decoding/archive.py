"""One step of the archive path. A new chunk takes the slot of the one that it evicts, so no other is moved."""

import torch
from torch import Tensor

from langgraph_trimemory.engine.decoding.calls import linear_into, norm_of
from langgraph_trimemory.engine.layers.archive import CHUNK_NAMES, Archive, Chunks, used_slots
from langgraph_trimemory.engine.state import State, blank_state
from langgraph_trimemory.search.gate import PATHS


class ArchiveStep:
    """Writes and searches the archive with the tokens `ids` [B, 1] and what `x` [B, d] holds of them."""

    def __init__(self, layer: Archive, x: Tensor, ids: Tensor) -> None:
        self._layer, self._ids = layer, ids
        self._positions: list[int] = []
        self._norm = norm_of(layer.norm, x)
        entries = x.new_empty(len(x), 2 * layer.width + 1)
        self._project = linear_into(layer.project, entries)
        self._entries, self._queries = entries[:, None], entries[:, None, : layer.width]
        held = blank_state(layer.layout(x.dtype), len(x), x.device).tensors
        self._chunks = Chunks(*(held[name] for name in CHUNK_NAMES))
        self._waiting, self._waiting_ids = held["archive.waiting"], held["archive.waiting_ids"]
        self._numbers = x.new_empty(len(x), layer.capacity, dtype=torch.long)  # they rise with a chunk's arrival
        self._searched: Chunks | None = None  # the slots that any row has filled
        self._visible: Tensor | None = None  # which of those each row has, unless all have them all
        self.recalled = x.new_empty(len(x), layer.width)
        self.gate_mask = x.new_zeros(len(x), len(PATHS))  # -inf for the archive, in a row that has no chunk yet

    def load(self, state: State) -> None:
        """Copy this path's part of the state."""
        for name, part in zip(CHUNK_NAMES, self._chunks, strict=True):
            part.copy_(state.tensors[name])
        self._waiting, self._waiting_ids = state.tensors["archive.waiting"], state.tensors["archive.waiting_ids"]
        self._numbers.copy_(torch.arange(self._layer.capacity, device=self._numbers.device))
        self.recalled.zero_()
        self._positions = list(state.positions)
        self._count_slots()

    def advance(self) -> None:
        """Take in the tokens, and write what they recall to `recalled` [B, w]."""
        layer, before = self._layer, self._positions
        self._positions = [position + 1 for position in before]
        self._project(self._norm())
        timeline = torch.cat([self._waiting, self._entries], 1)
        timeline_ids = torch.cat([self._waiting_ids, self._ids.int()], 1)
        self._waiting, self._waiting_ids = timeline[:, 1:], timeline_ids[:, 1:]
        due = [row for row, position in enumerate(before) if layer.archived(position + 1) > layer.archived(position)]
        if due:
            rows = self._ids.new_tensor(due)
            arriving = layer.cut(timeline[rows], timeline_ids[rows], rows.new_zeros(len(due), 1))
            self._admit(rows, arriving, [before[row] for row in due])
            self._count_slots()
        if self._searched is not None:
            self.recalled.copy_(layer.read(self._queries, timeline_ids, self._searched, self._visible)[:, 0])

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

    def _count_slots(self) -> None:
        """Note how many slots each row has filled."""
        filled = [self._layer.filled(position) for position in self._positions]
        most = max(filled)
        self._searched = Chunks(*(part[:, :most] for part in self._chunks)) if most else None
        self._visible = used_slots(filled, most, self.recalled.device) if min(filled) < most else None
        self.gate_mask[:, -1] = self.gate_mask.new_tensor([0 if count else -torch.inf for count in filled])
