"""The resonance path alone, as a language model."""

from typing import cast

import torch
from torch import Tensor, nn

from langgraph_trimemory.engine.config import TRNConfig, whole_number
from langgraph_trimemory.engine.decoding.blocks import ResonanceBlockStep
from langgraph_trimemory.engine.decoding.decoder import Step
from langgraph_trimemory.engine.layers.block import ResonanceBlock
from langgraph_trimemory.engine.models.language import LanguageModel
from langgraph_trimemory.engine.state import Layout
from langgraph_trimemory.search.gate import PATHS


class TRNModel(LanguageModel):
    """A model whose whole state is 8·L·K bytes. It follows trends and periods, and is poor at exact recall.

    With a `seed`, the initial weights are the same in every process. Without, they come from torch's generator.
    """

    _ARCHITECTURE = "TRNModel"

    def __init__(self, config: TRNConfig, *, seed: int | None = None) -> None:
        generator = None
        if seed is not None:
            generator = torch.Generator(torch.get_default_device()).manual_seed(whole_number("seed", seed, 0))
        super().__init__(config, generator)
        self.blocks = nn.ModuleList(ResonanceBlock(config, generator) for _ in range(config.n_layers))

    def _layout(self) -> Layout:
        return self._resonance_layout()

    def _steps(self, x: Tensor, ids: Tensor) -> list[Step]:
        blocks = cast(list[ResonanceBlock], list(self.blocks))
        return [ResonanceBlockStep(block, f"resonance.{layer}", x) for layer, block in enumerate(blocks)]

    def _advance(
        self, x: Tensor, ids: Tensor, positions: tuple[int, ...], held: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        for layer, block in enumerate(self.blocks):
            name = f"resonance.{layer}"
            x, held[name] = block(x, held[name])
        gates = x.new_tensor([path == "trn" for path in PATHS])
        return x, gates.expand(len(x), self.config.n_layers, -1)
