"""The episodes that are derived from runs that used tools, in `trimemory_runs`.

A row is an outline: references into the log, and the names of the tools. The words of an episode are read from the log
whenever it is shown, so it loses what its messages lose, and it goes when one of them does.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.derived.episodes.episode import Episode
from langgraph_trimemory.memory.derived.episodes.outline import Outline, may_end_run, outline_of
from langgraph_trimemory.memory.derived.episodes.run import ID_PREFIX, Run
from langgraph_trimemory.memory.derived.projection import CursorProjection, InView, Loss, Restoration
from langgraph_trimemory.memory.derived.reading import Reading, Sources, only_grew
from langgraph_trimemory.memory.derived.records import EPISODES, PROFILE, SCOPES
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.passages import logged_passage
from langgraph_trimemory.memory.log.standing import TOOL
from langgraph_trimemory.memory.owners import Head

_LONGEST_RUN = 2000  # messages
_CACHE_BYTES = 128 << 20
_THREADS = 50_000
_ALL = 1 << 30


class _Found(NamedTuple):
    end: int
    thread_id: str
    outline: Outline | None  # None for an episode that was deleted


class _ExportedRun(BaseModel):
    end: int
    outline: Outline | None


class _ExportedRuns(BaseModel):
    runs: list[_ExportedRun] = []


@dataclass
class _Loaded:
    heads: Mapping[str, Head]  # it holds while these threads do nothing but grow
    runs: dict[int, Run | None] = field(default_factory=dict)  # None for one that was abandoned


class RunProjection(CursorProjection[_Found]):
    """Finds, stores and reads the runs of each user."""

    name = "runs"
    step = 100

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._cache: Lru[_Loaded] = erasable(Lru(_CACHE_BYTES))
        self._last_spoken: Lru[int] = Lru(_THREADS)  # by thread, the last row read if that was no tool's result

    def current(self, reading: Reading, limit: int) -> list[Run]:
        """Return up to so many runs of the reading's user, in every scope, newest first."""
        user_id = str(reading.whose.user_id)
        newest = max((head.tip for head in reading.heads.values()), default=0)
        ends = [end for end in self._ends(user_id, limit) if end <= newest]
        if not ends:
            return []
        loaded = self._cache.get(user_id)
        known = loaded.runs if loaded and only_grew(loaded.heads, reading.heads) else {}
        runs = known | self._read([end for end in ends if end not in known])
        weight = sum(_size_of(runs[end]) for end in ends)
        self._cache.put(user_id, _Loaded(reading.heads, {end: runs[end] for end in ends}), weight, owner=user_id)
        return [run for end in ends if (run := runs[end])]

    def calls_of(self, runs: Sequence[Run]) -> dict[int, LogEntry]:
        """Return the replies that made the calls of these runs, by row."""
        rows = {step.call_row for run in runs for step in run.outline.steps}
        return {entry.id: entry for entry in self._sources.entries(list(rows))}

    def episodes(self, runs: Sequence[Run]) -> list[Episode]:
        """Return the episode of each run."""
        return [run.episode(self.calls_of([run])) for run in runs]

    def derive(self, reading: Reading, entries: list[LogEntry]) -> dict[int, _Found]:
        at_hand, found = {entry.id: entry for entry in entries}, {}
        for entry in entries:
            if may_end_run(entry) and entry.parent_id != self._last_spoken.get(entry.session_id):
                parent = next(self._earlier(entry, at_hand), None)
                follows_result = parent is not None and parent.standing.author == TOOL
                if follows_result and (outline := outline_of(entry, self._earlier(entry, at_hand))):
                    found[entry.id] = _Found(entry.id, entry.session_id, outline)
            if entry.standing.author != TOOL:  # so a turn with no tools need not read what its reply answered
                self._last_spoken.put(entry.session_id, entry.id)
        return found

    def store(self, tx: Transaction, owner: str | None, found: _Found) -> None:
        outline = found.outline and self._sources.codec.seal(json.dumps(found.outline.model_dump()))
        row = (found.end, found.thread_id, owner, outline)
        tx.execute("INSERT INTO trimemory_runs VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", row)

    def export(self, user_id: str) -> dict[str, Any]:
        """Return the episodes beside the added ones, and under "runs", the outlines from which they are restored."""
        found = self._select("user_id = ?", [user_id])
        if not found:
            return {}
        exported: dict[str, Any] = {EPISODES: [], SCOPES: {}}
        runs = [run for run in self._read([each.end for each in reversed(found)]).values() if run]
        for episode in reversed(self.episodes(without_repeats(runs))):
            part = exported
            if episode.scope is not None:
                part = exported[SCOPES].setdefault(episode.scope, {PROFILE: {}, EPISODES: []})
            part[EPISODES].append(values.stored(episode) | {"is_derived": True})
        return exported | {"runs": [{"end": each.end, "outline": each.outline} for each in found]}

    def restore(self, restoration: Restoration) -> None:
        new, threads = restoration.rows, restoration.threads
        for run in _ExportedRuns.model_validate(restoration.exported).runs:
            end, outline = run.end, run.outline
            if end not in new:  # its thread was here already
                continue
            if outline and any(threads.get(row) != threads[end] for row in outline.rows):
                raise InvalidInputError(f"In the export, run {end} refers to a message that its thread does not have.")
            found = _Found(new[end], threads[end], outline and outline.renumbered(new))
            self.store(restoration.tx, restoration.user_id, found)
            restoration.counts[EPISODES] += outline is not None

    def remove(self, loss: Loss) -> None:
        """Remove each run that has lost a whole message. One that has lost a sentence shows the rest."""
        gone = {row: cut.entry.session_id for row, cut in loss.cuts.items() if not cut.rest}
        for threads in batches(list(set(gone.values()))):
            for run in self._select(f"session_id IN ({marks(threads)})", threads):
                if not gone.keys().isdisjoint(run.outline.rows if run.outline else [run.end]):
                    loss.tx.execute("DELETE FROM trimemory_runs WHERE end_id = ?", (run.end,))
                    loss.counts[EPISODES] += run.outline is not None

    def erase(self, tx: Transaction, user_id: str, thread_ids: Sequence[str]) -> dict[str, int]:
        count = len(self._ends(user_id, _ALL))
        tx.execute("DELETE FROM trimemory_runs WHERE user_id = ?", (user_id,))
        return {EPISODES: count}

    def delete(self, loss: Loss, user_id: str, id_: str, in_view: InView) -> Mapping[int, str] | None:
        """Delete an episode, and leave its messages. Its row stays empty, so that it is never derived again."""
        ends = [end for end in self._ends(user_id, _ALL) if id_ == f"{ID_PREFIX}{end}"]
        run = self._read(ends)[ends[0]] if ends else None
        if run is None or not in_view(run.scope):
            return None
        # An earlier end of the same run would otherwise show in its place.
        for each in self._select("session_id = ?", [run.thread_id]):
            if each.outline and run.outline.includes(each.outline):
                loss.tx.execute("UPDATE trimemory_runs SET outline = NULL WHERE end_id = ?", (each.end,))
        loss.counts[EPISODES] += 1
        return {}

    def adopt(self, tx: Transaction, thread_id: str, user_id: str) -> None:
        tx.execute("UPDATE trimemory_runs SET user_id = ? WHERE session_id = ?", (user_id, thread_id))

    def _earlier(self, entry: LogEntry, at_hand: dict[int, LogEntry]) -> Iterator[LogEntry]:
        """Yield the messages that led to this one, newest first."""
        for _ in range(_LONGEST_RUN):
            parent_id = entry.parent_id
            if parent_id is not None and parent_id not in at_hand:
                at_hand.update((each.id, each) for each in self._sources.entries([parent_id]))
            if parent_id is None or parent_id not in at_hand:
                return
            entry = at_hand[parent_id]
            yield entry

    def _ends(self, user_id: str, limit: int) -> list[int]:
        sql = "SELECT end_id FROM trimemory_runs WHERE user_id = ? AND outline IS NOT NULL ORDER BY end_id DESC LIMIT ?"
        return [end for (end,) in self._sources.db.query(sql, (user_id, min(limit, _ALL)))]

    def _select(self, where: str, params: Sequence[object]) -> list[_Found]:
        sql = f"SELECT end_id, session_id, outline FROM trimemory_runs WHERE {where} ORDER BY end_id"
        found = []
        for end, thread_id, stored in self._sources.db.query(sql, params):
            outline = stored and Outline.model_validate(json.loads(self._sources.codec.unseal(stored)))
            found.append(_Found(end, thread_id, outline))
        return found

    def _read(self, ends: Sequence[int]) -> dict[int, Run | None]:
        """Return the runs that these rows ended, with None for one that was abandoned or has just been deleted."""
        runs: dict[int, Run | None] = dict.fromkeys(ends)
        for batch in batches(ends, 100):
            found = self._select(f"end_id IN ({marks(batch)})", batch)
            outlines = {each.end: each.outline for each in found if each.outline}
            rows = {row for outline in outlines.values() for row in (*outline.stated, outline.rows[-1])}
            entries = {each.id: each for each in self._sources.entries(list(rows)) if each.live and not each.deleted}
            for end, outline in outlines.items():
                if entries.keys() >= {*outline.stated, outline.rows[-1]}:
                    last = entries[outline.rows[-1]]
                    requests = {row: logged_passage(entries[row]) for row in outline.stated}
                    closing = logged_passage(last)
                    reply, date = (
                        closing.quotable_text if outline.reply else None,
                        closing.created_at or last.created_at,
                    )
                    runs[end] = Run(end, outline, last.session_id, last.scope, date, requests, reply)
        return runs


def without_repeats(newest_first: Sequence[Run]) -> list[Run]:
    """Keep the latest end of each run. One that went on after a reply has had several."""
    kept: list[Run] = []
    covered: set[int] = set()
    for run in newest_first:
        if run.outline.requests[-1] not in covered:
            kept.append(run)
            covered.update(run.outline.requests)
    return kept


def _size_of(run: Run | None) -> int:
    if run is None:
        return 100
    texts = [run.reply or "", *(passage.text for passage in run.requests.values())]
    return 4000 + 600 * len(run.outline.steps) + sum(map(len, texts))
