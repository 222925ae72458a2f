"""Compares graft, at level 0 and optimized, with unoptimized ONNX Runtime on small random graphs.

The case folder of a graph that differs is kept, for `graft check`.
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import onnx

from .case import Case
from .graph_builder import GraphBuilder, UnsuitableError, evaluate
from .graph_moves import MOVES

ATTEMPTS = 10
GRAPHS_IN_A_PROCESS = 100
SECONDS_FOR_A_PROCESS = 300


def random_model(builder: GraphBuilder) -> onnx.ModelProto:
    draw = builder.random
    rank = draw.choice([4, 4, 4, 4, 3, 3, 2, 5])
    shape = [draw.choice([1, 1, 2]), draw.choice([1, 3, 4, 8, 16, 21])]
    shape += [draw.randint(1, 7 if rank == 5 else 18) for _ in range(rank - 2)]
    tensors = [builder.input(builder.noise(shape, -2, 2))]
    length = draw.randint(3, 14)
    while len(tensors) < length:
        x = tensors[-1] if builder.chance(0.85) else draw.choice(tensors)
        with contextlib.suppress(UnsuitableError):
            tensors.append(draw.choice(MOVES)(builder, x, tensors))
    # An inner tensor that is an output too must survive every fusion.
    outputs = [x for x in tensors[1:-1] if builder.chance(0.15)] + tensors[-1:]
    return builder.finish(outputs)


def write_case(seed: int, case: Case) -> None:
    """Draws until ONNX Runtime takes the graph: some of its shape rules and kernels disagree."""
    case.folder.mkdir()
    for attempt in range(ATTEMPTS):
        builder = GraphBuilder(seed * ATTEMPTS + attempt)
        model = random_model(builder)
        with contextlib.suppress(UnsuitableError):
            case.store("output", evaluate(model, builder.inputs))
            case.store("input", [x.value for x in builder.inputs])
            return onnx.save(model, case.model)
    raise RuntimeError(f"ONNX Runtime refused {ATTEMPTS} graphs in a row")


def differences(folders: list[Path], level: int) -> Iterator[tuple[Path, str]]:
    command = [os.environ["GRAFT_COMMAND"], "check", "--json", f"--opt-level={level}"]
    command += map(str, folders)
    done = subprocess.run(command, capture_output=True, check=False, timeout=SECONDS_FOR_A_PROCESS)
    if done.returncode in (0, 1):
        for result in json.loads(done.stdout)["results"]:
            mismatches = [each["mismatch"] for each in result["outputs"] if "mismatch" in each]
            if not result["passed"]:
                yield Path(result["path"]), result.get("error") or mismatches[0]
    elif len(folders) == 1:
        yield folders[0], f"graft ended with {done.returncode}"
    else:
        for folder in folders:
            yield from differences([folder], level)


def run_batch(seeds: range, kept: Path) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch) / str(seed) for seed in seeds]
        for seed, folder in zip(seeds, folders, strict=True):
            write_case(seed, Case(folder))
        differing = set()
        for level in (0, 2):
            for folder, message in differences(folders, level):
                shutil.copytree(folder, kept / folder.name, dirs_exist_ok=True)
                print(f"{kept / folder.name} at level {level}: {message}", flush=True)
                differing.add(folder)
    return len(differing)


def main() -> int:
    parser = argparse.ArgumentParser(
        "./dev campaign",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--graphs", type=int, default=1000, help="how many to try")
    parser.add_argument(
        "--seed", type=int, default=0, help="the first graph's; the others count on"
    )
    given = parser.parse_args()
    if given.graphs < 1 or given.seed < 0:
        parser.error("expected at least one graph, and a seed of 0 or more")
    seeds = range(given.seed, given.seed + given.graphs)
    kept = Path(os.environ["GRAFT_CACHE"]) / "campaign"
    starts = range(0, len(seeds), GRAPHS_IN_A_PROCESS)
    count = sum(run_batch(seeds[start : start + GRAPHS_IN_A_PROCESS], kept) for start in starts)
    print(f"{len(seeds) - count} graphs agree, {count} differ")
    return 0 if count == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
