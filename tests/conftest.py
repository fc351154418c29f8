import os

pytest_plugins = ["tests.databases", "tests.loopback"]

# A developer's own tracing settings must not send the tests' conversations anywhere.
for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
    del os.environ[name]
