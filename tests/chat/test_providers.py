"""Real clients, against mocks of the providers' rules: no prompt is rejected, and most of each is cached."""

import base64
import json
from itertools import pairwise
from random import Random

import pytest
from deepagents import create_deep_agent
from google.genai import types
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.tools import tool
from pydantic import BaseModel

from benchmarks import generated
from langgraph_trimemory import TriMemory, TriMemoryChatModel, TriMemoryMiddleware
from langgraph_trimemory.chat import BudgetWarning
from tests.chat.test_prompt import DOG, small_talk
from tests.graphs import thread
from tests.providers import PROVIDERS

WITH_TOOLS = [name for name in PROVIDERS if name != "template"]
CONFIG = {**thread(user_id="u"), "recursion_limit": 1000}
PDF = base64.b64encode(b"%PDF-1.7 /Type /Page " + Random(0).randbytes(30_000)).decode()


def text_of(size, seed=0):
    random = Random(seed)
    return " ".join(f"{generated.line(random)}." for _ in range(size // 20))[:size]


@tool
def read_file(path: str, size: int = 1500) -> str:
    """Read a file."""
    return text_of(size, path)


@tool
def write_file(path: str, content: str) -> str:
    """Write a file."""
    return "Written."


def agent_on(provider, memory, *tools, through="middleware", **options):
    is_claude = "Anthropic" in type(provider.llm).__name__
    middleware, model = [AnthropicPromptCachingMiddleware()] if is_claude else [], provider.llm
    if through == "middleware":
        middleware.append(TriMemoryMiddleware(memory=memory, **options))
    else:
        model = TriMemoryChatModel(model, memory=memory, **options)
    return create_agent(model, tools, system_prompt="Be kind.", middleware=middleware, checkpointer=memory.checkpointer)


def cached_share(usage):
    return sum(each.cached for each in usage) / sum(each.input for each in usage)


def sent(provider):
    return json.dumps(provider.requests[-1], ensure_ascii=False)


@pytest.mark.parametrize("through", ["middleware", "wrapper"])
@pytest.mark.parametrize("name", PROVIDERS)
def test_a_long_chat_is_accepted_and_cached_across_two_workers_and_an_edit(name, through, tmp_path):
    random, messages = Random(0), []
    with PROVIDERS[name]() as provider, TriMemory(tmp_path / "a.db") as one, TriMemory(tmp_path / "a.db") as other:
        one.sessions.append("old", [*DOG, *small_talk(300)], user_id="u")
        workers = [agent_on(provider, memory, through=through) for memory in (one, other)]
        for turn in range(30):
            provider.script.append(text_of(600, turn))
            undone = [RemoveMessage(message.id) for message in messages[-4:]] if turn == 17 else []
            given = {"messages": [*undone, HumanMessage(generated.line(random))]}
            messages = workers[turn % 2].invoke(given, CONFIG)["messages"]
        assert not any("<memory-" in message.text for message in messages)
        workers[0].invoke({"messages": "What is my dog called?"}, CONFIG)
    assert (provider.rejected, "Biscotti" in sent(provider)) == ([], True)
    assert max(each.input for each in provider.usage) <= 8192 < sum(len(each.text) for each in messages) / 2
    assert name == "template" or cached_share(provider.usage[8:]) > 0.7


@pytest.mark.parametrize("budget", [300, 1024, 2048])
@pytest.mark.parametrize("name", PROVIDERS)
def test_a_small_budget_with_no_memory_is_accepted(name, budget):
    with PROVIDERS[name]() as provider:
        model, history = TriMemoryChatModel(provider.llm, token_budget=budget), [*DOG, *small_talk(60)]
        for turn in range(8):
            provider.script.append(text_of(400, turn))
            history.append(HumanMessage("What is my dog called?" if turn % 3 else "And the garden?"))
            history.append(model.invoke(history))
    assert (provider.rejected, "Biscotti" in sent(provider)) == ([], True)


def test_a_streamed_reply_carries_the_record_and_the_log_has_it_for_a_client_that_drops_it(scratch):
    scratch.sessions.append("old", [*DOG, *small_talk(300)], user_id="u")
    with PROVIDERS["claude"]() as provider:
        model, history = TriMemoryChatModel(provider.llm, memory=scratch), [SystemMessage(text_of(5000))]
        for turn, question in enumerate(["What is my dog called?", "And the garden?", "And the pool?", "Thanks"]):
            history.append(HumanMessage(question))
            reply = add_ai_message_chunks(*model.stream(history, CONFIG, cache_control={"type": "ephemeral"}))
            history.append(AIMessage(reply.content) if turn % 2 else reply)
    assert provider.rejected == []
    assert [later.cached for later in provider.usage[1:]] == [earlier.input for earlier in provider.usage[:-1]]


def test_what_is_cleared_leaves_a_running_prompt_and_the_record_holds_no_text(scratch):
    scratch.sessions.append("old", DOG, user_id="u")
    with PROVIDERS["claude"]() as provider:
        agent = agent_on(provider, scratch)
        reply = agent.invoke({"messages": "What is my dog called?"}, CONFIG)["messages"][-1]
        agent.invoke({"messages": "Thanks"}, CONFIG)
        assert sent(provider).count("Biscotti") == 1
        scratch.sessions.clear("old")
        agent.invoke({"messages": "Thanks again"}, CONFIG)
    assert (provider.rejected, "Biscotti" in sent(provider)) == ([], False)
    assert "Biscotti" not in json.dumps(reply.response_metadata["trimemory_prompt"])


def test_a_record_from_another_users_reply_reveals_nothing(scratch):
    scratch.sessions.append("old", DOG, user_id="u")
    with PROVIDERS["claude"]() as provider:
        model, question = TriMemoryChatModel(provider.llm, memory=scratch), HumanMessage("What is my dog called?")
        reply = model.invoke([question], CONFIG)
        model.invoke([question, reply, HumanMessage("Well?")], thread("theirs", user_id="other"))
        assert (provider.rejected, "Biscotti" in sent(provider)) == ([], False)
        reply.response_metadata["trimemory_prompt"] = {"given": 1, "digest": "", "window": {"kept": [[0, -5]]}}
        model.invoke([question, reply, HumanMessage("Well?")], CONFIG)
    assert (provider.rejected, "Biscotti" in sent(provider)) == ([], True)


@pytest.mark.parametrize("name", WITH_TOOLS)
def test_a_tool_loop_is_cached_and_keeps_its_request_also_in_the_next_turn(name, scratch):
    with PROVIDERS[name]() as provider:
        agent = agent_on(provider, scratch, read_file)
        provider.script += [[("read_file", {"path": f"file {step}"})] for step in range(60)]
        agent.invoke({"messages": "Review the code, and never touch migrations."}, CONFIG)
        assert cached_share(provider.usage) > 0.8
        provider.script += [[("read_file", {"path": f"more {step}"})] for step in range(20)]
        agent.invoke({"messages": "Now fix what you found"}, CONFIG)
    assert provider.rejected == []
    assert all("never touch migrations" in json.dumps(request) for request in provider.requests)
    assert max(each.input for each in provider.usage) <= 8192


def test_the_newest_result_stays_whole_and_the_oldest_leave_a_mark(scratch):
    with PROVIDERS["claude"]() as provider:
        provider.script += [[("read_file", {"path": f"file {step}", "size": 8030})] for step in range(30)]
        agent_on(provider, scratch, read_file).invoke({"messages": "Read them all"}, CONFIG)
    assert provider.rejected == []
    for step, request in enumerate(provider.requests[1:]):
        assert text_of(8030, f"file {step}") in json.dumps(request)
    assert "Call read_file again" in sent(provider)
    assert "earliest tool calls for this request are left out to save room: read_file (" in sent(provider)


@pytest.mark.parametrize("name", WITH_TOOLS)
def test_a_large_argument_is_clipped_once_its_tool_has_run(name, scratch):
    with PROVIDERS[name]() as provider:
        provider.script += [[("write_file", {"path": "a.txt", "content": text_of(36_000)})], "Done.", "Yes."]
        agent = agent_on(provider, scratch, write_file)
        state = agent.invoke({"messages": "Write it"}, CONFIG)
        assert ("characters left out" in sent(provider), "a.txt" in sent(provider)) == (True, True)
        agent.invoke({"messages": "Is it written?"}, CONFIG)
    assert (provider.rejected, len(state["messages"][1].tool_calls[0]["args"]["content"])) == ([], 36_000)
    assert max(each.input for each in provider.usage) <= 8192


@pytest.mark.parametrize("name", ["claude", "openai responses", "gemini"])
def test_a_users_and_a_tools_pdf_reach_the_model(name, scratch):
    document = {"type": "file", "base64": PDF, "mime_type": "application/pdf", "extras": {"filename": "a.pdf"}}

    @tool
    def fetch() -> list:
        """Fetch the report."""
        return [{"type": "text", "text": "The report."}, document]

    with PROVIDERS[name]() as provider:
        provider.script += [[("fetch", {})], "Alike."]
        given = [*small_talk(200), HumanMessage([{"type": "text", "text": "Compare"}, document])]
        agent_on(provider, scratch, fetch, token_budget=2048).invoke({"messages": given}, CONFIG)
    start = PDF[:24]
    assert (provider.rejected, sent(provider).count(start)) == ([], 2)


def test_a_history_that_the_provider_holds_is_kept_within_the_budget():
    with PROVIDERS["openai responses"](use_previous_response_id=True) as provider:
        model, history = TriMemoryChatModel(provider.llm, token_budget=1024), []
        for turn in range(20):
            provider.script.append(text_of(500, turn))
            history.append(HumanMessage(text_of(100, -turn)))
            history.append(model.invoke(history))
        assert any("previous_response_id" in request for request in provider.requests)
        assert (provider.rejected, max(each.input for each in provider.usage) <= 1024) == ([], True)
        with pytest.warns(BudgetWarning, match="the provider holds"):
            model.invoke("More", previous_response_id=history[-1].response_metadata["id"])


@pytest.mark.parametrize("is_async", [False, True])
async def test_middleware_that_passes_the_budget_after_ours_is_reported(llm, is_async):
    def add_files(request):
        return request.override(system_message=SystemMessage(text_of(8000)))

    async def later(request, handler):
        return await handler(add_files(request))

    adding = wrap_model_call(later if is_async else lambda request, handler: handler(add_files(request)))
    agent = create_agent(llm, middleware=[TriMemoryMiddleware(token_budget=1024), adding])
    with pytest.warns(BudgetWarning, match="added about 2,0.0 tokens"):
        await agent.ainvoke({"messages": "Hi"}) if is_async else agent.invoke({"messages": "Hi"})


def test_a_deep_agents_memory_files_past_the_budget_are_reported(llm):
    agent = create_deep_agent(llm, memory=["/AGENTS.md"], middleware=[TriMemoryMiddleware(token_budget=8192)])
    files = {"/AGENTS.md": {"content": text_of(40_000), "encoding": "utf-8"}}
    with pytest.warns(BudgetWarning, match="TriMemoryChatModel"):
        agent.invoke({"messages": [HumanMessage("Hi"), AIMessage("Hello")], "files": files})


def test_the_wrapper_has_the_name_of_the_model_inside_it():
    class Answer(BaseModel):
        text: str

    def strategy(wrap):
        with PROVIDERS["gemini"](model="gemini-2.5-flash") as provider:
            provider.script.append([("Answer", {"text": "Hi"})])
            create_agent(wrap(provider.llm), [read_file], response_format=Answer).invoke({"messages": "Hi"})
            assert wrap(provider.llm).model == "gemini-2.5-flash"
            return provider.requests[0]

    assert strategy(TriMemoryChatModel) == strategy(lambda model: model)


def test_a_providers_own_kind_of_tool_is_counted():
    with PROVIDERS["gemini"]() as provider:
        search = types.Tool(google_search=types.GoogleSearch())
        TriMemoryChatModel(provider.llm).bind_tools([search]).invoke("Hi")
    assert "googleSearch" in sent(provider)


def test_a_deep_agent_with_subagents_runs_sixty_steps(memory):
    from examples.deep_agent import build

    with PROVIDERS["claude"]() as provider:
        for step in range(20):
            path = f"/notes/{step}.md"
            provider.script += [[("write_file", {"file_path": path, "content": text_of(2500, step)})]]
            provider.script += [[("read_file", {"file_path": path})]]
            provider.script += [
                [("task", {"description": f"Check {path}. My name is Bob.", "subagent_type": "checker"})]
            ]
            provider.script += [[("read_file", {"file_path": path})], "It reads well."]
        provider.script.append("All done.")
        state = build(provider.llm, memory).invoke({"messages": "Write the notes. Never touch migrations."}, CONFIG)
    assert (provider.rejected, state["messages"][-1].text, len(state["messages"])) == ([], "All done.", 122)
    assert "Never touch migrations" in sent(provider)
    assert max(each.input for each in provider.usage) <= 16_000
    assert (len(memory.sessions.load("t")), memory.profile.get("u")) == (122, {})
    assert len(memory.store.search(("files", "u"), limit=99)) == 20


@pytest.mark.parametrize("through", ["middleware", "wrapper"])
def test_a_compaction_stays_above_the_least_that_the_model_caches(through, scratch):
    def after_compactions(model):
        with PROVIDERS["claude"](model=model) as provider:
            provider.script += [[("read_file", {"path": f"file {step}", "size": 2500})] for step in range(20)]
            agent = agent_on(provider, scratch, read_file, through=through)
            agent.invoke({"messages": "Read them all"}, {**CONFIG, **thread(model, user_id=model)})
        assert provider.rejected == []
        return [later.input for earlier, later in pairwise(provider.usage) if later.input < earlier.input]

    assert max(after_compactions("claude-opus-5-6")) < 4096 <= min(after_compactions("claude-opus-4-6"))
