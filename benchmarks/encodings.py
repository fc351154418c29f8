"""Keeping what the encoder has read between runs, since encoding a benchmark's chats takes most of its time."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.derived.index import encoding
from langgraph_trimemory.search.chunks import Chunk

cache_option = click.option(
    "--cache", type=click.Path(dir_okay=False, path_type=Path), help="Keep the encoded texts in this file."
)


class _Kept(Lru):
    """In place of the process's bounded cache of encoded texts."""

    def __init__(self, chunks: dict) -> None:
        self.chunks = chunks

    def get(self, key):
        return Chunk(*self.chunks[key]) if key in self.chunks else None

    def put(self, key, value, weight=1):
        self.chunks[key] = tuple(value)


@contextmanager
def kept_in(path: Path | None) -> Iterator[None]:
    bounded, kept = encoding.by_text, _Kept(pickle.loads(path.read_bytes()) if path and path.exists() else {})
    encoding.by_text, before = kept, len(kept.chunks)
    try:
        yield
    finally:
        encoding.by_text = bounded
        if path and len(kept.chunks) > before:
            path.write_bytes(pickle.dumps(kept.chunks))
