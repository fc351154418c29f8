"""One interface to SQLite and PostgreSQL. The only package that imports their drivers."""

from langgraph_trimemory.db.database import Database, Transaction
from langgraph_trimemory.db.driver import StorageError
from langgraph_trimemory.db.targets import Target, connect

__all__ = ["Database", "StorageError", "Target", "Transaction", "connect"]
