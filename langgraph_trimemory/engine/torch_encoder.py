"""The encoder on torch and transformers: for a GPU, and for a model that has no ONNX file."""

import os
import sys
import threading
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from langgraph_trimemory.engine.requirements import require
from langgraph_trimemory.search.encoder import Encoder, EncoderError, encoder_name, is_folder
from langgraph_trimemory.search.vectors import Floats


class TorchEncoder(Encoder):
    def __init__(self, name: str, device: torch.device) -> None:
        tokenizer, model = _open(name)
        # The backend is thread-safe once configured. Its wrapper reconfigures it on every call.
        super().__init__(
            name,
            tokenizer.backend_tokenizer,
            tokenizer.model_max_length,
            tokenizer.pad_token_id or 0,
            model.get_input_embeddings().weight.detach().numpy(),
        )
        self.device = device
        self.model = model.to(device).eval().requires_grad_(False)

    def _run(self, ids: NDArray[np.int64], mask: NDArray[np.int64]) -> Floats:
        with torch.inference_mode():
            output = self.model(
                input_ids=torch.from_numpy(ids).to(self.device), attention_mask=torch.from_numpy(mask).to(self.device)
            )
        states: Floats = output.last_hidden_state.cpu().numpy()
        return states


_loaded: dict[tuple[str, torch.device], TorchEncoder] = {}
_loading = threading.Lock()


def load_torch_encoder(name: str | os.PathLike[str] | None = None, device: str | torch.device = "cpu") -> TorchEncoder:
    """The process's copy, on that device, of a model or a local folder."""
    key = (encoder_name(name), torch.device(device))
    with _loading:
        if key not in _loaded:
            _loaded[key] = TorchEncoder(*key)
        return _loaded[key]


def _open(name: str) -> tuple[Any, Any]:
    """Prefer the copy on disk, so that only the first use needs the network."""
    require("transformers")
    from transformers.utils import logging

    showed_progress = logging.is_progress_bar_enabled()
    try:
        logging.disable_progress_bar()
        try:
            return _read(name, local_files_only=True)
        except (OSError, ValueError):
            if is_folder(name):
                raise
        finally:
            if showed_progress:
                logging.enable_progress_bar()
        print(f"Downloading the encoder {name}. This happens once.", file=sys.stderr)
        return _read(name, local_files_only=False)
    except Exception as error:  # the hub, the file formats and transformers share no base class
        raise EncoderError(name, error) from error


def _read(name: str, *, local_files_only: bool) -> tuple[Any, Any]:
    from transformers import AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(name, local_files_only=local_files_only, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name, local_files_only=local_files_only)
    # With its files missing, a tokenizer loads all the same, and reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise OSError("its tokenizer files are missing.")
    return tokenizer, model
