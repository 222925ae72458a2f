"""The other runtimes, at their best float32 settings. Another peer is another row of PEERS."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .case import Array, Case
from .conversion import converted, write_mnn, write_ncnn

Run = Callable[[], Sequence[Array]]
Session = Callable[[Sequence[Array]], Sequence[Array]]


@dataclass(frozen=True)
class Peer:
    title: str
    # Imported before the clock starts.
    module: str
    # Given that module, a model, its inputs and a thread count, returns what runs it once.
    open: Callable[[Any, Path, Sequence[Array], int], Run]
    # What `open` takes as the model.
    model_of: Callable[[Case], Path] = lambda case: case.model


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


def open_ncnn(ncnn: Any, folder: Path, inputs: Sequence[Array], threads: int) -> Run:
    net = ncnn.Net()
    net.opt.num_threads = threads
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    # Without these, each run would ask the system for its memory.
    pools = [ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()]
    net.opt.blob_allocator, net.opt.workspace_allocator = pools
    if net.load_param(str(folder / "model.param")) or net.load_model(str(folder / "model.bin")):
        raise RuntimeError("ncnn cannot load the converted model")
    outputs = [f"out{place}" for place in range(len(net.output_names()))]

    def run() -> list[Array]:
        with net.create_extractor() as extractor:
            for place, array in enumerate(inputs):
                extractor.input(f"in{place}", ncnn.Mat(narrowed(array)[0]).clone(pools[0]))
            return [np.array(extractor.extract(name)[1])[None] for name in outputs]

    return run


def open_mnn(mnn: Any, folder: Path, inputs: Sequence[Array], threads: int) -> Run:
    runtime = mnn.nn.create_runtime_manager(({"precision": "high", "numThread": threads},))
    module = mnn.nn.load_module_from_file(
        str(folder / "model.mnn"),
        *json.loads((folder / "ports.json").read_text()),
        runtime_manager=runtime,
        shape_mutable=False,
    )
    expr = mnn.expr
    types = {"f": expr.float, "i": expr.int}

    def run() -> list[Array]:
        given = [expr.const(narrowed(a), a.shape, expr.NCHW, types[a.dtype.kind]) for a in inputs]
        # The arrays are views of these.
        results[:] = [expr.convert(result, expr.NCHW) for result in module.forward(given)]
        return [result.read() for result in results]

    results: list[Any] = []
    return run


def narrowed(array: Array) -> Array:
    return array.astype(np.int32) if array.dtype == np.int64 else array


# OpenVINO reports its use over the network unless this module fails to import.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

PEERS = {
    "onnxruntime": Peer("ONNX Runtime", "onnxruntime", open_onnxruntime),
    "openvino": Peer("OpenVINO", "openvino", open_openvino),
    "ncnn": Peer("ncnn", "ncnn", open_ncnn, partial(converted, "ncnn", write_ncnn)),
    "mnn": Peer("MNN", "MNN", open_mnn, partial(converted, "mnn", write_mnn)),
}
