"""The module under which a public record is stored, which stays the same when its code moves.

LangGraph's serializer writes a model's module and class name beside its fields, and imports them to read it back.
An application may keep any of our records in a graph's state.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TypeVar

Kind = TypeVar("Kind", bound=type)


def stored_in(module: str) -> Callable[[Kind], Kind]:
    """Make the class known under `module`, which is relative to this package.

    A file of that name which is imported later must import the class. With no such file, an empty module stands in.
    """
    name = f"{__package__}.{module}"
    path = Path(__file__).parent.joinpath(*module.split("."))
    is_real = path.with_suffix(".py").is_file() or (path / "__init__.py").is_file()

    def register(kind: Kind) -> Kind:
        kind.__module__ = name
        if name in sys.modules or not is_real:
            setattr(sys.modules.setdefault(name, ModuleType(name)), kind.__name__, kind)
        return kind

    return register
