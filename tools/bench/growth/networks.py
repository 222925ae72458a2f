"""Families of models, each of which can be made in any size."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ..case import Array


class Builder:
    """An ONNX graph of one float input, "x", whose first axis is open."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.nr_names = 0

    def name(self) -> str:
        self.nr_names += 1
        return f"t{self.nr_names}"

    def add(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = self.name()
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, value: Array) -> str:
        self.weights.append(numpy_helper.from_array(value, self.name()))
        return str(self.weights[-1].name)

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def weight(self, *shape: int, mean: float = 0, spread: float = 0.02) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32) * spread + mean)

    def body(
        self, inputs: Sequence[onnx.ValueInfoProto], build: Callable[[], Sequence[str]]
    ) -> onnx.GraphProto:
        outer, self.nodes = self.nodes, []
        outputs = [onnx.ValueInfoProto(name=name) for name in build()]
        inner, self.nodes = self.nodes, outer
        return helper.make_graph(inner, "body", inputs, outputs)

    def model(self, sample: Sequence[int], *outputs: str) -> onnx.ModelProto:
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", *sample])
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "growth", [x], results, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])

    def dense(self, x: str, rows: int, columns: int) -> str:
        return self.add(
            "Add", self.add("MatMul", x, self.weight(rows, columns)), self.weight(columns)
        )

    def convolution(self, x: str, channels: int) -> str:
        x = self.add("Conv", x, self.weight(channels, channels, 3, 3), pads=[1] * 4)
        scale, bias, mean, variance = (self.weight(channels, mean=m) for m in (1, 0, 0, 1))
        return self.add("BatchNormalization", x, scale, bias, mean, variance)

    def normalized(self, x: str, width: int) -> str:
        return self.add("LayerNormalization", x, self.weight(width, mean=1), self.weight(width))

    def attention(self, x: str, width: int) -> str:
        """With the shape arithmetic that exporters write."""
        leading = self.add("Gather", self.add("Shape", x), self.integers(0, 1))
        split = self.add("Concat", leading, self.integers(4, width // 4), axis=0)
        query, key, value = (
            self.add(
                "Transpose", self.add("Reshape", self.dense(x, width, width), split), perm=perm
            )
            for perm in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        scores = self.add("Softmax", self.add("MatMul", query, key), axis=-1)
        mixed = self.add("Transpose", self.add("MatMul", scores, value), perm=[0, 2, 1, 3])
        return self.dense(self.add("Reshape", mixed, self.add("Shape", x)), width, width)


def chain(count: int) -> onnx.ModelProto:
    b, x = Builder(), "x"
    for _ in range(count):
        x = b.add("Tanh", b.add("Add", x, b.weight(16)))
    return b.model([16], x)


def branches(b: Builder, count: int) -> list[str]:
    return [b.add("Tanh", b.add("Mul", "x", b.weight(16))) for _ in range(count)]


def wide_concat(count: int) -> onnx.ModelProto:
    b = Builder()
    return b.model([16], b.add("Concat", *branches(b, count), axis=1))


def wide_sum(count: int) -> onnx.ModelProto:
    b = Builder()
    return b.model([16], b.add("Sum", *branches(b, count)))


def many_outputs(count: int) -> onnx.ModelProto:
    b = Builder()
    return b.model([16], *branches(b, count))


def wide_products(count: int) -> onnx.ModelProto:
    b = Builder()
    return b.model([16], b.add("Concat", *(b.dense("x", 16, 16) for _ in range(count)), axis=1))


def two_layers(width: int, inner: int) -> onnx.ModelProto:
    b = Builder()
    return b.model([width], b.dense(b.add("Relu", b.dense("x", width, inner)), inner, width))


def convolutions(count: int) -> onnx.ModelProto:
    b, x = Builder(), "x"
    for _ in range(count):
        x = b.add("Relu", b.convolution(x, 8))
    return b.model([8, 8, 8], x)


def residual_blocks(count: int, channels: int = 8, side: int = 8) -> onnx.ModelProto:
    b, x = Builder(), "x"
    for _ in range(count):
        inner = b.convolution(b.add("Relu", b.convolution(x, channels)), channels)
        x = b.add("Relu", b.add("Add", x, inner))
    return b.model([channels, side, side], x)


def transformer_blocks(count: int, width: int = 16, tokens: int = 8) -> onnx.ModelProto:
    b, x = Builder(), "x"
    for _ in range(count):
        x = b.normalized(b.add("Add", x, b.attention(x, width)), width)
        hidden = b.add("Relu", b.dense(x, width, 4 * width))
        x = b.normalized(b.add("Add", x, b.dense(hidden, 4 * width, width)), width)
    return b.model([tokens, width], x)


def conditionals(count: int) -> onnx.ModelProto:
    b = Builder()

    def either(x: str) -> str:
        is_positive = b.add("Greater", b.add("ReduceSum", x, keepdims=0), b.weight())
        first = b.body([], lambda: [b.add("Tanh", x)])
        second = b.body([], lambda: [b.add("Add", x, b.weight(16))])
        return b.add("If", is_positive, then_branch=first, else_branch=second)

    x = "x"
    for _ in range(count):
        x = either(x)
    return b.model([16], x)


def loop_over(
    b: Builder, count: int, start: str, step: Callable[[str], Sequence[str]]
) -> list[str]:
    """`step` gives the carried value's successor, and then what is collected."""
    inputs = [
        helper.make_tensor_value_info("iteration", TensorProto.INT64, []),
        helper.make_tensor_value_info("goes_on", TensorProto.BOOL, []),
        onnx.ValueInfoProto(name="carried"),
    ]
    body = b.body(inputs, lambda: [b.add("Identity", "goes_on"), *step("carried")])
    outputs = [b.name() for _ in body.output[1:]]
    trips = b.constant(np.array(count, np.int64))
    b.nodes.append(helper.make_node("Loop", [trips, "", start], outputs, body=body))
    return outputs


def loop(count: int) -> onnx.ModelProto:
    b = Builder()
    outputs = loop_over(b, count, "x", lambda x: [b.add("Tanh", x), b.add("Neg", x)])
    return b.model([256], *outputs)


def growing_sequence(count: int) -> onnx.ModelProto:
    b = Builder()
    (items,) = loop_over(
        b, count, b.add("SequenceEmpty"), lambda so_far: [b.add("SequenceInsert", so_far, "x")]
    )
    return b.model([256], b.add("ConcatFromSequence", items, axis=0))


def write_paddle_chain(count: int, path: Path) -> None:
    """In Paddle 3's JSON, with no weights."""
    tensor = {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, [-1, 16], "NCHW", [], 0]}
    operations: list[Any] = []

    def add(kind: str, *inputs: int, **attributes: tuple[str, Any]) -> int:
        number = len(operations) + 1
        listed = [{"N": name, "AT": {"#": t, "D": d}} for name, (t, d) in attributes.items()]
        ports = {"I": [{"%": i} for i in inputs], "O": [{"%": number, "TT": tensor}]}
        operations.append({"#": f"1.{kind}", "A": listed, **ports})
        return number

    shape, dtype = ("1.a_intarray", [-1, 16]), ("1.a_dtype", "float32")
    x = add("data", name=("0.a_str", "x"), shape=shape, dtype=dtype)
    for _ in range(count):
        x = add("add", x, add("tanh", x))
    add("fetch", x, name=("0.a_str", "y"), col=("0.a_i32", 0))
    block = {"#": "block_0", "args": [], "ops": operations}
    program = {"regions": [{"#": "region_0", "blocks": [block]}]}
    header = {"magic": "pir", "trainable": True, "version": 4}
    path.write_text(json.dumps({"base_code": header, "program": program}))
