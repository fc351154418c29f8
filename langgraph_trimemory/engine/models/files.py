"""Weights and states on disk: safetensors files that are written whole or not at all, and checked when read.

The header's one metadata entry, "trimemory", is a JSON object: `kind`, `version`, `details` and a `checksum` of
the details and the tensors. A complex tensor is stored as pairs of reals, under its name plus ":complex".
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from langgraph_trimemory.errors import InvalidInputError, TriMemoryError

Kind = Literal["model", "state"]

_VERSION = 1
_ENTRY = "trimemory"
_COMPLEX = ":complex"


def digest(details: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> str:
    """SHA-256 of every name, shape, type and byte, the same on any device."""
    total = hashlib.sha256(json.dumps(details, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        total.update(f"{name} {list(tensor.shape)} {tensor.dtype}".encode())
        total.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return total.hexdigest()


def write(path: str | os.PathLike[str], kind: Kind, details: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
    plain: dict[str, Tensor] = {}
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        plain |= {name + _COMPLEX: torch.view_as_real(tensor)} if tensor.is_complex() else {name: tensor}
    header = {"kind": kind, "version": _VERSION, "details": details, "checksum": digest(details, plain)}
    content = safetensors.torch.save(plain, {_ENTRY: json.dumps(header)})
    try:
        _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise TriMemoryError(
            f"Cannot write {os.fspath(path)}: {error.strerror or error}. Any file already there is unchanged."
        ) from error


def read(path: str | os.PathLike[str], kind: Kind) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The details, and the tensors on the CPU."""
    path = os.fspath(path)
    try:
        # One read, and no memory map: the file may be replaced or cut short while its tensors are in use.
        content = Path(path).read_bytes()
    except OSError as error:
        raise TriMemoryError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    damaged = InvalidInputError(
        f"{path} is truncated, damaged or not a saved {kind}. Restore it from a copy, or save it again."
    )
    try:
        plain = safetensors.torch.load(content)
        length = int.from_bytes(content[:8], "little")
        header = json.loads(json.loads(content[8 : 8 + length])["__metadata__"][_ENTRY])
        newer = header["version"] > _VERSION
        intact = newer or header["checksum"] == digest(header["details"], plain)
        found = header["kind"]
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise damaged from error
    if newer:
        raise InvalidInputError(f"{path} was written by a later release. Upgrade langgraph-trimemory to read it.")
    if not intact:
        raise damaged
    if found != kind:
        raise InvalidInputError(f"{path} holds a saved {found}, not a {kind}. Check the path.")
    return header["details"], {
        name.removesuffix(_COMPLEX): torch.view_as_complex(tensor) if name.endswith(_COMPLEX) else tensor
        for name, tensor in plain.items()
    }


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".trimemory-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.is_file():
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
