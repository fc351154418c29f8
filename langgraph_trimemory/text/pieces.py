"""Cutting a long text into pieces that an encoder can read whole."""

import re

Span = tuple[int, int]  # where a piece starts and stops

# In UTF-8 bytes, which follow tokens more closely than characters do. Stored chunks depend on these.
PIECE_BYTES = 480
_WHOLE_BYTES = 600
_BREAKS = [re.compile(rf".*{end}", re.DOTALL) for end in (r"(?:[.!?]\s|[。！？\n])", r"[\s,、，]")]


def piece_spans(text: str) -> list[Span]:
    """The pieces in order, with nothing left out. A blank text has none."""
    if not text or text.isspace():
        return []
    spans, start = [], 0
    while size_of(text[start : start + _WHOLE_BYTES + 1]) > _WHOLE_BYTES:
        head = text[start : start + PIECE_BYTES].encode(errors="replace")[:PIECE_BYTES].decode(errors="ignore")
        stop = start + _best_break(head)
        spans.append((start, stop))
        start = stop
    return [*spans, (start, len(text))]


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def _best_break(head: str) -> int:
    """After the last sentence, or else the last word, unless that leaves too little."""
    for pattern in _BREAKS:
        found = pattern.match(head)
        if found and found.end() > len(head) // 3:
            return found.end()
    return len(head)
