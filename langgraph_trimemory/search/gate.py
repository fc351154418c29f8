"""The trained gate, which weighs the three paths for each token, and its file.

`engine/training/gate.py` trains these weights in torch. The file is safetensors, names the encoder that it was
trained for, and also holds the heads that read notes.
"""

import hashlib
import logging
import os
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from langgraph_trimemory.errors import TriMemoryError
from langgraph_trimemory.search.encoder import Encoder
from langgraph_trimemory.search.note_head import FIRST_FIELDS, NoteHead, from_first_head
from langgraph_trimemory.search.pair_head import PairHead
from langgraph_trimemory.search.vectors import Floats, Mask, products, softmax

logger = logging.getLogger(__name__)

PATHS = ("kv", "trn", "ret")
WINDOW, RESONANCE, ARCHIVE = range(3)  # their places in PATHS
ALL_PATHS = np.ones(len(PATHS), bool)

_FORMAT = "trimemory-gate/1"
_SHIPPED = Path(__file__).with_name("weights")


@dataclass(frozen=True, eq=False)
class Gate:
    weight: Floats  # [3, d]
    bias: Floats  # [3]
    commonplace: Floats  # [k, d], orthonormal: the directions that all chat shares, whatever its topic
    notes: NoteHead | None = None  # a file of release 0.1.0 has none
    pairs: PairHead | None = None  # nor has one of release 0.2.0
    trades: Floats | None = None  # [1 + trades, d]: from a unit vector to the logits of no trade, and of each

    def __call__(self, signs: Floats, available: Mask = ALL_PATHS) -> Floats:
        """The weights [t, 3] of the paths for the tokens `signs` [t, d]."""
        return weigh_paths(products(signs, self.weight) + self.bias, available)

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.weight.tobytes() + self.bias.tobytes()).hexdigest()[:8]

    @cached_property
    def heads(self) -> str:
        """The fingerprint of the heads that read notes."""
        weights = [*(self.notes or ()), *(self.pairs or ())]
        return hashlib.sha256(b"".join(weight.tobytes() for weight in weights)).hexdigest()[:8]


def weigh_paths(logits: Floats, available: Mask) -> Floats:
    """Softmax over the last axis. A path that is not available gets exactly 0; one at least must be."""
    return softmax(np.where(available, logits, np.float32(-np.inf)))


def save_gate(path: Path, encoder: Encoder, gate: Gate) -> None:
    tensors = {"weight": gate.weight, "bias": gate.bias, "commonplace": gate.commonplace}
    if gate.trades is not None:
        tensors["trades"] = gate.trades
    for prefix, head in (("notes", gate.notes), ("pairs", gate.pairs)):
        if head:
            tensors |= {f"{prefix}.{name}": value for name, value in head._asdict().items()}
    metadata = {"format": _FORMAT, "encoder": encoder.name, "fingerprint": encoder.fingerprint}
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(save({name: np.ascontiguousarray(value) for name, value in tensors.items()}, metadata))
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise TriMemoryError(f"Cannot write the gate to {path}: {error.strerror}.") from error


def load_gate(encoder: Encoder, path: str | os.PathLike[str] | None = None) -> Gate:
    """The gate in `path`, or else the one that ships for this encoder's weights."""
    remedy = f"Train one with `trimemory train-gate --encoder {encoder.name} FILE`, and pass gate=FILE."
    shipped = _shipped(encoder)
    if not path:
        if shipped is None:
            raise TriMemoryError(f"No trained gate ships for the weights of the encoder {encoder.name!r}. {remedy}")
        return shipped
    metadata, tensors = _read(Path(path))
    if metadata.get("fingerprint") != encoder.fingerprint:
        raise TriMemoryError(
            f"The gate in {path} was trained for the encoder {metadata.get('encoder')!r}, "
            f"whose weights are not those of {encoder.name!r}. {remedy}"
        )
    gate = _checked(Path(path), tensors, encoder.width)
    if gate.pairs is None and shipped:  # an earlier release trained it
        return replace(gate, notes=shipped.notes, pairs=shipped.pairs, trades=shipped.trades)
    if gate.notes is None:
        logger.warning("The gate in %s has no head for notes, so none are found in messages. %s", path, remedy)
    elif gate.pairs is None:
        logger.warning("The gate in %s is of release 0.2.0, so no note fades or is superseded. %s", path, remedy)
    return gate


@cache
def shipped_pairs(heads: str) -> PairHead | None:
    """Return the shipped pair head that goes with this fingerprint of heads, if there is one."""
    for path in sorted(_SHIPPED.glob("*.safetensors")):
        _, tensors = _read(path)
        gate = _checked(path, tensors, tensors["weight"].shape[1])
        if gate.heads == heads:
            return gate.pairs
    return None


def _shipped(encoder: Encoder) -> Gate | None:
    for path in sorted(_SHIPPED.glob("*.safetensors")):
        metadata, tensors = _read(path)
        if metadata.get("fingerprint") == encoder.fingerprint:
            return _checked(path, tensors, encoder.width)
    return None


def _read(path: Path) -> tuple[dict[str, str], dict[str, Floats]]:
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != _FORMAT:
                raise TriMemoryError(f"{path} is not a gate that this release reads ({_FORMAT}).")
            return metadata, {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise TriMemoryError(f"Cannot read the gate in {path}: {error}") from error


def _checked(path: Path, tensors: dict[str, Floats], width: int) -> Gate:
    shapes = {name: tensor.shape for name, tensor in tensors.items()}
    notes, pairs = _under("notes.", tensors), _under("pairs.", tensors)
    if (
        set(notes) not in (set(), set(FIRST_FIELDS), set(NoteHead._fields))
        or set(pairs) not in (set(), set(PairHead._fields))
        or shapes.get("weight") != (len(PATHS), width)
        or shapes.get("bias") != (len(PATHS),)
        or shapes.get("commonplace", ())[1:] != (width,)
        or shapes.get("trades", (0, width))[1:] != (width,)
        or not all(np.isfinite(tensor).all() for tensor in tensors.values())
    ):
        raise TriMemoryError(f"The gate in {path} is damaged. Train it again with `trimemory train-gate`.")
    gate = Gate(tensors["weight"], tensors["bias"], tensors["commonplace"], trades=tensors.get("trades"))
    if notes:
        gate = replace(gate, notes=from_first_head(notes) if set(notes) == set(FIRST_FIELDS) else NoteHead(**notes))
    return replace(gate, pairs=PairHead(**pairs)) if pairs else gate


def _under(prefix: str, tensors: dict[str, Floats]) -> dict[str, Floats]:
    """Return the tensors whose names have the prefix, by the rest of their names."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
