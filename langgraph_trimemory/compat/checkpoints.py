"""What LangGraph keeps in a checkpoint and in its serializer under names of its own."""

from collections.abc import Mapping
from typing import Any

from langgraph.checkpoint.base import CheckpointMetadata
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.constants import START

from langgraph_trimemory.compat.checks import GRAPHS, Check, report_move

_CHECKPOINTS = "langgraph.checkpoint"
_DELTA_COUNTERS = "counters_since_delta_snapshot"
_UNPACK_HOOK = "_custom_unpack_ext_hook"
_BRANCH, _JOIN = "branch:", "join:"

_NO_SNAPSHOTS = ("_DeltaSnapshot", _CHECKPOINTS, "a DeltaChannel's snapshots could not be stored or read")
try:
    from langgraph.checkpoint.serde.types import _DeltaSnapshot
except ImportError as error:
    report_move(*_NO_SNAPSHOTS, cause=error)
if getattr(_DeltaSnapshot, "_fields", None) != ("value",):
    report_move(*_NO_SNAPSHOTS)

DeltaSnapshot = _DeltaSnapshot


def delta_channels(metadata: Mapping[str, Any]) -> list[str]:
    """Return the names of a checkpoint's DeltaChannels whose values lie in its ancestors."""
    _check_delta_counters()
    return list(metadata.get(_DELTA_COUNTERS) or ())


def has_unpack_hook(serializer: JsonPlusSerializer) -> bool:
    """Return whether the application may have given the serializer a hook that must see each value."""
    _check_unpack_hook()
    return getattr(serializer, _UNPACK_HOOK, True)


def starts_a_node(channel: str) -> bool:
    """Return whether a value in this channel means that a node is still to run."""
    _check_channel_names()
    return channel.startswith((_BRANCH, START))


def is_internal_channel(channel: str) -> bool:
    """Return whether the channel is LangGraph's own, rather than a field of the state."""
    _check_channel_names()
    return channel.startswith(("__", _BRANCH, _JOIN))


def _are_delta_counters_declared() -> bool:
    return _DELTA_COUNTERS in CheckpointMetadata.__annotations__


def _is_unpack_hook_seen() -> bool:
    hooked = JsonPlusSerializer(__unpack_ext_hook__=lambda code, data: data)
    return getattr(hooked, _UNPACK_HOOK) and not getattr(JsonPlusSerializer(), _UNPACK_HOOK)


def _are_channel_names_known() -> bool:
    from langgraph.graph import MessagesState, StateGraph

    builder: StateGraph[Any, Any, Any, Any] = StateGraph(MessagesState)
    for name in ("first", "second", "joined"):
        builder.add_node(name, lambda state: None)
    builder.add_edge(START, "first").add_edge("first", "second").add_edge(["first", "second"], "joined")
    triggers = builder.compile().nodes["joined"].triggers
    return {name.partition(":")[0] + ":" for name in triggers} == {_BRANCH, _JOIN}


_check_delta_counters = Check(
    _DELTA_COUNTERS, _are_delta_counters_declared, module=_CHECKPOINTS, loss="pruning would empty a DeltaChannel"
)
_check_unpack_hook = Check(
    _UNPACK_HOOK, _is_unpack_hook_seen, module=_CHECKPOINTS, loss="checkpoints are read more slowly", vital=False
)
_check_channel_names = Check(
    f"the channels {_BRANCH!r} and {_JOIN!r}",
    _are_channel_names_known,
    module=GRAPHS,
    loss="a run that goes on would be taken for one that has ended",
)
