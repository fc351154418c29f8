"""Printing stored text so that it stays text: no markup is read in it, and no escape code gets through."""

import json
import re

import click
from rich.console import Console

# Control characters but tab and newline, the marks that reorder a line, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Spell out each character that a terminal would obey instead of showing."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def console(*, stderr: bool = False) -> Console:
    """A console that takes strings literally. Style them with `rich.text.Text`."""
    return Console(markup=False, emoji=False, highlight=False, stderr=stderr)


def print_json(value: object) -> None:
    """Write a value for scripts. ASCII only, so that it is safe on a terminal too."""
    click.echo(json.dumps(value, indent=2, default=str))
