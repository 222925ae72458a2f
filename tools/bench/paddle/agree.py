"""Checks that graft agrees with Paddle on its layers and on paddle.vision.models.

Each model is exported in both formats, and runs optimized, at level 0 and from .graft.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from ..case import Case, load_numbered
from ..programs import RaceError, call
from ..race import accept
from .names import FAMILIES, LAYER_GROUPS
from .versions import VERSIONS, exported


def error_of(case: Case, model: Path, *options: str) -> float:
    inputs = [f"--input={file}" for file in case.inputs]
    with tempfile.TemporaryDirectory() as folder:
        call(os.environ["GRAFT_COMMAND"], "run", model, f"--output-dir={folder}", *inputs, *options)
        errors = case.errors_of(load_numbered(Path(folder), "output"))
    return accept(case, max(errors), f"output {np.argmax(errors)}")


def check(case: Case) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        converted = Path(scratch) / "model.graft"
        call(os.environ["GRAFT_COMMAND"], "convert", case.folder, converted)
        saved = error_of(case, converted)
    direct, plain = error_of(case, case.folder), error_of(case, case.folder, "--opt-level=0")
    return f"error {direct:.1e}, at level 0 {plain:.1e}, from .graft {saved:.1e}"


def store_for_tests(case: Case, target: Path) -> None:
    """Puts all outputs in one list: for each its rank, its sizes and its elements."""
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for file in [*case.folder.glob("inference.*"), *case.inputs]:
        shutil.copyfile(file, target / file.name)
    outputs = load_numbered(case.data, "output")
    packed = np.concatenate([[y.ndim, *y.shape, *y.ravel()] for y in outputs])
    np.save(target / "outputs.npy", packed.astype(np.float32))


def main() -> int:
    names = [*LAYER_GROUPS, *FAMILIES]
    parser = argparse.ArgumentParser("./dev agree --paddle", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    add("--store", type=Path, metavar="FOLDER", help="write the layers' cases for the tests")
    given = parser.parse_args()
    failed = False
    for version in VERSIONS:
        for folder in exported(version, given.models):
            if given.store and folder.name in LAYER_GROUPS:
                store_for_tests(Case(folder), given.store / f"{folder.name}-{version}")
            try:
                verdict, detail = "ok", check(Case(folder))
            except RaceError as error:
                verdict, detail, failed = "FAILED", str(error), True
            print(f"{verdict:8}{version:8}{folder.name:21}{detail}", flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
