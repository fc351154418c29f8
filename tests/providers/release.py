"""A conversation with each provider through release 0.1.0, for `benchmarks.release.run` to hold in a new process."""

from langchain.agents import create_agent
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage

from tests.providers import PROVIDERS

TOPICS = "boat garden piano passport bicycle kitchen dentist camera".split()
SMALL_TALK = "There is not much more to say on that, but it has been on my mind for a good while now. " * 3


def outcomes(budgets):
    """By the name of a provider, what the conversation got at each budget."""
    from langgraph_trimemory import TriMemoryMiddleware

    return {
        name: [_converse(name, TriMemoryMiddleware(token_budget=budget)) for budget in budgets] for name in PROVIDERS
    }


def _converse(name, middleware):
    messages = []
    for number, topic in enumerate(TOPICS * 6):
        messages.append(HumanMessage(f"The {topic} cost {100 + number} euros. {SMALL_TALK}"))
        messages.append(AIMessage(f"I will keep the {topic} in mind."))
    with PROVIDERS[name]() as provider:
        caching = AnthropicPromptCachingMiddleware(unsupported_model_behavior="ignore")
        agent = create_agent(provider.llm, system_prompt="Be brief.", middleware=[caching, middleware])
        for topic in TOPICS:
            try:
                question = HumanMessage(f"What did the {topic} cost? {SMALL_TALK}")
                messages = agent.invoke({"messages": [*messages, question]})["messages"]
            except Exception:
                if not provider.rejected:
                    raise
                break
        return {"rejected": provider.rejected, "usage": [usage._asdict() for usage in provider.usage]}
