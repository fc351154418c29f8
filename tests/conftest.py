import os

pytest_plugins = ["tests.databases", "tests.loopback"]

# Workers share the cores. This runs before numpy and torch are imported, and child processes inherit it.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

# A developer's own tracing settings must not send the tests' conversations anywhere.
for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
    del os.environ[name]
