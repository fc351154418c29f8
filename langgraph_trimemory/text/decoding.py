"""Turning the bytes of a user's file into text."""

import re

import chardet

# Among all the code pages for Latin letters, a short file fits several, and its "£500" may come out as "ú500".
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 cp932 cp949 gb18030".split()


def decoded(data: bytes) -> str:
    """Return the text with plain line ends, or raise `ValueError` if the bytes are none."""
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise ValueError("its encoding cannot be told. Save it as UTF-8")
    text = re.sub("(?m)^\ufeff", "", data.decode(encoding))  # files that were joined each keep their byte-order mark
    return re.sub(r"\r\n?", "\n", text).rstrip("\x1a")
