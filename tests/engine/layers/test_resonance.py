import pytest
import torch

from langgraph_trimemory.engine.layers.resonance import scan


def plain_loop(decay, drive, state):
    states = []
    for step in range(drive.shape[1]):
        state = decay[:, step] * state + drive[:, step]
        states.append(state)
    return torch.stack(states, 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
@pytest.mark.parametrize("steps", [1, 2, 3, 7, 64, 5001])
def test_scan_equals_the_plain_loop(dtype, steps):
    torch.manual_seed(steps)
    size = torch.tensor([0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999]) ** (0.5 + torch.rand(2, steps, 7))
    decay = torch.polar(size, 6 * torch.rand(7)) if dtype.is_complex else size
    drive, initial = (1 - size) * torch.randn(2, steps, 7, dtype=dtype), torch.randn(2, 7, dtype=dtype)
    exact = plain_loop(*(part.to(torch.complex128) for part in (decay, drive, initial)))
    torch.testing.assert_close(scan(decay, drive, initial).to(exact.dtype), exact, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("decay_shape", [(2, 7, 3), (3,)])
def test_scan_has_the_gradient_of_finite_differences(dtype, decay_shape):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in (decay_shape, (2, 7, 3), (2, 3))]
    assert torch.autograd.gradcheck(scan, inputs)


def test_scan_starts_from_rest_and_leaves_its_inputs_alone():
    drive = torch.ones(1, 3, 1)
    assert scan(torch.tensor(0.5), drive).flatten().tolist() == [1.0, 1.5, 1.75]
    assert drive.flatten().tolist() == [1.0, 1.0, 1.0]


def test_scan_of_no_steps_is_empty():
    assert scan(torch.ones(2, 0, 3), torch.ones(2, 0, 3)).shape == (2, 0, 3)
