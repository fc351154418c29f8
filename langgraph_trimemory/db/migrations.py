"""The schema's versions: the numbered files in `schema/`, one list for both databases.

A file is applied once, and recorded in `trimemory_migrations`. A released file never changes. In a file,
`{blob}`, `{json}`, `{float}`, `{serial}` (a primary key that is never reused), `{key}` (text that sorts by
code point) and `{clustered}` (after a table: keep its rows in key order) stand for each database's own words.
"""

import re
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from importlib.resources import files

from langgraph_trimemory.db.driver import Driver, StorageError, Transaction

# The tables of LangGraph's own savers and stores, each with a column that tells it from a namesake.
LANGGRAPH_TABLES = {"checkpoints": "checkpoint_ns", "store": "prefix"}


def migrate(
    driver: Driver, transaction: Callable[[bool], AbstractContextManager[Transaction]], *, create: bool
) -> None:
    """Apply what is missing, all or nothing. Any number of processes may do so at once."""
    with transaction(False) as tx:
        applied = _applied(tx, driver.name)
        foreign = not applied and any(mark in tx.columns(table) for table, mark in LANGGRAPH_TABLES.items())
    advice = "It holds LangGraph's own tables: `trimemory import SOURCE TARGET` brings their contents over."
    if not applied and not create:
        raise StorageError(f"{driver.name} has no TriMemory tables. {advice if foreign else 'Check its name.'}")
    if foreign:
        warnings.warn(f"{driver.name} has no TriMemory data yet. {advice}", stacklevel=2)
    if applied == _scripts().keys():
        return
    driver.configure()
    with transaction(True) as tx:
        tx.lock("migrations")
        tx.execute("CREATE TABLE IF NOT EXISTS trimemory_migrations (version INTEGER PRIMARY KEY)")
        for version in sorted(_scripts().keys() - _applied(tx, driver.name)):
            for statement in _scripts()[version].split(";"):
                if statement.strip():
                    tx.execute(re.sub(r"\{([a-z]+)\}", lambda found: driver.types[found[1]], statement))
            tx.execute("INSERT INTO trimemory_migrations (version) VALUES (?)", (version,))


def _applied(tx: Transaction, name: str) -> set[int]:
    if not tx.columns("trimemory_migrations"):
        return set()
    applied = {version for (version,) in tx.all("SELECT version FROM trimemory_migrations")}
    if unknown := applied - _scripts().keys():
        raise StorageError(
            f"{name} has schema version {max(unknown)}, newer than this release's {max(_scripts())}. "
            "It was left untouched. Upgrade langgraph-trimemory to open it."
        )
    return applied


@cache
def _scripts() -> dict[int, str]:
    """Each version's statements, without comments."""
    return {
        int(file.name[:4]): re.sub("--.*", "", file.read_text(encoding="utf-8"))
        for file in (files(__package__) / "schema").iterdir()
        if file.name.endswith(".sql")
    }
