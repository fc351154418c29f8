"""Changing what a thread's checkpoints hold, after the fact.

A value is stored once, however many checkpoints and writes refer to it, so to change it there changes it in all. A
field that must keep a text which changes elsewhere is given a copy of its own.
"""

import secrets
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import blobs, tables
from langgraph_trimemory.checkpoint.items import page_of
from langgraph_trimemory.checkpoint.shapes import with_fields
from langgraph_trimemory.checkpoint.threads import Layout
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches


class StoredThread:
    """All that one thread's checkpoints and writes hold. A field is a channel, or a key of a dict."""

    def __init__(self, tx: Transaction, thread: int, serde: SerializerProtocol) -> None:
        self._tx, self._thread, self._serde = tx, thread, serde
        self._keys: dict[int, list[str]] = {}  # of the dicts that are stored in parts, by item

    @classmethod
    def locked(cls, tx: Transaction, thread_id: str, serde: SerializerProtocol) -> "StoredThread | None":
        """Lock the thread until the transaction ends. Return None if it has no checkpoints."""
        locked = tables.lock(tx, thread_id)
        if locked is None:
            return None
        return cls(tx, locked.number, serde)

    def channels(self) -> set[str]:
        """Return the name of each channel that has had a value or a write."""
        names = {channel for *_, channel, _ in tables.placed_writes(self._tx, self._thread)}
        for *_, layout, _ in tables.outlines(self._tx, self._thread):
            names.update(Layout.unpack(layout).shapes)
        return names

    def values(self) -> Iterator[Any]:
        """Yield each stored value. One that is the whole of a field comes in a dict, under the field's name."""
        names: dict[int, set[str]] = {}

        def note(name: str, number: int) -> int:
            names.setdefault(number, set()).add(name)
            return number

        self._repoint_fields(note)
        for number, value in self._items():
            if isinstance(value, str) and number in names:
                yield dict.fromkeys(names[number], value)
            else:
                yield value

    def rewrite(self, change: Callable[[Any], Any], kept: Collection[tuple[str, str]] = ()) -> int:
        """Pass each stored value, and each checkpoint's metadata, through `change`. Return how many it changed.

        `change` returns the very object that it was given to leave that as it is. It cannot see which fields refer to a
        text, so `kept` has the name and the text of each field that must stay as it is.
        """
        kept_texts = {text for _, text in kept}
        displaced = {}
        changed = 0
        for number, value in self._items():
            new = change(value)
            if new is value:
                continue
            tables.replace_item(self._tx, self._thread, number, *self._digest_and_data(new))
            changed += 1
            if isinstance(value, str) and value in kept_texts:
                displaced[number] = value
        if displaced:
            self._give_back(displaced, kept)
        return changed + self.rewrite_metadata(change)

    def _items(self) -> Iterator[tuple[int, Any]]:
        """Yield the number and the value of each item that is no page."""
        numbers = sorted(number for _, number in tables.digests(self._tx, self._thread))
        for batch in batches(numbers):
            for number, _, data in tables.items(self._tx, self._thread, batch):
                typed = blobs.unpack(data)
                if not page_of(typed):
                    yield number, blobs.load(self._serde, typed)

    def rewrite_metadata(self, change: Callable[[Any], Any]) -> int:
        """Pass each checkpoint's metadata through `change`, and return how many it changed."""
        changed = 0
        for namespace, checkpoint_id, body in tables.bodies(self._tx, self._thread):
            fields, metadata = blobs.load(self._serde, blobs.unpack(body))
            new = change(metadata)
            if new is not metadata:
                body = blobs.pack(self._serde.dumps_typed([fields, new]))
                tables.replace_body(self._tx, self._thread, (namespace, checkpoint_id), body)
                changed += 1
        return changed

    def _give_back(self, displaced: Mapping[int, str], kept: Collection[tuple[str, str]]) -> None:
        """Store again the texts that these items had, for the kept fields alone."""
        copies: dict[str, int] = {}

        def item_for(name: str, number: int) -> int:
            text = displaced.get(number)
            if text is None or (name, text) not in kept:
                return number
            if text not in copies:
                copies[text] = tables.highest_item(self._tx, self._thread) + 1
                tables.put_items(self._tx, self._thread, [(copies[text], *self._digest_and_data(text))])
            return copies[text]

        self._repoint_fields(item_for)

    def _repoint_fields(self, item_for: Callable[[str, int], int]) -> None:
        """Make each field whose whole value is one item refer to the item that `item_for` returns for it."""
        tx, thread = self._tx, self._thread
        for namespace, checkpoint_id, _, _, packed, _ in tables.outlines(tx, thread):
            layout = Layout.unpack(packed)
            shapes = {name: with_fields(name, shape, self._keys_of, item_for) for name, shape in layout.shapes.items()}
            if shapes != layout.shapes:
                tables.replace_layout(tx, thread, (namespace, checkpoint_id), Layout(shapes, layout.deltas).pack())
        for *place, channel, packed in tables.placed_writes(tx, thread):
            shape = ormsgpack.unpackb(packed)
            new = with_fields(channel, shape, self._keys_of, item_for)
            if new != shape:
                tables.replace_write_layout(tx, thread, place, ormsgpack.packb(new))

    def _keys_of(self, number: int) -> list[str]:
        if number not in self._keys:
            [(_, _, data)] = tables.items(self._tx, self._thread, [number])
            self._keys[number] = blobs.load(self._serde, blobs.unpack(data))
        return self._keys[number]

    def _digest_and_data(self, value: Any) -> tuple[bytes, bytes]:
        # A digest that no process knows makes each of them drop its copy of the old value.
        return secrets.token_bytes(16), blobs.pack(self._serde.dumps_typed(value))
