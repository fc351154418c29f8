"""How programs open and close LangGraph's own savers and stores, so that those lines need not change."""

from collections.abc import Generator
from typing import Any, Self

from langgraph_trimemory.asynchronous import to_thread
from langgraph_trimemory.db.database import Database
from langgraph_trimemory.db.targets import Target, connect


class Done(int):
    """The result of a method that is sync on some of LangGraph's classes and async on others."""

    def __await__(self) -> Generator[None, None, int]:
        yield from ()
        return int(self)


class Closing:
    """A context manager, under `with` and `async with` alike."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await to_thread(self.close)


class DropIn(Closing):
    def __init__(self, conn: Target) -> None:
        self._db = connect(conn)
        self._owns_db = not isinstance(conn, Database)

    @classmethod
    def from_conn_string(cls, conn_string: str, **options: Any) -> Self:
        """The constructor, under the name that LangGraph's classes give it."""
        return cls(conn_string, **options)

    def setup(self) -> Done:
        """Make the tables. Never needed, and harmless. The result may be awaited."""
        self._db.setup()
        return Done()

    def close(self) -> None:
        """Close the connections that this object opened. One that it was given stays open."""
        if self._owns_db:
            self._db.close()
