"""An import from start to end. The source is only read, and what the target holds already is left alone."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.db import Target, connect
from langgraph_trimemory.db.migrations import LANGGRAPH_TABLES
from langgraph_trimemory.db.targets import connect_foreign
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.importing.checkpoints import copy_checkpoints
from langgraph_trimemory.importing.items import copy_items


class Imported(NamedTuple):
    """What was new to the target."""

    checkpoints: int
    items: int


def import_database(
    source: Target,
    target: Target,
    *,
    serde: SerializerProtocol | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Imported:
    """Copy all that a SqliteSaver, PostgresSaver, SqliteStore or PostgresStore wrote. It can be run again.

    `serde` is the source's, if it had one, and is used for the target too. `progress` is told how many of how
    many rows are done.
    """
    with ExitStack() as stack:
        foreign = stack.enter_context(connect_foreign(source))
        with foreign.read() as tx:
            tables = [table for table, mark in LANGGRAPH_TABLES.items() if mark in tx.columns(table)]
            total = sum(tx.all(f"SELECT COUNT(*) FROM {table}")[0][0] for table in tables)
        if not tables:
            raise InvalidInputError(
                f"{foreign.name} holds no table of LangGraph's savers or stores. Give the source first."
            )
        with warnings.catch_warnings():  # the two may be one database, whose warning says to do just this
            warnings.filterwarnings("ignore", ".*trimemory import")
            ours = stack.enter_context(connect(target))
        done = 0

        def count(steps: Iterator[tuple[int, int]]) -> int:
            nonlocal done
            copied = 0
            for read, written in steps:
                done, copied = done + read, copied + written
                if progress:
                    progress(done, max(done, total))
            return copied

        return Imported(
            checkpoints=count(copy_checkpoints(foreign, ours, serde)) if "checkpoints" in tables else 0,
            items=count(copy_items(foreign, ours)) if "store" in tables else 0,
        )
