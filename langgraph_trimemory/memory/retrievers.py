"""Which encoder and gate a search runs on: the caller's engine, or else the process's default.

The default runs on onnxruntime wherever the model has an ONNX file, and on torch where it has none. Nothing is
loaded until there is some text to encode.
"""

import logging
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.search import onnx_encoder
from langgraph_trimemory.search.encoder import Encoder, EncoderError, encoder_name, is_folder
from langgraph_trimemory.search.gate import load_gate
from langgraph_trimemory.search.retriever import Retriever

logger = logging.getLogger(__name__)

_loading = threading.Lock()
_retrievers: dict[str, Retriever] = {}  # by the encoder's name


class Engine:
    """An `engine=` argument, checked. With none, it stands for the default."""

    def __init__(self, given: Any = None) -> None:
        if given is not None and not isinstance(getattr(given, "retriever", given), Retriever):
            if hasattr(given, "from_pretrained") and hasattr(given, "enable_trn"):
                raise InvalidInputError(
                    "An engine built from a config is a language model, and has no text encoder to route a chat "
                    "with. Use TriMemoryEngine.from_pretrained()."
                )
            raise InvalidInputError(f"engine must be a TriMemoryEngine, not a {type(given).__name__}.")
        self._given = given

    @property
    def retriever(self) -> Retriever:
        if self._given is None:
            with _loading:
                return _default_retriever(encoder_name())
        retriever: Retriever = getattr(self._given, "retriever", self._given)
        return retriever

    @property
    def is_loaded(self) -> bool:
        """Whether it can be used at once, with nothing to download or read."""
        return self._given is not None or encoder_name() in _retrievers

    @property
    def encoder(self) -> Encoder:
        """Episodes, policies and intents need no gate, so the default encoder need not have one."""
        return default_encoder() if self._given is None else self.retriever.encoder


def default_encoder() -> Encoder:
    """Return the process's copy of TRIMEMORY_ENCODER, or of the default model."""
    with _loading:
        return _load_encoder(encoder_name())


def _default_retriever(name: str) -> Retriever:
    if name not in _retrievers:
        encoder = _load_encoder(name)
        _retrievers[name] = Retriever(encoder, load_gate(encoder))
    return _retrievers[name]


@cache
def _load_encoder(name: str) -> Encoder:
    if files := onnx_encoder.local_files(name):
        return _else_on_torch(name, lambda: onnx_encoder.OnnxEncoder(name, files))
    if is_folder(name) or (onnx_encoder.cached_file(name, "config.json") and not onnx_encoder.has_known_export(name)):
        return _on_torch(name)
    return _else_on_torch(name, lambda: onnx_encoder.OnnxEncoder(name, onnx_encoder.download_files(name)))


def _else_on_torch(name: str, on_onnx: Callable[[], Encoder]) -> Encoder:
    try:
        return on_onnx()
    except EncoderError as error:
        try:
            encoder = _on_torch(name)
        except EncoderError:
            raise error from None
        logger.warning("The encoder %s runs on torch, which starts slower. As ONNX: %s", name, error.args[1])
        return encoder


def _on_torch(name: str) -> Encoder:
    try:
        from langgraph_trimemory.engine.torch_encoder import load_torch_encoder

        return load_torch_encoder(name)
    except ModuleNotFoundError as error:
        raise EncoderError(name, f"it has no ONNX file here, so it would run on torch. {error}") from error
