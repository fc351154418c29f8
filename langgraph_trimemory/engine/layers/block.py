"""One layer: the paths that it has, mixed by the gate, then a feed-forward network."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from langgraph_trimemory.engine.config import PathSettings, TRNConfig
from langgraph_trimemory.engine.layers.gate import Gate
from langgraph_trimemory.engine.layers.linear import Linear, Residual
from langgraph_trimemory.engine.layers.resonance import Resonance
from langgraph_trimemory.engine.layers.window import WindowAttention


class Surroundings(NamedTuple):
    """What the layers share within one piece of input."""

    missing: Tensor | None  # see `window.unwritten`
    available: Tensor  # [3] or [B·T, 3]
    recalled: Tensor | None  # [B·T, w]


class FeedForward(nn.Module):
    def __init__(self, config: TRNConfig, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.d_model)
        self.up = Linear(config.d_model, config.d_ff, generator)
        self.down = Residual(config.d_ff, config.d_model, generator)

    def forward(self, x: Tensor) -> Tensor:
        changed: Tensor = self.down(x, F.silu(self.up(self.norm(x))))
        return changed


class ResonanceBlock(nn.Module):
    """A layer with one path, and so no gate."""

    def __init__(self, config: TRNConfig, generator: torch.Generator | None) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.d_model)
        self.resonance = Resonance(config.d_model, config.n_oscillators, generator)
        self.output = Residual(2 * config.n_oscillators, config.d_model, generator)
        self.feed_forward = FeedForward(config, generator)

    def forward(self, x: Tensor, held: Tensor) -> tuple[Tensor, Tensor]:
        read, held = self.resonance(self.norm(x), held)
        return self.feed_forward(self.output(x, read)), held


class GatedBlock(nn.Module):
    """Weighing the paths' reads and projecting them together equals projecting each and weighing the results."""

    def __init__(self, config: TRNConfig, settings: PathSettings, layer: int, archive_width: int) -> None:
        super().__init__()
        self.window_name, self.resonance_name = f"window.{layer}", f"resonance.{layer}"
        self.archive_width = archive_width
        self.norm = nn.LayerNorm(config.d_model)
        self.gate = Gate(config.d_model)
        self.window = WindowAttention(config.d_model, settings.window_size)
        self.resonance = Resonance(config.d_model, config.n_oscillators) if settings.enable_trn else None
        widths = config.d_model + 2 * config.n_oscillators * settings.enable_trn + archive_width
        self.output = Residual(widths, config.d_model)
        self.feed_forward = FeedForward(config)

    def forward(self, x: Tensor, held: dict[str, Tensor], around: Surroundings) -> tuple[Tensor, Tensor]:
        """The next `x` [B·T, d] and the gate's weights [B·T, 3]. Replaces this layer's entries in `held`."""
        normed = self.norm(x)
        gates = self.gate(normed, around.available)
        to_window, to_resonance, to_archive = gates.chunk(3, 1)
        read, held[self.window_name] = self.window(normed, held[self.window_name], around.missing)
        reads = [read * to_window]
        if (resonance := self.resonance) is not None:
            read, held[self.resonance_name] = resonance(normed, held[self.resonance_name])
            reads.append(read * to_resonance)
        if around.recalled is not None:
            reads.append(around.recalled * to_archive)
        elif self.archive_width:
            reads.append(x.new_zeros(len(x), self.archive_width))
        return self.feed_forward(self.output(x, torch.cat(reads, 1))), gates
