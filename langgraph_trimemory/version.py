"""The version that is installed, under either of the package's two names."""

from importlib.metadata import PackageNotFoundError, version


def installed_version() -> str:
    try:
        return version("langgraph-trimemory")
    except PackageNotFoundError:
        return version("langgraph-trimemory-slim")
