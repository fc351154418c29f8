"""The three-path engine. Tensors only: no LangChain, no database."""

from langgraph_trimemory.engine import requirements  # noqa: F401 - before anything imports torch
from langgraph_trimemory.engine.config import TRNConfig
from langgraph_trimemory.engine.models.agent import AgentMemory
from langgraph_trimemory.engine.models.trimemory import TriMemoryEngine
from langgraph_trimemory.engine.models.trn import TRNModel
from langgraph_trimemory.engine.state import State

__all__ = ["AgentMemory", "State", "TRNConfig", "TRNModel", "TriMemoryEngine"]
