"""The trained gate on disk: a safetensors file that names the encoder it was trained for."""

import os
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from langgraph_trimemory.engine.encoder import Encoder
from langgraph_trimemory.engine.layers.gate import PATHS, Gate
from langgraph_trimemory.errors import TriMemoryError

_FORMAT = "trimemory-gate/1"
_SHIPPED = Path(__file__).with_name("weights")


def save_gate(path: Path, encoder: Encoder, gate: Gate, commonplace: Tensor) -> None:
    tensors = {"weight": gate.linear.weight, "bias": gate.linear.bias, "commonplace": commonplace}
    metadata = {"format": _FORMAT, "encoder": encoder.name, "fingerprint": encoder.fingerprint}
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(save({key: value.detach().contiguous() for key, value in tensors.items()}, metadata))
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise TriMemoryError(f"Cannot write the gate to {path}: {error.strerror}.") from error


def load_gate(encoder: Encoder, path: str | os.PathLike[str] | None) -> tuple[Gate, Tensor]:
    """The gate and the commonplace directions in `path`, or else those that ship for this encoder."""
    remedy = f"Train one with `trimemory train-gate --encoder {encoder.name} FILE`, and pass gate=FILE."
    for candidate in [Path(path)] if path else sorted(_SHIPPED.glob("*.safetensors")):
        metadata, tensors = _read(candidate)
        if metadata.get("fingerprint") == encoder.fingerprint:
            return _build(candidate, tensors, encoder.width)
        if path:
            raise TriMemoryError(
                f"The gate in {candidate} was trained for the encoder {metadata.get('encoder')!r}, "
                f"whose weights are not those of {encoder.name!r}. {remedy}"
            )
    raise TriMemoryError(f"No trained gate ships for the encoder {encoder.name!r}. {remedy}")


def _read(path: Path) -> tuple[dict[str, str], dict[str, Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != _FORMAT:
                raise TriMemoryError(f"{path} is not a gate that this release reads ({_FORMAT}).")
            return metadata, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise TriMemoryError(f"Cannot read the gate in {path}: {error}") from error


def _build(path: Path, tensors: dict[str, Tensor], width: int) -> tuple[Gate, Tensor]:
    shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    if (
        shapes.get("weight") != (len(PATHS), width)
        or shapes.get("bias") != (len(PATHS),)
        or shapes.get("commonplace", ())[1:] != (width,)
        or not all(tensor.isfinite().all() for tensor in tensors.values())
    ):
        raise TriMemoryError(f"The gate in {path} is damaged. Train it again with `trimemory train-gate`.")
    with torch.device("meta"):  # leaves the caller's random numbers alone
        gate = Gate(width)
    gate.linear.load_state_dict({name: tensors[name].float() for name in ("weight", "bias")}, assign=True)
    return gate.requires_grad_(False), tensors["commonplace"].float()
