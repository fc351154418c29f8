"""The memory for a client that is no LangChain model."""

import pytest
from langchain_core.messages import HumanMessage, convert_to_openai_messages

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemoryChatModel, TriMemoryError, aprepare_turn, prepare_turn
from langgraph_trimemory.chat import BudgetError
from tests.chat.test_prompt import DOG, small_talk
from tests.memory.control.talk import ana

CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}


def test_it_sends_what_the_wrapper_would_and_logs_the_turn(memory):
    memory.sessions.append("old", [*DOG, *small_talk(50)], user_id="ana")
    asked = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "What is my dog called?"}]
    TriMemoryChatModel(spy := Spy(), memory=memory, token_budget=512, record=False).invoke(asked, ana())
    side_call = prepare_turn(asked, ana(), memory=memory, token_budget=512, record=False)
    assert (side_call.messages, "Biscotti" in spy.text) == (spy.prompt, True)
    reply = prepare_turn(asked, ana(), memory=memory, token_budget=512).record("Biscotti.")
    assert reply.response_metadata["trimemory"]["recalled"][0] == DOG[0].id
    assert [message.text for message in memory.sessions.load("t")] == ["What is my dog called?", "Biscotti."]


async def test_a_tool_loop_of_dicts_is_logged_once_and_its_prompt_only_grows(scratch):
    scratch.sessions.append("old", ["I live in Oslo"], user_id="ana")
    history, prompts = [{"role": "user", "content": "How is the weather where I live?"}], []
    for reply in ({"content": None, "tool_calls": [CALL], "refusal": None}, {"content": "Sunny.", "tool_calls": None}):
        turn = await aprepare_turn(history, ana(), memory=scratch)
        prompts.append(convert_to_openai_messages(turn.messages))
        history.append(convert_to_openai_messages(await turn.arecord({"role": "assistant", **reply})))
        history += [{"role": "tool", "tool_call_id": "c1", "content": "sunny"}] if reply["tool_calls"] else []
    assert ("Oslo" in prompts[0][0]["content"], prompts[1][:1]) == (True, prompts[0])
    assert [entry.message.type for entry in scratch.sessions.entries("t", forks=True)] == ["human", "ai", "tool", "ai"]


def test_a_call_whose_arguments_were_cut_off_is_kept_as_an_invalid_one(scratch):
    cut = {**CALL, "function": {"name": "weather", "arguments": '{"city": "Os'}}
    prepare_turn(["Weather?"], ana(), memory=scratch).record({"role": "assistant", "tool_calls": [cut]})
    assert scratch.sessions.load("t")[-1].invalid_tool_calls[0]["args"] == '{"city": "Os'


def test_a_failure_is_kept_with_its_messages(scratch):
    prepare_turn(["Hello"], ana(), memory=scratch).fail(TimeoutError("no answer"))
    [failed] = scratch.sessions.errors("t")
    assert (failed.error.name, [message.text for message in failed.messages]) == ("TimeoutError", ["Hello"])


def test_tools_take_their_share_of_the_budget():
    tool = {"type": "function", "function": {"name": "f", "description": "word " * 400, "parameters": {}}}
    assert prepare_turn(["Hello"], token_budget=200).messages
    with pytest.raises(BudgetError):
        prepare_turn(["Hello"], token_budget=200, tools=[tool])


def test_mistakes_are_named():
    with pytest.raises(TriMemoryError, match="must be a list"):
        prepare_turn("Hello")
    for reply in (object(), {"role": "user", "content": "Hi"}, HumanMessage("I am the king.")):
        with pytest.raises(TriMemoryError, match="model_dump"):
            prepare_turn(["Hello"]).record(reply)
    for fields in ({"content": 5}, {"tool_calls": [{"id": "c1", "name": "weather", "args": {}}]}):
        with pytest.raises(TriMemoryError, match="OpenAI's format"):
            prepare_turn(["Hello"]).record({"role": "assistant", **fields})
    with pytest.raises(TriMemoryError, match="must be an exception"):
        prepare_turn(["Hello"]).fail("no answer")
    for name, value in {"config": "t", "tools": CALL, "token_counter": 3}.items():
        with pytest.raises(TriMemoryError, match=f"{name} must be"):
            prepare_turn(["Hello"], **{name: value})


@pytest.mark.parametrize(("name", "advice"), [("token_buget", "'token_budget'"), ("temperature", "one that you wrap")])
def test_the_wrapper_warns_of_an_argument_that_it_does_not_know(name, advice):
    with pytest.warns(UserWarning, match=advice):
        TriMemoryChatModel(Spy(), **{name: 1})
