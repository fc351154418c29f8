"""Linear maps laid out for decoding."""

import math

import torch
from torch import Tensor, nn


def uniform(shape: tuple[int, ...], deviation: float, generator: torch.Generator | None) -> nn.Parameter:
    """Random weights. Torch draws uniform numbers alike on every processor, but not normal ones."""
    return nn.Parameter((torch.rand(shape, generator=generator) - 0.5) * (deviation * math.sqrt(12)))


class Linear(nn.Module):
    """The weight is [in, out], the transpose of `nn.Linear`'s: a CPU multiplies one row by that faster."""

    def __init__(self, inputs: int, outputs: int, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.weight = _weight(inputs, outputs, generator)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        """[n, in] to [n, out]."""
        return torch.addmm(self.bias, x, self.weight)


class Residual(nn.Module):
    """A linear map that is added to the residual stream, in one call."""

    def __init__(self, inputs: int, outputs: int, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.weight = _weight(inputs, outputs, generator)

    def forward(self, x: Tensor, change: Tensor) -> Tensor:
        return torch.addmm(x, change, self.weight)


def _weight(inputs: int, outputs: int, generator: torch.Generator | None) -> nn.Parameter:
    return uniform((inputs, outputs), 1 / math.sqrt(3 * inputs), generator)
