"""Where a call stands in a run of `create_agent`."""

from langchain_core.language_models import FakeListChatModel
from langchain_core.runnables import RunnableConfig

from langgraph_trimemory.compat.checks import AGENTS, GRAPHS, Check
from langgraph_trimemory.compat.sample_run import sample_node_config

_INTEGRATION, _CREATE_AGENT = "ls_integration", "langchain_create_agent"
_SCRATCHPAD = "__pregel_scratchpad"


def agent_run(config: RunnableConfig) -> tuple[int, int] | None:
    """Return a number that all the steps of one run share, and this step's, or None outside `create_agent`."""
    _check_integration()
    if not _is_agent(config):
        return None
    _check_steps()
    return _read_steps(config)


def _is_agent(config: RunnableConfig) -> bool:
    return config.get("metadata", {}).get(_INTEGRATION) == _CREATE_AGENT


def _read_steps(config: RunnableConfig) -> tuple[int, int] | None:
    scratchpad = config.get("configurable", {}).get(_SCRATCHPAD)
    if scratchpad is None:
        return None
    return scratchpad.stop, scratchpad.step


def _is_agent_recognized() -> bool:
    from langchain.agents import create_agent

    agent = create_agent(FakeListChatModel(responses=[]))
    return _is_agent(agent.config or {})


def _are_steps_found() -> bool:
    config = sample_node_config()
    step = config["metadata"]["langgraph_step"]
    return _read_steps(config) == (step - 1 + config["recursion_limit"], step)


_NO_REVIEW = "a reply that other middleware redacts would stay in the log"
_check_integration = Check(_INTEGRATION, _is_agent_recognized, module=AGENTS, loss=_NO_REVIEW)
_check_steps = Check(_SCRATCHPAD, _are_steps_found, module=GRAPHS, loss=_NO_REVIEW)
