"""The data of `trimemory console --demo`. The words are model-written; what is recalled for them is real."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableLambda

from langgraph_trimemory import TriMemory, TriMemoryChatModel
from langgraph_trimemory.support import LocalShop, Order, SupportAgent

_ANA, _BEN, _CHLOE, _DEV = "ana@example.com", "ben@example.com", "chloe@example.com", "dev@example.com"

# The user, the thread and its age in days; then each message with its reply.
_CHATS = {
    (_ANA, "moving-house", 94): [
        ("Call me Ana. I moved to Lisbon last month.", "Welcome to Lisbon, Ana! How are you settling in?"),
        ("Slowly. My dog is called Biscotti, and he hates the tram.", "Short rides at quiet hours may help him."),
        ("Which papers do I need to register my address?", "Bring your passport, your lease and your tax number."),
    ],
    (_ANA, "meal-planning", 61): [
        ("I'm allergic to peanuts.", "Understood. I will leave peanuts out of every recipe."),
        ("Always give measurements in grams.", "Grams it is."),
        ("I love spicy food. What can I cook in twenty minutes?", "Try chickpeas with harissa and lemon."),
    ],
    (_ANA, "half-marathon", 23): [
        ("I signed up for a half marathon in March.", "Good luck! How far do you run now?"),
        ("About 8 km, but my left knee hurts on hills.", "Keep to flat routes, and add 1 km each week."),
        ("My sister Marta lives in Porto and will run it with me.", "A partner makes the long runs easier."),
    ],
    (_ANA, "weekend-plans", 1): [
        (
            "My sister is visiting on Saturday. What should I cook?",
            "How about a spicy prawn rice for you and Marta? For two: 300 g prawns and 160 g rice, and no peanuts.",
        ),
        (
            "Where could we go for a run with the dog?",
            "The river path to Belém is flat, which is kind to your knee, and Biscotti needs no tram to get there.",
        ),
    ],
    (_BEN, "slow-queries", 12): [
        ("I work as a backend engineer. Please keep your answers short.", "Will do."),
        ("Why would PostgreSQL ignore my index?", "Stale statistics, or a filter that matches most rows."),
    ],
}
# The customer, what they bought, its price and the percentage used; then what they write.
_PURCHASES = {
    (_ANA, "Portuguese course", 89, 5): ["Can I get a refund for my course?", "Yes"],
    (_BEN, "Data engineering bootcamp", 2400, 10): [
        "I want a refund for the bootcamp. My employer moved me to night shifts, so I can't attend.",
        "Yes, please",
    ],
    (_CHLOE, "Team licence", 1850, 0): ["I would like a full refund. We bought the wrong plan.", "yes"],
    (_DEV, "Python course", 299, 60): [
        "I want a refund for my course",
        "The videos kept playing by themselves, I never watched them. I want to talk to a person.",
    ],
}


def add_sample(memory: TriMemory) -> None:
    for (user_id, thread_id, days), turns in _CHATS.items():
        _chat(memory, user_id, thread_id, datetime.now(UTC) - timedelta(days=days), turns)
    memory.notes.add(_ANA, "Ana leads the design team, and works from home on Fridays.", scope="work")
    memory.sessions.record_error("half-marathon", TimeoutError("The weather tool did not answer within 30 s."))

    shop = LocalShop(memory)
    agent = SupportAgent(memory, shop=shop)
    bought = datetime.now(UTC) - timedelta(days=2)
    for number, ((user_id, title, price, used), texts) in enumerate(_PURCHASES.items(), 4101):
        order = Order(order_id=f"ORD-{number}", title=title, amount=Decimal(price), purchased_at=bought, progress=used)
        shop.put_order(user_id, order)
        for text in texts:
            agent.chat(text, user_id=user_id, thread_id=f"support-{number}")


def _chat(memory: TriMemory, user_id: str, thread_id: str, start: datetime, turns: list[tuple[str, str]]) -> None:
    """Through the chat layer, with a model that gives the scripted replies."""
    replies: list[AIMessage] = []
    model = TriMemoryChatModel(RunnableLambda(lambda prompt: replies.pop()), memory=memory, token_budget=2048)
    history: list[BaseMessage] = []
    for number, (said, answered) in enumerate(turns):
        dated = {"created_at": (start + timedelta(minutes=2 * number)).isoformat()}
        history.append(HumanMessage(said, response_metadata=dated))
        replies.append(AIMessage(answered, response_metadata=dated))
        history.append(model.invoke(history, {"configurable": {"user_id": user_id, "thread_id": thread_id}}))
