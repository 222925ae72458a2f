"""The other runtimes, at their best float32 settings. Another peer is another row of PEERS."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .case import Array

Run = Callable[[], Sequence[Array]]
Session = Callable[[Sequence[Array]], Sequence[Array]]


@dataclass(frozen=True)
class Peer:
    title: str
    # Imported before the clock starts.
    module: str
    # Given that module, a model, its inputs and a thread count, returns what runs it once.
    open: Callable[[Any, Path, Sequence[Array], int], Run]


def onnxruntime_session(ort: Any, model: Path | bytes, threads: int, optimizes: bool) -> Session:
    levels = ort.GraphOptimizationLevel
    options = ort.SessionOptions()
    options.graph_optimization_level = (
        levels.ORT_ENABLE_ALL if optimizes else levels.ORT_DISABLE_ALL
    )
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 4
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def open_onnxruntime(ort: Any, model: Path, inputs: Sequence[Array], threads: int) -> Run:
    return partial(onnxruntime_session(ort, model, threads, optimizes=True), inputs)


def reference_session(model: Path | bytes, optimizes: bool = True) -> Session:
    """What gives the outputs that every runtime must reproduce."""
    import onnxruntime

    return onnxruntime_session(onnxruntime, model, 1, optimizes)


def open_openvino(openvino: Any, model: Path, inputs: Sequence[Array], threads: int) -> Run:
    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({place: list(array.shape) for place, array in enumerate(inputs)})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return lambda: request.infer(list(inputs), share_inputs=True, share_outputs=True).to_tuple()


# OpenVINO reports its use over the network unless this module fails to import.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

PEERS = {
    "onnxruntime": Peer("ONNX Runtime", "onnxruntime", open_onnxruntime),
    "openvino": Peer("OpenVINO", "openvino", open_openvino),
}
