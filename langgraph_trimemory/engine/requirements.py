"""Importing the engine starts here, so that an install without torch is told what it lacks."""

from importlib import import_module

from langgraph_trimemory.errors import TriMemoryError


class MissingLibraryError(TriMemoryError, ModuleNotFoundError):
    """A library that the slim package leaves out."""


def require(library: str) -> None:
    try:
        import_module(library)
    except ModuleNotFoundError as error:
        if error.name != library:  # it is there, but broken
            raise
        raise MissingLibraryError(
            f"The torch engine and the training of the gate need {library}, which is not installed: "
            "pip install 'torch>=2.6' 'transformers>=5.0,<6'"
        ) from error


require("torch")
