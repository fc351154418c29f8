"""A local model behind OpenAI's chat API, whose chat template, like Gemma's, needs user and assistant to alternate."""

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from langchain_core.messages import BaseMessage, convert_to_openai_messages

from tests.providers.openai import OpenAIChat
from tests.providers.provider import RejectedError

SOURCE = r"""
{%- macro text(content) -%}
    {%- if content is string -%}
        {{ content | trim }}
    {%- else -%}
        {%- for part in content or [] -%}
            {{ part.text | trim if part.type == "text" else "<start_of_image>" }}
        {%- endfor -%}
    {%- endif -%}
{%- endmacro -%}

{%- set has_system = messages and messages[0].role == "system" -%}
<bos>
{%- for message in (messages[1:] if has_system else messages) -%}
    {%- if message.role != loop.cycle("user", "assistant") -%}
        {{ raise_exception("Conversation roles must alternate user/assistant/user/assistant/...") }}
    {%- endif -%}
    <start_of_turn>{{ loop.cycle("user", "model") + "\n" }}
    {%- if loop.first and has_system -%}
        {{ text(messages[0].content) + "\n\n" }}
    {%- endif -%}
    {{ text(message.content) }}<end_of_turn>{{ "\n" }}
{%- endfor -%}
<start_of_turn>model{{ "\n" }}
"""


def _raise_exception(reason):
    raise TemplateError(reason)


_TEMPLATE = ImmutableSandboxedEnvironment().from_string(SOURCE, {"raise_exception": _raise_exception})


def render(messages):
    """The prompt for LangChain's messages or OpenAI's dicts. Raises `TemplateError` if roles are out of order."""
    dicts = [convert_to_openai_messages(each) if isinstance(each, BaseMessage) else each for each in messages]
    return _TEMPLATE.render(messages=dicts)


class Template(OpenAIChat):
    model = "gemma-3-27b-it"

    def check(self, messages):
        try:
            render(messages)
        except TemplateError as error:
            raise RejectedError(str(error)) from error
