"""Providers' own blocks survive a compaction, in their own format and in LangChain's, whole or streamed."""

import base64
import json
from itertools import pairwise
from random import Random

import pytest
from langchain.agents import create_agent
from langchain_aws.middleware.prompt_caching import BedrockPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, message_chunk_to_message
from langchain_core.messages.ai import add_ai_message_chunks

from benchmarks.spy import Spy
from langgraph_trimemory import TriMemoryChatModel
from tests.chat.test_providers import CONFIG, cached_share, read_file, sent, text_of
from tests.providers import PROVIDERS
from tests.providers.bedrock import BedrockConverse, BedrockInvoke
from tests.providers.claude import PAUSE
from tests.providers.claude_blocks import nested

MOCKS = PROVIDERS | {"bedrock": BedrockConverse.running}
FORMS = ["own", "v1", "own streamed", "v1 streamed"]
in_every_form = pytest.mark.parametrize("form", FORMS)


class Chat:
    """A conversation with a mock, through the wrapper. A tool's result has the `shape` and `size` in its call."""

    def __init__(self, provider, form, budget, **options):
        self.provider, self.form, self.budget = provider, form, budget
        if "v1" in form:
            provider.llm.output_version = "v1"
        if "streamed" in form:
            provider.llm.disable_streaming = False
        tools = [] if "gemma" in getattr(provider, "model", "") else [read_file]
        model = TriMemoryChatModel(provider.llm, token_budget=budget, **options)
        self.model = model.bind_tools(tools) if tools else model
        self.messages = [SystemMessage("Be kind.")]

    def say(self, content, *script, then=None):
        """Run one turn to its end. `then` is a system message that follows the user's."""
        self.messages += [HumanMessage(content), *([SystemMessage(then)] if then else [])]
        self.provider.script += script
        while True:
            reply = self.reply()
            self.messages += [reply, *(result_of(call, "v1" in self.form) for call in reply.tool_calls)]
            if not reply.tool_calls and reply.response_metadata.get("stop_reason") != "pause_turn":
                return

    def reply(self):
        if "streamed" in self.form:
            reply = message_chunk_to_message(add_ai_message_chunks(*self.model.stream(self.messages, CONFIG)))
        else:
            reply = self.model.invoke(self.messages, CONFIG)
        assert self.provider.usage[-1].input <= self.budget
        return reply

    def last(self, kind):
        return nested(self.provider.requests[-1]["messages"], kind)

    def citations(self):
        return [citation for block in self.last("text") for citation in block.get("citations") or []]


def result_of(call, is_standard):
    arguments = call["args"]
    if "__arg1" in arguments:
        block = {"type": "custom_tool_call_output", "output": text_of(int(arguments["__arg1"].split()[0]))}
        return ToolMessage(
            [standard(block | {"call_id": call["id"]}) if is_standard else block], tool_call_id=call["id"]
        )
    text = text_of(arguments["size"], arguments["path"])
    if arguments.get("shape") == "search":
        return ToolMessage(search_results(arguments["size"], arguments["path"]), tool_call_id=call["id"])
    if arguments.get("shape") == "user":
        return HumanMessage([{"type": "tool_result", "tool_use_id": call["id"], "content": text}])
    return ToolMessage(text, tool_call_id=call["id"])


def standard(block):
    return {"type": "non_standard", "value": block}


def reading(size, shape="text", path="a", **more):
    return ("read_file", {"path": str(path), "size": size, "shape": shape, **more})


def search_results(size, name):
    results = []
    for number in range(4):
        content = [{"type": "text", "text": text_of(size // 8, f"{name} {number} {half}")} for half in range(2)]
        place = {"source": f"kb://{name}/{number}", "title": f"Article {number}"}
        results.append({"type": "search_result", **place, "content": content, "citations": {"enabled": True}})
    return results


def document(name, size, form="own"):
    extras = {"title": name, "citations": {"enabled": True}}
    if "v1" in form:
        return {"type": "text-plain", "text": text_of(size, name), "mime_type": "text/plain", "extras": extras}
    source = {"type": "text", "media_type": "text/plain", "data": text_of(size, name)}
    return {"type": "document", "source": source, **extras}


def pdf(name):
    data = base64.b64encode(b"%PDF-1.7 /Type /Page " + Random(name).randbytes(100)).decode()
    return {"type": "file", "base64": data, "mime_type": "application/pdf", "extras": {"filename": f"{name}.pdf"}}


def asking(*blocks):
    return [*blocks, {"type": "text", "text": "What does it say?"}]


def tool_addition(name):
    definition = {"name": name, "description": "A new tool.", "input_schema": {"type": "object"}}
    return {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": definition}}


@in_every_form
def test_a_citation_follows_its_document_and_goes_with_it(form):
    with PROVIDERS["claude"]() as provider:
        chat = Chat(provider, form, 4000)
        chat.say(asking(document("Lease", 6000, form)))
        chat.say("And what else?")
        chat.say(asking(document("Invoice", 200, form)))
        assert [each["document_index"] for each in chat.citations()] == [0, 0]
        chat.model = TriMemoryChatModel(provider.llm, token_budget=1500).bind_tools([read_file])
        chat.say("And the total?")
        assert [block["title"] for block in chat.last("document")] == ["Invoice"]
        assert [(each["document_title"], each["document_index"]) for each in chat.citations()] == [("Invoice", 0)]
    assert json.dumps(chat.messages[6].content).count('"document_index": 1') == 1  # the caller's is as it was


def test_a_citation_of_a_clipped_copy_goes_when_its_source_is_whole_again():
    with PROVIDERS["claude"]() as provider:
        chat = Chat(provider, "own", 1024)
        chat.say("Fetch it", [("web_fetch", {"size": 6000}), PAUSE], [reading(100)])
        chat.model, chat.budget = TriMemoryChatModel(provider.llm, token_budget=4096), 4096
        chat.say("And so?")
        assert (len(chat.last("document")[0]["source"]["data"]), chat.citations()) == (6000, [])


@in_every_form
def test_search_results_are_shortened_as_search_results_and_lose_their_citations(form):
    with PROVIDERS["claude"]() as provider:
        chat = Chat(provider, form, 2048)
        chat.say("Look it up", [reading(40_000, "search")])
        assert chat.last("search_result")[0]["source"] == "kb://a/0"
        assert "characters left out" in json.dumps(chat.last("search_result"))
        for turn in range(4):
            chat.say("And this?", [reading(2400, "search", turn)])
            chat.say("Why?")


@in_every_form
@pytest.mark.parametrize("tool", ["web_search", "web_fetch", "code_execution"])
def test_a_server_tools_result_is_counted_clipped_and_never_parted_from_its_call(tool, form):
    with PROVIDERS["claude"]() as provider:
        chat = Chat(provider, form, 2048)
        chat.say("Find out", [(tool, {"size": 12_000}), reading(100)])
        assert len(chat.last(f"{tool}_tool_result")) == 1
        assert "left out" in sent(provider)
        chat.say("Go deeper", *[[(tool, {"size": 2500, "encrypted": step % 2}), PAUSE] for step in range(14)])
        chat.say("Thanks")


@in_every_form
def test_the_code_that_calls_our_tools_stays_while_its_oldest_calls_go(form):
    with PROVIDERS["claude"]() as provider:
        chat = Chat(provider, form, 1500)
        calls = [[reading(1200, path=step, from_code=True)] for step in range(12)]
        chat.say("Sum them up", [("code_execution", {"code": "total = 0"}), *calls[0]], *calls[1:])
        assert [call["input"] for call in chat.last("server_tool_use")] == [{"code": "total = 0"}]
        assert len(chat.last("tool_use")) < 12


@in_every_form
def test_a_custom_tools_call_and_output_are_shortened_as_what_they_are(form):
    with PROVIDERS["openai responses"]() as provider:
        chat = Chat(provider, form, 2048)
        chat.say("Run it", [("run", f"20000 {text_of(20_000)}")])
        call, output = provider.requests[-1]["input"][-2:]
        assert ("characters left out" in call["input"], "characters left out" in output["output"]) == (True, True)
        chat.say("Run more", *[[("run", "2000 lines")]] * 8)
    assert any("Call run again" in json.dumps(request) for request in provider.requests)


@pytest.mark.parametrize("name", ["claude", "bedrock"])
def test_a_tool_result_in_a_user_message_is_shortened_as_a_tool_result(name):
    with MOCKS[name]() as provider:
        chat = Chat(provider, "own", 2048)
        chat.say("Read it", [reading(20_000, "user")])
        assert text_of(20_000, "a")[:1000] in sent(provider)
        chat.say("Read more", *[[reading(2000, "user", step)] for step in range(8)])
    assert any("Call read_file again" in json.dumps(request) for request in provider.requests)


def test_a_screenshot_counts_as_an_image_and_is_never_clipped():
    messages = [HumanMessage("Book it")]
    screenshot = f"data:image/webp;base64,{'AAAA' * 10_000}"
    for step in range(12):
        messages.append(AIMessage([{"type": "computer_call", "call_id": f"c{step}", "action": {"type": "screenshot"}}]))
        kind = {"type": "computer_call_output"}
        messages.append(ToolMessage(screenshot, tool_call_id=f"c{step}", additional_kwargs=kind))
    TriMemoryChatModel(spy := Spy(), token_budget=2048).invoke(messages)
    assert {message.content for message in spy.prompt if message.type == "tool"} == {screenshot}


def test_a_reply_in_many_small_blocks_is_clipped_as_one_text():
    blocks = [{"type": "text", "text": text_of(100, number)} for number in range(200)]
    reply = AIMessage(blocks, tool_calls=[{"name": "read_file", "args": {}, "id": "1"}])
    model = TriMemoryChatModel(spy := Spy(), token_budget=1024)
    model.invoke([HumanMessage("Read"), reply, ToolMessage("Done", tool_call_id="1")])
    assert (spy.prompt[1].content[0], spy.prompt[1].content[-1]) == (blocks[0], blocks[-1])
    assert spy.prompt[1].text.count("left out") == 1


@pytest.mark.parametrize("wrap", [dict, standard])
def test_a_system_message_stays_in_mid_conversation(wrap):
    with PROVIDERS["claude"]() as provider:
        chat = Chat(provider, "own", 1024)
        chat.say("Hello")
        chat.say("Add a tool", then=[wrap(tool_addition("first"))])
        chat.say("And another", *[[reading(900, path=step)] for step in range(8)], then=[wrap(tool_addition("second"))])
        for turn in range(8):
            chat.say(text_of(500, turn), text_of(500, -turn))
        assert [block["tool"]["definition"]["name"] for block in chat.last("tool_addition")] == ["first", "second"]
        assert provider.requests[-1]["system"] == "Be kind."


def test_a_system_message_before_a_question_does_not_join_the_first():
    with PROVIDERS["openai chat"]() as provider:
        chat = Chat(provider, "own", 1024)
        chat.say("Hello")
        chat.messages.append(SystemMessage("The customer is now signed in."))
        for turn in range(6):
            chat.say(text_of(500, turn), text_of(500, -turn))
    assert [message["role"] for message in provider.requests[-1]["messages"]][:3] == ["system", "user", "system"]


@pytest.mark.parametrize("mock", [BedrockConverse, BedrockInvoke])
def test_bedrocks_caching_middleware_knows_its_model_through_the_wrapper(mock):
    with mock.running() as provider:
        provider.script += [[("read_file", {"path": f"file {step}"})] for step in range(30)]
        model = TriMemoryChatModel(provider.llm)
        caching = BedrockPromptCachingMiddleware(unsupported_model_behavior="raise")
        create_agent(model, [read_file], middleware=[caching]).invoke({"messages": "Read them all"}, CONFIG)
    assert cached_share(provider.usage) > 0.7
    assert max(each.input for each in provider.usage) <= 8192


def random_turn(chat, name, random, turn):
    """Say something with any of the blocks that this provider takes."""

    def size():
        return random.choice([200, 200, 400, 800, 2500, 12_000])

    shapes = {"claude": ["text", "search", "user"], "bedrock": ["text", "search", "user"]}.get(name, ["text"])
    steps = []
    for step in range(0 if name == "template" else random.choice([0, 1, 2, 5])):
        call, kind = reading(size(), random.choice(shapes), f"{turn} {step}"), random.random()
        server = (random.choice(["web_search", "web_fetch", "code_execution"]), {"size": size(), "encrypted": step % 2})
        if name == "claude" and kind < 0.4:
            steps.append([server, random.choice([PAUSE, call])])
        elif name == "claude" and kind < 0.55:
            from_code = reading(size(), from_code=True)
            steps += [[("code_execution", {"size": size()}), from_code], [from_code]]
        elif name == "openai responses" and kind < 0.5:
            steps.append([("run", f"{size()} {text_of(size())}"), call])
        else:
            steps.append([call])
    blocks = [[], []]
    if name in ("claude", "bedrock", "openai responses", "gemini"):
        blocks.append([pdf(turn)])
    if name == "claude":
        blocks += [[document(f"Note {turn}", 600, chat.form)], search_results(600, turn)]
    then = None
    # Bedrock's client moves a system message to the top by itself, which spoils every signature.
    if name not in ("template", "bedrock") and random.random() < 0.2:
        then = [tool_addition(f"tool_{turn}")] if name == "claude" else f"It is turn {turn}."
    chat.say(asking(*random.choice(blocks)), *steps, text_of(random.choice([60, 900]), turn), then=then)


def parts_of(request):
    """What the model reads, in order."""
    items = request.get("messages") or request.get("input") or request["contents"]
    return [request.get("system"), request.get("tools"), *items]


def converse_at_random(name, form, budget, seed, calls=20, **options):
    random = Random(seed)
    with MOCKS[name]() as provider:
        chat = Chat(provider, form, budget, **options)
        while len(provider.requests) < calls:
            random_turn(chat, name, random, len(provider.requests))
    records = [each.response_metadata["trimemory_prompt"] for each in chat.messages if each.type == "ai"]
    grown = 0
    for (before, _), (after, record) in pairwise(zip(provider.requests, records, strict=True)):
        if record.get("window", {}).get("length", 0) < record["given"]:
            assert parts_of(after)[: len(parts_of(before))] == parts_of(before)
            grown += 1
    return grown, len(records) - 1 - grown


@pytest.mark.parametrize(
    ("name", "form"),
    [
        (name, form)
        for name in MOCKS
        for form in FORMS
        if "streamed" not in form or name in ("claude", "openai responses")
    ],
)
def test_a_random_conversation_is_accepted_fits_and_only_grows_between_compactions(name, form):
    budget = 1024 if name == "template" else 3000
    grown, compacted = converse_at_random(name, form, budget, seed=FORMS.index(form))
    assert min(grown, compacted) > 0
