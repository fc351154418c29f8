"""One step of each kind of layer. Each changes the residual stream `x` [B, d] in place."""

import torch
import torch.nn.functional as F
from torch import Tensor

from langgraph_trimemory.engine.decoding.affine import Affine, normalizing
from langgraph_trimemory.engine.decoding.archive import ArchiveStep
from langgraph_trimemory.engine.decoding.resonance import ResonanceStep
from langgraph_trimemory.engine.decoding.window import WindowStep
from langgraph_trimemory.engine.layers.block import FeedForward, GatedBlock, ResonanceBlock
from langgraph_trimemory.search.gate import PATHS


class FeedForwardStep:
    """The feed-forward network that ends a layer."""

    def __init__(self, layer: FeedForward, x: Tensor) -> None:
        self._norm = normalizing(layer.norm, x)
        self._hidden = x.new_empty(len(x), len(layer.up.bias))
        self._up = Affine(layer.up.weight, layer.up.bias, self._hidden)
        self._down = Affine(layer.down.weight, x, x)

    def advance(self) -> None:
        self._up.apply(self._norm())
        self._down.apply(F.silu(self._hidden, inplace=True))


class ResonanceBlockStep:
    """A layer of `TRNModel`. `paths` are its parts that hold state."""

    def __init__(self, block: ResonanceBlock, name: str, x: Tensor) -> None:
        self._norm = normalizing(block.norm, x)
        self._read = x.new_empty(len(x), len(block.output.weight))
        self._resonance = ResonanceStep(block.resonance, name, self._read)
        self._output = Affine(block.output.weight, x, x)
        self._feed_forward = FeedForwardStep(block.feed_forward, x)
        self.paths: list[WindowStep | ResonanceStep] = [self._resonance]

    def advance(self) -> None:
        self._resonance.advance(self._norm())
        self._output.apply(self._read)
        self._feed_forward.advance()


class GatedBlockStep:
    """A layer of `TriMemoryEngine`, with the archive if it reads that. `paths` are its own parts that hold state."""

    def __init__(self, block: GatedBlock, archive: ArchiveStep | None, x: Tensor) -> None:
        rows, d_model = x.shape
        self._archive = archive
        self._norm = normalizing(block.norm, x)
        self._reads = x.new_empty(rows, len(block.output.weight))
        widths = d_model, self._reads.shape[1] - d_model - block.archive_width, block.archive_width
        of_window, self._of_resonance, self._of_archive = self._reads.split_with_sizes(widths, 1)
        self._of_window = of_window.unflatten(1, (block.window.heads, 1, -1))

        self._window = WindowStep(block.window, block.window_name, x)
        self.paths: list[WindowStep | ResonanceStep] = [self._window]
        self._resonance = None
        if block.resonance is not None:
            self._resonance = ResonanceStep(block.resonance, block.resonance_name, self._of_resonance)
            self.paths.append(self._resonance)

        self._gate_weight, self._gate_bias = block.gate.linear.weight.detach().T, block.gate.linear.bias.detach()
        self._open_bias, self._gates = x.new_empty(2, rows, len(PATHS))  # a path that holds nothing has a bias of -inf
        to_window, self._to_resonance, self._to_archive = self._gates.chunk(3, 1)
        self._to_window = to_window[..., None, None]
        self._output = Affine(block.output.weight, x, x)
        self._feed_forward = FeedForwardStep(block.feed_forward, x)

    def open_paths(self) -> None:
        """Let the gate choose among the paths that hold something. Call it whenever the archive has changed."""
        _, of_resonance, of_archive = self._open_bias.copy_(self._gate_bias).unbind(1)
        if self._resonance is None:
            of_resonance.fill_(-torch.inf)
        if self._archive is None:
            of_archive.fill_(-torch.inf)
        else:
            of_archive.masked_fill_(~self._archive.available, -torch.inf)

    def advance(self) -> None:
        normed = self._norm()
        torch.softmax(torch.addmm(self._open_bias, normed, self._gate_weight), 1, out=self._gates)
        torch.mul(self._window.advance(normed), self._to_window, out=self._of_window)
        if self._resonance is not None:
            self._resonance.advance(normed)
            self._of_resonance.mul_(self._to_resonance)
        if self._archive is not None:
            torch.mul(self._archive.recalled, self._to_archive, out=self._of_archive)
        self._output.apply(self._reads)
        self._feed_forward.advance()
