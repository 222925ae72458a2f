"""Checks that graft's ONNX exports pass onnx.checker and give the stored results in ONNX Runtime.

A case is excused if ONNX Runtime fails on the original file too, or if the type of an output has
no rank, which the checker demands and graft cannot know before a run.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from .case import Array, Case, load_numbered
from .models import MODELS
from .peers import reference_session
from .prepare import raced_case, say
from .programs import RaceError, call
from .sources import ModelUnavailableError

CHECKOUT = Path(__file__).parents[2]
Judge = Callable[[Sequence[Array]], bool]


@dataclass(frozen=True)
class Subject:
    name: str
    model: Path
    # The inputs of each run, and what says whether its outputs are right.
    runs: list[tuple[list[Array], Judge]]


def close_to(expected: Sequence[Array], relative: float, absolute: float) -> Judge:
    def close(output: Array, stored: Array) -> bool:
        return output.shape == stored.shape and np.allclose(
            output.astype(np.float64), stored.astype(np.float64), relative, absolute, equal_nan=True
        )

    return lambda outputs: len(outputs) == len(expected) and all(map(close, outputs, expected))


def stored_tensors(folder: Path, prefix: str) -> list[Array]:
    count = len(list(folder.glob(f"{prefix}_*.pb")))
    files = [folder / f"{prefix}_{index}.pb" for index in range(count)]
    return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files] or load_numbered(
        folder, prefix
    )


def stored_case(folder: Path, relative: float, absolute: float) -> Subject:
    runs = [
        (
            stored_tensors(data, "input"),
            close_to(stored_tensors(data, "output"), relative, absolute),
        )
        for data in sorted(folder.glob("test_data_set_*"))
    ]
    return Subject(folder.name, folder, runs)


def conformance_cases() -> Iterator[Subject]:
    """Those of ONNX's own tests that graft passes."""
    data = Path(onnx.__file__).parent / "backend/test/data"
    remaining = (CHECKOUT / "test/conformance/remaining_cases.txt").read_text().split()
    for suite in ("node", "simple", "pytorch-converted", "pytorch-operator"):
        for folder in sorted((data / suite).iterdir()):
            if f"{suite}/{folder.name}" not in remaining:
                yield stored_case(folder, 1e-3, 1e-6)


def unpacked(packed: Array) -> Iterator[Array]:
    """The file lists the rank, the sizes and the elements of each."""
    while packed.size > 0:
        shape = packed[1 : 1 + int(packed[0])].astype(int)
        elements, packed = np.split(packed[1 + shape.size :], [int(shape.prod())])
        yield elements.reshape(shape)


def shared_cases(pattern: str, tolerance: float) -> Iterator[Subject]:
    for data in sorted(Path(os.environ["GRAFT_SHARED"]).glob(f"models/{pattern}/test_data_set_0")):
        yield stored_case(data.parent, tolerance, tolerance)


def paddle_cases() -> Iterator[Subject]:
    for folder in sorted((CHECKOUT / "test/serialization/paddle/cases").iterdir()):
        judge = close_to(list(unpacked(np.load(folder / "outputs.npy"))), 1e-5, 1e-5)
        yield Subject(folder.name, folder, [(load_numbered(folder, "input"), judge)])
    yield from shared_cases("paddle-cases/*", 1e-5)


def within_tolerance(case: Case) -> Judge:
    return lambda outputs: case.error_of(outputs) <= case.tolerance


def real_models() -> Iterator[Subject]:
    yield from shared_cases("*", 1e-4)
    for model in MODELS:
        try:
            case = raced_case(model)
        except ModelUnavailableError as error:
            say(f"skipping {model.name}: {error}")
            continue
        inputs = load_numbered(case.data, "input")
        yield Subject(model.name, case.folder, [(inputs, within_tolerance(case))])


SUITES = {"conformance": conformance_cases, "paddle": paddle_cases, "models": real_models}


def fault_in_onnxruntime(model: Path, subject: Subject) -> str | None:
    try:
        run = reference_session(model)
        if all(judge(run(inputs)) for inputs, judge in subject.runs):
            return None
    except Exception as error:  # Its exceptions have no other base.
        return str(error)
    return "the outputs differ"


def has_ranks(model: Path) -> bool:
    graph = onnx.load(model, load_external_data=False).graph
    return all(port.type.tensor_type.HasField("shape") for port in graph.output)


def check(subject: Subject, target: Path, options: list[str]) -> tuple[str, str]:
    """The verdict, and what went wrong."""
    try:
        call(os.environ["GRAFT_COMMAND"], "convert", subject.model, target, *options)
        is_checked = has_ranks(target)
        if is_checked:
            onnx.checker.check_model(target, full_check=True)
    except (RaceError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return "FAILED", str(error)
    fault = fault_in_onnxruntime(target, subject)
    if fault is None:
        return "ok" if is_checked else "ok but for an output's rank", ""
    original = subject.model / "model.onnx"
    if original.exists() and fault_in_onnxruntime(original, subject) is not None:
        return "beyond ONNX Runtime", fault
    return "FAILED", fault


def main() -> int:
    parser = argparse.ArgumentParser("./dev agree --export", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=list(SUITES), default=list(SUITES))
    parser.add_argument("--only", default="", metavar="TEXT", help="the names that contain it")
    parser.add_argument("--external-data", action="store_true", help="export with that option")
    parser.add_argument("--verbose", action="store_true", help="name the excused cases too")
    arguments = parser.parse_args()
    options = ["--external-data"] if arguments.external_data else []
    total: Counter[str] = Counter()
    for suite in arguments.suites:
        counts: Counter[str] = Counter()
        for subject in (one for one in SUITES[suite]() if arguments.only in one.name):
            with tempfile.TemporaryDirectory() as scratch:
                verdict, detail = check(subject, Path(scratch) / "model.onnx", options)
            counts[verdict] += 1
            if verdict == "FAILED" or (arguments.verbose and verdict != "ok"):
                print(f"{verdict}  {subject.name}  {' '.join(detail.split())[:300]}", flush=True)
        print(f"{suite}: " + ", ".join(f"{n} {verdict}" for verdict, n in counts.most_common()))
        total += counts
    return 0 if total["ok"] > 0 and total["FAILED"] == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
