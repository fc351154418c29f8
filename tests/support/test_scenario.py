"""The whole product, with a new process for every line."""

from langchain_core.messages.utils import count_tokens_approximately

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory
from tests.chat.test_prompt import small_talk
from tests.processes import in_process
from tests.support.desk import USER, Desk


def one_life(url, texts, thread, user, with_model):
    with TriMemory(url) as memory:
        spy = Spy()
        reply = Desk(memory, model=spy if with_model else None).say(*texts, thread=thread, user=user)
    return reply, spy.prompt


def test_a_support_agent_that_remembers(tmp_path):
    url = str(tmp_path / "a.db")

    def say(thread, *texts, user=USER):
        return in_process(one_life, url, texts, thread, user, False)[0]

    with TriMemory(url) as memory:
        desk = Desk(memory)
        reply = say("a", "Please answer briefly. Can I get a refund for ORD-1001?")
        assert reply.text == (
            "ORD-1001 has not shipped, so I would also cancel it. Shall I refund 299 USD for ORD-1001?"
        )
        assert (reply.intent, memory.profile.get(USER)["style"].value) == ("refund_request", "concise")

        reply = say("a", "Then when will it arrive?")
        assert reply.text.startswith("Nothing is paid yet. Once confirmed, it arrives in 3 to 7 business days.")
        assert (reply.intent, desk.paid) == ("refund_status", [])
        assert say("a", "Yes, go ahead").text.startswith("Refunded 299 USD for ORD-1001.")

        refusal = "35% completed (must be under 20%)."
        assert say("b", "I want my money back for ord 1002").text == f"ORD-1002 is not eligible for a refund: {refusal}"
        assert say("c", "Why was my last refund refused?").text == f"The refund of ORD-1002 was refused: {refusal}"

        assert say("d", "Please send the invoice for ORD-1002").intent == "invoice"
        assert "INV-000001" in say("d", "Example Ltd, 1 Sample Street, Testville").documents[0].content

        say("e", "By the way, my dog is called Biscotti", *(f"{message.text} today" for message in small_talk(200)))
        assert '"By the way, my dog is called Biscotti"' in say("f", "What is my dog called?").text
        _, prompt = in_process(one_life, url, ["What is my dog called?"], "g", USER, True)
        assert "user: By the way, my dog is called Biscotti" in prompt[-1].text
        assert count_tokens_approximately(prompt) <= 8192

        assert (
            desk.say("Can I get a refund for ORD-1001?", user="u_002", thread="x").text
            == "I can't find that order on your account."
        )
        assert "no record" in desk.say("Why was my last refund refused?", user="u_002", thread="x").text
        assert "nothing on that" in say("y", "What is my dog called?", user="u_002").text
        _, prompt = in_process(one_life, url, ["What is my dog called?"], "z", "u_002", True)
        assert not any(word in str(prompt) for word in ("Biscotti", "concise", "ORD-1002", "Example Ltd"))
        assert (desk.paid, desk.outcomes) == ([("ORD-1001", "299")], ["refunded", "refused", "issued"])
