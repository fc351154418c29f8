"""What the tests' child processes would each take seconds to import."""

from importlib import import_module

for name in (
    "pytest",
    "langgraph.graph",
    "langgraph.checkpoint.sqlite",
    "langgraph_trimemory.checkpoint",
    "langgraph_trimemory.db.postgres",
):
    import_module(name)
