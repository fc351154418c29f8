from datetime import UTC, datetime

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda

from langgraph_trimemory import TriMemoryChatModel
from langgraph_trimemory.support import LocalShop, Order, SupportAgent

DOG, WISH = "My dog is called Biscotti.", "Always answer in Spanish."


class Chat:
    """A thread through the chat layer, which keeps each prompt that its model was sent."""

    def __init__(self, memory, thread, user="ana", **settings):
        self.history, self.prompts, self.replies = [], [], []
        self.config = {"configurable": {"user_id": user, "thread_id": thread, **settings}}
        self.model = TriMemoryChatModel(RunnableLambda(self._answer), memory=memory)

    def say(self, *messages):
        for message in messages:
            self.history.append(HumanMessage(message) if isinstance(message, str) else message)
            self.history.append(self.model.invoke(self.history, self.config))
        return self

    def _answer(self, prompt):
        self.prompts.append(prompt)
        return self.replies.pop() if self.replies else AIMessage("Noted.")


def wait_for_approval(memory, user, thread):
    """Ask for a refund that needs a person, so that its case waits on a thread of its own."""
    shop = LocalShop(memory)
    shop.put_order(user, Order(order_id="ORD-7", title="Bootcamp", amount=2400, purchased_at=datetime.now(UTC)))
    agent = SupportAgent(memory, shop=shop)
    for text in ("I want a refund for ORD-7", "Yes"):
        agent.chat(text, user_id=user, thread_id=thread)
