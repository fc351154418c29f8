"""The resonance path: a linear recurrence, and the bank of damped oscillators that is built on it."""

from typing import Any

import torch
from torch import Tensor


def scan(decay: Tensor, drive: Tensor, initial: Tensor | None = None) -> Tensor:
    """Every state of `r[t] = decay[t] * r[t-1] + drive[t]`, along axis 1 of real or complex [B, T, K].

    `decay` may be anything that broadcasts to `drive`. `initial` [B, K] is the state before the first step.
    The work is linear in T and takes log T rounds. Nothing is divided, so no decay is too small.
    """
    dtype = torch.promote_types(decay.dtype, drive.dtype)
    if initial is None:
        initial = drive.new_zeros(drive.shape[0], drive.shape[2])
    dtype = torch.promote_types(dtype, initial.dtype)
    if drive.shape[1] == 0:
        return drive.to(dtype)
    decay, drive, initial = decay.to(dtype).expand_as(drive), drive.to(dtype), initial.to(dtype)
    states: Tensor = _Scan.apply(decay, drive, initial)  # type: ignore[no-untyped-call]
    return states


class _Scan(torch.autograd.Function):
    """The gradient of the recurrence is the same recurrence run backwards, so no round need be recorded."""

    @staticmethod
    def forward(ctx: Any, decay: Tensor, drive: Tensor, initial: Tensor) -> Tensor:
        states = drive.clone()
        states[:, 0].addcmul_(decay[:, 0], initial)
        _accumulate(decay, states)
        ctx.save_for_backward(decay, states, initial)
        return states

    @staticmethod
    def backward(ctx: Any, to_states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        decay, states, initial = ctx.saved_tensors
        decay = decay.conj()
        to_drive = scan(decay.roll(-1, 1).flip(1), to_states.flip(1)).flip(1)
        before = torch.cat([initial[:, None], states[:, :-1]], 1)
        return to_drive * before.conj(), to_drive, to_drive[:, 0] * decay[:, 0]


def _accumulate(decay: Tensor, states: Tensor) -> None:
    """Turn drives into states in place: fuse steps in pairs, solve the half as long problem, fill the gaps."""
    if states.shape[1] == 1:
        return
    states[:, 1::2].addcmul_(decay[:, 1::2], states[:, :-1:2])
    _accumulate(decay[:, 1::2] * decay[:, :-1:2], states[:, 1::2])
    states[:, 2::2].addcmul_(decay[:, 2::2], states[:, 1:-1:2])
