"""Reading the embedding table out of an ONNX file, for its fingerprint.

The file is a protocol buffer, of which three levels are needed: the model, its graph, and the graph's tensors. The
`onnx` package would load all the weights a second time. Here the file is mapped, and only what is used is read.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from langgraph_trimemory.search.vectors import Floats

# Field numbers in onnx.proto, and protocol buffers' wire types.
_GRAPH, _INITIALIZER, _DIMS, _DATA_TYPE, _NAME, _RAW_DATA = 7, 5, 1, 2, 8, 9
_FLOAT32 = 1
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def embedding_table(path: Path) -> Floats:
    """The word embeddings [vocabulary, d]. Raises ValueError if the file has none at full precision."""
    for graph in _messages(np.memmap(path, np.uint8, "r").data, _GRAPH):
        for tensor in _messages(graph, _INITIALIZER):
            fields = list(_fields(tensor))
            name = b"".join(_messages(tensor, _NAME))
            if name.endswith(b"word_embeddings.weight") and (_DATA_TYPE, _FLOAT32) in fields:
                shape = [value for number, value in fields if number == _DIMS and isinstance(value, int)]
                for data in _messages(tensor, _RAW_DATA):
                    return np.frombuffer(data, "<f4").reshape(shape)
    raise ValueError(f"{path.name} holds no table of word embeddings at full precision.")


def _messages(data: memoryview, wanted: int) -> Iterator[memoryview]:
    for number, value in _fields(data):
        if number == wanted and isinstance(value, memoryview):
            yield value


def _fields(data: memoryview) -> Iterator[tuple[int, int | memoryview]]:
    position = 0
    while position < len(data):
        tag, position = _varint(data, position)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            value, position = _varint(data, position)
            yield number, value
            continue
        size = _FIXED_SIZES.get(wire_type)
        if wire_type == _DELIMITED:
            size, position = _varint(data, position)
        if size is None or position + size > len(data):
            raise ValueError("its ONNX file is cut short or damaged.")
        yield number, data[position : position + size]
        position += size


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    """The number at this position, and the position after it."""
    value = 0
    for count, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise ValueError("its ONNX file is cut short or damaged.")
