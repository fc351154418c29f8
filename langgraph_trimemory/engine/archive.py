"""The archive path: salient chunks that left the window, searched by cosine."""

import torch.nn.functional as F
from torch import Tensor


def cosine(queries: Tensor, keys: Tensor) -> Tensor:
    """The cosines [..., Q, N] of `queries` [..., Q, d] with `keys` [..., N, d]. A zero vector scores 0."""
    return F.normalize(queries, dim=-1) @ F.normalize(keys, dim=-1).mT


def most_salient(saliency: Tensor, capacity: int) -> Tensor:
    """Which of the chunks [..., N] a full archive keeps, as indices in time order. On a tie the oldest goes."""
    dropped = max(saliency.shape[-1] - capacity, 0)
    return saliency.argsort(dim=-1, stable=True)[..., dropped:].sort(dim=-1).values
