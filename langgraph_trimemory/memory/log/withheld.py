"""Knowing the turns that were incognito when a client sends them again without their marks, as dicts or as text.

Each message of an incognito call leaves a keyed fingerprint. In a later call, a turn that opens with such a message is
withheld from the log, with its replies. The same words may also be said on the record: the message that ends a call
is always new, and from then on the log shows at which place in the history it stands.
"""

import hmac
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from secrets import token_hex
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.memory.log.codec import Codec
from langgraph_trimemory.memory.log.incognito import incognito_turns
from langgraph_trimemory.memory.log.log import RECENT, Log
from langgraph_trimemory.memory.log.marks import mark
from langgraph_trimemory.memory.log.standing import is_logged
from langgraph_trimemory.memory.owners import OWNER_OF_THREAD, Owners, lock_user


class _Key(NamedTuple):
    key_id: str
    user_id: str | None
    secret: bytes

    def fingerprint(self, message: BaseMessage) -> str:
        """Hash the message's words, however a client has spaced them. One with no words is known by all that it has."""
        its_mark = mark(message)
        words = " ".join(message.text.split()) or str(its_mark.key)
        spelled = f"{its_mark.human}\n{words}".encode(errors="surrogatepass")
        return hmac.digest(self.secret, spelled, "sha256")[:16].hex()


class Withheld:
    """The fingerprints of what each user has said incognito, in any thread."""

    def __init__(self, db: Database, owners: Owners, codec: Codec, log: Log) -> None:
        self._db, self._owners, self._codec, self._log = db, owners, codec, log

    def add(self, user_id: str | None, thread_id: str | None, messages: Sequence[BaseMessage]) -> None:
        """Keep the fingerprints of these messages. They go with the user, or else with the thread."""
        user_id = self._holder(user_id, thread_id)
        if not messages or (user_id is None and thread_id is None):
            return
        with self._db.write() as tx:
            if user_id is not None:
                lock_user(tx, user_id)
            keys = self._keys(tx, user_id, None if user_id else thread_id)
            key = keys[0] if keys else self._new_key(tx, user_id, thread_id)
            tx.executemany(
                "INSERT INTO trimemory_incognito_fingerprints VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                [(key.fingerprint(message), key.key_id, key.user_id) for message in messages if is_logged(message)],
            )

    def add_call(self, user_id: str | None, thread_id: str | None, messages: Sequence[BaseMessage]) -> None:
        """Keep the fingerprints of an incognito call's newest message, and of all others that the log lacks."""
        rows = self._log.find(thread_id, messages) if thread_id else [None] * len(messages)
        unlogged = [message for message, row in zip(messages, rows, strict=True) if row is None]
        self.add(user_id, thread_id, [*unlogged, *messages[-1:]])

    def find(self, user_id: str | None, thread_id: str, messages: Sequence[BaseMessage]) -> set[int]:
        """Return the indexes of the messages that belong to incognito turns, by their marks or their fingerprints."""
        withheld = incognito_turns(messages)
        keys = self._keys(self._db.lookups, user_id, thread_id)
        if not keys:
            return withheld
        loggable = [index for index, message in enumerate(messages) if is_logged(message) and index not in withheld]
        known = self._known(keys, {index: messages[index] for index in loggable})
        if loggable and mark(messages[loggable[-1]]).human:
            known.discard(loggable[-1])
        if known:
            logged = [mark(entry.message).key for entry in self._log.latest(thread_id, len(messages) + RECENT)]
            withheld |= _off_the_record(messages, loggable, known, logged)
        return withheld

    def without(self, user_id: str | None, thread_id: str, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """Return the messages that do not belong to incognito turns."""
        withheld = self.find(user_id, thread_id, messages)
        return [message for index, message in enumerate(messages) if index not in withheld]

    def _holder(self, user_id: str | None, thread_id: str | None) -> str | None:
        """Return the thread's owner, or else the user. Any member of a space may send another's words again."""
        return (thread_id and self._owners.owner(thread_id)) or user_id

    def _keys(self, tx: Transaction, user_id: str | None, thread_id: str | None) -> list[_Key]:
        """Return the keys of the user, the thread and its owner. An export or a claimed thread may bring more."""
        rows = tx.all(
            "SELECT key_id, user_id, secret FROM trimemory_incognito_keys WHERE session_id = ? "
            f"OR user_id IN (?, ({OWNER_OF_THREAD}))",
            (thread_id or "", user_id or "", thread_id or ""),
        )
        return [_Key(key_id, holder, bytes.fromhex(self._codec.unseal(secret))) for key_id, holder, secret in rows]

    def _new_key(self, tx: Transaction, user_id: str | None, thread_id: str | None) -> _Key:
        key_id, secret = token_hex(8), token_hex(32)
        tx.execute(
            "INSERT INTO trimemory_incognito_keys VALUES (?, ?, ?, ?)",
            (key_id, user_id, None if user_id else thread_id, self._codec.seal(secret)),
        )
        return _Key(key_id, user_id, bytes.fromhex(secret))

    def _known(self, keys: Sequence[_Key], messages: dict[int, BaseMessage]) -> set[int]:
        """Return the indexes of the messages whose fingerprint is stored."""
        indexes = defaultdict(list)
        for key in keys:
            for index, message in messages.items():
                indexes[key.fingerprint(message)].append(index)
        known = set()
        for batch in batches(list(indexes)):
            sql = f"SELECT fingerprint FROM trimemory_incognito_fingerprints WHERE fingerprint IN ({marks(batch)})"
            for (fingerprint,) in self._db.lookups.all(sql, batch):
                known.update(indexes[fingerprint])
        return known


def _off_the_record(
    messages: Sequence[BaseMessage], loggable: list[int], known: set[int], logged: list[int]
) -> set[int]:
    """Return the indexes of each turn that opens with a known message, unless the log has that turn at that place.

    `logged` has the keys of the log's newest messages, in order.
    """
    keys, neighbours = set(logged), set(pairwise(logged))
    withheld: set[int] = set()
    previous = None  # the key of the last message that is on the record
    for turn in _turns(messages, loggable):
        opening = mark(messages[turn[0]]).key
        is_logged_here = (previous, opening) in neighbours if previous in keys else opening in keys
        if len(turn) > 1 and turn[1] in known:  # the same words may have had two replies, and only one on the record
            is_logged_here = is_logged_here and (opening, mark(messages[turn[1]]).key) in neighbours
        if turn[0] in known and not is_logged_here:
            withheld.update(turn)
        else:
            previous = mark(messages[turn[-1]]).key
    return withheld


def _turns(messages: Sequence[BaseMessage], indexes: list[int]) -> list[list[int]]:
    """Group the indexes from each of the user's messages to the next. A trimmed history may open with a reply."""
    turns: list[list[int]] = []
    for index in indexes:
        if not turns or mark(messages[index]).human:
            turns.append([])
        turns[-1].append(index)
    return turns


def adopt(tx: Transaction, thread_id: str, user_id: str) -> None:
    for (key_id,) in tx.all("SELECT key_id FROM trimemory_incognito_keys WHERE session_id = ?", (thread_id,)):
        tx.execute("UPDATE trimemory_incognito_fingerprints SET user_id = ? WHERE key_id = ?", (user_id, key_id))
        sql = "UPDATE trimemory_incognito_keys SET user_id = ?, session_id = NULL WHERE key_id = ?"
        tx.execute(sql, (user_id, key_id))
