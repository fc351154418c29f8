"""The episodes that an application or the support agent has added. They are in its words, and need no message."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.derived.episodes.episode import SEARCHED, Episode
from langgraph_trimemory.memory.derived.projection import InView, Loss, Restoration, is_before
from langgraph_trimemory.memory.derived.records import EPISODES, Json, Place, RecordProjection


class _ExportedEpisode(Episode):
    is_derived: bool = Field(default=False, exclude=True)  # then it is restored with its run


class ExportedEpisodes(BaseModel):
    """The added episodes' part of an export."""

    episodes: list[_ExportedEpisode]


class AddedEpisodes(RecordProjection):
    """Each goes by its own id, or its own date."""

    layer = EPISODES

    def exported(self, oldest_first: dict[str, Json]) -> object:
        return list(oldest_first.values())

    def restore_place(self, restoration: Restoration, place: Place, exported: Mapping[str, Any]) -> None:
        for episode in ExportedEpisodes.model_validate(exported).episodes:
            if not episode.is_derived and self._records.get(place, episode.id) is None:
                self._records.put(place, episode.id, values.stored(episode), SEARCHED)
                restoration.counts[EPISODES] += 1

    def remove(self, loss: Loss) -> None:
        """Remove those that name a deleted thread. None was made from a message."""
        if loss.owner is not None and loss.threads:
            self._remove_where(loss, loss.owner, lambda episode: episode.thread in loss.threads)

    def delete(self, loss: Loss, user_id: str, id_: str, in_view: InView) -> Mapping[int, str] | None:
        for place in self._records.places(EPISODES, user_id):
            if in_view(place.scope) and self._records.get(place, id_):
                self._records.delete(place, id_)
                loss.counts[EPISODES] += 1
                return {}
        return None

    def expire(self, loss: Loss, user_id: str, cutoff: datetime) -> None:
        """Remove the old episodes. One that names no thread came from no conversation, and stays."""
        self._remove_where(loss, user_id, lambda each: each.thread is not None and is_before(each.created_at, cutoff))

    def _remove_where(self, loss: Loss, user_id: str, goes: Callable[[Episode], bool]) -> None:
        for place in self._records.places(EPISODES, user_id):
            for episode in map(Episode.model_validate, self._records.items(place).values()):
                if goes(episode):
                    self._records.delete(place, episode.id)
                    loss.counts[EPISODES] += 1
