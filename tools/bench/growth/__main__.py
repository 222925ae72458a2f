"""Measures what ten times the nodes, batch or weights costs, and runs a model above 2 GiB."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx

from ..arguments import positive
from ..prepare import say
from ..programs import RaceError, call
from ..report import figure, processor, table
from . import networks
from .large import large_model

FACTOR = 10
COSTS = ["Load ms", "Compile ms", "First run ms", "Run ms", "Added MiB"]

Family = Callable[[int], onnx.ModelProto]


@dataclass(frozen=True)
class Trial:
    name: str
    # Writes the model of a scale, 1 or `FACTOR`, into a folder, and gives the words for `bench`.
    prepare: Callable[[int, Path], list[object]]


def of_size(name: str, family: Family, size: int, *options: str) -> Trial:
    def prepare(scale: int, folder: Path) -> list[object]:
        onnx.save(family(size * scale), folder / "model.onnx")
        return [folder / "model.onnx", *options]

    return Trial(name, prepare)


def of_batch(name: str, make: Callable[[], onnx.ModelProto], batch: int, *options: str) -> Trial:
    def prepare(scale: int, folder: Path) -> list[object]:
        model = make()
        onnx.save(model, folder / "model.onnx")
        sample = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim[1:]]
        return [folder / "model.onnx", f"--shape=x={[batch * scale, *sample]}", *options]

    return Trial(name, prepare)


def from_graft(graft: Path, trial: Trial) -> Trial:
    def prepare(scale: int, folder: Path) -> list[object]:
        source, *options = trial.prepare(scale, folder)
        call(graft, "convert", source, folder / "model.graft")
        return [folder / "model.graft", *options]

    return Trial(f"{trial.name}, .graft", prepare)


def paddle_chain(scale: int, folder: Path) -> list[object]:
    networks.write_paddle_chain(1000 * scale, folder / "model.json")
    return [folder / "model.json"]


def node_trials(graft: Path) -> list[Trial]:
    main = [
        ("chain", networks.chain, 1000),
        ("wide Concat", networks.wide_concat, 1000),
        ("residual blocks", networks.residual_blocks, 100),
        ("transformer blocks", networks.transformer_blocks, 40),
    ]
    others = [
        ("wide Sum", networks.wide_sum, 1000),
        ("outputs", networks.many_outputs, 1000),
        ("products side by side", networks.wide_products, 500),
        ("convolutions", networks.convolutions, 200),
        ("If after If", networks.conditionals, 200),
    ]
    return [
        *(of_size(*row) for row in main + others),
        *(from_graft(graft, of_size(*row)) for row in main),
        Trial("chain, Paddle", paddle_chain),
        *(
            of_size(f"{name}, gradients", family, size // 2, "--train")
            for name, family, size in main
        ),
        of_size("If after If, gradients", networks.conditionals, 100, "--train"),
    ]


def suites(graft: Path) -> dict[str, list[Trial]]:
    images = partial(networks.residual_blocks, 4, 32, 28)
    tokens = partial(networks.transformer_blocks, 2, 128, 64)
    weights = of_size("dense layers", lambda inner: networks.two_layers(1024, inner), 8192)
    return {
        "nodes": node_trials(graft),
        "iterations": [
            of_size("Loop that collects", networks.loop, 20_000),
            of_size("Loop that builds a sequence", networks.growing_sequence, 20_000),
        ],
        "batch": [
            of_batch("residual blocks", images, 4),
            of_batch("transformer blocks", tokens, 4),
            of_batch("residual blocks, gradients", images, 4, "--train"),
            of_batch("transformer blocks, gradients", tokens, 4, "--train"),
        ],
        "weights": [weights, from_graft(graft, weights)],
    }


def costs_of(graft: Path, words: list[object]) -> list[float]:
    found = json.loads(call(graft, "bench", *words, "--threads=1", "--seconds=0.05", "--json"))
    load, compiling = found["load_ms"], found["compile_ms"]
    first_run = found["first_result_ms"] - load - compiling
    return [load, compiling, first_run, found["fastest_ms"], found["added_mib"]]


def measure(graft: Path, trial: Trial, rounds: int, scratch: Path) -> list[str]:
    say(f"next is {trial.name}")
    with (
        tempfile.TemporaryDirectory(dir=scratch) as a,
        tempfile.TemporaryDirectory(dir=scratch) as b,
    ):
        sizes = [trial.prepare(1, Path(a)), trial.prepare(FACTOR, Path(b))]
        turns = [[costs_of(graft, words) for words in sizes] for _ in range(rounds)]
    small, large = (map(min, zip(*size, strict=True)) for size in zip(*turns, strict=True))
    return [trial.name, *(f"{figure(x)} ({y / x:.1f}x)" for x, y in zip(small, large, strict=True))]


def main() -> None:
    axes = ["nodes", "iterations", "batch", "weights", "large"]
    parser = argparse.ArgumentParser("./dev bench --growth", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=axes, default=axes, help="what to measure")
    add(
        "--rounds",
        type=positive,
        default=3,
        help="processes for each model, of which the best counts",
    )
    add("--graft", type=Path, default=os.environ["GRAFT_COMMAND"], help="the program to time")
    given = parser.parse_args()
    print(f"## Growth\n\n{processor()}, one thread, the best of {given.rounds} processes.\n")
    scratch = Path(os.environ["GRAFT_CACHE"])
    for axis, trials in suites(given.graft).items():
        if axis in given.only:
            rows = [measure(given.graft, trial, given.rounds, scratch) for trial in trials]
            title = f"The smaller model's costs, and their growth at {FACTOR} times the {axis}:"
            print(table(title, [["Model", *COSTS], *rows]), end="\n\n", flush=True)
    if "large" in given.only:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            print(large_model(given.graft, Path(folder)))


if __name__ == "__main__":
    try:
        main()
    except RaceError as error:
        sys.exit(f"bench: {error}")
