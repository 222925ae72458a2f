"""Races quantized models, and compares each with graft's time on its float32 original."""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from .case import Array
from .models import BY_NAME, Model
from .prepare import raced_case
from .race import Result, Settings, race
from .report import figure, mean_of, on_threads, speed_ratio, summary, table, title_of
from .worker import GRAFT

INT8_PEERS = ["onnxruntime", "openvino"]
CALIBRATION_SAMPLES = 8


class Samples:
    """What ONNX Runtime's calibration reads: inputs like the raced one, but not that one."""

    def __init__(self, model: Model, input_name: str) -> None:
        random = np.random.default_rng(1)
        self.feeds: Iterator[dict[str, Array]] = (
            {input_name: model.inputs(random, model.shapes[0])[0]}
            for _ in range(CALIBRATION_SAMPLES)
        )

    def get_next(self) -> dict[str, Array] | None:
        return next(self.feeds, None)


def write_quantized(original: Model, target: Path, _shared: Path) -> None:
    """QDQ, per channel and in the reduced range, in which ONNX Runtime is exact without VNNI."""
    import onnx
    from onnxruntime import quantization

    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        folded = Path(folder) / "folded.onnx"
        quantization.quant_pre_process(raced_case(original).model, folded, skip_symbolic_shape=True)
        quantization.quantize_static(
            folded,
            target,
            Samples(original, onnx.load(folded).graph.input[0].name),
            quant_format=quantization.QuantFormat.QDQ,
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )


def quantized(name: str) -> Model:
    original = BY_NAME[name]
    write = partial(write_quantized, original)
    return replace(original, name=f"{name}-int8", write=write, is_quantized=True)


# Each with its original.
INT8_MODELS = {
    model.name: (model, BY_NAME[original])
    for model, original in [
        *((quantized(name), name) for name in ("resnet18", "resnet50", "mobilenetv2")),
        (BY_NAME["minilm-int8"], "minilm-128"),
    ]
}


def race_int8(settings: Settings, name: str) -> tuple[Result, Result]:
    """The quantized model in every runtime, and its original in graft."""
    model, original = INT8_MODELS[name]
    alone = replace(settings, peers=[])
    return race(settings, raced_case(model)), race(alone, raced_case(original))


def speed_table(settings: Settings, results: list[tuple[Result, Result]], threads: int) -> str:
    runtimes = [GRAFT, *settings.peers]
    rows = [["Model", *map(title_of, runtimes), "Against the fastest peer"]]
    rows[0] += ["graft in float32", "Against that"]
    against_peers = [speed_ratio(int8, settings.peers, threads) for int8, _ in results]
    gains = [real.best(GRAFT, threads) / int8.best(GRAFT, threads) for int8, real in results]
    for (int8, real), ratio, gain in zip(results, against_peers, gains, strict=True):
        times = [figure(int8.best(runtime, threads)) for runtime in runtimes]
        in_float = figure(real.best(GRAFT, threads))
        rows.append([int8.model, *times, figure(ratio, ".2f"), in_float, f"{gain:.2f}"])
    blanks = ["" for _ in runtimes]
    rows.append(["geometric mean", *blanks, mean_of(against_peers), "", mean_of(gains)])
    return table(f"Milliseconds a run on {on_threads(threads)}:", rows)


def report_int8(settings: Settings, results: list[tuple[Result, Result]]) -> str:
    runtimes = [GRAFT, *settings.peers]
    rows = [["Model", *map(title_of, runtimes)]]
    for int8, _ in results:
        errors = (max(int8.errors.get(runtime, np.inf), 0) for runtime in runtimes)
        rows.append([int8.model, *(figure(error, ".1e") for error in errors)])
    parts = [
        *(speed_table(settings, results, threads) for threads in settings.threads),
        summary(settings, [int8 for int8, _ in results]),
        table("One less the cosine between the output and ONNX Runtime's:", rows),
    ]
    return "\n\n".join(parts)
