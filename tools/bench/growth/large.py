"""A model above 2 GiB goes from ONNX to .graft and back, and each file is run."""

import json
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

from ..case import Array
from ..peers import reference_session
from ..programs import RaceError, call
from ..report import figure, table
from .networks import Builder

WIDTH = 2048
# The embedding table alone passes 2 GiB, so the later weights lie beyond 32-bit signed offsets.
ROWS = 2**31 // (4 * WIDTH) + 4096
NR_LAYERS = 4
ROWS_AT_ONCE = 4096
TOLERANCE = 1e-4


def write_model(path: Path, rows: Array) -> Array:
    """Gives what the model makes of the table's `rows`, in float64."""
    b = Builder()
    data = path.with_name(path.name + ".data")

    def external(offset: int, *shape: int) -> str:
        tensor = TensorProto(name=b.name(), data_type=TensorProto.FLOAT, dims=shape)
        tensor.data_location = TensorProto.EXTERNAL
        for key, entry in ("location", data.name), ("offset", offset):
            tensor.external_data.add(key=key, value=str(entry))
        b.weights.append(tensor)
        return str(tensor.name)

    with data.open("wb") as file:
        # Drawing all the rows would take longer than the conversions. Each block is shifted anew.
        block = b.random.standard_normal((ROWS_AT_ONCE, WIDTH), np.float32)
        for number in range(ROWS // ROWS_AT_ONCE):
            (block + np.float32(number)).tofile(file)
        shifts = (rows // ROWS_AT_ONCE).astype(np.float32)
        value: Array = (block[rows % ROWS_AT_ONCE] + shifts[:, None]).astype(np.float64)
        x = b.add("Gather", external(0, ROWS, WIDTH), "x")
        for _ in range(NR_LAYERS):
            weight = b.random.standard_normal((WIDTH, WIDTH), np.float32) / 32
            x = b.add("Relu", b.add("MatMul", x, external(file.tell(), WIDTH, WIDTH)))
            weight.tofile(file)
            value = np.maximum(value @ weight, 0)
    model = b.model([], x)
    model.graph.input[0].type.tensor_type.elem_type = TensorProto.INT64
    onnx.save(model, path)
    return value


def error_of(actual: Array, expected: Array, what: str) -> str:
    error = float(np.abs(actual - expected).max() / np.abs(expected).max())
    if not error <= TOLERANCE:
        raise RaceError(f"{what} is off by {error:.1e} of the largest output")
    return f"{error:.0e}"


def large_model(graft: Path, folder: Path) -> str:
    """Needs 4.5 GB in `folder`."""
    indices = np.array([0, ROWS // 2, ROWS - 4097, ROWS - 4096, ROWS - 1])
    np.save(folder / "rows.npy", indices)
    paths = [folder / name for name in ("large.onnx", "large.graft", "again.onnx")]
    expected = write_model(paths[0], indices)
    rows = [["File", "GiB", "Converting s", "First result ms", "Added MiB", "Error"]]
    for source, path in zip([None, *paths], paths, strict=False):
        started = time.perf_counter()
        if source is not None:
            call(graft, "convert", source, path)
        seconds = figure(time.perf_counter() - started) if source else "-"
        for used in folder.glob(source.name + "*") if source else ():
            used.unlink()
        options = [path, f"--input={folder / 'rows.npy'}"]
        call(graft, "run", *options, f"--output-dir={folder}")
        error = error_of(np.load(folder / "output_0.npy"), expected, path.name)
        figures = json.loads(call(graft, "bench", *options, "--seconds=0", "--json"))
        size = sum(part.stat().st_size for part in folder.glob(path.name + "*")) / 2**30
        costs = (figure(figures[key]) for key in ("first_result_ms", "added_mib"))
        rows.append([path.name, f"{size:.2f}", seconds, *costs, error])
    peer = error_of(reference_session(paths[-1])([indices])[0], expected, "ONNX Runtime")
    title = "A large model, each file converted from the one before, against NumPy in float64:"
    return f"{table(title, rows)}\n\nONNX Runtime runs the last file with an error of {peer}."
