"""Kokoro, a speech synthesizer whose phase is chaotic.

Two right runtimes give different waveforms, so this copy of it takes the spectrum that holds the
phase as one more input, for which the reference's is given. Durations and pitch are more outputs.
"""

import functools
import tempfile
from pathlib import Path

import numpy as np
import onnx

from .case import Array
from .models import Model, Shape
from .peers import Session, reference_session
from .sources import from_hub

SPECTRUM = "/decoder/decoder/generator/Concat_3_output_0"
DURATIONS = "/encoder/predictor/ReduceSum_output_0"
PITCH = "/encoder/F0_proj/Conv_output_0"


def with_outputs(target: Path, names: list[str]) -> onnx.ModelProto:
    from_hub("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", target, Path())
    model = onnx.load(target)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return model


def write(target: Path, _shared: Path) -> None:
    model = with_outputs(target, [DURATIONS, PITCH])
    given = onnx.helper.make_tensor_value_info(
        "spectrum", onnx.TensorProto.FLOAT, [1, 22, "frames"]
    )
    model.graph.input.append(given)
    for node in model.graph.node:
        node.input[:] = [given.name if name == SPECTRUM else name for name in node.input]
    onnx.save(model, target)


@functools.cache
def original() -> Session:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        onnx.save(with_outputs(path, [SPECTRUM]), path)
        return reference_session(path)


def inputs(random: np.random.Generator, shape: Shape) -> list[Array]:
    ids = random.integers(43, 69, shape)
    ids[0, [0, -1]] = 0
    given: list[Array] = [ids, np.zeros((1, 256), np.float32), np.ones(1, np.float32)]
    return [*given, original()(given)[1]]


KOKORO = Model("kokoro", write, inputs, [(1, 12), (1, 5)])
