"""Files, images and audio in a message: telling them from text, and estimating their tokens.

They come in LangChain's standard blocks and in each provider's own. Providers charge by the page, the pixel or the
second, never by the length of the base64.
"""

import binascii
import re
import struct
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.lru import Lru

_IMAGES = {"image", "image_url", "input_image"}
_SOUNDS = {"audio", "input_audio", "audio_url"}
_OTHERS = {"file", "input_file", "document", "video", "video_url", "media", "text-plain"}
_UNTYPED = ("inline_data", "inlineData", "file_data", "image", "document", "video")  # Gemini's and Bedrock's

_PAGE = 600  # tokens; between Gemini's 258 and Claude's 1,500 or more
_PAGE_BYTES = 50_000  # for a document whose pages cannot be counted
_UNKNOWN_IMAGE, _LARGEST_IMAGE, _PIXELS_A_TOKEN = 258, 1600, 750
_AUDIO_BYTES, _VIDEO_BYTES = 500, 1000  # for each token: 32 a second at 128 kbit/s, and 300 at 2.4 Mbit/s
_MEDIA_TYPE = re.compile(r"(?:data:)?(image|audio|video|text|application)/")
_BASE64 = re.compile(r"[A-Za-z0-9+/\n]{64}")
_PDF_PAGE = re.compile(rb"/Type\s*/Page\b")

_estimates: Lru[int] = erasable(Lru(1000))


def is_attachment(block: object) -> bool:
    """Return whether the content block is a file, an image, a sound or a video."""
    if not isinstance(block, Mapping):
        return False
    if "type" not in block:
        return any(name in block for name in _UNTYPED)
    if block["type"] == "non_standard":
        return is_attachment(block.get("value"))
    return isinstance(block["type"], str) and block["type"] in _IMAGES | _SOUNDS | _OTHERS


def attachment_tokens(block: Mapping[str, object]) -> int:
    """Estimate the tokens that a provider charges for the attachment."""
    source = block.get("source")
    if isinstance(source, Mapping) and source.get("type") == "content":  # Claude's document of text blocks
        return sum(map(len, _strings(source))) // 4
    values = list(_strings(block))
    payload = max(values, key=len, default="")
    kind = _kind(block, values)
    key = (len(payload), hash(payload), kind)
    tokens = _estimates.get(key)
    if tokens is None:
        tokens = _estimate(kind, payload)
        _estimates.put(key, tokens)
    return tokens


def _strings(value: object) -> Iterator[str | bytes]:
    """Yield every string and every run of bytes inside the value."""
    if isinstance(value, str | bytes):
        yield value
    elif isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(part)


def _kind(block: Mapping[str, object], values: list[str | bytes]) -> str:
    """Return the attachment's media type: "image", "audio", "video", "text" or "application" for the rest."""
    if block.get("type") in _IMAGES or "image" in block:
        return "image"
    for value in values:
        if isinstance(value, str) and (found := _MEDIA_TYPE.match(value)):
            return found[1]
    if block.get("type") in _SOUNDS:
        return "audio"
    return {"video": "video", "text-plain": "text"}.get(str(block.get("type")), "application")


def _estimate(kind: str, payload: str | bytes) -> int:
    """Estimate tokens from an image's pixels, a recording's bytes or a document's pages."""
    data = _decoded(payload)
    if kind == "image":
        width, height = _image_size(data)
        return min(max(width * height // _PIXELS_A_TOKEN, 85), _LARGEST_IMAGE) if width else _UNKNOWN_IMAGE
    if kind == "text":
        return len(data or payload) // 4
    if not data:  # a link, or a provider's id
        return _PAGE
    if kind in ("audio", "video"):
        return 1 + len(data) // (_AUDIO_BYTES if kind == "audio" else _VIDEO_BYTES)
    return _PAGE * (len(_PDF_PAGE.findall(data)) or 1 + len(data) // _PAGE_BYTES)


def _decoded(payload: str | bytes) -> bytes:
    """Return the payload's bytes, or no bytes if it is a link or an id."""
    if isinstance(payload, bytes):
        return payload
    if payload.startswith("data:"):
        payload = payload.partition(",")[2]
    with suppress(binascii.Error, ValueError):
        return b64decode(f"{payload}==") if _BASE64.match(payload) else b""
    return b""


def _image_size(data: bytes) -> tuple[int, int]:
    """Return the width and height of a PNG or a JPEG, or zeros for any other image."""
    with suppress(struct.error):
        if data.startswith(b"\x89PNG"):
            return struct.unpack_from(">II", data, 16)
        position = 2 if data.startswith(b"\xff\xd8") else len(data)
        while position < len(data):
            marker, length, _, height, width = struct.unpack_from(">HHBHH", data, position)
            if marker in (0xFFC0, 0xFFC1, 0xFFC2):  # the start of a frame
                return width, height
            position += 2 + length
    return 0, 0
