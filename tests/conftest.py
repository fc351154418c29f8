import os

pytest_plugins = ["tests.databases", "tests.loopback"]

# pytest's workers share the cores. They start after this has run, so each has it before it imports numpy or torch.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

# A developer's own tracing settings must not send the tests' conversations anywhere.
for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
    del os.environ[name]
