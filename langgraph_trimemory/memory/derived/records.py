"""A user's profile and episodes as they lie in the store: apart by scope, and sealed if the serializer encrypts."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.memory.derived.projection import Projection, Restoration
from langgraph_trimemory.memory.identity import decode_label, encode_label, namespace
from langgraph_trimemory.memory.log.codec import SEALED, Codec
from langgraph_trimemory.store import TriMemoryStore, records, tables

PROFILE, EPISODES = ("profile", "episodes")

ALL = 1 << 30  # as a limit

SCOPES = "scopes"

Json = dict[str, Any]


class Place(NamedTuple):
    layer: str
    user_id: str
    scope: str | None = None

    @property
    def namespace(self) -> tuple[str, ...]:
        """A scope is not under the unscoped namespace, where a search of that would find it."""
        if self.scope is None:
            return namespace(self.layer, self.user_id)
        return (*namespace(SCOPES, self.user_id), encode_label(self.scope), self.layer)


class UserRecords:
    """Whoever writes holds the user's lock."""

    def __init__(self, db: Database, store: TriMemoryStore, codec: Codec) -> None:
        self._db, self._store, self._codec = db, store, codec

    def get(self, place: Place, key: str) -> Json | None:
        item = self._store.get(place.namespace, key)
        return None if item is None else self._opened(item.value)

    def items(self, place: Place) -> dict[str, Json]:
        """By key, the most recently written first."""
        return {item.key: self._opened(item.value) for item in self._store.search(place.namespace, limit=ALL)}

    def newest(self, place: Place, wanted: Json, limit: int) -> list[Json]:
        """Those that have the wanted values."""
        if not wanted or not self._codec.seals:
            items = self._store.search(place.namespace, filter=wanted or None, limit=limit)
            return [self._opened(item.value) for item in items]
        return [value for value in self.items(place).values() if wanted.items() <= value.items()][:limit]

    def by_keywords(self, place: Place, wanted: Json, query: str, limit: int) -> list[Json] | None:
        """None if the values are sealed, since their keywords are then not stored."""
        if self._codec.seals:
            return None
        items = self._store.search(place.namespace, query=query, filter=wanted or None, limit=limit)
        return [self._opened(item.value) for item in items]

    def put(self, place: Place, key: str, value: Json, searched: list[str] | None = None) -> None:
        if self._codec.seals:
            value, searched = json.loads(self._codec.seal(json.dumps(value))), None
        self._store.put(place.namespace, key, value, searched or False)

    def delete(self, place: Place, key: str) -> None:
        self._store.delete(place.namespace, key)

    def scopes(self, user_id: str) -> set[str]:
        with self._db.read() as tx:
            paths = tables.namespaces(tx, records.bounds(namespace(SCOPES, user_id)))
        return {decode_label(records.labels(path)[3]) for path in paths}

    def places(self, layer: str, user_id: str) -> list[Place]:
        """The unscoped one, and that of each scope."""
        return [Place(layer, user_id, scope) for scope in (None, *sorted(self.scopes(user_id)))]

    def erase(self, tx: Transaction, layer: str, user_id: str) -> int:
        """Delete the layer in every scope, and return how many records it had."""
        return sum(tables.delete_under(tx, records.bounds(place.namespace)) for place in self.places(layer, user_id))

    def seal(self, layer: str, user_id: str) -> None:
        """Seal what was written in the clear, keeping its dates."""
        puts = []
        for place in self.places(layer, user_id):
            for item in self._store.search(place.namespace, limit=ALL):
                if SEALED not in item.value:
                    times = (records.microseconds(item.created_at), records.microseconds(item.updated_at), None)
                    value = self._codec.seal(json.dumps(item.value))
                    puts.append(records.Put((records.path(item.namespace), item.key), value, times=times))
        if puts:
            with self._db.write() as tx:
                tables.apply(tx, puts)

    def _opened(self, value: Json) -> Json:
        opened: Json = json.loads(self._codec.unseal(json.dumps(value))) if SEALED in value else value
        return opened


class RecordProjection(Projection):
    """A projection that is one layer of the records. An export has it at its top, and again under each scope."""

    layer: str

    def __init__(self, user_records: UserRecords) -> None:
        self._records = user_records

    @abstractmethod
    def exported(self, oldest_first: dict[str, Json]) -> object:
        """Return the records of one place as an export has them."""

    @abstractmethod
    def restore_place(self, restoration: Restoration, place: Place, exported: Mapping[str, Any]) -> None:
        """Store the records of one place."""

    def export(self, user_id: str) -> Json:
        parts = {}
        for place in self._records.places(self.layer, user_id):
            parts[place.scope] = {self.layer: self.exported(dict(reversed(self._records.items(place).items())))}
        return {**parts.pop(None), SCOPES: parts}

    def restore(self, restoration: Restoration) -> None:
        for scope, part in [(None, restoration.exported), *restoration.exported.get(SCOPES, {}).items()]:
            self.restore_place(restoration, Place(self.layer, restoration.user_id, scope), part)

    def erase(self, tx: Transaction, user_id: str, thread_ids: Sequence[str]) -> dict[str, int]:
        return {self.layer: self._records.erase(tx, self.layer, user_id)}

    def seal(self, user_id: str) -> None:
        self._records.seal(self.layer, user_id)


def visible(layer: str, user_id: str, scope: str | None) -> Iterator[Place]:
    """What a call in this scope reads: the unscoped, and then its own."""
    yield Place(layer, user_id)
    if scope is not None:
        yield Place(layer, user_id, scope)
