import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemoryChatModel, TriMemoryError, TriMemoryMiddleware, prepare_turn
from langgraph_trimemory.chat import BudgetError
from langgraph_trimemory.chat.prompt.counting import count_tokens
from tests.memory.control.talk import Scripted, ana, tell
from tests.papers import ASKS_OF_PETS, PETS, lease

LEASE = lease(360)


@pytest.mark.parametrize(
    "content",
    [
        f"{ASKS_OF_PETS}\n\n{LEASE}",
        f"{LEASE}\n\nTell me whether I can keep a puppy.",
        [{"type": "text", "text": ASKS_OF_PETS}, {"type": "text-plain", "text": LEASE, "title": "Lease"}],
    ],
    ids=["before", "after", "attached"],
)
def test_an_excerpt_has_both_ends_and_what_bears_on_the_question(content):
    TriMemoryChatModel(spy := Spy(), token_budget=1500, overflow="excerpt").invoke([HumanMessage(content)])
    wanted = ("puppy", "Clause 0.", PETS, "R-359.", "characters left out")
    assert [part for part in wanted if part not in spy.text] == []
    assert count_tokens(spy.prompt) <= 1500
    assert ('[From the attached document "Lease"]' in spy.text) == isinstance(content, list)


def test_the_message_is_logged_whole_and_its_turn_and_its_thread_go_on(scratch):
    @tool
    def calendar() -> str:
        """Look at the calendar."""
        return "Free."

    tell(scratch, "Always answer in Spanish.", "earlier")
    llm, text = Scripted(script=[("calendar", {})], prompts=[]), f"{LEASE}\n{ASKS_OF_PETS}"
    middleware = TriMemoryMiddleware(memory=scratch, token_budget=2000, overflow="excerpt")
    graph = create_agent(llm, [calendar], middleware=[middleware], checkpointer=scratch.checkpointer)
    state = graph.invoke({"messages": [text]}, ana())
    assert state["messages"][0].text == scratch.sessions.load("t")[0].text == text
    assert (PETS in llm.prompts[0], "Spanish" in llm.prompts[0]) == (True, True)
    assert llm.prompts[1].startswith(llm.prompts[0])
    graph.invoke({"messages": ["When is report R-111 filed?"]}, ana())
    assert ("Clause 111." in llm.text, count_tokens(llm.prompt) <= 2000) == (True, True)


def test_only_what_would_be_refused_is_excerpted():
    just_enough = count_tokens([HumanMessage(LEASE)])
    assert prepare_turn([LEASE], token_budget=just_enough, overflow="excerpt").messages[0].text == LEASE
    with pytest.raises(BudgetError, match='overflow="excerpt"'):
        prepare_turn([LEASE], token_budget=1500)
    with pytest.raises(BudgetError):
        prepare_turn([LEASE], token_budget=50, overflow="excerpt")
    with pytest.raises(TriMemoryError, match="overflow must be"):
        TriMemoryChatModel(Spy(), overflow="cut")


def test_a_turn_without_its_memory_excerpts_by_keywords(scratch):
    model = TriMemoryChatModel(spy := Spy(), memory=scratch, token_budget=1500, overflow="excerpt", on_error="continue")
    scratch.close()
    reply = model.invoke(f"{LEASE}\nWhat is the surcharge for dogs?", ana())
    assert ("degraded" in reply.response_metadata["trimemory"], PETS in spy.text) == (True, True)
