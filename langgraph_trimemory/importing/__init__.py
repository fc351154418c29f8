"""Bringing over the databases of LangGraph's own savers and stores."""

from langgraph_trimemory.importing.run import Imported, import_database

__all__ = ["Imported", "import_database"]
