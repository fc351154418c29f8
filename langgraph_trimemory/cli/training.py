"""`trimemory train-gate`."""

from pathlib import Path

import click
from rich.progress import track

from langgraph_trimemory.cli.terminal import console, printable


@click.command("train-gate")
@click.argument("file", type=click.Path(dir_okay=False, writable=True, path_type=Path))
@click.option("--encoder", metavar="NAME_OR_FOLDER", help="A Hugging Face encoder, if not the default.")
@click.option("--seed", default=0, show_default=True, help="Seeds the generated training messages.")
def train_gate(file: Path, encoder: str | None, seed: int) -> None:
    """Train the chat gate for an encoder, and write it to FILE."""
    if not file.parent.is_dir():
        raise click.BadParameter(f"the folder {printable(file.parent)} does not exist.", param_hint="FILE")
    from langgraph_trimemory.engine.torch_encoder import load_torch_encoder
    from langgraph_trimemory.engine.training import gate as gate_training

    loaded = load_torch_encoder(encoder)
    examples = gate_training.generate_examples(loaded, seed)
    report = gate_training.train_gate(
        loaded,
        file,
        examples,
        lambda batches: track(batches, f"Encoding {len(examples):,} messages", console=console(stderr=True)),
    )
    weights = ", ".join(f"{path} {weight:.2f}" for path, weight in report.items())
    click.echo(f"Mean weight on the right path, for held-out phrases: {weights}\nWrote {printable(file)}")
