"""The profile as a projection.

It has no cursor, since it has no backlog: a message teaches it only in the turn or the import that logs it, and one
that was appended, restored or upgraded teaches it nothing. So a fact that was deleted is never learned again.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from langgraph_trimemory.memory.derived.profile.slots import Slots, checked_slot
from langgraph_trimemory.memory.derived.profile.sources import came_from
from langgraph_trimemory.memory.derived.projection import Loss, Restoration, Source, is_before
from langgraph_trimemory.memory.derived.records import PROFILE, Json, Place, RecordProjection, UserRecords
from langgraph_trimemory.memory.log.messages import LogEntry


class ExportedProfile(BaseModel):
    """The profile's part of an export."""

    profile: dict[str, Annotated[dict[str, Any], BeforeValidator(checked_slot)]]


class ProfileProjection(RecordProjection):
    """Takes each fact away with the words that it came from."""

    layer = PROFILE

    def __init__(self, user_records: UserRecords, slots: Slots) -> None:
        super().__init__(user_records)
        self._slots = slots

    def exported(self, oldest_first: dict[str, Json]) -> object:
        return oldest_first

    def restore_place(self, restoration: Restoration, place: Place, exported: Mapping[str, Any]) -> None:
        new_ids = restoration.ids
        for key, slot in ExportedProfile.model_validate(exported).profile.items():
            for name in ("history", "candidates"):
                # Such a thread's facts are here too, unless they have been deleted since.
                slot[name] = [fact for fact in slot[name] if fact["message_id"] not in restoration.passed_over]
                for fact in slot[name]:
                    fact["message_id"] = new_ids.get(fact["message_id"], fact["message_id"])
            slot["seen"] = [new_ids.get(each, each) for each in slot["seen"]]
            if (slot["history"] or slot["candidates"]) and self._records.get(place, key) is None:
                self._records.put(place, key, slot)
                restoration.counts[PROFILE] += 1

    def remove(self, loss: Loss) -> None:
        if loss.owner is not None and loss.words:
            loss.counts[PROFILE] += self._slots.unlearn(loss.owner, came_from(loss.words))

    def expire(self, loss: Loss, user_id: str, cutoff: datetime) -> None:
        """Remove the old facts. One that the application set has no source, and stays."""
        loss.counts[PROFILE] += self._slots.unlearn(
            user_id, lambda fact: fact.source is not None and is_before(fact.updated_at, cutoff)
        )

    def unlearn(self, user_id: str, entries: Sequence[LogEntry]) -> None:
        """Remove what came from these messages, which were abandoned."""
        sources = [Source(entry.message.text, {entry.message_id, entry.message.id}) for entry in entries]
        self._slots.unlearn(user_id, came_from(sources))
