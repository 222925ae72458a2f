"""Converts a case's ONNX file, once, for the peers that read only a format of their own."""

import importlib.util
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from .case import Case, load_numbered
from .programs import RaceError, call


def write_ncnn(case: Case, folder: Path) -> None:
    # Importing the package would import PyTorch.
    package = importlib.util.find_spec("pnnx")
    assert package is not None
    assert package.origin is not None
    types = {"float32": "f32", "int64": "i64"}
    inputs = load_numbered(case.data, "input")
    shapes = ",".join(f"{list(a.shape)}{types[a.dtype.name]}".replace(" ", "") for a in inputs)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "model.onnx").symlink_to(case.model)
        files = [f"ncnn{part}={folder / f'model.{part}'}" for part in ("param", "bin")]
        options = [f"inputshape={shapes}", "fp16=0", *files]
        call(Path(package.origin).with_name("pnnx"), "model.onnx", *options, folder=Path(scratch))


def write_mnn(case: Case, folder: Path) -> None:
    import onnx

    # MNN's own command would report its use over the network.
    program = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    options = ["-f", "ONNX", "--modelFile", case.model, "--MNNModel", "model.mnn"]
    printed = call(sys.executable, "-c", program, *options, folder=folder)
    if not (folder / "model.mnn").exists():
        raise RaceError(" ".join(printed.strip().splitlines()[-2:]))
    graph = onnx.load(case.model).graph
    weights = {weight.name for weight in graph.initializer}
    ports = [
        [port.name for port in ports if port.name not in weights]
        for ports in (graph.input, graph.output)
    ]
    (folder / "ports.json").write_text(json.dumps(ports))


def converted(name: str, write: Callable[[Case, Path], None], case: Case) -> Path:
    """The folder that `write` has filled. A failure is remembered too, since some take long."""
    folder = Path(os.environ["GRAFT_CACHE"], "converted", name, case.folder.name)
    verdict = folder / "verdict"
    if not verdict.exists():
        folder.mkdir(parents=True, exist_ok=True)
        try:
            write(case, folder)
            verdict.write_text("")
        except RaceError as error:
            verdict.write_text(str(error).splitlines()[-1])
    if failure := verdict.read_text():
        raise RaceError(f"the model does not convert: {failure}")
    return folder
