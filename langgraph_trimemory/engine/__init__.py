"""The three-path engine. Tensors only: no LangChain, no database."""

from langgraph_trimemory.engine.agent import AgentMemory
from langgraph_trimemory.engine.config import TRNConfig
from langgraph_trimemory.engine.model import TriMemoryEngine
from langgraph_trimemory.engine.state import State
from langgraph_trimemory.engine.trn import TRNModel

__all__ = ["AgentMemory", "State", "TRNConfig", "TRNModel", "TriMemoryEngine"]
