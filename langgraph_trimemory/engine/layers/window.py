"""The window path: exact attention over the last W tokens.

Order comes from a learned bias for each head and distance. No absolute position appears, so a token is read the
same way however far into the stream it stands.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from langgraph_trimemory.engine.layers.linear import Linear


def count_heads(d_model: int) -> int:
    """Heads 64 wide, but at least four, as far as `d_model` divides."""
    return max(heads for heads in range(1, max(4, d_model // 64) + 1) if d_model % heads == 0)


def window_shape(d_model: int, size: int) -> tuple[int, int, int]:
    """One sequence's state in one layer: the keys' heads then the values', each with the oldest token first."""
    heads = count_heads(d_model)
    return 2 * heads, size, d_model // heads


def unwritten(positions: Sequence[int], size: int, steps: int, device: torch.device) -> Tensor | None:
    """Which of the keys [B, 1, 1, W - 1 + T] lie before the start of their stream. None if none does."""
    if min(positions) >= size - 1:
        return None
    offsets = torch.arange(1 - size, steps, device=device)
    return (offsets < -torch.tensor(positions, device=device)[:, None])[:, None, None]


class WindowAttention(nn.Module):
    def __init__(self, d_model: int, size: int) -> None:
        super().__init__()
        self.heads = count_heads(d_model)
        self.project = Linear(d_model, 3 * d_model)
        # The first head starts out reading the nearest tokens, and the last the whole window evenly.
        slopes = torch.logspace(0, -math.log2(4 * size), self.heads, base=2)
        self.distance_bias = nn.Parameter(slopes[:, None] * torch.arange(1 - size, 1))  # [H, W], oldest first

    def forward(self, x: Tensor, held: Tensor, missing: Tensor | None) -> tuple[Tensor, Tensor]:
        """What `x` [B·T, d] reads [B·T, d], and the next state."""
        batch, _, size, width = held.shape
        heads = self.project(x).view(batch, -1, 3 * self.heads, width).transpose(1, 2)
        queries, new = heads.split_with_sizes((self.heads, 2 * self.heads), 1)
        steps = new.shape[2]
        bias = self._bias(steps)
        if missing is not None:
            bias = torch.where(missing, -torch.inf, bias)
        timeline = torch.cat([held.narrow(2, 1, size - 1), new], 2)
        keys, values = timeline.chunk(2, 1)
        read = F.scaled_dot_product_attention(queries, keys, values, bias)
        return read.transpose(1, 2).reshape(x.shape), timeline if steps == 1 else timeline[:, :, -size:].clone()

    def _bias(self, steps: int) -> Tensor:
        """[1, H, T, W - 1 + T]: the distance bias slid along the keys, and -inf outside the window."""
        if steps == 1:
            return self.distance_bias.view(1, self.heads, 1, -1)
        # Rows that are read back one element shorter each start one element later.
        rows = F.pad(self.distance_bias, (0, steps), value=-torch.inf).repeat(1, steps)
        return rows[:, :-steps].view(1, self.heads, steps, -1)
