"""`trimemory train-gate`."""

from collections.abc import Callable, Iterable
from pathlib import Path

import click
from rich.progress import track

from langgraph_trimemory.cli.terminal import console, printable


@click.command("train-gate")
@click.argument("file", type=click.Path(dir_okay=False, writable=True, path_type=Path))
@click.option("--encoder", metavar="NAME_OR_FOLDER", help="A Hugging Face encoder, if not the default.")
@click.option("--seed", default=0, show_default=True, help="Seeds the training messages and the weights.")
def train_gate(file: Path, encoder: str | None, seed: int) -> None:
    """Train the chat gate and the heads that read notes for an encoder, and write them to FILE."""
    if not file.parent.is_dir():
        raise click.BadParameter(f"the folder {printable(file.parent)} does not exist.", param_hint="FILE")
    from langgraph_trimemory.engine.torch_encoder import load_torch_encoder
    from langgraph_trimemory.engine.training import gate, notes
    from langgraph_trimemory.search.gate import save_gate

    loaded = load_torch_encoder(encoder)
    messages = gate.generate_examples(loaded, seed)
    trained, report = gate.train_gate(loaded, messages, _progress(f"Encoding {len(messages):,} messages"))
    save_gate(file, loaded, notes.with_heads(trained, loaded, seed, _progress("Encoding sentences")))
    weights = ", ".join(f"{path} {weight:.2f}" for path, weight in report.items())
    click.echo(f"Mean weight on the right path, for held-out phrases: {weights}\nWrote {printable(file)}")


def _progress(title: str) -> Callable[[range], Iterable[int]]:
    return lambda batches: track(batches, title, console=console(stderr=True))
