"""Token ids on their way in and out: checking what the caller gives, and choosing what comes next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
import torch
from torch import Tensor

from langgraph_trimemory.engine.config import whole_number
from langgraph_trimemory.errors import InvalidInputError

Ids = Tensor | Sequence[int] | Sequence[Sequence[int]]

IGNORED = -100  # a label that adds nothing to the loss


def as_batch(ids: Ids, vocab_size: int, name: str = "ids") -> Tensor:
    """int64 [B, T], from a tensor, an array, lists or bytes. One sequence becomes a batch of one."""
    if not isinstance(ids, Tensor):
        try:
            ids = torch.from_numpy(np.array(list(ids)))
        except (TypeError, ValueError) as error:
            raise InvalidInputError(
                f"{name} must be token ids from 0 to {vocab_size - 1}, in rows of equal length. Tokenize text first."
            ) from error
    if ids.numel() == 0:
        raise InvalidInputError(f"{name} is empty. Pass at least one token.")
    if ids.is_floating_point() or ids.is_complex() or ids.dtype == torch.bool:
        raise InvalidInputError(f"{name} must hold integers, not {ids.dtype}.")
    if ids.dim() not in (1, 2):
        raise InvalidInputError(f"{name} must have the shape [batch, tokens] or [tokens], not {list(ids.shape)}.")
    ids = ids.long() if ids.dim() == 2 else ids.long()[None]
    if not ids.is_meta:
        for extreme in map(int, (ids.where(ids != IGNORED, 0) if name == "labels" else ids).aminmax()):
            if not 0 <= extreme < vocab_size:
                raise InvalidInputError(
                    f"Token id {extreme} in {name} is out of range: vocab_size is {vocab_size}, so ids run from 0 "
                    f"to {vocab_size - 1}."
                )
    return ids


@dataclass(frozen=True)
class Sampler:
    temperature: float
    top_k: int | None
    generator: torch.Generator | None

    def __post_init__(self) -> None:
        if not isinstance(self.temperature, Real) or not 0 <= self.temperature < math.inf:
            raise InvalidInputError(
                f"temperature must be a positive number, or 0 for the likeliest token, not {self.temperature!r}."
            )
        if self.top_k is not None:
            whole_number("top_k", self.top_k)

    def __call__(self, logits: Tensor) -> Tensor:
        """One token [B, 1] for each row of `logits` [B, V]."""
        if self.temperature == 0:
            return logits.argmax(-1, keepdim=True)
        if self.top_k is None:
            return self._draw(logits)
        logits, tokens = logits.topk(min(self.top_k, logits.shape[-1]))
        return tokens.gather(-1, self._draw(logits))

    def _draw(self, logits: Tensor) -> Tensor:
        if self.temperature != 1:
            # With the best at 0, no temperature is small enough to overflow.
            gaps = (logits - logits.amax(-1, keepdim=True)).float()
            logits = gaps / max(self.temperature, torch.finfo(gaps.dtype).tiny)
        return torch.multinomial(logits.softmax(-1, torch.float32), 1, generator=self.generator)
