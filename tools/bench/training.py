"""Races a step of training against PyTorch, and measures what an activation budget costs."""

import argparse
import json
import math
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from .arguments import race_parser
from .prepare import drafting, say
from .process import module_command, running
from .programs import RaceError, call
from .race import Result, Settings, in_turns
from .report import figure, mean_of, method, on_threads, speed_ratio, table
from .training_models import DEEP_MODEL, LEARNING_RATE, TRAINING_MODELS, TrainingModel, export
from .worker import GRAFT

LAYOUTS = ["NCHW", "NHWC"]
MIB = 1 << 20
# Relative, for each of the first steps. An untrained network magnifies rounding from step to step.
LOSS_TOLERANCES = [1e-4, 1e-2, 5e-2]
# Of the arena that a step takes without a budget.
BUDGET_SHARE = 0.4


def prepared(model: TrainingModel) -> Path:
    """A folder with the untrained model and one batch."""
    folder = Path(os.environ["GRAFT_CACHE"], "training", model.name)
    if not folder.exists():
        import torch

        say(f"exporting {model.name}")
        with drafting(folder) as draft:
            export(model.network(), torch.zeros(1, *model.shape[1:]), draft.folder / "model.onnx")
            random = np.random.default_rng(0)
            np.save(draft.folder / "input.npy", random.standard_normal(model.shape, np.float32))
            np.save(draft.folder / "labels.npy", random.integers(0, model.classes, model.shape[0]))
    return folder


def time_graft(settings: Settings, folder: Path, threads: int, *more: str) -> Any:
    options = [f"--input={folder / 'input.npy'}", f"--labels={folder / 'labels.npy'}", *more]
    options += [f"--threads={threads}", f"--seconds={settings.seconds}"]
    options += ["--train", "--json", f"--learning-rate={LEARNING_RATE}"]
    return json.loads(call(settings.graft, "bench", folder / "model.onnx", *options))


def loss_error(losses: list[float], expected: list[float]) -> float:
    errors = [abs(own / other - 1) for own, other in zip(losses, expected, strict=False)]
    if not all(error <= limit for error, limit in zip(errors, LOSS_TOLERANCES, strict=True)):
        raise RaceError(f"graft's first losses are {losses}, and PyTorch's {expected}")
    return max(errors)


def race_steps(settings: Settings, folder: Path, threads: int, result: Result) -> None:
    with ExitStack() as stack:
        peers, expected = {}, []
        for layout in LAYOUTS:
            command = [*module_command("training_worker"), folder.name, folder, layout, threads]
            peers[layout] = stack.enter_context(running(*command))
            peers[layout].ask("ready")
            expected.append(peers[layout].open())
        for runtime in in_turns(settings, [GRAFT, *peers]):
            if runtime == GRAFT:
                figures = time_graft(settings, folder, threads)
                error = max(loss_error(figures["losses"], losses) for losses in expected)
                result.errors[GRAFT] = max(error, result.errors.get(GRAFT, 0))
                time, memory = figures["median_ms"], figures["added_mib"]
            else:
                time = peers[runtime].median_ms(settings.seconds)
                memory = peers[runtime].added_mib()
            result.add(runtime, threads, "median_ms", time)
            result.add(runtime, threads, "added_mib", memory)


def memory_ratio(result: Result, threads: int) -> float:
    least = min(result.best(layout, threads, "added_mib") for layout in LAYOUTS)
    return result.best(GRAFT, threads, "added_mib") / least


def race_table(results: list[Result], threads: int) -> str:
    runtimes = [GRAFT, *LAYOUTS]
    titles = [GRAFT, *(f"PyTorch {layout}" for layout in LAYOUTS)]
    rows = [["Model", *titles, "Speed ratio", *(f"{t} MiB" for t in titles), "Memory ratio"]]
    for result in results:
        times = (figure(result.best(runtime, threads)) for runtime in runtimes)
        sizes = (figure(result.best(runtime, threads, "added_mib")) for runtime in runtimes)
        speed, memory = speed_ratio(result, LAYOUTS, threads), memory_ratio(result, threads)
        rows.append([result.model, *times, f"{speed:.2f}", *sizes, f"{memory:.2f}"])
    gaps = ["" for _ in runtimes]
    speed_mean = mean_of(speed_ratio(result, LAYOUTS, threads) for result in results)
    memory_mean = mean_of(memory_ratio(result, threads) for result in results)
    rows.append(["geometric mean", *gaps, speed_mean, *gaps, memory_mean])
    return table(f"Milliseconds a step, and memory added, on {on_threads(threads)}:", rows)


def budget_table(settings: Settings) -> str:
    folder, threads = prepared(DEEP_MODEL), max(settings.threads)
    plains, leans = [], []
    for _ in range(settings.rounds):
        plains.append(time_graft(settings, folder, threads))
        budget = math.floor(BUDGET_SHARE * plains[0]["arena_bytes"] / MIB)
        leans.append(time_graft(settings, folder, threads, f"--activation-budget={budget}"))
    plain, lean = (min(turns, key=lambda turn: turn["median_ms"]) for turns in (plains, leans))
    if lean["losses"] != plain["losses"]:
        raise RaceError(f"recomputation changed the losses {plain['losses']} to {lean['losses']}")
    rows = [["Budget", "ms", "Arena MiB", "Added MiB"]]
    values = [(f["median_ms"], f["arena_bytes"] / MIB, f["added_mib"]) for f in (plain, lean)]
    rows += [["none", *map(figure, values[0])], [f"{budget} MiB", *map(figure, values[1])]]
    rows.append(
        ["ratio", *(f"{after / before:.2f}" for before, after in zip(*values, strict=True))]
    )
    subject = f"{DEEP_MODEL.name} at batch {DEEP_MODEL.shape[0]} on {on_threads(threads)}"
    return table(f"Recomputation, for {subject}, with the same losses bit for bit:", rows)


def parse_arguments() -> argparse.Namespace:
    names = [model.name for model in (*TRAINING_MODELS, DEEP_MODEL)]
    parser = race_parser("./dev bench --train", __doc__, rounds=2, seconds=1.0)
    add = parser.add_argument
    add("--models", nargs="+", choices=names, default=names, metavar="NAME", help="what to run")
    add("--graft", type=Path, default=os.environ["GRAFT_COMMAND"], help="the program to time")
    return parser.parse_args()


def main() -> None:
    given = parse_arguments()
    settings = Settings(given.graft, LAYOUTS, given.threads, given.rounds, given.seconds)
    results = [Result(model.name) for model in TRAINING_MODELS if model.name in given.models]
    models = {model.name: model for model in TRAINING_MODELS}
    for result in results:
        say(f"next is {result.model}")
        for threads in settings.threads:
            race_steps(settings, prepared(models[result.model]), threads, result)
    print("## Training", method(settings), sep="\n\n", end="\n\n")
    if results:
        print(*(race_table(results, n) for n in settings.threads), sep="\n\n", end="\n\n")
        errors = ", ".join(f"{result.model} {result.errors[GRAFT]:.0e}" for result in results)
        print(f"The largest relative difference in the first three losses: {errors}.", end="\n\n")
    if DEEP_MODEL.name in given.models:
        say(f"next is {DEEP_MODEL.name}")
        print(budget_table(settings))


if __name__ == "__main__":
    try:
        main()
    except RaceError as error:
        sys.exit(f"bench: {error}")
