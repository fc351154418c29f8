"""How a reply's record refers to the facts, the episodes and the policies that its prompt showed."""

from hashlib import blake2b

from langgraph_trimemory.chat.prompt.record import SourceRecord
from langgraph_trimemory.memory import Episode, Fact, PolicyDocument


def of_fact(fact: Fact) -> SourceRecord:
    """Refer to a fact. Its version is its time, since a hash of its value could be guessed after a deletion."""
    return SourceRecord("profile", _hashed([fact.key, fact.scope]), _hashed(fact.updated_at.timestamp()))


def of_episode(episode: Episode) -> SourceRecord:
    """Refer to an episode, which cannot be edited."""
    return SourceRecord("episode", _hashed([episode.id, episode.scope]))


def of_policy(document: PolicyDocument) -> SourceRecord:
    """Refer to a policy as it reads now."""
    return SourceRecord("policy", _hashed(document.doc_id), _hashed(document.model_dump(mode="json")))


def _hashed(value: object) -> str:
    return blake2b(ascii(value).encode(), digest_size=4).hexdigest()
