"""What the profile, the episodes and the policies add to a prompt."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from langgraph_trimemory.chat.prompt import sources
from langgraph_trimemory.chat.prompt.block import Section
from langgraph_trimemory.chat.prompt.counting import TokenCounter, count_text
from langgraph_trimemory.chat.prompt.record import SourceRecord
from langgraph_trimemory.memory import CompactMemoryPacket, Episode, Fact
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.profile.blacklist import Blacklist
from langgraph_trimemory.memory.derived.profile.extraction import STYLE, TOPICS
from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.policies.policies import Scope
from langgraph_trimemory.memory.recall.conversation import Conversation
from langgraph_trimemory.memory.recall.experience import experience
from langgraph_trimemory.memory.retrievers import Engine

_EPISODES = 3
_POLICIES = "Policies"
_POLICY_CHARACTERS = 2400


@dataclass(frozen=True)
class Background:
    """The profile's facts, the episodes, the policies and the earlier runs that bear on one question."""

    subject: str
    blacklist: Blacklist
    facts: list[str]
    episodes: list[str]
    policies: CompactMemoryPacket
    runs: list[str]
    is_shared: bool  # it is a space's
    origins: Mapping[str, Fact | Episode]  # of the lines that show one

    def sections(self, room: float, counter: TokenCounter) -> list[Section]:
        """Return as much as fits in `room` tokens. The profile comes first, but leaves half to the others.

        Earlier runs get what all of those leave.
        """
        share = 0.5 if self.episodes or self.policies.in_force else 1
        facts, spent = _fitting(self.facts, share * room, counter)
        room -= spent
        episodes, spent = _fitting(self.episodes, share * room, counter)
        room -= spent
        policies = self._policy_entries(room, counter)
        runs, _ = _fitting(self.runs, room - sum(count_text(entry, counter) for entry in policies), counter)
        sections = [
            Section("The group's profile" if self.is_shared else "The user's profile", facts),
            Section("Earlier tasks", episodes),
            Section(_POLICIES, policies),
            Section("Earlier runs with tools", runs),
        ]
        return [section for section in sections if section.entries]

    def sources(self, shown: Sequence[Section]) -> list[SourceRecord]:
        """Refer to each fact, episode and policy that these sections show."""
        found: list[SourceRecord] = []
        for heading, entries in shown:
            for entry in entries:
                origin = self.origins.get(entry)
                if heading == _POLICIES:
                    cited = [each for each in self.policies.in_force if f"[{each.doc_id}]" in entry]
                    found += map(sources.of_policy, cited)
                elif isinstance(origin, Fact):
                    found.append(sources.of_fact(origin))
                elif origin is not None:
                    found.append(sources.of_episode(origin))
        return found

    def _policy_entries(self, room: float, counter: TokenCounter) -> list[str]:
        """Render the policies ever more briefly, until they fit."""
        text = self.policies.render(self.subject, _POLICY_CHARACTERS)
        while text and count_text(text, counter) > room:
            share = 0.9 * max(room, 0) / count_text(text, counter)
            text = self.policies.render(self.subject, int(share * len(text)))
        return [text] if text else []


def read_background(
    backend: Backend, engine: Engine, conversation: Conversation, question: str, subject: str, policy_scope: Scope
) -> Background:
    """Read the user's profile, and look `subject` up in the episodes and the policies."""
    user_id, scope = conversation.user_id, conversation.scope
    profile = backend.slots.in_force(user_id, scope) if user_id else {}
    bans = backend.slots.history(user_id, TOPICS, scope) if user_id and TOPICS in profile else []
    blacklist = Blacklist.of(bans, question)
    origins: dict[str, Fact | Episode] = {fact_line(fact): fact for fact in profile.values() if fact.key != TOPICS}
    facts = [line for line in origins if blacklist.allows(line, own_words=True)]
    if blacklist.topics:
        facts.insert(0, f"Asked not to hear about: {', '.join(blacklist.topics)}")
        origins[facts[0]] = profile[TOPICS]
    episodes = []
    if user_id and subject:
        episodes = backend.episodes(engine).search(user_id, subject, limit=_EPISODES, scope=scope or "")
    summaries = list(filter(blacklist.allows, map(episode_line, episodes)))
    policies = backend.policies(engine).resolve(subject, scope=policy_scope)
    runs = experience(backend.stores, engine, conversation, blacklist.allows)
    origins |= {episode_line(episode): episode for episode in episodes} | runs
    return Background(subject, blacklist, facts, summaries, policies, list(runs), isinstance(user_id, Space), origins)


def _fitting(entries: Iterable[str], room: float, counter: TokenCounter) -> tuple[list[str], float]:
    """Return the entries that fit in the room, and the tokens that they take."""
    kept, spent = [], 0.0
    for entry in entries:
        cost = count_text(entry, counter) + 2
        if spent + cost <= room:
            kept.append(entry)
            spent += cost
    return kept, spent


def _spell(value: object) -> str:
    """Return a string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def fact_line(fact: Fact) -> str:
    """Return the line that shows a fact of the profile."""
    name = "preferred style of reply" if fact.key == STYLE else fact.key
    return f"{name}: {_spell(fact.value)}"


def episode_line(episode: Episode) -> str:
    """Return the line that shows an episode."""
    outcome = f", {episode.outcome}" if episode.outcome else ""
    basis = f" Basis: {_spell(episode.basis)}" if episode.basis else ""
    return f"{episode.created_at:%Y-%m-%d}, {episode.topic}{outcome}: {episode.summary}{basis}"
