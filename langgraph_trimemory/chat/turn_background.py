"""The facts, the episodes and the policies that a turn's prompt showed, looked up from the references on its reply."""

from collections.abc import Iterable

from langgraph_trimemory.chat import excerpt
from langgraph_trimemory.chat.excerpt import Excerpt
from langgraph_trimemory.chat.prompt import sources
from langgraph_trimemory.chat.prompt.record import SourceRecord
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.records import ALL
from langgraph_trimemory.memory.episodes import Episodes

_Known = dict[str, tuple[set[str], Excerpt]]  # by name: the versions that read as it does now, and how it reads


class BackgroundReader:
    """Looks references up among what one owner has now. Each layer is read once for each scope, when it is needed."""

    def __init__(self, backend: Backend, user_id: str) -> None:
        self._backend, self._user_id = backend, user_id
        self._known: dict[tuple[str, str | None], _Known] = {}

    def look_up(self, references: Iterable[SourceRecord], scope: str | None) -> tuple[list[Excerpt], int]:
        """Return what the references stand for, with a mark on what has changed, and how many more are gone."""
        latest = {(each.layer, each.name): each.version for each in references}
        found = []
        for (layer, name), version in latest.items():
            if (layer, scope) not in self._known:
                read = {"profile": self._facts, "episode": self._episodes, "policy": self._policies}[layer]
                self._known[layer, scope] = read(scope)
            if name in self._known[layer, scope]:
                versions, shown = self._known[layer, scope][name]
                found.append(shown if version in versions else shown.model_copy(update={"change": "reworded"}))
        return found, len(latest) - len(found)

    def _facts(self, scope: str | None) -> _Known:
        known: _Known = {}
        for each in {None, scope}:  # a scope's own value may have come since, and hide the unscoped one
            for fact in self._backend.slots.in_force(self._user_id, each).values():
                same = self._backend.slots.statements(self._user_id, fact)
                versions = {sources.of_fact(statement).version for statement in (fact, *same)}
                known[sources.of_fact(fact).name] = versions, excerpt.of_fact(fact)
        return known

    def _episodes(self, scope: str | None) -> _Known:
        backend = self._backend
        with_derived = Episodes(backend.user_records, backend.owners, backend.engine, backend.stores)
        episodes = with_derived.search(self._user_id, None, limit=ALL, scope=scope or "")
        return {sources.of_episode(each).name: ({""}, excerpt.of_episode(each)) for each in episodes}

    def _policies(self, scope: str | None) -> _Known:
        known: _Known = {}
        for document in self._backend.policies(self._backend.engine).documents():
            _, name, version = sources.of_policy(document)
            known[name] = {version}, excerpt.of_policy(document)
        return known
