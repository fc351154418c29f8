"""Another name for `Criteria`."""

from langgraph_trimemory.memory.control.criteria import Criteria

Doomed = Criteria
