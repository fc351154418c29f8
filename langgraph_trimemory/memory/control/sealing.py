"""Encrypting what earlier releases left readable beside an encrypted log: profiles, episodes and support cases."""

import logging

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.errors import TriMemoryError
from langgraph_trimemory.memory import owners
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control import maintenance
from langgraph_trimemory.memory.control.user_tables import user_tables
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.codec import is_sealed

logger = logging.getLogger(__name__)

_DONE = "records are sealed"


def seal_old_records(backend: Backend) -> None:
    """Encrypt the readable records, once for each database.

    It goes one user at a time, so it is safe to interrupt and to run in many processes.
    """
    try:
        with backend.db.read() as tx:
            if not _is_due(backend, tx):
                return
            users = owners.all_owners(tx)
        _seal(backend, users)
    except TriMemoryError as error:
        logger.warning("Records of an earlier release may still be readable. The next start tries again. %s", error)


def _is_due(backend: Backend, tx: Transaction) -> bool:
    """Return whether the records have yet to be sealed, and this is the key of the log.

    With any other key, the application could no longer read its own records.
    """
    if maintenance.recorded(tx, _DONE):
        return False
    newest = messages.newest(tx)
    if newest is None:
        return True
    backend.codec.loads(newest)  # fails with the wrong key
    return is_sealed(newest)


def _seal(backend: Backend, users: list[str]) -> None:
    for user_id in users:
        with backend.owners.locked_archive(user_id, None) as (tx, _):
            for projection in backend.projections:
                projection.seal(user_id)
            for table in user_tables(tx):
                table.seal(tx, backend.codec, user_id)
    if users:
        backend.db.scrub()
    with backend.db.write() as tx:
        maintenance.record(tx, _DONE)
