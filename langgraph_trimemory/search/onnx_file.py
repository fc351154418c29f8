"""Reading an ONNX file without loading its weights: its embedding table, and an outline of it for onnxruntime.

The file is a protocol buffer, of which three levels are needed: the model, its graph, and the graph's tensors. The
`onnx` package would load all the weights a second time. Here the file is mapped, and only what is used is read.
"""

from collections.abc import Iterator
from itertools import starmap
from pathlib import Path

import numpy as np

from langgraph_trimemory.search.vectors import Floats

# Field numbers in onnx.proto, and protocol buffers' wire types.
_GRAPH, _INITIALIZER, _DIMS, _DATA_TYPE, _NAME, _RAW_DATA = 7, 5, 1, 2, 8, 9
_EXTERNAL_DATA, _DATA_LOCATION, _KEY, _VALUE = 13, 14, 1, 2
_FLOAT32, _EXTERNAL = 1, 1
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_LARGE = 1 << 16  # bytes of a tensor. The small ones include shapes, which onnxruntime must find in the graph itself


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


def outline(path: Path) -> bytes:
    """The model with each large tensor as "external data": its place in this same file.

    Given the file itself, onnxruntime copies all the weights. Given this, it maps them. So the rows of the embedding
    table take no memory until they are used, and processes share those.
    """
    file = np.memmap(path, np.uint8, "r")

    def tensor_field(number: int, value: int | memoryview) -> bytes:
        if number != _RAW_DATA or isinstance(value, int) or len(value) < _LARGE:
            return _field(number, value)
        offset = np.frombuffer(value, np.uint8).ctypes.data - file.ctypes.data
        place = {"location": path.name, "offset": str(offset), "length": str(len(value))}
        entries = [_field(_KEY, key.encode()) + _field(_VALUE, text.encode()) for key, text in place.items()]
        return b"".join(_field(_EXTERNAL_DATA, entry) for entry in entries) + _field(_DATA_LOCATION, _EXTERNAL)

    def graph_field(number: int, value: int | memoryview) -> bytes:
        if number == _INITIALIZER and isinstance(value, memoryview):
            return _field(number, b"".join(starmap(tensor_field, _fields(value))))
        return _field(number, value)

    def model_field(number: int, value: int | memoryview) -> bytes:
        if number == _GRAPH and isinstance(value, memoryview):
            return _field(number, b"".join(starmap(graph_field, _fields(value))))
        return _field(number, value)

    return b"".join(starmap(model_field, _fields(file.data)))


def _field(number: int, value: int | bytes | memoryview) -> bytes:
    """A model, a graph and a tensor have no field of a fixed size, so these two wire types are all."""
    if isinstance(value, int):
        return _as_varint(8 * number + _VARINT) + _as_varint(value)
    return _as_varint(8 * number + _DELIMITED) + _as_varint(len(value)) + value


def _as_varint(value: int) -> bytes:
    written = bytearray()
    while value >= 0x80:
        written.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*written, value])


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
