"""Bringing a past over: chat exports, Mem0's memories, and the databases of LangGraph's own savers and stores."""

from langgraph_trimemory.importing.databases import Imported, import_database
from langgraph_trimemory.importing.report import ImportReport
from langgraph_trimemory.importing.run import import_memory

__all__ = ["ImportReport", "Imported", "import_database", "import_memory"]
