"""The marks by which LangGraph, LangChain and deepagents show that a message in the user's role is not the user's."""

import inspect
from functools import partial
from importlib import import_module

from langchain_core.messages import AIMessage, HumanMessage, add_notification_metadata
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.compat.checks import TOOL_NODES, Check
from langgraph_trimemory.compat.sample_run import run_sample

# In `additional_kwargs`. Middleware names itself under the first. deepagents' file reader sets the second.
SOURCE, _FILE_CONTENT = "lc_source", "read_file_media_result"
OTHER_AUTHOR = (SOURCE, _FILE_CONTENT)

_TOOL_CALL = "lc_tool_call_id"
_AGENT_TYPE = "ls_agent_type"


def is_delegated(config: RunnableConfig) -> bool:
    """Return whether the call is made inside a tool, as a sub-agent's is. Its messages are then another agent's."""
    for check in _CHECKS:
        check()
    return _is_in_tool(config) or config.get("configurable", {}).get(_AGENT_TYPE) == "subagent"


def _is_in_tool(config: RunnableConfig) -> bool:
    return _TOOL_CALL in config.get("metadata", {})


def _is_tool_recognized() -> bool:
    from langgraph.prebuilt import ToolNode

    def sample(config: RunnableConfig) -> str:
        """Say whether this is known to run inside a tool."""
        return str(_is_in_tool(config))

    call = AIMessage("", tool_calls=[{"name": "sample", "args": {}, "id": "1"}])
    return run_sample(ToolNode([sample]), call).messages[-1].text == "True"


def _is_source_set() -> bool:
    return SOURCE in add_notification_metadata(HumanMessage(""), source="sample").additional_kwargs


def _is_spelled_in(module: str, name: str) -> bool:
    return f'"{name}"' in inspect.getsource(import_module(module))


def _deepagents_check(name: str, module: str, loss: str) -> Check:
    """Look for the name in the source, since a deep agent cannot run without a model.

    It only warns: deepagents is no dependency of ours, and a version that lacks the name may not need it.
    """
    return Check(name, partial(_is_spelled_in, module, name), module="deepagents", loss=loss, vital=False)


# Every call of a model asks `is_delegated` first, so the marks on its messages are checked there too.
_CHECKS = (
    Check(_TOOL_CALL, _is_tool_recognized, module=TOOL_NODES, loss="a sub-agent's task would be taken for the user's"),
    Check(SOURCE, _is_source_set, module="langchain_core", loss="a summary would be taken for the user's words"),
    _deepagents_check(_AGENT_TYPE, "deepagents.middleware.subagents", "a sub-agent's task may be taken for the user's"),
    _deepagents_check(_FILE_CONTENT, "deepagents.middleware.filesystem", "a file may be taken for the user's words"),
)
