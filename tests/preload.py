"""What the tests' child processes would each take seconds to import."""

import os
from importlib import import_module

os.environ["OMP_NUM_THREADS"] = "1"  # several of them run at once

for name in (
    "pytest",
    "langgraph.checkpoint.sqlite",
    "langgraph_trimemory.db.postgres",
    "langgraph_trimemory.support",
    "onnxruntime",
):
    import_module(name)
