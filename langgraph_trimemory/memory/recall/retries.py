"""Telling whether a later call tries again what a failed one tried.

It may be the very same call, once something else has been mended. Or the call itself was at fault, and comes back with
a flag more, or another value for what the error complained of. A call that only looks around is neither.
"""

import json
import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from enum import IntEnum
from hashlib import blake2b
from typing import Any, NamedTuple

_COMPARED = 400  # characters of each argument
_MOST_WORDS = 40  # of each argument
_LONG, _KEPT = 12, 0.8  # a value of so many words, such as a script, is the same one if it keeps this share of them
_CONTEXT = 3  # words that a command must keep around one that it replaces
_AKIN = 0.75  # the likeness from which one word is another, respelled

_REMARKS = frozenset(("description", "explanation", "reason", "thought", "timeout"))  # they do not say what is done
_COMMANDS = ("command", "commands", "cmd", "code", "script", "query")  # names of the argument that is run
# The first words of tools' names, and the programs, that change nothing.
_LOOKING_TOOLS = frozenset(("find", "glob", "grep", "list", "ls", "read", "search", "view"))
_LOOKING_PROGRAMS = frozenset(
    ("cat", "cd", "echo", "file", "find", "grep", "head", "ls", "pwd", "rg", "stat", "tail", "tree", "wc", "which")
)
_ASKS_FOR_HELP = re.compile(r"\s--(?:help|version|dry-run)\b")
_GOES_ON = re.compile(r"&&|[;>\n]")
_WORD = re.compile(r"[^\W_]+")


class Attempt(NamedTuple):
    """A call, as far as is needed to compare it with another."""

    tool: str
    arguments: Mapping[str, str]  # the start of each
    digest: bytes  # of all of them

    @property
    def command(self) -> str:
        """What it runs, if its tool is a shell or the like. PostgreSQL keeps no order of arguments to tell it by."""
        values = [value for name, value in self.arguments.items() if name in _COMMANDS or len(self.arguments) == 1]
        return min(values, default="")

    @property
    def program(self) -> str:
        """The first word of its command."""
        return next(iter(self.command.split()), "")

    @property
    def only_looks(self) -> bool:
        """Whether it is of a kind that changes nothing, such as `ls` or `read_file`."""
        if self.tool.lower().partition("_")[0] in _LOOKING_TOOLS:
            return True
        is_look = self.program in _LOOKING_PROGRAMS or bool(_ASKS_FOR_HELP.search(self.command))
        return is_look and not _GOES_ON.search(self.command)


class Retry(IntEnum):
    """How surely a call is another try."""

    NO = 0
    OTHER_PROGRAM = 1  # such as `bash run.sh` for `./run.sh`
    VARIED = 2
    SAME = 3


def attempt_of(tool: str, arguments: Mapping[str, Any]) -> Attempt:
    """Return the attempt that a call makes."""
    spelled = {str(name): spell(value).strip() for name, value in arguments.items() if name not in _REMARKS}
    digest = blake2b(ascii(sorted(spelled.items())).encode(), digest_size=8).digest()
    return Attempt(tool, {name: value[:_COMPARED] for name, value in spelled.items()}, digest)


def spell(argument: object) -> str:
    """Return a string as it is, a command's list of words as a line, and any other value as JSON."""
    if isinstance(argument, list) and all(isinstance(word, str) for word in argument):
        return " ".join(argument)
    return argument if isinstance(argument, str) else json.dumps(argument, ensure_ascii=False, default=str)


def retry_of(failed: Attempt, error: Collection[str], later: Attempt) -> Retry:
    """Return whether the later call is another try of the one that failed with an error of these words."""
    if later.tool != failed.tool:
        return Retry.NO
    if later.digest == failed.digest:
        return Retry.SAME
    if later.only_looks and not failed.only_looks:
        return Retry.NO
    changed = [name for name, value in failed.arguments.items() if later.arguments.get(name) != value]
    is_mostly_same = 2 * len(changed) < len(failed.arguments)
    for name in changed:
        before, after = failed.arguments[name], later.arguments.get(name, "")
        is_command = before == failed.command and " " in before + after
        is_blamed = is_mostly_same or set(_words(name)) <= set(error)
        if not _is_variant(before, after, error) and (is_command or not is_blamed):
            return Retry.NO
    return Retry.VARIED if later.program == failed.program or " " not in later.command else Retry.OTHER_PROGRAM


def _is_variant(before: str, after: str, error: Collection[str]) -> bool:
    """Return whether the value is the old one with more in it, with less, respelled, or without what was at fault."""
    parts, remaining = set(before.split()), set(after.split())
    if remaining and remaining < parts and not any(map(str.isalpha, parts - remaining)):  # a flag or a path has gone
        return True
    old, new = set(_words(before)), set(_words(after))
    if len(old) >= _LONG and len(old & new) >= _KEPT * len(old):
        return True
    added = list(new - old)
    respelled = {word for word in old - new if word.isalpha() and get_close_matches(word, added, 1, _AKIN)}
    kept = (old & new) | respelled
    if kept == old:
        return True
    # The error of `git push` names "push" too, and `git status` is no other try of it.
    return all(word in error for word in old - kept) and (len(kept) >= _CONTEXT or " " not in after)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())[:_MOST_WORDS]
