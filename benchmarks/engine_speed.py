"""Decoding speed and state size of the engine, against a Transformer of the same size with a KV cache.

Every model first reads a real history of the given length. They then decode in rotation, so that noise hits them
alike. "Products alone" does a step's matrix products and nothing else: with the weights, and in the engine also
with the keys and values of the windows and the archive.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import click
import torch

from benchmarks import report
from benchmarks.transformer import Transformer
from langgraph_trimemory.engine import AgentMemory, State, TriMemoryEngine, TRNConfig, TRNModel

CONFIG = TRNConfig(vocab_size=256, d_model=256, n_oscillators=128, n_layers=8, d_ff=1024)
HISTORIES = [1000, 5000, 10_000]
AGENTS = [10, 100, 1000]
READ = 1024  # tokens that `add_tokens` is given at a time
STEPS, ROUNDS = 64, 21
BATCH_STEPS = 32  # one chunk, so that the cost of archiving it is counted once


def rates(runs: dict[object, Callable[[], object]], tokens: int, rounds: int = ROUNDS) -> dict[object, float]:
    """Tokens a second: the median of the rounds."""
    times = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: tokens / median(each) for name, each in times.items()}


def products(model: torch.nn.Module) -> Callable[[], None]:
    weights = [each for name, each in model.named_parameters() if name.endswith("weight") and each.dim() == 2]
    for name, held in after(model, torch.zeros(1, dtype=torch.long))._state.tensors.items():
        if name.startswith("window"):
            keys, values = held[0].chunk(2)
            weights += [keys.mT, values]
        elif name in ("archive.keys", "archive.values"):
            weights.append(held.flatten(0, 2).mT if name.endswith("keys") else held.flatten(0, 2))
    rows = [torch.ones(*weight.shape[:-2], 1, weight.shape[-2]) for weight in weights]

    @torch.inference_mode()
    def run() -> None:
        for _ in range(STEPS):
            for row, weight in zip(rows, weights, strict=True):
                (torch.mm if weight.dim() == 2 else torch.bmm)(row, weight)

    return run


def after(model: TRNModel | TriMemoryEngine, history: torch.Tensor) -> AgentMemory:
    agent = AgentMemory(model)
    agent.add_tokens(history)
    return agent


def decoding(models: dict, plot: Path | None) -> None:
    peer, token, runs = Transformer(CONFIG, HISTORIES[-1] + STEPS), torch.zeros(1, 1, dtype=torch.long), {}
    for length in HISTORIES:
        history, cache = torch.randint(256, (1, length)), peer.new_cache(1, length + STEPS)
        peer(history, cache, 0)
        runs["Transformer", length] = partial(peer.generate, token, STEPS, cache, length)
        for name, model in models.items():
            runs[name, length] = partial(model.generate, token, STEPS, state=after(model, history)._state)
    runs |= {
        (name, "reading"): partial(after(model, history).add_tokens, history[:, :READ])
        for name, model in models.items()
    }
    found = rates(runs | {(name, "products"): products(model) for name, model in models.items()}, STEPS)
    rows = [[name, *(f"{found[name, length]:.0f}" for length in HISTORIES)] for name in [*models, "Transformer"]]
    for row, name in zip(rows, models, strict=False):
        last = found[name, HISTORIES[-1]]
        others = (found[name, HISTORIES[0]], found["Transformer", HISTORIES[-1]], found[name, "products"])
        row += [*(f"{last / other:.2f}" for other in others), f"{found[name, 'reading'] * READ / STEPS / last:.1f}"]
    header = [
        "",
        *(f"{n:,}" for n in HISTORIES),
        "10,000 / 1,000",
        "/ Transformer",
        "/ products alone",
        "`add_tokens` / decode",
    ]
    report.print_table("Tokens a second, by history", header, rows)
    if plot:
        with report.figure(plot) as (panel,):
            for name in [*models, "Transformer"]:
                panel.plot(HISTORIES, [found[name, length] for length in HISTORIES], marker="o", label=name)
            panel.set(xlabel="tokens of history", ylabel="tokens decoded a second", ylim=0)
            panel.legend(frameon=False)


def agents(models: dict) -> None:
    """Each count of agents is really held, and really decodes as one batch. The counts take turns."""
    peer_bytes = Transformer(CONFIG, 1).new_cache(1, HISTORIES[-1]).nbytes
    rows = [[f"{count:,}", f"{count * peer_bytes / 1e6:,.0f} MB"] for count in AGENTS]
    for model in models.values():
        one = after(model, torch.randint(256, (1, HISTORIES[-1])))._state
        runs = {
            count: partial(
                model.generate, torch.randint(256, (count, 1)), BATCH_STEPS, state=State.stack([one] * count)
            )
            for count in AGENTS
        }
        steps_a_second = rates(runs, BATCH_STEPS, 3)
        for row, count in zip(rows, AGENTS, strict=True):
            row += [f"{count * one.nbytes / 1e6:,.2f} MB", f"{count * steps_a_second[count]:,.0f}"]
    header = [
        "Agents",
        "KV caches (one measured, multiplied)",
        *(f"{name}{unit}" for name in models for unit in ("", ", tokens/s")),
    ]
    report.print_table("Agents with 10,000 tokens each", header, rows)


@click.command(help=__doc__)
@click.option("--threads", default=1, show_default=True, help="For torch.")
@click.option("--agents/--no-agents", "with_agents", default=True, help="The table of many agents needs 12 GB.")
@click.option("--decoding/--no-decoding", "with_decoding", default=True, help="The table of one stream.")
@report.plot_option
def main(threads: int, with_agents: bool, with_decoding: bool, plot: Path | None) -> None:
    report.print_machine()
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    models = {"TRNModel": TRNModel(CONFIG).eval(), "TriMemoryEngine": TriMemoryEngine(CONFIG).eval()}
    if with_decoding:
        decoding(models, plot)
    if with_agents:
        agents(models)


if __name__ == "__main__":
    main()
