"""Times a call from Python against ONNX Runtime's, on models of one node."""

import argparse
import timeit
from collections.abc import Callable
from typing import Any

import graft
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper

from tools.bench.report import processor, table

# The operator, and the shapes of its inputs.
CASES: list[tuple[str, list[tuple[int, ...]]]] = [
    ("Relu", [(1, 8)]),
    ("Add", [(1, 8), (1, 8)]),
    ("MatMul", [(1, 16), (16, 16)]),
    ("Softmax", [(1, 1000)]),
    ("Relu", [(1, 3, 224, 224)]),
]
ROUNDS = 20


def model_of(operator: str, inputs: dict[str, NDArray[np.float32]]) -> bytes:
    graph = helper.make_graph(
        [helper.make_node(operator, list(inputs), ["y"])],
        operator,
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, x.shape) for n, x in inputs.items()],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return bytes(model.SerializeToString())


def best_microseconds(calls: list[Callable[[], Any]], seconds: float) -> list[float]:
    """The calls take turns, so that both meet the same machine."""
    count = max(1, int(seconds / ROUNDS / sum(timeit.timeit(c, number=50) / 50 for c in calls)))
    rounds = [[timeit.timeit(call, number=count) for call in calls] for _ in range(ROUNDS)]
    return [min(times) / count * 1e6 for times in zip(*rounds, strict=True)]


def race(operator: str, shapes: list[Any], threads: int, seconds: float) -> list[float]:
    generator = np.random.default_rng(0)
    inputs = {f"x{k}": generator.standard_normal(s, np.float32) for k, s in enumerate(shapes)}
    source = model_of(operator, inputs)
    ours = graft.load(source, threads=threads)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    theirs = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    np.testing.assert_allclose(ours.run(inputs)["y"], theirs.run(["y"], inputs)[0], atol=1e-5)
    return best_microseconds([lambda: ours.run(inputs), lambda: theirs.run(["y"], inputs)], seconds)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench --python", description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1, help="for each model")
    arguments = parser.parse_args()
    rows = [["Model", "graft", "ONNX Runtime", "Ratio"]]
    for operator, shapes in CASES:
        ours, theirs = race(operator, shapes, arguments.threads, arguments.seconds)
        name = f"{operator} of {' and '.join('x'.join(map(str, shape)) for shape in shapes)}"
        rows.append([name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}"])
    title = f"{processor()}. Microseconds for a call, the best of {ROUNDS} turns."
    print(table(title, rows))


if __name__ == "__main__":
    main()
