"""Claude on Bedrock, without streaming. A Converse request is put into Anthropic's format, and meets the same rules."""

import os

from tests.providers.claude import Claude
from tests.providers.provider import RejectedError

MODEL = "us.anthropic.claude-opus-5-6"
REGION = "us-east-1"


class BedrockInvoke(Claude):
    """InvokeModel, whose body is Anthropic's own."""

    def connect(self, url, options):
        from langchain_aws import ChatBedrock

        return ChatBedrock(**_arguments(url), beta_use_converse_api=False, max_tokens=4096, **options)

    def answer(self, request):
        return super().answer({"model": MODEL, **request})


class BedrockConverse(Claude):
    def connect(self, url, options):
        from langchain_aws import ChatBedrockConverse

        return ChatBedrockConverse(**_arguments(url), **options)

    def error(self, reason):
        return {"__type": "ValidationException", "message": reason}

    def answer(self, request):
        messages = [{**message, "content": _anthropic(message["content"])} for message in request["messages"]]
        tools = _anthropic(request.get("toolConfig", {}).get("tools", []))
        system = _anthropic(request.get("system", []))
        reply = super().answer({"model": MODEL, "system": system, "tools": tools, "messages": messages})
        usage = self.usage[-1]
        return {
            "output": {"message": {"role": "assistant", "content": list(map(_converse, reply["content"]))}},
            "stopReason": reply["stop_reason"],
            "metrics": {"latencyMs": 1},
            "usage": {
                "inputTokens": reply["usage"]["input_tokens"],
                "outputTokens": reply["usage"]["output_tokens"],
                "totalTokens": usage.input + reply["usage"]["output_tokens"],
                "cacheReadInputTokens": usage.cached,
                "cacheWriteInputTokens": usage.written,
            },
        }


def _arguments(url):
    """Both of the model's clients, which know only the mock, and take no credentials or proxy from the machine."""
    from botocore.config import Config
    from botocore.session import Session

    session = Session()
    session.set_config_variable("config_file", os.devnull)
    session.set_config_variable("credentials_file", os.devnull)
    session.set_credentials("made-up", "made-up")
    config = Config(proxies={}, defaults_mode="legacy", signature_version="v4", retries={"total_max_attempts": 1})
    runtime, control = (
        session.create_client(service, region_name=REGION, endpoint_url=url, config=config)
        for service in ("bedrock-runtime", "bedrock")
    )
    return {"model": MODEL, "region_name": REGION, "client": runtime, "bedrock_client": control}


def _anthropic(content):
    blocks = []
    for block in content:
        match block:
            case {"cachePoint": _}:
                blocks[-1]["cache_control"] = {"type": "ephemeral"}
            case {"text": text}:
                blocks.append({"type": "text", "text": text})
            case {"toolSpec": tool}:
                blocks.append(dict(tool))
            case {"reasoningContent": {"reasoningText": thought}}:
                blocks.append({"type": "thinking", "thinking": thought["text"], "signature": thought["signature"]})
            case {"toolUse": use}:
                blocks.append({"type": "tool_use", "id": use["toolUseId"], "name": use["name"], "input": use["input"]})
            case {"toolResult": result}:
                parts = _anthropic(result["content"])
                blocks.append({"type": "tool_result", "tool_use_id": result["toolUseId"], "content": parts})
            case {"searchResult": result}:
                blocks.append({**result, "type": "search_result", "content": _anthropic(result["content"])})
            case {"document": document}:
                source = {"type": "base64", "data": str(document["source"])}
                blocks.append({"type": "document", "title": document["name"], "source": source})
            case {"citationsContent": cited}:
                citations = list(map(_anthropic_citation, cited["citations"]))
                blocks.append({"type": "text", "text": cited["content"][0]["text"], "citations": citations})
            case _:
                raise RejectedError(f"unknown content block: {list(block)}")
    return blocks


def _anthropic_citation(citation):
    page = citation["location"]["documentPage"]
    return {
        "type": "page_location",
        "cited_text": citation["sourceContent"][0]["text"],
        "document_index": page["documentIndex"],
        "document_title": citation["title"],
        "start_page_number": page["start"],
        "end_page_number": page["end"],
    }


def _converse(block):
    match block:
        case {"type": "thinking"}:
            return {"reasoningContent": {"reasoningText": {"text": block["thinking"], "signature": block["signature"]}}}
        case {"type": "tool_use"}:
            return {"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}
        case {"citations": [{"type": "page_location"} as cited, *_]}:
            citation = {
                "title": cited["document_title"],
                "sourceContent": [{"text": cited["cited_text"]}],
                "location": {"documentPage": {"documentIndex": cited["document_index"], "start": 1, "end": 2}},
            }
            return {"citationsContent": {"content": [{"text": block["text"]}], "citations": [citation]}}
    return {"text": block["text"]}
