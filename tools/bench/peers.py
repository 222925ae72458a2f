"""The other runtimes, at their best float32 settings. Another peer is another row of PEERS."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .case import Array

Run = Callable[[], Sequence[Array]]


@dataclass(frozen=True)
class Peer:
    title: str
    # Imported before the clock starts.
    module: str
    # Given that module, a model, its inputs and a thread count, returns what runs it once.
    open: Callable[[Any, Path, Sequence[Array], int], Run]


def open_onnxruntime(ort: Any, model: Path, inputs: Sequence[Array], threads: int) -> Run:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = ort.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
    feed = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)


PEERS = {
    "onnxruntime": Peer("ONNX Runtime", "onnxruntime", open_onnxruntime),
}

# Its outputs are the ones that every runtime must reproduce.
REFERENCE = PEERS["onnxruntime"]
