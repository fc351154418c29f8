"""The encoder on onnxruntime, which starts in a fraction of the time and memory that torch takes."""

import ctypes
import json
import os
import sys
import threading
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from langgraph_trimemory.search.cpus import encoder_threads
from langgraph_trimemory.search.encoder import DEFAULT_ENCODER, Encoder, EncoderError, is_folder
from langgraph_trimemory.search.onnx_file import embedding_table, outline
from langgraph_trimemory.search.vectors import Floats

# The same weights, as ONNX: a repository and its commit, so that no later push changes what runs here.
_EXPORTS = {DEFAULT_ENCODER: ("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")}
_FILES = ("onnx/model.onnx", "tokenizer.json", "tokenizer_config.json")
_ANSWER_SECONDS = 3  # for the hub to say whether it has a file


class OnnxFiles(NamedTuple):
    model: Path
    tokenizer: Path
    settings: Path


class OnnxEncoder(Encoder):
    def __init__(self, name: str, files: OnnxFiles) -> None:
        from tokenizers import Tokenizer

        self._model = files.model.resolve()  # in the hub's cache it is a link, which onnxruntime would not follow
        self._session: Any = None
        self._opening = threading.Lock()
        encoder_threads()  # a wrong setting is no fault of the file's
        _encoders.add(self)
        try:
            tokenizer = Tokenizer.from_file(str(files.tokenizer))
            settings = json.loads(files.settings.read_bytes())
            padding = tokenizer.token_to_id(str(settings.get("pad_token"))) or 0
            longest = int(settings.get("model_max_length", sys.maxsize))
            super().__init__(name, tokenizer, longest, padding, embedding_table(self._model))
            session = self._own_session()
            self._inputs = [each.name for each in session.get_inputs()]
            self._output = session.get_outputs()[0].name
            if self.encode(["ready"])[0].vector.shape != (self.width,):
                raise ValueError("the first output of its ONNX file is not the states of the tokens.")
        except Exception as error:  # onnxruntime and tokenizers have no base class of their own
            raise EncoderError(name, error) from error

    def _run(self, ids: NDArray[np.int64], mask: NDArray[np.int64]) -> Floats:
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states: Floats = self._own_session().run([self._output], {name: given[name] for name in self._inputs})[0]
        return states

    def _own_session(self) -> Any:
        """Return this process's session of onnxruntime, which is opened at its first use."""
        with self._opening:
            if self._session is None:
                self._session = _open_session(self._model)
            return self._session

    def _leave_parents_session(self) -> None:
        """Let a forked process open a session of its own, since the threads of its parent's are not there."""
        self._opening = threading.Lock()
        if self._session is not None and self._session.get_session_options().intra_op_num_threads != 1:
            # It must never be freed, not even at exit: its destructor would wait for those threads for ever.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._session))
            self._session = None


def _open_session(model: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = encoder_threads() or 0  # 0 is one for each physical core
    # Between two turns the cores belong to the application.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(model.parent))
    return onnxruntime.InferenceSession(outline(model), options, ["CPUExecutionProvider"])


def _after_fork() -> None:
    for encoder in _encoders:
        encoder._leave_parents_session()


_encoders: WeakSet[OnnxEncoder] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def local_files(name: str) -> OnnxFiles | None:
    """The files in the folder of that name, or in the hub's cache. This makes no request."""
    if is_folder(name):
        for model in (_FILES[0], "model.onnx"):
            files = OnnxFiles(*(Path(name, each) for each in (model, *_FILES[1:])))
            if all(path.is_file() for path in files):
                return files
        return None
    repository, revision = _EXPORTS.get(name, (name, None))
    paths = [cached_file(repository, each, revision) for each in _FILES]
    found = [path for path in paths if path]
    return OnnxFiles(*found) if len(found) == len(_FILES) else None


def has_known_export(name: str) -> bool:
    return name in _EXPORTS


def download_files(name: str) -> OnnxFiles:
    """Raises EncoderError if the hub has no such files, or cannot be reached."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    repository, revision = _EXPORTS.get(name, (name, None))
    try:
        # A download would try again for a long time, which a machine with no network must not wait for.
        get_hf_file_metadata(hf_hub_url(repository, _FILES[0], revision=revision), timeout=_ANSWER_SECONDS)
        print(f"Downloading the encoder {repository}. This happens once.", file=sys.stderr)
        return OnnxFiles(*(Path(hf_hub_download(repository, each, revision=revision)) for each in _FILES))
    except Exception as error:  # the hub and its HTTP client share no base class
        raise EncoderError(name, error) from error


def cached_file(repository: str, filename: str, revision: str | None = None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        path = try_to_load_from_cache(repository, filename, revision=revision)
    except ValueError as error:  # no name of a repository
        raise EncoderError(repository, error) from error
    return Path(path) if isinstance(path, str) else None
