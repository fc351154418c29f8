"""A stand-in for a hosted model, which keeps the prompts that it is sent."""

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


class Spy(BaseChatModel):
    reply: str = "Noted."
    prompt: list = []

    @property
    def _llm_type(self) -> str:
        return "spy"

    @property
    def text(self) -> str:
        return "\n".join(message.text for message in self.prompt)

    def _generate(self, messages, stop=None, run_manager=None, **kwargs) -> ChatResult:
        self.prompt = messages
        return ChatResult(generations=[ChatGeneration(message=AIMessage(self.reply))])
