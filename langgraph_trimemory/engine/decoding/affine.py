"""Linear maps and norms, each from one fixed buffer."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

_FEW_THREADS = 2


def normalizing(norm: nn.LayerNorm, x: Tensor) -> Callable[[], Tensor]:
    """Return a function that gives the norm of what `x` then holds."""
    return partial(torch.layer_norm, x, norm.normalized_shape, norm.weight.detach(), norm.bias.detach(), norm.eps)


class Affine:
    """Writes `base + x @ weight` to `out` [B, n]. `base` is a bias, or for a residual, `out` itself."""

    def __init__(self, weight: Tensor, base: Tensor, out: Tensor) -> None:
        self._weight, self._base, self._out = weight.detach(), base.detach(), out
        # For one row, MKL reads a weight at about 0.6 of the rate of torch's weighted sum of embeddings, which is
        # the same product. That sum runs on one thread, so with many, MKL is left to it.
        is_one_row = len(out) == 1 and weight.is_cpu and weight.dtype == torch.float32 and weight.is_contiguous()
        self._is_sum = is_one_row and torch.backends.mkl.is_available() and torch.get_num_threads() <= _FEW_THREADS
        self._all_rows = torch.arange(len(weight), device=weight.device)
        self._one_bag = self._all_rows[:1]

    def apply(self, x: Tensor) -> None:
        """Map `x` [B, m]."""
        if self._is_sum:
            product = torch.embedding_bag(self._weight, self._all_rows, self._one_bag, False, 0, False, x[0])[0]
            torch.add(self._base, product, out=self._out)
        else:
            torch.addmm(self._base, x, self._weight, out=self._out)
