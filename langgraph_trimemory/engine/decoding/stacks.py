"""All the layers of each model, for one step."""

from collections.abc import Iterable
from typing import cast

from torch import Tensor, nn

from langgraph_trimemory.engine.decoding.archive import ArchiveStep
from langgraph_trimemory.engine.decoding.blocks import GatedBlockStep, ResonanceBlockStep
from langgraph_trimemory.engine.decoding.resonance import ResonanceStep
from langgraph_trimemory.engine.decoding.window import WindowStep
from langgraph_trimemory.engine.layers.archive import Archive
from langgraph_trimemory.engine.layers.block import GatedBlock, ResonanceBlock
from langgraph_trimemory.engine.state import State

Path = WindowStep | ResonanceStep | ArchiveStep


class ResonanceStack:
    """The layers of `TRNModel`. `paths` are their parts that hold state."""

    def __init__(self, blocks: Iterable[nn.Module], x: Tensor) -> None:
        self._blocks: list[ResonanceBlockStep] = []
        self.paths: list[Path] = []
        for layer, block in enumerate(blocks):
            self._blocks.append(ResonanceBlockStep(cast(ResonanceBlock, block), f"resonance.{layer}", x))
            self.paths += self._blocks[-1].paths

    def load(self, state: State) -> None:
        """Copy the state."""
        for path in self.paths:
            path.load(state)

    def advance(self, ids: Tensor, positions: list[int]) -> None:
        """Take `x` through the layers."""
        for block in self._blocks:
            block.advance()


class GatedStack:
    """The layers of `TriMemoryEngine`, with the archive between those that do not read it and those that do."""

    def __init__(self, blocks: Iterable[nn.Module], archive: Archive | None, x: Tensor) -> None:
        self._archive = None if archive is None else ArchiveStep(archive, x)
        self._lower: list[GatedBlockStep] = []
        self._upper: list[GatedBlockStep] = []
        self.paths: list[Path] = [] if self._archive is None else [self._archive]
        for block in cast(Iterable[GatedBlock], blocks):
            step = GatedBlockStep(block, self._archive if block.archive_width else None, x)
            (self._upper if block.archive_width else self._lower).append(step)
            self.paths += step.paths

    def load(self, state: State) -> None:
        """Copy the state."""
        for path in self.paths:
            path.load(state)
        for block in (*self._lower, *self._upper):
            block.open_paths()

    def advance(self, ids: Tensor, positions: list[int]) -> None:
        """Take `x` through the layers. It holds the tokens `ids` [B, 1], which stand at these positions."""
        for block in self._lower:
            block.advance()
        if self._archive is not None and self._archive.advance(ids, positions):
            for block in self._upper:
                block.open_paths()
        for block in self._upper:
            block.advance()


Stack = ResonanceStack | GatedStack
