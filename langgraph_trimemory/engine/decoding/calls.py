"""Norms and linear maps as plain calls, bound to their weights and to one buffer."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from langgraph_trimemory.engine.layers.linear import Linear, Residual


def norm_of(norm: nn.LayerNorm, x: Tensor) -> Callable[[], Tensor]:
    """Return a function that gives the norm of what `x` then holds."""
    return partial(torch.layer_norm, x, norm.normalized_shape, norm.weight.detach(), norm.bias.detach(), norm.eps)


def linear_into(layer: Linear, out: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a function that writes the layer's result to `out`."""
    return partial(torch.addmm, layer.bias.detach().expand_as(out), mat2=layer.weight.detach(), out=out)


def residual_into(layer: Residual, x: Tensor) -> Callable[[Tensor], Tensor]:
    """Return a function that adds the layer's result to `x`."""
    return partial(x.addmm_, mat2=layer.weight.detach())
