"""Grows a random ONNX graph node by node. ONNX Runtime computes each node's result at once."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .case import Array
from .peers import reference_session

LARGEST_TENSOR = 50_000
LARGEST_VALUE = 1e3


class UnsuitableError(Exception):
    """An operator does not suit the tensor that was drawn for it."""


def need(condition: object) -> None:
    if not condition:
        raise UnsuitableError


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    value: Array
    # No rounding has gone into it, so a comparison of it comes out the same in every runtime.
    is_exact: bool = True

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def rank(self) -> int:
        return self.value.ndim

    def port(self, is_symbolic: bool = False) -> onnx.ValueInfoProto:
        sizes = [None if is_symbolic and axis != 1 else n for axis, n in enumerate(self.shape)]
        element = helper.np_dtype_to_tensor_dtype(self.value.dtype)
        return helper.make_tensor_value_info(self.name, element, sizes)


def evaluate(model: onnx.ModelProto, inputs: Sequence[Tensor]) -> Sequence[Array]:
    try:
        run = reference_session(model.SerializeToString(), optimizes=False)
        return run([x.value for x in inputs])
    except Exception as error:  # ONNX Runtime's errors have no other base in common.
        raise UnsuitableError from error


class GraphBuilder:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.random.choice([10, 11, 12, 13, 14, 17, 18, 19, 21, 23])
        self.inputs: list[Tensor] = []
        self.constants: list[Tensor] = []
        self.nodes: list[onnx.NodeProto] = []
        self.nr_names = 0

    def new_name(self) -> str:
        self.nr_names += 1
        return f"t{self.nr_names}"

    def chance(self, probability: float = 0.5) -> bool:
        return self.random.random() < probability

    def axis(self, x: Tensor) -> int:
        need(x.rank > 0)
        return self.random.randrange(-x.rank if self.opset >= 11 else 0, x.rank)

    def noise(self, shape: Sequence[int], low: float = -1, high: float = 1) -> Array:
        return self.numbers.uniform(low, high, tuple(shape)).astype(np.float32)

    def input(self, value: Array) -> Tensor:
        self.inputs.append(Tensor(self.new_name(), value))
        return self.inputs[-1]

    def constant(self, value: Any, dtype: Any = None) -> Tensor:
        self.constants.append(Tensor(self.new_name(), np.asarray(value, dtype)))
        return self.constants[-1]

    def integers(self, values: Any) -> Tensor:
        return self.constant(values, np.int64)

    def weight(self, shape: Sequence[int], low: float = -1, high: float = 1) -> Tensor:
        """Mostly a constant, and sometimes an input, which no pass may fold."""
        value = self.noise(shape, low, high)
        return self.constant(value) if self.chance(0.85) else self.input(value)

    def model(self, graph: onnx.GraphProto) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def result_of(self, node: onnx.NodeProto, inputs: Sequence[Tensor]) -> Sequence[Array]:
        distinct = list(dict.fromkeys(inputs))
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
        graph = helper.make_graph([node], "node", [x.port() for x in distinct], outputs)
        return evaluate(self.model(graph), distinct)

    def add_several(
        self,
        count: int,
        kind: str,
        *inputs: Tensor | None,
        exact: bool = False,
        captures: Sequence[Tensor] = (),
        **attributes: Any,
    ) -> list[Tensor]:
        """Adds a node with `count` outputs. `exact` says that the operator does not round."""
        names = [self.new_name() for _ in range(count)]
        node = helper.make_node(kind, [x.name if x else "" for x in inputs], names, **attributes)
        given = [x for x in (*inputs, *captures) if x]
        values = self.result_of(node, given)
        for value in values:
            need(value.size <= LARGEST_TENSOR and value.ndim <= 6)
            need(np.all(np.abs(value) <= LARGEST_VALUE))
        self.nodes.append(node)
        is_exact = exact and all(x.is_exact for x in given)
        return [Tensor(name, value, is_exact) for name, value in zip(names, values, strict=True)]

    def add(self, kind: str, *inputs: Tensor | None, **attributes: Any) -> Tensor:
        return self.add_several(1, kind, *inputs, **attributes)[0]

    def with_axes(self, kind: str, since: int, x: Tensor, axes: list[int], **more: Any) -> Tensor:
        """For an operator whose axes are an input from the opset `since`."""
        if self.opset >= since:
            return self.add(kind, x, self.integers(axes), **more)
        return self.add(kind, x, axes=axes, **more)

    def finish(self, outputs: Sequence[Tensor]) -> onnx.ModelProto:
        is_symbolic = self.chance()
        inputs = [x.port(is_symbolic and x is self.inputs[0]) for x in self.inputs]
        results = [onnx.ValueInfoProto(name=x.name) for x in outputs]
        weights = [numpy_helper.from_array(x.value, x.name) for x in self.constants]
        return self.model(helper.make_graph(self.nodes, "random", inputs, results, weights))
