"""Changing what a thread's checkpoints hold, after the fact.

A value is stored once, however many checkpoints and writes refer to it, so to change it there changes it in all.
"""

import secrets
from collections.abc import Callable
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import blobs, tables
from langgraph_trimemory.checkpoint.items import page_of
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches


def rewrite(tx: Transaction, thread_id: str, serde: SerializerProtocol, change: Callable[[Any], Any]) -> int:
    """Pass each stored value, and each checkpoint's metadata, through `change`. Returns how many it changed.

    `change` returns the very object that it was given to leave that as it is.
    """
    thread = tables.lock(tx, thread_id)
    if thread is None:
        return 0
    changed = 0
    for batch in batches(sorted(number for _, number in tables.digests(tx, thread.number))):
        for number, _, data in tables.items(tx, thread.number, batch):
            typed = blobs.unpack(data)
            if page_of(typed):
                continue
            value = blobs.load(serde, typed)
            if (new := change(value)) is not value:
                # A digest that no process knows makes each of them drop its copy of the old value.
                digest = secrets.token_bytes(16)
                tables.replace_item(tx, thread.number, number, digest, blobs.pack(serde.dumps_typed(new)))
                changed += 1
    for namespace, checkpoint_id, body in tables.bodies(tx, thread.number):
        fields, metadata = blobs.load(serde, blobs.unpack(body))
        if (new := change(metadata)) is not metadata:
            body = blobs.pack(serde.dumps_typed([fields, new]))
            tables.replace_body(tx, thread.number, (namespace, checkpoint_id), body)
            changed += 1
    return changed
