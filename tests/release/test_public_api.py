"""What is public is a promise. A released name may gain an optional argument, and never goes.

api.txt has the names of release 0.1.0, and each later release has a list with its version. To add a name, raise the
version and write its list with `python -m tests.release.test_public_api`.
"""

import inspect
import re
from importlib import import_module
from pathlib import Path

import click
import pytest
from pydantic import BaseModel

from langgraph_trimemory import TriMemory
from langgraph_trimemory.cli.main import main
from tests.release import VERSION

LISTS = sorted(Path(__file__).parent.glob("api*.txt"))
PINNED = Path(__file__).with_name(f"api-{VERSION}.txt")
MODULES = ["", ".chat", ".engine", ".importing", ".memory", ".serve", ".support"]
UNPROMISED = ("Case.__init__", "Shop.__init__", "ShopError.__init__", "Turn.__init__")  # only we call these
LAYERS = ["sessions", "profile", "notes", "episodes", "procedures", "policies", "spaces", "documents"]


def signature(function):
    """Without annotations, whose spelling varies with the version of Python."""
    full = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in full.parameters.values() if each.name != "self"]
    return str(inspect.Signature(bare))


def members(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("langgraph_trimemory")]
    names = {member for base in ours for member in (*vars(base), *inspect.get_annotations(base))}
    for member in sorted(each for each in names if each == "__init__" or not each.startswith("_")):
        value = getattr(kind, member, None)
        if not (issubclass(kind, BaseModel) and member.startswith("model_")):
            yield f"{name}.{member}{signature(value) if inspect.isfunction(value) or inspect.ismethod(value) else ''}"


def commands(name, command):
    yield " ".join([name, *(option for each in command.params for option in each.opts)])
    if isinstance(command, click.Group):
        context = click.Context(command)
        for sub in command.list_commands(context):
            yield from commands(f"{name} {sub}", command.get_command(context, sub))


def surface():
    lines, seen = [], set()
    for module in (import_module(f"langgraph_trimemory{suffix}") for suffix in MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            lines.append(f"{module.__name__}.{name}{signature(value) if inspect.isfunction(value) else ''}")
            if inspect.isclass(value) and value not in seen:
                seen.add(value)
                lines += members(name, value)
    with TriMemory(":memory:") as memory:
        lines += [
            line
            for name in LAYERS
            for line in members(f"memory.{name}", type(getattr(memory, name)))
            if "__init__" not in line
        ]
    return [line for line in (*lines, *commands("trimemory", main)) if not line.startswith(UNPROMISED)]


def extends(line, promised):
    """Whether the line is the promised one, or that with more options or more arguments that have defaults."""
    if promised.startswith("trimemory"):
        added = [word for word in line.split() if word not in promised.split()]
        return [word for word in line.split() if word not in added] == promised.split() and all(
            word.startswith("-") for word in added
        )
    return bool(re.fullmatch(re.escape(promised.removesuffix(")")) + r"(, \*|, \w+=[^,]+)*\)?", line))


@pytest.mark.parametrize("released", LISTS, ids=lambda path: path.name)
def test_all_that_was_released_is_still_offered(released):
    lines = surface()
    assert [each for each in released.read_text().splitlines() if not any(extends(line, each) for line in lines)] == []


def test_nothing_becomes_public_by_accident():
    assert surface() == PINNED.read_text().splitlines()


if __name__ == "__main__":
    PINNED.write_text("\n".join([*surface(), ""]))
