"""The cases that must outlive a conversation: those that wait for a person or for goods, and confirmed ones not done.

Every change is made under the user's lock, so of two that race, the second sees the first.
"""

from collections.abc import Collection
from typing import Literal

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.store import records
from langgraph_trimemory.support.record import CaseRecord, Decision

Status = Literal["waiting", "unfinished", "returning", "done"]
# What the customer has yet to hear: the agent's word on how a case ended, or what a person wrote.
Tray = Literal["notice", "unread"]
Presence = Literal["taken", "shared"]


class Ledger:
    def __init__(self, backend: Backend) -> None:
        self._db, self._owners, self._codec = backend.db, backend.owners, backend.codec

    def cases(self, status: Status, user_id: str | None = None) -> list[CaseRecord]:
        """Oldest first."""
        whose, params = (" AND user_id = ?", [user_id]) if user_id else ("", [])
        with self._db.read() as tx:
            rows = tx.all(
                f"SELECT record FROM trimemory_cases WHERE status = ?{whose} ORDER BY opened_at", (status, *params)
            )
        return [self._read(stored) for (stored,) in rows]

    def get(self, case_id: str) -> tuple[Status, CaseRecord]:
        with self._db.read() as tx:
            row = tx.one("SELECT status, record FROM trimemory_cases WHERE case_id = ?", (case_id,))
        if row is None:
            raise InvalidInputError(f"There is no case {case_id!r}. Look it up in the list of approvals.")
        return row[0], self._read(row[1])

    def of_user(self, user_id: str) -> list[tuple[Status, CaseRecord]]:
        """Return all of the user's cases, oldest first."""
        with self._db.read() as tx:
            rows = tx.all("SELECT status, record FROM trimemory_cases WHERE user_id = ? ORDER BY opened_at", (user_id,))
        return [(status, self._read(stored)) for status, stored in rows]

    def presence(self, user_id: str, thread_id: str) -> Presence | None:
        """Return whether a person has taken the thread over, or shares it with the agent."""
        shares = []
        for record in self.cases("waiting", user_id):
            if record.question and record.is_handed_over and thread_id in record.threads:
                shares.append(record.question.shares_thread)
        if not shares:
            return None
        return "shared" if all(shares) else "taken"

    def save(self, record: CaseRecord, status: Status) -> bool:
        """False if the case is done, which is final. What was recorded from outside the graph is never undone."""
        record.durable = True
        with self._owners.writing(record.user_id) as tx:
            if row := tx.one("SELECT record FROM trimemory_cases WHERE case_id = ?", (record.case_id,)):
                _take_in(record, self._read(row[0]))
            if status == "returning" and record.goods == "received":
                status = "unfinished"
            written = tx.execute(
                "INSERT INTO trimemory_cases AS old (case_id, user_id, status, record, opened_at) "
                "VALUES (?, ?, ?, ?, ?) ON CONFLICT (case_id) "
                "DO UPDATE SET status = excluded.status, record = excluded.record WHERE old.status <> 'done'",
                (record.case_id, record.user_id, status, self._sealed(record), record.opened_at.isoformat()),
            )
        return bool(written)

    def open_return(self, record: CaseRecord, known: Collection[str]) -> bool:
        """Claim the case's items for a return. False if a return that is not `known` has claimed any of them."""
        items = set(record.data["items"])
        with self._owners.writing(record.user_id):
            for _, other in self.of_user(record.user_id):
                is_new = other.goods and other.case_id not in (record.case_id, *known)
                if is_new and other.order_id == record.order_id and (not items or items & other.data["items"].keys()):
                    return False
            record.goods = record.goods or "awaited"
            return self.save(record, "unfinished")

    def receive(self, user_id: str, order_id: str) -> list[CaseRecord]:
        """Record that the order's open returns have arrived. Return those, or else the ones that arrived before."""
        arrived, earlier = [], []
        with self._owners.writing(user_id):
            for status, record in self.of_user(user_id):
                if record.order_id != order_id:
                    continue
                if record.goods == "received":
                    earlier.append(record)
                elif record.goods == "awaited" and status != "done":
                    record.goods = "received"
                    self.save(record, "unfinished")
                    arrived.append(record)
        return arrived or earlier

    def follow(self, case_id: str, thread_id: str) -> None:
        """Let the person who has a waiting case write in this thread too. They then have it to themselves."""
        with self._owners.writing(self.get(case_id)[1].user_id):
            status, record = self.get(case_id)
            if thread_id not in record.threads:
                record.later_threads.append(thread_id)
            if record.question:
                record.question.shares_thread = False
            self.save(record, status)

    def add_note(self, case_id: str, decision: Decision) -> None:
        """Keep the note of a person who came second with the same decision, under their name."""
        with self._owners.writing(self.get(case_id)[1].user_id) as tx:
            record = self.get(case_id)[1]
            first = record.decision
            if first is None or decision.note is None:
                return
            notes, signed = first.note or "", f"{decision.by}: {decision.note}"
            is_repeated = signed in notes or (decision.by == first.by and notes.startswith(decision.note))
            if not is_repeated:
                first.note = f"{notes}\n\n{signed}".strip()
                tx.execute("UPDATE trimemory_cases SET record = ? WHERE case_id = ?", (self._sealed(record), case_id))

    def assign_to_own_shop(self) -> None:
        """Give the open cases of earlier releases, which name no shop, to the application's own."""
        for found in [*self.cases("waiting"), *self.cases("unfinished")]:
            if found.shop is None:
                with self._owners.writing(found.user_id):
                    status, record = self.get(found.case_id)
                    record.shop = "own"
                    self.save(record, status)

    def hand_over(self, record: CaseRecord) -> bool:
        """Make the case wait for a person. False, and the case is done, if one just like it waits already."""
        with self._owners.writing(record.user_id):
            others = [each for each in self.cases("waiting", record.user_id) if each.case_id != record.case_id]
            has_twin = any(_are_twins(record, each) for each in others)
            return self.save(record, "done" if has_twin else "waiting") and not has_twin

    def decide(self, case_id: str, decision: Decision) -> tuple[Status, CaseRecord]:
        """The first decision stands. To repeat it is harmless."""
        with self._owners.writing(self.get(case_id)[1].user_id):
            status, record = self.get(case_id)
            earlier = record.decision
            if status == "waiting":
                status, record.decision = "unfinished", decision
                self.save(record, status)
            elif earlier is None:
                raise InvalidInputError(
                    f"Case {case_id} waits for no decision: the customer withdrew it, or it needed none."
                )
            elif (earlier.approved, earlier.amount) != (decision.approved, decision.amount):
                verdict = "approved" if earlier.approved else "declined"
                amount = "" if earlier.amount is None else f", for {earlier.amount}"
                raise InvalidInputError(
                    f"Case {case_id} was {verdict} already, by {earlier.by}{amount}. That is final."
                )
            else:
                self.add_note(case_id, decision)
        return status, record

    def withdraw(self, user_id: str, case_id: str) -> bool:
        """End a case of this user's that is not done, unless a person has decided it meanwhile."""
        with self._owners.writing(user_id):
            record = self.get(case_id)[1]
            is_open = record.decision is None and record.goods != "received"
            return record.user_id == user_id and is_open and self.save(record, "done")

    def post(self, record: CaseRecord, tray: Tray, text: str) -> None:
        """Leave word for the customer, after any that this case has left already."""
        with self._owners.writing(record.user_id) as tx:
            [(earlier,)] = tx.all(f"SELECT {tray} FROM trimemory_cases WHERE case_id = ?", (record.case_id,))
            if earlier is not None:
                text = f"{self._codec.unseal(earlier)}\n\n{text}"
            sql = f"UPDATE trimemory_cases SET {tray} = ? WHERE case_id = ?"
            tx.execute(sql, (self._codec.seal(text), record.case_id))

    def has_word_for(self, user_id: str) -> bool:
        """Takes no lock, so it is cheap to poll."""
        with self._db.read() as tx:
            sql = "SELECT 1 FROM trimemory_cases WHERE user_id = ? AND (notice IS NOT NULL OR unread IS NOT NULL)"
            return bool(tx.one(sql, (user_id,)))

    def unread(self, user_id: str) -> list[tuple[CaseRecord, str]]:
        """Return each waiting case whose person has written what the customer has not heard, with those words."""
        with self._db.read() as tx:
            sql = "SELECT record, unread FROM trimemory_cases WHERE user_id = ? AND status = 'waiting'"
            rows = tx.all(f"{sql} AND unread IS NOT NULL ORDER BY opened_at", (user_id,))
        return [(self._read(stored), self._codec.unseal(words)) for stored, words in rows]

    def take(self, user_id: str, tray: Tray) -> list[str]:
        """Each is handed out once."""
        where, user = f"WHERE user_id = ? AND {tray} IS NOT NULL", (user_id,)
        with self._owners.writing(user_id) as tx:
            if rows := tx.all(f"SELECT {tray} FROM trimemory_cases {where} ORDER BY opened_at", user):
                tx.execute(f"UPDATE trimemory_cases SET {tray} = NULL {where}", user)
            return [self._codec.unseal(stored) for (stored,) in rows]

    def _read(self, stored: str) -> CaseRecord:
        return CaseRecord.model_validate(records.loads(self._codec.unseal(stored)))

    def _sealed(self, record: CaseRecord) -> str:
        return self._codec.seal(records.dumps(record.model_dump(), "A case"))


def _take_in(record: CaseRecord, stored: CaseRecord) -> None:
    """Bring a copy of a case up to date with what staff and the warehouse have recorded."""
    if record.decision and not record.is_handed_over:  # the graph's copy of it has no note
        record.decision = stored.decision or record.decision
    if stored.goods == "received":
        record.goods = "received"


def _are_twins(first: CaseRecord, second: CaseRecord) -> bool:
    if first.goods or second.goods:  # each return is for goods of its own
        return False
    if first.is_handed_over or second.is_handed_over:
        return first.thread_id == second.thread_id and first.question == second.question
    return first.order_id is not None and (first.workflow, first.order_id) == (second.workflow, second.order_id)
