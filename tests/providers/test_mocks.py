"""The mocks accept what a plain agent sends, and reject what their providers' rules forbid."""

import json
from contextlib import closing
from http.client import HTTPConnection

import pytest
from jinja2 import TemplateError
from langchain.agents import create_agent
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from benchmarks.release import checked_out, run
from tests.providers import PROVIDERS
from tests.providers.provider import ATTACHMENT_TOKENS, DEFAULT_REPLY, MIN_CACHED_TOKENS, Usage
from tests.providers.template import render

LONG = "word" * 2000  # 2,000 tokens
CALLS = [("look_up", {"order": 1}), ("look_up", {"order": 2})]
BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


def look_up(order: int):
    """The status of an order."""
    return f"Order {order} has shipped."


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def post(provider, **request):
    """Sends a request past the client, which would repair some faults."""
    with closing(HTTPConnection(provider.url.removeprefix("http://"))) as connection:
        connection.request("POST", "/", json.dumps({"model": "any", **request}))
        response = connection.getresponse()
        return response.status, json.load(response)


def accepted(provider, **request):
    status, body = post(provider, **request)
    assert status == 200, body
    return body


def rejection(provider, **request):
    status, body = post(provider, **request)
    assert status == 400
    assert body["error"]["message"] == provider.rejected[-1]
    return provider.rejected[-1]


@pytest.fixture
def claude():
    with PROVIDERS["claude"]() as provider:
        yield provider


@pytest.fixture
def responses():
    with PROVIDERS["openai responses"]() as provider:
        yield provider


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[(name, {}) for name in PROVIDERS],
        ("claude", {"streaming": True}),
        ("claude", {"streaming": True, "output_version": "v1"}),
        ("claude", {"model": "claude-sonnet-4-6", "thinking": {"type": "enabled", "budget_tokens": 1024}}),
        ("openai responses", {"use_previous_response_id": True}),
        ("openai responses", {"store": False}),
        ("openai responses", {"output_version": "v1"}),
        ("gemini", {"model": "gemini-3.1-pro-preview", "output_version": "v1"}),
    ],
    ids=str,
)
def test_a_plain_agent_is_accepted_and_reads_most_from_the_cache(name, options):
    with PROVIDERS[name](**options) as provider:
        tools = [] if name == "template" else [look_up]
        middleware = [AnthropicPromptCachingMiddleware()] if name == "claude" else []
        agent = create_agent(provider.llm, tools, system_prompt="Be brief.", middleware=middleware)
        provider.script = ["Hello.", CALLS, CALLS[:1], "Shipped."] if tools else ["Hello.", "Shipped."]
        messages = []
        for question in [LONG, "Where are my orders?", "Thanks.", "Bye."]:
            messages = agent.invoke({"messages": [*messages, HumanMessage(question)]})["messages"]

    replies = [message for message in messages if message.type == "ai"]
    assert [reply.text for reply in replies if reply.text] == ["Hello.", "Shipped.", DEFAULT_REPLY, DEFAULT_REPLY]
    assert sum(message.type == "tool" for message in messages) == (3 if tools else 0)
    assert provider.rejected == []
    assert len(provider.requests) == len(replies)
    for reply, usage in zip(replies, provider.usage, strict=True):
        assert reply.usage_metadata["input_tokens"] == usage.input > 2000
        assert reply.usage_metadata["input_token_details"]["cache_read"] == usage.cached
    assert [usage.cached for usage in provider.usage] == [0, *[usage.input for usage in provider.usage[:-1]]]


@pytest.mark.parametrize("name", PROVIDERS)
async def test_the_client_raises_a_rejection_without_retrying(name):
    call = {"name": "look_up", "args": {"order": 1}, "id": "call_1"}
    with PROVIDERS[name]() as provider:
        provider.script = ["Kept."]
        with pytest.raises(Exception, match="400"):
            await provider.llm.ainvoke([HumanMessage("Hi"), AIMessage("", tool_calls=[call]), *["Well?"] * 2])
        assert (len(provider.requests), len(provider.rejected), provider.usage) == (1, 1, [])
        assert (await provider.llm.ainvoke("Hi")).text == "Kept."


@pytest.mark.parametrize("name", PROVIDERS)
def test_an_attachment_costs_a_fixed_amount_and_a_signature_nothing(name):
    image = {"type": "image", "base64": "AAAA" * 5000, "mime_type": "image/png"}
    with PROVIDERS[name]() as provider:
        question = HumanMessage([text("four"), image])
        provider.llm.invoke([question, provider.llm.invoke([question]), HumanMessage("more")])
    first, second = provider.usage
    assert first.input == 1 + ATTACHMENT_TOKENS
    assert second.input < first.input + 15


def test_reads_are_billed_at_a_tenth_and_writes_at_a_quarter_more():
    assert Usage(input=1300, cached=1000, written=200).billed == 100 + 100 + 250


@pytest.mark.parametrize("name", ["openai chat", "openai responses", "gemini", "template"])
def test_the_longest_common_prefix_is_cached_from_1024_tokens(name):
    with PROVIDERS[name]() as provider:
        for prompt in [LONG, "New. " + LONG, LONG[:6000] + "!", LONG[:4000] + "!", LONG]:
            provider.llm.invoke(prompt)
    assert [usage.cached for usage in provider.usage] == [0, 0, 1408, 0, 2000]


def talk(claude, turns, **request):
    """A history whose replies have their thinking, and a new question at its end."""
    messages = [user("Question 0")]
    for turn in range(1, turns + 1):
        messages += [assistant(accepted(claude, messages=messages, **request)["content"]), user(f"Question {turn}")]
    return messages


def without_thinking(messages, *indexes):
    return [assistant(each["content"][1:]) if at in indexes else each for at, each in enumerate(messages)]


def test_claude_binds_thinking_to_all_before_it(claude):
    start = {"system": "Be brief.", "tools": [{"name": "look_up", "input_schema": {"type": "object"}}]}
    messages = talk(claude, 2, **start)
    thinking, answer = messages[1]["content"]
    assert len(thinking["signature"]) > 300
    changes = [
        {"system": "Be kind."},
        {"tools": []},
        {"messages": [user("Another question"), *messages[1:]]},
        {"messages": [user([text("Recalled."), text("Question 0")]), *messages[1:]]},
        {"messages": messages[2:]},
        {"messages": [messages[0], assistant([thinking | {"thinking": "Edited."}, answer]), messages[2]]},
        {"messages": [messages[0], assistant([thinking | {"signature": "x"}, answer]), messages[2]]},
    ]
    for change in changes:
        reason = rejection(claude, **start | {"messages": messages} | change)
        assert reason.startswith("messages.1.content.0: invalid `signature`")


def test_claude_ignores_breakpoints_and_the_form_of_a_text_in_any_instance(claude):
    messages = talk(claude, 2, system="Be brief.")
    messages[0] = user([text("Question 0", **BREAKPOINT)])
    with PROVIDERS["claude"]() as other:
        accepted(other, system=[text("Be brief.", **BREAKPOINT)], messages=messages)


def test_claude_lets_thinking_go_from_the_start_but_not_from_the_middle(claude):
    messages = talk(claude, 3)
    for removed in [(1,), (1, 3), (1, 3, 5)]:
        accepted(claude, messages=without_thinking(messages, *removed))
    assert rejection(claude, messages=without_thinking(messages, 3)).startswith("messages.5.content.0")


def test_claude_rejects_thinking_that_is_put_back(claude):
    messages = talk(claude, 2)
    reply = accepted(claude, messages=without_thinking(messages, 1))
    messages += [assistant(reply["content"]), user("And?")]
    accepted(claude, messages=without_thinking(messages, 1))
    assert rejection(claude, messages=messages).startswith("messages.5.content.0")


def test_claude_drops_unbound_thinking_if_asked_to(claude):
    messages = talk(claude, 2)
    thinking = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    accepted(claude, system="New.", messages=messages, thinking=thinking)
    accepted(claude, system="New.", messages=without_thinking(messages, 1, 3))
    assert claude.usage[-1] == claude.usage[-2]


TOOL_USE = {"type": "tool_use", "id": "toolu_1", "name": "look_up", "input": {}}
TOOL_RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "Shipped."}


def test_claude_needs_the_thinking_of_a_tool_loop_only_with_extended_thinking(claude):
    messages = [user("Hi"), assistant([TOOL_USE]), user([TOOL_RESULT])]
    accepted(claude, messages=messages, thinking={"type": "adaptive"})
    assert "thinking block" in rejection(claude, messages=messages, thinking={"type": "enabled"})


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([user("Hi"), assistant([TOOL_USE])], "needs one `tool_result`"),
        ([user("Hi"), assistant([TOOL_USE]), user("Well?")], "needs one `tool_result`"),
        ([user("Hi"), assistant([TOOL_USE]), user([text("Recalled."), TOOL_RESULT])], "needs one `tool_result`"),
        ([user([TOOL_RESULT])], "has no `tool_use`"),
        ([user([text("Hi"), text("")])], "must be non-empty"),
        ([user("Hi"), assistant([]), user("Well?")], "empty content"),
        ([user("")], "empty content"),
        ([], "at least one message"),
    ],
)
def test_claude_rejects_malformed_messages(claude, messages, reason):
    assert reason in rejection(claude, messages=messages)


def test_claude_allows_four_breakpoints(claude):
    marked = [text("Hi", **BREAKPOINT)] * 4
    accepted(claude, messages=[user(marked)], **BREAKPOINT)
    assert "maximum of 4" in rejection(claude, messages=[user([*marked, text("Hi")])], **BREAKPOINT)
    assert "maximum of 4" in rejection(claude, system=marked[:1], messages=[user(marked)])


def test_claude_caches_only_at_a_breakpoint_and_from_1024_tokens(claude):
    def usage(*content):
        accepted(claude, messages=[user(content)])
        return claude.usage[-1]

    assert usage(text("tiny", **BREAKPOINT)) == usage(text("tiny", **BREAKPOINT)) == (1, 0, 0)
    assert usage(text(LONG)) == (2000, 0, 0)
    assert usage(text(LONG), text("this", **BREAKPOINT)) == (2001, 0, 2001)
    assert usage(text(LONG), text("that", **BREAKPOINT)) == (2001, 0, 2001)
    assert usage(text(LONG), text("that"), text("more", **BREAKPOINT), text("rest")) == (2003, 2001, 1)


@pytest.mark.parametrize(("tokens", "cached"), [(4095, 0), (4096, 4096)])
def test_some_of_claudes_models_cache_only_from_4096_tokens(claude, tokens, cached):
    for _ in range(2):
        accepted(claude, model="claude-opus-4-6", messages=[user("word" * tokens)], **BREAKPOINT)
    assert claude.usage[-1].cached == cached


@pytest.mark.parametrize(("added", "cached"), [(20, 2000), (21, 0)])
def test_claude_looks_20_blocks_back(claude, added, cached):
    accepted(claude, messages=[user(LONG)], **BREAKPOINT)
    accepted(claude, messages=[user([text(LONG), *[text("more")] * added])], **BREAKPOINT)
    assert claude.usage[-1].cached == cached


def test_openai_chat_needs_tool_calls_paired():
    call = {"role": "assistant", "tool_calls": [{"id": "call_1", "function": {"name": "look_up", "arguments": "{}"}}]}
    result = {"role": "tool", "tool_call_id": "call_1", "content": "Shipped."}
    with PROVIDERS["openai chat"]() as provider:
        accepted(provider, messages=[user("Hi"), call, result])
        assert "must answer" in rejection(provider, messages=[user("Hi"), result])
        assert "must be followed" in rejection(provider, messages=[user("Hi"), call])
        assert "must be followed" in rejection(provider, messages=[user("Hi"), call, user("Well?"), result])


def output_of(call):
    return {"type": "function_call_output", "call_id": call["call_id"], "output": "Shipped."}


@pytest.mark.parametrize("reply", ["Hello.", CALLS[:1]])
def test_responses_keeps_reasoning_and_its_item_together(responses, reply):
    responses.script = [reply]
    reasoning, item = accepted(responses, input="Hi")["output"]
    assert reasoning["encrypted_content"]
    after = user("And?") if isinstance(reply, str) else output_of(item)
    anonymous = {name: value for name, value in item.items() if name != "id"}
    accepted(responses, input=[user("Hi"), reasoning, item, after])
    accepted(responses, input=[user("Hi"), anonymous, after])
    assert "required 'reasoning' item" in rejection(responses, input=[user("Hi"), item, after])
    assert "required following item" in rejection(responses, input=[user("Hi"), reasoning, user("And?")])
    assert "required following item" in rejection(responses, input=[user("Hi"), reasoning, anonymous, after])


def test_responses_joins_the_stored_history(responses):
    responses.script = [CALLS[:1]]
    response = accepted(responses, input=LONG)
    result = output_of(response["output"][1])
    assert "no tool call found" in rejection(responses, input=[result])
    assert "no tool output found" in rejection(responses, input="Well?", previous_response_id=response["id"])
    unstored = accepted(responses, input=[result], previous_response_id=response["id"], store=False)
    assert responses.usage[-1].input > responses.usage[-1].cached == 2000
    assert "not found" in rejection(responses, input="And?", previous_response_id=unstored["id"])


ASKED = {"role": "user", "parts": [{"text": "Hi"}]}
SAID = {"role": "model", "parts": [{"text": "Hello."}]}
UNSIGNED = {"role": "model", "parts": [{"functionCall": {"name": "look_up", "args": {}}}]}
SIGNED = {"role": "model", "parts": [UNSIGNED["parts"][0] | {"thoughtSignature": "c2lnbmVk"}]}
RESPONDED = {"role": "user", "parts": [{"functionResponse": {"name": "look_up", "response": {}}}]}


@pytest.mark.parametrize(
    ("contents", "reason"),
    [
        ([ASKED, UNSIGNED, RESPONDED], "missing a thought_signature"),
        ([ASKED, UNSIGNED, RESPONDED, SIGNED, RESPONDED], "missing a thought_signature"),
        ([ASKED, SIGNED], "must match"),
        ([ASKED, SIGNED, ASKED], "must match"),
        ([ASKED, SAID, RESPONDED], "must match"),
        ([ASKED, ASKED], "alternate"),
        ([SAID, ASKED], "start with a user"),
        ([ASKED, {"role": "model", "parts": []}, ASKED], "must not be empty"),
        ([{"role": "user", "parts": [{"text": ""}]}], "must not be empty"),
    ],
)
def test_gemini_rejects_malformed_contents(contents, reason):
    with PROVIDERS["gemini"]() as provider:
        assert reason in rejection(provider, contents=contents)


def test_gemini_needs_no_signature_before_the_current_turn():
    with PROVIDERS["gemini"]() as provider:
        accepted(provider, contents=[ASKED, UNSIGNED, RESPONDED, SAID, ASKED, SIGNED, RESPONDED])


def test_the_template_puts_the_system_prompt_in_the_first_turn():
    assert render([SystemMessage("Be brief."), HumanMessage("Hi"), assistant("Hello."), user([text("Bye")])]) == (
        "<bos><start_of_turn>user\nBe brief.\n\nHi<end_of_turn>\n<start_of_turn>model\nHello.<end_of_turn>\n"
        "<start_of_turn>user\nBye<end_of_turn>\n<start_of_turn>model\n"
    )


@pytest.mark.parametrize(
    "messages",
    [
        [HumanMessage("Recalled."), HumanMessage("Hi")],
        [SystemMessage("Be brief."), AIMessage("Hello."), HumanMessage("Hi")],
        [HumanMessage("Hi"), AIMessage("Hello."), SystemMessage("Recalled."), HumanMessage("Bye")],
        [HumanMessage("Hi"), AIMessage("Looking."), ToolMessage("Shipped.", tool_call_id="call_1")],
    ],
)
def test_the_template_needs_user_and_assistant_to_alternate(messages):
    with pytest.raises(TemplateError, match="must alternate"):
        render(messages)


def test_the_first_release_is_rejected_or_misses_the_cache(monkeypatch):
    """No prompt of 600 tokens could be cached, so the larger budget is the one that shows the misses."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with checked_out() as folder:
        outcomes = run(folder, "tests.providers.release.outcomes", [600, 3000])

    for name, reason in {"claude": "invalid `signature`", "gemini": "alternate", "template": "alternate"}.items():
        for outcome in outcomes[name]:
            assert reason in outcome["rejected"][0]
    for name in ["openai chat", "openai responses"]:
        small, large = outcomes[name]
        assert small["rejected"] == large["rejected"] == []
        assert all(usage["input"] > MIN_CACHED_TOKENS for usage in large["usage"])
        usages = small["usage"] + large["usage"]
        assert sum(usage["cached"] for usage in usages) < 0.05 * sum(usage["input"] for usage in usages)
