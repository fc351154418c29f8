"""One step of the resonance path."""

import torch
import torch.nn.functional as F
from torch import Tensor

from langgraph_trimemory.engine.decoding.calls import linear_into
from langgraph_trimemory.engine.layers.resonance import MAX_AMPLITUDE, Resonance
from langgraph_trimemory.engine.state import State


class ResonanceStep:
    """Turns the oscillators of one layer, and writes what they read to `read` [B, 2K]."""

    def __init__(self, layer: Resonance, name: str, read: Tensor) -> None:
        rows, count = len(read), layer.count
        real = torch.promote_types(read.dtype, torch.float32)
        self._name = name
        self._projected = read.new_empty(rows, 4 * count)
        self._project = linear_into(layer.project, self._projected)
        self._controls = self._projected.to(real)  # the same tensor, unless the model has 16 bits
        self._amplitude, self._phase, self._gates = self._controls.split_with_sizes((count, count, 2 * count), 1)
        self._decay, self._output_gate = self._gates[..., None].chunk(2, 1)  # each [B, K, 1]
        frequency = layer.frequency.detach().to(real)
        self._rotation = torch.polar(torch.ones_like(frequency), frequency)
        self._held, self._drive = self._rotation.new_empty(2, rows, count)
        self._held_pairs, self._drive_pairs = torch.view_as_real(self._held), torch.view_as_real(self._drive)
        self._read_pairs = read.unflatten(1, (count, 2))

    def load(self, state: State) -> None:
        """Copy this path's part of the state."""
        self._held.copy_(state.tensors[self._name])

    def advance(self, x: Tensor) -> None:
        """Take in `x` [B, d]."""
        self._project(x)
        if self._controls is not self._projected:
            self._controls.copy_(self._projected)
        self._gates.sigmoid_()
        torch.polar(F.softplus(self._amplitude).clamp_max_(MAX_AMPLITUDE), self._phase, out=self._drive)
        self._held.mul_(self._rotation)
        torch.lerp(self._drive_pairs, self._held_pairs, self._decay, out=self._held_pairs)
        torch.mul(self._held_pairs, self._output_gate, out=self._read_pairs)

    def tensors(self) -> dict[str, Tensor]:
        """Return a copy of this path's part of the state."""
        return {self._name: self._held.clone()}
