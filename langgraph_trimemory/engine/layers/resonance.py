"""The resonance path: a linear recurrence, and the bank of damped oscillators that is built on it.

No position appears in it, so there is no longest sequence. A prompt is read by a parallel scan that never divides by
the cumulative decay, which would underflow.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from langgraph_trimemory.engine.layers.linear import Linear

MAX_AMPLITUDE = 3.0
_TIME_CONSTANTS = (2.0, 256.0)  # tokens, before training
_FREQUENCIES = (math.pi, math.pi / 64)  # radians a token, before training


class Resonance(nn.Module):
    """K oscillators: `r[t] = decay·exp(i·frequency)·r[t-1] + (1 - decay)·amplitude·exp(i·phase)`.

    Each token sets the amplitude, the phase, the decay and an output gate. The state is a weighted mean of the
    drives, so it never exceeds the largest amplitude.
    """

    def __init__(self, d_model: int, count: int, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.count = count
        self.project = Linear(d_model, 4 * count, generator)
        # Half of the oscillators only average. With evenly spaced frequencies, none learns a lasting theme.
        still = (count + 1) // 2
        self.frequency = nn.Parameter(torch.tensor([0.0] * still + _geometric(*_FREQUENCIES, count - still)))
        times = _geometric(*_TIME_CONSTANTS, still) + _geometric(*_TIME_CONSTANTS, count - still)[::-1]
        with torch.no_grad():
            self.project.bias[2 * count : 3 * count] = torch.tensor([math.log(time - 1) for time in times])

    def forward(self, x: Tensor, held: Tensor) -> tuple[Tensor, Tensor]:
        """What `x` [B·T, d] reads [B·T, 2K], and the next state: complex [B, K], never below 32 bits."""
        batch, count = held.shape
        controls, real = self.project(x), held.dtype.to_real()
        frequency: Tensor = self.frequency
        if controls.dtype != real:
            controls, frequency = controls.to(real), frequency.to(real)
        amplitude, phase, gates = controls.split_with_sizes((count, count, 2 * count), 1)
        decay, output_gate = gates.sigmoid().chunk(2, 1)
        amplitude = F.softplus(amplitude).clamp_max(MAX_AMPLITUDE)
        amplitude = amplitude.addcmul(decay, amplitude, value=-1)
        if len(x) == batch:
            states = held = torch.polar(amplitude, phase).addcmul(torch.polar(decay, frequency), held)
        else:
            turn, drive = _polar(decay, frequency), _polar(amplitude, phase)
            states = scan(turn.view(batch, -1, count), drive.view(batch, -1, count), held)
            states, held = states.flatten(0, 1), states[:, -1].clone()
        read = torch.view_as_real(states * output_gate).flatten(1)
        return read if x.dtype == real else read.to(x.dtype), held


def _geometric(first: float, last: float, count: int) -> list[float]:
    return [first * (last / first) ** (index / max(count - 1, 1)) for index in range(count)]


def _polar(size: Tensor, angle: Tensor) -> Tensor:
    """`torch.polar` in more calls, but vectorised ones, which is faster for all but a few rows."""
    return torch.complex(size * angle.cos(), size * angle.sin())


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
