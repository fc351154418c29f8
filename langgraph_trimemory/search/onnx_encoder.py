"""The encoder on onnxruntime, which starts in a fraction of the time and memory that torch takes."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.search.encoder import DEFAULT_ENCODER, Encoder, EncoderError, is_folder
from langgraph_trimemory.search.onnx_file import embedding_table, outline
from langgraph_trimemory.search.vectors import Floats

_EXPORTS = {DEFAULT_ENCODER: "Xenova/all-MiniLM-L6-v2"}  # the same weights, as ONNX
_FILES = ("onnx/model.onnx", "tokenizer.json", "tokenizer_config.json")
_ANSWER_SECONDS = 3  # for the hub to say whether it has a file


class OnnxFiles(NamedTuple):
    model: Path
    tokenizer: Path
    settings: Path


class OnnxEncoder(Encoder):
    def __init__(self, name: str, files: OnnxFiles) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        # Between two turns the cores belong to the application.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model = files.model.resolve()  # in the hub's cache it is a link, which onnxruntime would not follow
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(model.parent))
        try:
            tokenizer = Tokenizer.from_file(str(files.tokenizer))
            settings = json.loads(files.settings.read_bytes())
            padding = tokenizer.token_to_id(str(settings.get("pad_token"))) or 0
            longest = int(settings.get("model_max_length", sys.maxsize))
            super().__init__(name, tokenizer, longest, padding, embedding_table(model))
            self._session = onnxruntime.InferenceSession(outline(model), options, ["CPUExecutionProvider"])
            self._inputs = [each.name for each in self._session.get_inputs()]
            self._output = self._session.get_outputs()[0].name
            if self.encode(["ready"])[0].vector.shape != (self.width,):
                raise ValueError("the first output of its ONNX file is not the states of the tokens.")
        except Exception as error:  # onnxruntime and tokenizers have no base class of their own
            raise EncoderError(name, error) from error

    def _run(self, ids: NDArray[np.int64], mask: NDArray[np.int64]) -> Floats:
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states: Floats = self._session.run([self._output], {name: given[name] for name in self._inputs})[0]
        return states


def local_files(name: str) -> OnnxFiles | None:
    """The files in the folder of that name, or in the hub's cache. This makes no request."""
    if is_folder(name):
        for model in (_FILES[0], "model.onnx"):
            files = OnnxFiles(*(Path(name, each) for each in (model, *_FILES[1:])))
            if all(path.is_file() for path in files):
                return files
        return None
    paths = [cached_file(_EXPORTS.get(name, name), each) for each in _FILES]
    found = [path for path in paths if path]
    return OnnxFiles(*found) if len(found) == len(_FILES) else None


def has_known_export(name: str) -> bool:
    return name in _EXPORTS


def download_files(name: str) -> OnnxFiles:
    """Raises EncoderError if the hub has no such files, or cannot be reached."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    repository = _EXPORTS.get(name, name)
    try:
        # A download would try again for a long time, which a machine with no network must not wait for.
        get_hf_file_metadata(hf_hub_url(repository, _FILES[0]), timeout=_ANSWER_SECONDS)
        print(f"Downloading the encoder {repository}. This happens once.", file=sys.stderr)
        return OnnxFiles(*(Path(hf_hub_download(repository, each)) for each in _FILES))
    except Exception as error:  # the hub and its HTTP client share no base class
        raise EncoderError(name, error) from error


def cached_file(repository: str, filename: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        path = try_to_load_from_cache(repository, filename)
    except ValueError as error:  # no name of a repository
        raise EncoderError(repository, error) from error
    return Path(path) if isinstance(path, str) else None
