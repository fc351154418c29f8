"""What the profile, the episodes and the policies add to a prompt."""

import json

from langgraph_trimemory.chat.block import Line
from langgraph_trimemory.chat.counting import TokenCounter, count_text
from langgraph_trimemory.memory import Episode, Fact, TriMemory
from langgraph_trimemory.memory.policies.policies import Scope
from langgraph_trimemory.memory.profile.extraction import TOPICS
from langgraph_trimemory.memory.profile.topics import blocked, mentions

_EPISODES = 3
_POLICY_CHARACTERS = 2400


class Layers:
    def __init__(self, memory: TriMemory, user_id: str | None, question: str) -> None:
        self._memory, self._user_id = memory, user_id
        self._facts = memory.profile.get(user_id) if user_id else {}
        topics = self._facts.pop(TOPICS, None)
        self.avoided = blocked(topics.value, question) if topics else []

    def allows(self, text: str) -> bool:
        return not any(mentions(text, topic) for topic in self.avoided)

    def lines(self, query: str, scope: Scope, room: float, counter: TokenCounter) -> list[Line]:
        """Within `room` tokens. The profile has the first claim on it, and leaves half to the others."""
        facts = [text for fact in self._facts.values() if self.allows(text := _fact(fact))]
        facts[:0] = [f"Asked not to hear about: {', '.join(self.avoided)}"] if self.avoided else []
        episodes = (
            self._memory.episodes.search(self._user_id, query, limit=_EPISODES) if self._user_id and query else []
        )
        packet = self._memory.policies.resolve(query, scope=scope)
        lines: list[Line] = []
        for heading, texts in (("The user's profile", facts), ("Earlier tasks", map(_episode, episodes))):
            left = room / 2 if episodes or packet.in_force else room
            for text in texts:
                if (cost := count_text(text, counter) + 2) <= left and (texts is facts or self.allows(text)):
                    lines.append(Line(heading, text))
                    left, room = left - cost, room - cost
        characters = _POLICY_CHARACTERS
        while (text := packet.render(query, characters)) and (cost := count_text(text, counter)) > room:
            characters = int(0.9 * len(text) * max(room, 0) / cost)
        return [*lines, Line("Policies", text)] if text else lines


def _spell(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _fact(fact: Fact) -> str:
    return f"{'preferred style of reply' if fact.key == 'style' else fact.key}: {_spell(fact.value)}"


def _episode(episode: Episode) -> str:
    outcome = f", {episode.outcome}" if episode.outcome else ""
    basis = f" Basis: {_spell(episode.basis)}" if episode.basis else ""
    return f"{episode.created_at:%Y-%m-%d}, {episode.topic}{outcome}: {episode.summary}{basis}"
