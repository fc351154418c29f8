"""One step of the window path. The window is a ring, in which each token replaces the oldest."""

import torch
import torch.nn.functional as F
from torch import Tensor

from langgraph_trimemory.engine.decoding.calls import linear_into
from langgraph_trimemory.engine.layers.window import WindowAttention, unwritten, window_shape
from langgraph_trimemory.engine.state import State


class WindowStep:
    """Attends over the window of one layer, for rows that are shaped like `x` [B, d]."""

    def __init__(self, layer: WindowAttention, name: str, x: Tensor) -> None:
        rows, d_model = x.shape
        self._name, self._size = name, layer.distance_bias.shape[1]
        projected = x.new_empty(rows, 3 * d_model)
        self._project = linear_into(layer.project, projected)
        heads = projected.view(rows, 3 * layer.heads, 1, -1)
        self._queries, self._new = heads.split_with_sizes((layer.heads, 2 * layer.heads), 1)
        self._ring = x.new_empty(rows, *window_shape(d_model, self._size))
        self._keys, self._values = self._ring.chunk(2, 1)
        # Twice over, so that the bias of any turn of the ring is a slice.
        self._biases = layer.distance_bias.detach().repeat(1, 2)[None, :, None]  # [1, H, 1, 2W]
        self._oldest = 0  # its place in the ring
        self._missing: Tensor | None = None  # [B, 1, 1, W]: the places that no token has been written to

    def load(self, state: State) -> None:
        """Copy this path's part of the state."""
        self._ring.copy_(state.tensors[self._name])
        self._oldest = 0
        missing = unwritten(state.positions, self._size, 1, self._ring.device)
        self._missing = None if missing is None else missing.roll(1, -1)

    def advance(self, x: Tensor) -> Tensor:
        """Take in `x` [B, d], and return what it reads [B, H, 1, d / H]."""
        self._project(x)
        place, self._oldest = self._oldest, (self._oldest + 1) % self._size
        self._ring.narrow(2, place, 1).copy_(self._new)
        bias = self._biases.narrow(3, self._size - self._oldest, self._size)
        if self._missing is not None:
            self._missing.select(3, place).fill_(False)
            bias = bias.masked_fill(self._missing, -torch.inf)
            if not self._oldest:  # every place has been written to
                self._missing = None
        return F.scaled_dot_product_attention(self._queries, self._keys, self._values, bias)

    def tensors(self) -> dict[str, Tensor]:
        """Return a copy of this path's part of the state, with the oldest token first."""
        return {self._name: self._ring.roll(-self._oldest, 2)}
