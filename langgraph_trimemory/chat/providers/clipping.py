"""Cutting text to a number of characters. What is left out is always said to be."""

from collections.abc import Sequence
from typing import Any

LEAST_ARGUMENT = 120  # characters; a path or a query stays whole


def clipped(text: str, length: int) -> str:
    """Keep `length` characters of the text's start and end, with a mark between them."""
    return clipped_together([text], length)[0]


def clipped_together(texts: Sequence[str], length: int) -> list[str]:
    """Clip the texts as if they were one. Those that lie wholly in what is left out become empty."""
    total = sum(map(len, texts))
    if total <= length:
        return list(texts)
    tail = length // 4
    head_stop, tail_start = length - tail, total - tail
    mark = f"\n[… clipped: {total - length:,} characters left out …]\n"
    kept, start = [], 0
    for text in texts:
        has_mark = start <= head_stop < start + len(text)
        kept.append(text[: max(head_stop - start, 0)] + mark * has_mark + text[max(tail_start - start, 0) :])
        start += len(text)
    return kept


def clipped_arguments(value: Any, length: int) -> Any:
    """Clip each string and each list inside a call's arguments to about `length` characters."""
    length = max(length, LEAST_ARGUMENT)
    if isinstance(value, dict):
        return {name: clipped_arguments(part, length) for name, part in value.items()}
    if isinstance(value, list):
        kept: list[Any] = []
        size = 0
        for part in value:
            if size > length:
                return [*kept, f"[… clipped: {len(value) - len(kept):,} items left out …]"]
            kept.append(clipped_arguments(part, length))
            size += len(str(kept[-1]))
        return kept
    return clipped(value, length) if isinstance(value, str) else value
