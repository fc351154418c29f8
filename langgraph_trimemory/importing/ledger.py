"""What has been imported for each user, so that a second run neither repeats it nor undoes a deletion.

It lies in the store, and goes when the user is erased. Whoever writes to it holds the user's lock.
"""

import json
from datetime import datetime
from hashlib import blake2b

from pydantic import BaseModel

from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.identity import namespace


class ThreadState(BaseModel):
    updated_at: datetime | None = None  # by the source's clock
    last_id: str | None = None  # of the message that ended it in the source
    unlearned: list[int] = []  # rows of the log that the profile has yet to read


class StatementState(BaseModel):
    updated_at: datetime | None = None
    digests: list[str] = []  # of its notes' texts


class Ledger:
    def __init__(self, backend: Backend, user_id: str) -> None:
        self._store = backend.records
        self._codec = backend.codec
        self._threads = (*namespace("imports", user_id), "threads")
        self._statements = (*namespace("imports", user_id), "statements")

    def thread(self, thread_id: str) -> ThreadState:
        item = self._store.get(self._threads, thread_id)
        return ThreadState.model_validate(item.value if item else {})

    def threads(self) -> dict[str, ThreadState]:
        items = self._store.search(self._threads, limit=1 << 30)
        return {item.key: ThreadState.model_validate(item.value) for item in items}

    def put_thread(self, thread_id: str, state: ThreadState) -> None:
        self._store.put(self._threads, thread_id, state.model_dump(mode="json"), index=False)

    def statement(self, key: str) -> StatementState:
        item = self._store.get(self._statements, key)
        return StatementState.model_validate(json.loads(self._codec.unseal(item.value["state"])) if item else {})

    def put_statement(self, key: str, state: StatementState) -> None:
        # Sealed, since a short sentence can be guessed from its digest.
        self._store.put(self._statements, key, {"state": self._codec.seal(state.model_dump_json())}, index=False)


def digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


def is_older(version: datetime | None, than: datetime | None) -> bool:
    return version is not None and than is not None and version < than
