"""Procedural memory: named lists of steps, each version of which is written once."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.identity import ROOT
from langgraph_trimemory.store import TriMemoryStore

_NAMESPACE = (ROOT, "procedures")


class Procedure(values.Record):
    name: str = Field(min_length=1)
    version: int = Field(ge=0)  # 0 is for a default, which any later version replaces
    steps: list[str] = Field(min_length=1)
    description: str
    created_at: datetime


class Procedures:
    def __init__(self, store: TriMemoryStore) -> None:
        self._store = store

    def register(self, name: str, version: int, steps: Sequence[str], *, description: str = "") -> Procedure:
        """Record a version. Doing so again is harmless, unless the steps differ."""
        fields = {"name": name, "version": version, "steps": steps, "description": description}
        procedure = values.build(Procedure, **fields, created_at=values.now())
        if not (known := self.get(name, version)):
            with self._store._db.write() as tx:
                tx.lock("procedures")
                if not (known := self.get(name, version)):
                    self._store.put(_NAMESPACE, f"{name}@{version}", values.stored(procedure), index=False)
                    return procedure
        if known.steps != procedure.steps:
            raise InvalidInputError(
                f"Version {version} of {name!r} is registered with the steps {known.steps}, not "
                f"{procedure.steps}. A version never changes: use version {max(self.versions(name)) + 1}."
            )
        return known

    def get(self, name: str, version: int | None = None) -> Procedure | None:
        """That version, or the highest."""
        found = [procedure for procedure in registered(self._store, name) if version in (None, procedure.version)]
        return found[-1] if found else None

    def versions(self, name: str) -> list[int]:
        return [procedure.version for procedure in registered(self._store, name)]

    aregister = in_thread(register)
    aget = in_thread(get)
    aversions = in_thread(versions)


def registered(store: TriMemoryStore, name: str | None = None) -> list[Procedure]:
    """Every version of the procedure, or of all."""
    items = store.search(_NAMESPACE, filter=None if name is None else {"name": name}, limit=1 << 30)
    return sorted((Procedure.model_validate(item.value) for item in items), key=lambda p: (p.name, p.version))
