"""What a model's provider will cache, as far as the model's LangChain profile says.

Some models cache nothing under 4,096 tokens, so a compaction stops above that size. `prepare_turn` knows no model, and
cannot.
"""

from collections.abc import Mapping

from langgraph_trimemory.chat.providers.wrapped_class import innermost


def least_cached(model: object) -> int:
    """Return the tokens of the shortest prompt that the provider caches for this model, or 0 if that is not known."""
    profile = getattr(innermost(model), "profile", None)
    policies = profile.get("cache") if isinstance(profile, Mapping) else None
    if not isinstance(policies, Mapping):
        return 0
    least = 0
    for policy in policies.values():  # the explicit one and the implicit one
        if isinstance(policy, Mapping) and isinstance(policy.get("min_tokens"), int):
            least = max(least, policy["min_tokens"])
    return least
