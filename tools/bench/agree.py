"""Checks that graft agrees with ONNX Runtime on real architectures, at several sizes in a process.

Each model runs from its ONNX file and again from .graft.
"""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from .architectures import ARCHITECTURES
from .case import Case, load_numbered
from .kokoro import KOKORO
from .models import MODELS, Model
from .peers import PEERS
from .prepare import case_of_shapes, say
from .programs import RaceError, call
from .sources import ModelUnavailableError

ALL_MODELS = [*MODELS, KOKORO, *ARCHITECTURES]


def allowances(case: Case) -> list[float]:
    """For each output: the tolerance, or thrice OpenVINO's error where that is beyond it."""
    peer = PEERS["openvino"]
    inputs = load_numbered(case.data, "input")
    try:
        outputs = peer.open(importlib.import_module(peer.module), case.model, inputs, 1)()
    except RuntimeError:
        outputs = []
    errors = case.errors_of(outputs)
    return [3 * error if case.tolerance < error < 1 else case.tolerance for error in errors]


def judge(case: Case, results: Path) -> float:
    errors = case.errors_of(load_numbered(results, "output"))
    if max(errors) > case.tolerance:
        for place, (error, allowed) in enumerate(zip(errors, allowances(case), strict=True)):
            what = f"output {place} of {case.data.name} has an error of {error:.1e}"
            if error > allowed:
                raise RaceError(f"{what}, over {allowed:.1e}")
            if error > case.tolerance:
                say(f"{what}; OpenVINO's is {allowed / 3:.1e}")
    return max(errors)


def replay(model: Model, folder: Path, file: Path, threads: int) -> float:
    cases = [Case(folder, number) for number in range(len(model.shapes))]
    links = [place for link in model.feed_back.items() for place in link]
    with tempfile.TemporaryDirectory() as results:
        call(os.environ["GRAFT_REPLAY"], file, folder, results, threads, model.streams, *links)
        return max(judge(case, Path(results) / case.data.name) for case in cases)


def check(model: Model) -> str:
    case = case_of_shapes("agreement", model, model.shapes)
    direct = replay(model, case.folder, case.model, threads=2)
    with tempfile.TemporaryDirectory() as scratch:
        converted = Path(scratch) / "model.graft"
        call(os.environ["GRAFT_COMMAND"], "convert", case.model, converted)
        saved = replay(model, case.folder, converted, threads=1)
    return f"{len(model.shapes)} runs, error {direct:.1e}, from .graft {saved:.1e}"


def main() -> int:
    names = [model.name for model in ALL_MODELS]
    parser = argparse.ArgumentParser("./dev agree", description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
    )
    wanted = parser.parse_args().models
    verdicts = set()
    for model in (model for model in ALL_MODELS if model.name in wanted):
        try:
            verdict, detail = "ok", check(model)
        except ModelUnavailableError as error:
            verdict, detail = "skipped", str(error)
        except RaceError as error:
            verdict, detail = "FAILED", str(error)
        print(f"{verdict:8}{model.name:18}{detail}", flush=True)
        verdicts.add(verdict)
    return 0 if "ok" in verdicts and "FAILED" not in verdicts else 1


if __name__ == "__main__":
    sys.exit(main())
