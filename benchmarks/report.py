"""How every benchmark shows its results: the machine, a table, and a plot for the docs."""

import os
import platform
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from cpuinfo import get_cpu_info
from tabulate import tabulate

plot_option = click.option(
    "--plot", type=click.Path(dir_okay=False, path_type=Path), help="Also draw the results in this PNG file."
)


def print_machine() -> None:
    processor = get_cpu_info().get("brand_raw", platform.machine())
    click.echo(f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, ready for docs/benchmarks.md. Cells are shown as given, so format numbers first."""
    click.echo(f"\n{title}\n\n{tabulate(list(rows), header, tablefmt='github', disable_numparse=True)}")


@contextmanager
def figure(path: Path, panels: int = 1) -> Iterator[list[Any]]:
    """Yield a row of matplotlib axes, then save them to `path`."""
    from matplotlib.figure import Figure

    canvas = Figure(figsize=(max(6.0, 4.5 * panels), 3.4), layout="constrained")
    axes = list(canvas.subplots(1, panels, squeeze=False)[0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    yield axes
    path.parent.mkdir(parents=True, exist_ok=True)
    canvas.savefig(path, dpi=110)
