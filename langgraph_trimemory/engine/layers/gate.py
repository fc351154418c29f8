"""The gate, which decides for each token how far to trust each of the three paths.

Both read-outs use it: the language model mixes what the paths read, and `search/gate.py` where they point.
"""

import torch
from torch import Tensor, nn

from langgraph_trimemory.search.gate import PATHS


def weigh_paths(logits: Tensor, available: Tensor) -> Tensor:
    """Softmax over the last axis. A path that is not available gets exactly 0; one at least must be."""
    return torch.where(available, logits, -torch.inf).softmax(-1)


class Gate(nn.Module):
    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.linear = nn.Linear(d_model, len(PATHS))

    def forward(self, x: Tensor, available: Tensor) -> Tensor:
        """Weights [..., 3] in the order of `PATHS`, for `x` [..., d] and a mask that broadcasts to them."""
        return weigh_paths(self.linear(x), available)
