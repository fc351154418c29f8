"""One step of each kind of layer. Each changes the residual stream `x` [B, d] in place."""

import torch
import torch.nn.functional as F
from torch import Tensor

from langgraph_trimemory.engine.decoding.archive import ArchiveStep
from langgraph_trimemory.engine.decoding.calls import linear_into, norm_of, residual_into
from langgraph_trimemory.engine.decoding.resonance import ResonanceStep
from langgraph_trimemory.engine.decoding.window import WindowStep
from langgraph_trimemory.engine.layers.block import FeedForward, GatedBlock, ResonanceBlock
from langgraph_trimemory.engine.state import State
from langgraph_trimemory.search.gate import PATHS


class FeedForwardStep:
    """The feed-forward network that ends a layer."""

    def __init__(self, layer: FeedForward, x: Tensor) -> None:
        self._norm = norm_of(layer.norm, x)
        self._hidden = x.new_empty(len(x), len(layer.up.bias))
        self._up = linear_into(layer.up, self._hidden)
        self._down = residual_into(layer.down, x)

    def advance(self) -> None:
        self._up(self._norm())
        self._down(F.silu(self._hidden, inplace=True))


class ResonanceBlockStep:
    """A layer of `TRNModel`."""

    def __init__(self, block: ResonanceBlock, name: str, x: Tensor) -> None:
        self._norm = norm_of(block.norm, x)
        self._read = x.new_empty(len(x), len(block.output.weight))
        self._resonance = ResonanceStep(block.resonance, name, self._read)
        self._output = residual_into(block.output, x)
        self._feed_forward = FeedForwardStep(block.feed_forward, x)

    def load(self, state: State) -> None:
        self._resonance.load(state)

    def advance(self) -> None:
        self._resonance.advance(self._norm())
        self._output(self._read)
        self._feed_forward.advance()

    def tensors(self) -> dict[str, Tensor]:
        return self._resonance.tensors()


class GatedBlockStep:
    """A layer of `TriMemoryEngine`, with the archive if it reads that."""

    def __init__(self, block: GatedBlock, archive: ArchiveStep | None, x: Tensor) -> None:
        rows, d_model = x.shape
        self._archive = archive
        self._norm = norm_of(block.norm, x)
        self._reads = x.new_empty(rows, len(block.output.weight))
        widths = d_model, self._reads.shape[1] - d_model - block.archive_width, block.archive_width
        of_window, self._of_resonance, self._of_archive = self._reads.split_with_sizes(widths, 1)
        self._of_window = of_window.unflatten(1, (block.window.heads, 1, -1))

        self._window = WindowStep(block.window, block.window_name, x)
        self._resonance = None
        if block.resonance is not None:
            self._resonance = ResonanceStep(block.resonance, block.resonance_name, self._of_resonance)

        has_path = torch.tensor([True, self._resonance is not None, archive is not None], device=x.device)
        self._gate_weight = block.gate.linear.weight.detach().T
        self._gate_bias = block.gate.linear.bias.detach().where(has_path, -torch.inf).expand(rows, -1)
        self._gates = x.new_empty(rows, len(PATHS))
        to_window, self._to_resonance, self._to_archive = self._gates.chunk(3, 1)
        self._to_window = to_window[..., None, None]
        self._output = residual_into(block.output, x)
        self._feed_forward = FeedForwardStep(block.feed_forward, x)

    def load(self, state: State) -> None:
        self._window.load(state)
        if self._resonance is not None:
            self._resonance.load(state)

    def advance(self) -> None:
        normed = self._norm()
        logits = torch.addmm(self._gate_bias, normed, self._gate_weight)
        if self._archive is not None:
            logits.add_(self._archive.gate_mask)
        torch.softmax(logits, 1, out=self._gates)
        torch.mul(self._window.advance(normed), self._to_window, out=self._of_window)
        if self._resonance is not None:
            self._resonance.advance(normed)
            self._of_resonance.mul_(self._to_resonance)
        if self._archive is not None:
            torch.mul(self._archive.recalled, self._to_archive, out=self._of_archive)
        self._output(self._reads)
        self._feed_forward.advance()

    def tensors(self) -> dict[str, Tensor]:
        tensors = self._window.tensors()
        if self._resonance is not None:
            tensors |= self._resonance.tensors()
        return tensors
