"""Where a call stands in a run of `create_agent`, and what that run was invoked with."""

from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.constants import START

from langgraph_trimemory.compat.checks import AGENTS, GRAPHS, Check
from langgraph_trimemory.compat.sample_run import TEXT, run_sample, sample_node_config

_INTEGRATION, _CREATE_AGENT = "ls_integration", "langchain_create_agent"
_SCRATCHPAD = "__pregel_scratchpad"
_CHECKPOINTER = "__pregel_checkpointer"
_NAMESPACE_SEPARATOR = "|"


def agent_run(config: RunnableConfig) -> tuple[int, int] | None:
    """Return a number that all the steps of one run share, and this step's, or None outside `create_agent`."""
    _check_integration()
    if not _is_agent(config):
        return None
    _check_steps()
    return _read_steps(config)


def is_first_node(config: RunnableConfig) -> bool:
    """Return whether no other node has run yet, for a config that `agent_run` knows."""
    _check_steps()
    step: int = config["configurable"][_SCRATCHPAD].step
    return step <= _start_step(config) + 1


def input_texts(config: RunnableConfig) -> set[str]:
    """Return the texts with which the run was invoked, or none if no checkpointer has them."""
    _check_input()
    return _read_input_texts(config)


def _is_agent(config: RunnableConfig) -> bool:
    return config.get("metadata", {}).get(_INTEGRATION) == _CREATE_AGENT


def _read_steps(config: RunnableConfig) -> tuple[int, int] | None:
    scratchpad = config.get("configurable", {}).get(_SCRATCHPAD)
    if scratchpad is None:
        return None
    return scratchpad.stop, scratchpad.step


def _start_step(config: RunnableConfig) -> int:
    """Return the step in which the run took in its input. The one at which it must stop is counted from there."""
    stop: int = config["configurable"][_SCRATCHPAD].stop
    return stop - config.get("recursion_limit", 0)


def _read_input_texts(config: RunnableConfig) -> set[str]:
    configurable = config["configurable"]
    saver = configurable.get(_CHECKPOINTER)
    if not saver:
        return set()
    namespace, _, _ = configurable.get("checkpoint_ns", "").rpartition(_NAMESPACE_SEPARATOR)
    thread = RunnableConfig(configurable={"thread_id": configurable.get("thread_id"), "checkpoint_ns": namespace})
    for saved in saver.list(thread, filter={"source": "input", "step": _start_step(config) - 1}, limit=1):
        state = saved.checkpoint["channel_values"].get(START) or {}
        given = state.get("messages", [])
        if not isinstance(given, list):
            given = [given]
        return {str(message.text) for message in convert_to_messages(given)}
    return set()


def _is_agent_recognized() -> bool:
    from langchain.agents import create_agent

    agent = create_agent(FakeListChatModel(responses=[]))
    return _is_agent(agent.config or {})


def _are_steps_found() -> bool:
    config = sample_node_config()
    step = config["metadata"]["langgraph_step"]
    return _read_steps(config) == (step - 1 + config["recursion_limit"], step)


def _is_input_found() -> bool:
    """Try it in a run inside another, where the namespace has two parts."""
    configs = []

    def node(state: object) -> None:
        configs.append(sample_node_config(nested=True))

    run_sample(node, HumanMessage("This is the outer run."))
    return _read_input_texts(configs[0]) == {TEXT}


_NO_REVIEW = "a reply that other middleware redacts would stay in the log"
_check_integration = Check(_INTEGRATION, _is_agent_recognized, module=AGENTS, loss=_NO_REVIEW)
_check_steps = Check(_SCRATCHPAD, _are_steps_found, module=GRAPHS, loss=_NO_REVIEW)
_check_input = Check(
    f"a run's input through {_CHECKPOINTER}",
    _is_input_found,
    module=GRAPHS,
    loss="a user's own messages would be taken for those of middleware",
)
