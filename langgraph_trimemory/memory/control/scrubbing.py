"""Clearing removed text out of the database's files, in a way that a second attempt can finish.

A scrub cannot be part of the transaction that removes the rows. So that transaction records that one is due, and the
record goes only when the files are clean.
"""

import json
from hashlib import blake2b
from secrets import token_hex

from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.memory.control import maintenance

_AFTER_DELETION = "log must be emptied"
_AFTER_ERASURE = "scrub is due"  # release 0.2.0 records this very name


def record_deletion(tx: Transaction, user_id: str | None, id_: str) -> bool:
    """Record that the deletion of this id needs a scrub. Return False if an earlier attempt still waits for its own."""
    request = blake2b(json.dumps([user_id, id_]).encode(), digest_size=16)
    return maintenance.record(tx, f"{_AFTER_DELETION} {request.hexdigest()}")


def record_erasure(tx: Transaction) -> None:
    """Record that an erasure needs the files to be rewritten."""
    maintenance.record(tx, f"{_AFTER_ERASURE} {token_hex(8)}")


def is_due_for_erasure(db: Database) -> bool:
    """Return whether an erasure has deleted its rows, but was stopped before it could scrub the files."""
    return bool(maintenance.recorded(db.lookups, _AFTER_ERASURE))


def scrub(db: Database, *, rewrite: bool) -> None:
    """Empty SQLite's write-ahead log, which finishes every deletion so far. To `rewrite` finishes every erasure too."""
    # The records are read first, because what is committed during the scrub may be missed by it.
    due = maintenance.recorded(db.lookups, _AFTER_DELETION)
    if rewrite:
        due += maintenance.recorded(db.lookups, _AFTER_ERASURE)
    db.scrub(rewrite=rewrite)
    if due:
        with db.write() as tx:
            maintenance.discard(tx, due)
