"""What `TriMemoryEngine.from_pretrained` gives: the engine's read-out for chat, with its encoder on torch."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn, Self

import torch
from torch import Tensor, nn

from langgraph_trimemory.engine.models.trimemory import TriMemoryEngine
from langgraph_trimemory.engine.torch_encoder import load_torch_encoder
from langgraph_trimemory.errors import TriMemoryError
from langgraph_trimemory.search.retriever import Retriever


class PretrainedEngine(TriMemoryEngine):
    """A frozen text encoder and a trained gate. It routes chats, and has none of a language model's layers.

    `.to(device)` changes where this engine's encoder runs. The gate and the search stay on the CPU.
    """

    def __init__(self, retriever: Retriever, device: torch.device) -> None:
        nn.Module.__init__(self)  # the constructors in between build the layers
        self.retriever = retriever
        self.device = device
        self.eval()

    @property
    def enable_trn(self) -> bool:
        return self.retriever.use_resonance

    @property
    def enable_retrieval(self) -> bool:
        return self.retriever.use_archive

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Every move and cast of a module comes here. Engines share their encoders, so none is moved in place."""
        moved = fn(torch.empty(0, dtype=torch.float32, device=self.device))
        if moved.dtype != torch.float32:
            warnings.warn(
                f"A pretrained engine stays in float32, not {moved.dtype}: stored chunks depend on it.", stacklevel=3
            )
        if moved.device != self.device:
            encoder = load_torch_encoder(self.retriever.encoder.name, moved.device)
            self.retriever, self.device = replace(self.retriever, encoder=encoder), moved.device
        return self

    def _language_paths(self) -> NoReturn:
        raise TriMemoryError(
            "A pretrained engine only routes chats: it has no trained head, so it gives no logits and holds "
            "no token state. For a language model, train TriMemoryEngine(TRNConfig(...))."
        )
