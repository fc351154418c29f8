"""Train a small engine on the bytes of a text file, then let it write."""

from pathlib import Path

import chardet
import click
import torch
from rich.progress import Progress

from langgraph_trimemory.cli.terminal import printable
from langgraph_trimemory.engine import TriMemoryEngine, TRNConfig

LENGTH, BATCH, RATE = 128, 16, 3e-3
LARGEST = 50 << 20  # bytes read; far more than this model can learn


def read_text(file: Path) -> bytes:
    """Return the text as UTF-8 with plain line ends, however the file was saved."""
    with file.open("rb") as opened:
        data = opened.read(LARGEST + 1)
    if len(data) > LARGEST:
        raise click.BadParameter(f"it is larger than {LARGEST >> 20} MB. Use a part of it.", param_hint="FILE")
    encoding = chardet.detect(data, max_bytes=LARGEST)["encoding"]
    if encoding is None:
        raise click.BadParameter("its encoding cannot be told. Save it as UTF-8.", param_hint="FILE")
    text = data.decode(encoding)
    if len(text) <= LENGTH:
        raise click.BadParameter(f"it needs more than {LENGTH} characters.", param_hint="FILE")
    return "\n".join(text.splitlines()).encode(errors="replace")


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--steps", default=500, show_default=True, type=click.IntRange(1))
@click.option("--prompt", help="[default: the start of the file]")
@click.option("--device", default="cpu", show_default=True)
@click.option("--save", type=click.Path(dir_okay=False), help="Write the trained engine to this file.")
def main(file: Path, steps: int, prompt: str | None, device: str, save: str | None) -> None:
    text = read_text(file)
    torch.manual_seed(0)
    windows = torch.frombuffer(bytearray(text), dtype=torch.uint8).unfold(0, min(LENGTH, len(text)), 1)
    engine = TriMemoryEngine(TRNConfig.toy(), window_size=32, chunk_size=16, max_retrieval_chunks=16).to(device)
    optimizer = torch.optim.AdamW(engine.parameters(), RATE)
    with Progress() as progress:
        task = progress.add_task("Training", total=steps)
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = RATE * min(1, (step + 1) / 10, 3 * (steps - step) / steps)
            ids = windows[torch.randint(len(windows), (BATCH,))]
            loss = engine(ids, labels=ids)["loss"]
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(engine.parameters(), 1.0)
            optimizer.step()
            progress.update(task, advance=1, description=f"Loss {loss.item():.2f}")
    if save:
        engine.save(save)
    start = prompt.encode() if prompt else text[:24]
    written = engine.generate(start, max_new_tokens=200, temperature=0.6)[0].tolist()
    click.echo(printable((start + bytes(written)).decode(errors="replace")))


if __name__ == "__main__":
    main()
