"""Model providers on loopback. Each enforces its provider's rules on what the real client sends, and keeps a cache.

with PROVIDERS["claude"](max_tokens=2000) as provider:
    provider.script += [[("look_up", {"order": 7})], "It has shipped."]
    create_agent(provider.llm, [look_up]).invoke({"messages": ["Where is order 7?"]})
    cost = sum(usage.billed for usage in provider.usage)
"""

from tests.providers.claude import Claude
from tests.providers.gemini import Gemini
from tests.providers.openai import OpenAIChat, OpenAIResponses
from tests.providers.template import Template

PROVIDERS = {
    "claude": Claude.running,
    "openai chat": OpenAIChat.running,
    "openai responses": OpenAIResponses.running,
    "gemini": Gemini.running,
    "template": Template.running,
}
