"""A model without `nn.Module`'s bookkeeping, which is a fifth of the time of reading one token."""

from functools import partial
from typing import Any, TypeVar

import torch
from torch import nn

M = TypeVar("M", bound=nn.Module)


def bare(module: M) -> M:
    """A twin with the same code and weights. Its parameters are plain attributes, and its parts plain functions.

    So no hook of a part runs, and no gradient flows.
    """
    twin = object.__new__(type(module))
    vars(twin).update(vars(module))
    vars(twin).update({name: weight.detach() for name, weight in module.named_parameters(recurse=False)})
    vars(twin).update({name: _function(part) for name, part in module.named_children()})
    return twin


def _function(part: nn.Module) -> Any:
    if isinstance(part, nn.ModuleList):
        return list(map(_function, part))
    if isinstance(part, nn.LayerNorm):
        return partial(
            torch.layer_norm, normalized_shape=part.normalized_shape, weight=part.weight, bias=part.bias, eps=part.eps
        )
    return bare(part).forward
