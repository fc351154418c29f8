"""Printing stored text so that it stays text: no markup is read in it, and no escape code gets through."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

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


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="dim")
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(
            *(cell if isinstance(cell, Text) else Text(printable("" if cell is None else cell)) for cell in row)
        )
    console().print(Text(f"\n{printable(title)}", "bold"), table if table.rows else Text(" (none)", "dim"), sep="\n")


def print_records(title: str, records: Sequence[Mapping[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json(records)
    else:
        rows = (
            [str(cell)[:16].replace("T", " ") if name.endswith("_at") and cell else cell for name, cell in each.items()]
            for each in records
        )
        print_table(title, [name.replace("_", " ") for name in records[0]] if records else [], rows)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}… ({len(text):,} characters)"
