"""What is sent to the application's embeddings, which is no more than another thread's prompt could quote."""

from collections.abc import Iterable

from langgraph_trimemory.memory.log.passages import TOOL, Passage
from langgraph_trimemory.text.credentials import masked
from langgraph_trimemory.text.pieces import Span

_ENDS, _TOOL_ENDS = 256, 8  # pieces at each end of a message. Those between are found by their keywords


def pieces_to_embed(passage: Passage, *, masks_secrets: bool) -> dict[int, str]:
    """Return the text of each piece that is to have a vector, by its place."""
    parts, ends = range(len(passage.spans)), _TOOL_ENDS if passage.role == TOOL else _ENDS
    texts = {}
    for part in (*parts[:ends], *parts[ends:][-ends:]):
        if text := text_to_send(passage, [part], masks_secrets=masks_secrets):
            texts[part] = text
    return texts


def text_to_send(passage: Passage, parts: Iterable[int], *, masks_secrets: bool) -> str:
    """Return these pieces without their credentials, and without what was corrected or taken back."""
    shown = []
    for part in parts:
        for span in _unconcealed(passage, passage.spans[part]):
            shown.append(masked(passage.text, span) if masks_secrets else passage.text[slice(*span)])
    return sendable(" ".join(shown))


def sendable(text: str) -> str:
    """Return the text without its outer spaces, and without lone surrogates, which no client can send."""
    return text.strip().encode(errors="replace").decode()


def _unconcealed(passage: Passage, span: Span) -> list[Span]:
    start, stop = span
    spans = []
    for first, last in (*passage.concealed, (stop, stop)):
        if start < min(first, stop):
            spans.append((start, min(first, stop)))
        start = max(start, last)
    return spans
