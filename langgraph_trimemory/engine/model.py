"""The engine and its two read-outs."""

import os
from typing import TYPE_CHECKING, Self

import torch
from torch import nn

if TYPE_CHECKING:
    from langgraph_trimemory.engine.chunks import Past
    from langgraph_trimemory.engine.routing import Route, Turn


class TriMemoryEngine(nn.Module):
    enable_trn: bool
    enable_retrieval: bool

    @classmethod
    def from_pretrained(
        cls,
        encoder: str | os.PathLike[str] | None = None,
        *,
        gate: str | os.PathLike[str] | None = None,
        device: str | torch.device = "cpu",
        enable_trn: bool = True,
        enable_retrieval: bool = True,
    ) -> Self:
        """An engine for `route`: a frozen text encoder and a trained gate, with no random weight."""
        from langgraph_trimemory.engine.routing import load_router

        engine = cls.__new__(cls)
        nn.Module.__init__(engine)
        engine.enable_trn, engine.enable_retrieval = enable_trn, enable_retrieval
        engine._router = load_router(encoder, gate, device)
        return engine.eval()

    def route(self, turn: "Turn", past: "Past") -> "Route":
        """Score each chunk of `past` for how much it bears on `turn`."""
        route: Route = self._router(
            turn, past, enable_trn=self.enable_trn, enable_retrieval=self.enable_retrieval
        )
        return route
