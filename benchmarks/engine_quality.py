"""What each of the engine's paths can learn: small models, trained from scratch and scored on fresh sequences.

The archive holds 6 of a sequence's 14 or so chunks, so a model must learn which to keep.
"""

import json
from pathlib import Path
from random import Random
from statistics import mean

import click
import torch
from rich.progress import track

from benchmarks import engine_tasks as tasks
from benchmarks import report

ABLATION = list(tasks.ENGINES)[:4]
FULL = ABLATION[-1]
FIRST_SEED = 10  # the engine's initial values were chosen on seeds below this
ABLATION_STEPS, OTHER_STEPS = 600, 400
OTHERS = {
    tasks.period: ABLATION,
    tasks.needle: ["TRNModel", FULL, "D, bag search", "D, hybrid search"],
    tasks.selective_copy: ["TRNModel", FULL],
}


def run(task: tasks.Task, name: str, seed: int) -> dict[str, dict[str, float]]:
    torch.manual_seed(seed)
    model = tasks.build(name)
    tasks.train(model, task, Random(seed), OTHER_STEPS if task in OTHERS else ABLATION_STEPS)
    return {
        str(scale): tasks.score(model, task, Random(-seed - 10**6), scale, count)
        for scale, count in ((1, 512), (10, 64))
    }


@click.command(help=__doc__)
@click.option("--seeds", default=10, show_default=True, help="For the ablation. The other tasks take 3.")
@click.option("--keep", type=click.Path(dir_okay=False, path_type=Path), help="Save each run here, to resume from.")
@report.plot_option
def main(seeds: int, keep: Path | None, plot: Path | None) -> None:
    torch.set_num_threads(1)  # the models are too small to gain from more, and this makes a run repeatable
    layouts = [tasks.separate, tasks.interleaved]
    plan = [(task, name, FIRST_SEED + n) for n in range(seeds) for task in layouts for name in ABLATION]
    plan += [
        (task, name, FIRST_SEED + n) for task, names in OTHERS.items() for name in names for n in range(min(seeds, 3))
    ]
    done = json.loads(keep.read_text()) if keep and keep.exists() else {}
    results = {}
    for task, name, seed in track(plan, "Training", transient=True):
        key = f"{task.__name__} {name} {seed}"
        if key not in done:
            done[key] = run(task, name, seed)
            if keep:
                keep.write_text(json.dumps(done))
        results.setdefault((task, name), []).append(done[key])

    def means(task: tasks.Task, name: str, scale: str) -> dict[str, float]:
        runs = [each[scale] for each in results[task, name]]
        return {kind: mean(each[kind] for each in runs) for kind in sorted(runs[0])}

    for task in layouts:
        overall = {name: [mean(each["1"].values()) for each in results[task, name]] for name in ABLATION}
        rows = [
            [name, *(f"{v:.2f}" for v in means(task, name, "1").values()), f"{mean(overall[name]):.3f}"]
            + [f"{v:.2f}" for v in means(task, name, "10").values()]
            for name in ABLATION
        ]
        kinds = list(means(task, FULL, "1"))
        report.print_table(f"{task.__name__}, {seeds} seeds", ["", *kinds, "Mean", *(f"{k}, 10x" for k in kinds)], rows)
        margins = [full - max(others) for *others, full in zip(*overall.values(), strict=True)]
        click.echo(
            f"\nD's lowest seed: {min(overall[FULL]):.3f}. "
            f"Its least lead over the best of A, B and C: {min(margins):+.3f}"
        )
    rows = [
        [task.__name__, name, *(f"{mean(means(task, name, scale).values()):.2f}" for scale in ("1", "10"))]
        for task, names in OTHERS.items()
        for name in names
    ]
    report.print_table("Other tasks", ["Task", "Model", "Trained length", "10x"], rows)
    if plot:
        with report.figure(plot, 2) as panels:
            for panel, task in zip(panels, layouts, strict=True):
                for offset, kind in enumerate(kinds):
                    heights = [means(task, name, "1")[kind] for name in ABLATION]
                    panel.bar([at + (offset - 1) / 4 for at in range(4)], heights, 0.25, label=kind)
                panel.set_xticks(range(4), [name.replace(": ", ":\n") for name in ABLATION])
                panel.set(title=task.__name__, ylabel="accuracy", ylim=(0, 1.2))
            panels[0].legend(frameon=False, ncols=3, loc="upper center")


if __name__ == "__main__":
    main()
