"""The engine as a language model, which mixes what the three paths read. `search` mixes where they point."""

import os
from dataclasses import asdict
from typing import Any, cast

import torch
from torch import Tensor, nn

from langgraph_trimemory.engine.config import PathSettings, SearchMode, TRNConfig, whole_number
from langgraph_trimemory.engine.decoding.archive import ArchiveStep
from langgraph_trimemory.engine.decoding.blocks import GatedBlockStep
from langgraph_trimemory.engine.decoding.decoder import Step
from langgraph_trimemory.engine.layers.archive import Archive
from langgraph_trimemory.engine.layers.block import GatedBlock, Surroundings
from langgraph_trimemory.engine.layers.window import unwritten, window_shape
from langgraph_trimemory.engine.models.language import LanguageModel
from langgraph_trimemory.engine.state import Layout
from langgraph_trimemory.engine.torch_encoder import load_torch_encoder
from langgraph_trimemory.search.gate import load_gate
from langgraph_trimemory.search.retriever import Retriever


class TriMemoryEngine(LanguageModel):
    """A window, a resonance state and an archive, mixed for each token by a learned gate.

    Every layer has its own window and oscillators. There is one archive: it is written and searched halfway up,
    where hidden states know their context, and each layer from there on decides how far to trust what it found.
    """

    _ARCHITECTURE = "TriMemoryEngine"

    def __init__(
        self,
        config: TRNConfig,
        window_size: int = 64,
        chunk_size: int = 32,
        max_retrieval_chunks: int = 256,
        *,
        enable_trn: bool = True,
        enable_retrieval: bool = True,
        search_mode: SearchMode = "hidden",
    ) -> None:
        paths = PathSettings(window_size, chunk_size, max_retrieval_chunks, enable_trn, enable_retrieval, search_mode)
        super().__init__(config)
        self._paths = paths
        self._archive_layer = config.n_layers // 2
        self.archive = Archive(config.d_model, paths) if enable_retrieval else None
        width = self.archive.width if self.archive else 0
        self.blocks = nn.ModuleList(
            GatedBlock(config, paths, layer, width if layer >= self._archive_layer else 0)
            for layer in range(config.n_layers)
        )

    @classmethod
    def from_pretrained(
        cls,
        encoder: str | os.PathLike[str] | None = None,
        *,
        gate: str | os.PathLike[str] | None = None,
        device: str | torch.device = "cpu",
        max_retrieval_chunks: int = 100_000,
        enable_trn: bool = True,
        enable_retrieval: bool = True,
    ) -> "TriMemoryEngine":
        """An engine for `engine=`: a frozen text encoder on torch and a trained gate, with no random weight."""
        from langgraph_trimemory.engine.models.pretrained import PretrainedEngine  # a subclass of this one

        capacity = whole_number("max_retrieval_chunks", max_retrieval_chunks)
        loaded = load_torch_encoder(encoder, device)
        retriever = Retriever(loaded, load_gate(loaded, gate), capacity, enable_trn, enable_retrieval)
        return PretrainedEngine(retriever, loaded.device)

    @property
    def enable_trn(self) -> bool:
        return self._paths.enable_trn

    @property
    def enable_retrieval(self) -> bool:
        return self._paths.enable_retrieval

    def _language_paths(self) -> PathSettings:
        return self._paths

    def _settings(self) -> dict[str, Any]:
        return asdict(self._language_paths())

    def _layout(self) -> Layout:
        paths = self._language_paths()
        dtype = self.embedding.dtype
        window = (window_shape(self.config.d_model, paths.window_size), dtype)
        layout: Layout = {f"window.{layer}": window for layer in range(self.config.n_layers)}
        if paths.enable_trn:
            layout |= self._resonance_layout()
        if self.archive is not None:
            layout |= self.archive.layout(dtype)
        return layout

    def _steps(self, x: Tensor, ids: Tensor) -> list[Step]:
        steps: list[Step] = []
        archive = None
        for layer, block in enumerate(self.blocks):
            if layer == self._archive_layer and self.archive is not None:
                archive = ArchiveStep(self.archive, x, ids)
                steps.append(archive)
            steps.append(GatedBlockStep(cast(GatedBlock, block), archive, x))
        return steps

    def _advance(
        self, x: Tensor, ids: Tensor, positions: tuple[int, ...], held: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        missing = unwritten(positions, self._language_paths().window_size, ids.shape[1], x.device)
        available = torch.tensor([True, self.enable_trn, False], device=x.device)
        around = Surroundings(missing, available, recalled=None)
        gates = []
        for layer, block in enumerate(self.blocks):
            if layer == self._archive_layer and self.archive is not None:
                recall, archived = self.archive(x, ids, positions, held)
                held.update(archived)
                if recall is not None:
                    available = torch.cat([available[:2].expand(len(x), 2), recall.available[:, None]], 1)
                    around = Surroundings(missing, available, recall.read)
            x, weights = block(x, held, around)
            gates.append(weights)
        return x, torch.stack(gates, 1)
