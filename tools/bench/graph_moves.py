"""The steps by which a random graph grows: patterns that passes look for, and near misses."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from .graph_builder import GraphBuilder, Tensor, need

# From a float tensor and all the earlier ones to a new float tensor.
Move = Callable[[GraphBuilder, Tensor, list[Tensor]], Tensor]
MOVES: list[Move] = []


def move(weight: int) -> Callable[[Move], Move]:
    def register(function: Move) -> Move:
        MOVES.extend([function] * weight)
        return function

    return register


def scalar(g: GraphBuilder, *choices: float) -> Tensor:
    return g.constant(g.random.choice(choices), np.float32)


def window(g: GraphBuilder, x: Tensor, dilates: bool) -> dict[str, Any]:
    need(3 <= x.rank <= 5 and x.value.size)

    def draw(*choices: int) -> list[int]:
        if g.chance(0.7):
            return [g.random.choice(choices)] * (x.rank - 2)
        return g.random.choices(choices, k=x.rank - 2)

    kernel = draw(1, 1, 2, 3, 3, 3, 5)
    attributes: dict[str, Any] = {"kernel_shape": kernel, "strides": draw(1, 1, 1, 2, 3)}
    if g.chance(0.15):
        # ONNX Runtime crops where the specification's padding would be negative.
        need(all(k >= s for k, s in zip(kernel, attributes["strides"], strict=True)))
        return attributes | {"auto_pad": g.random.choice(["SAME_UPPER", "SAME_LOWER"])}
    is_centred = g.chance()
    attributes["pads"] = [k // 2 if is_centred else g.random.randrange(k) for k in kernel * 2]
    if dilates and g.chance(0.2):
        attributes["dilations"] = draw(1, 2, 3)
    return attributes


@move(7)
def convolution(g: GraphBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    attributes = window(g, x, dilates=True)
    channels = x.shape[1]
    groups = g.random.choice([1, 1, 1, channels, 2 - channels % 2])
    each = g.random.choice([1, 1, 2] if groups > 2 else [1, 3, 8, 16, 19, channels])
    is_transposed = g.chance(0.2)
    shape = [channels, each] if is_transposed else [each * groups, channels // groups]
    shape += attributes["kernel_shape"]
    bound = 2 / np.sqrt(np.prod(shape[1:]))
    bias = [g.weight([each * groups])] if g.chance() else []
    if is_transposed and g.chance():
        attributes["output_padding"] = [g.random.randrange(s) for s in attributes["strides"]]
    kind = "ConvTranspose" if is_transposed else "Conv"
    return g.add(kind, x, g.weight(shape, -bound, bound), *bias, group=groups, **attributes)


@move(3)
def pooling(g: GraphBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    kind = g.random.choice(["MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"])
    attributes = window(g, x, dilates=False)
    if kind.startswith("Global"):
        return g.add(kind, x)
    need(all(k <= n for k, n in zip(attributes["kernel_shape"], x.shape[2:], strict=True)))
    if kind == "AveragePool":
        attributes["count_include_pad"] = g.chance()
    return g.add(kind, x, ceil_mode="pads" in attributes and g.chance(0.3), **attributes)


@move(4)
def normalization(g: GraphBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    need(x.rank >= 2 and x.value.size)
    kind = g.random.choice(["Batch", "Batch", "Instance", "Layer"]) + "Normalization"
    # A large epsilon keeps rounding errors in a nearly constant row from being magnified.
    if kind == "LayerNormalization":
        axis = g.axis(x)
        affine = [g.weight(x.shape[axis:]) for _ in range(g.random.choice([1, 2]))]
        return g.add(kind, x, *affine, axis=axis, epsilon=0.01)
    weights = [g.weight(x.shape[1:2]), g.weight(x.shape[1:2])]
    if kind == "BatchNormalization":
        weights += [g.weight(x.shape[1:2]), g.weight(x.shape[1:2], 0.3, 2)]
    return g.add(kind, x, *weights, epsilon=0.01)


@move(6)
def activation(g: GraphBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    kinds = "Relu Relu Relu Sigmoid Tanh HardSwish Softplus Softsign Erf Abs Neg Gelu Mish Identity"
    kind = g.random.choice([*kinds.split(), "LeakyRelu", "Elu", "HardSigmoid", "Clip", "PRelu"])
    if kind == "Clip":
        return g.add(kind, x, scalar(g, 0, -0.5) if g.chance(0.8) else None, scalar(g, 6, 0.4, -1))
    if kind == "PRelu":
        return g.add(kind, x, g.weight(broadcastable(g, x)))
    if kind in ("LeakyRelu", "Elu", "HardSigmoid"):
        return g.add(kind, x, alpha=g.random.choice([0.1, 1 / 6, 1.5, -0.3]))
    return g.add(kind, x)


@move(3)
def spelled_activation(g: GraphBuilder, x: Tensor, earlier: list[Tensor]) -> Tensor:
    """SiLU, hard swish or GELU from their parts, sometimes with a wrong part."""
    other = x if g.chance(0.8) else g.random.choice(earlier)
    form = g.random.randrange(3)
    if form == 0:
        return g.add("Mul", other, g.add("Sigmoid", x))
    if form == 1:
        gate = g.add(
            "Clip", g.add("Add", x, scalar(g, 3, 3, 2.9)), scalar(g, 0), scalar(g, 6, 6, 5)
        )
        return g.add("Div", g.add("Mul", other, gate), scalar(g, 6, 6, 6.1))
    erf = g.add("Erf", g.add("Div", x, scalar(g, 2**0.5, 2**0.5, 1.4)))
    return g.add("Mul", g.add("Mul", other, g.add("Add", erf, scalar(g, 1))), scalar(g, 0.5, 0.51))


def broadcastable(g: GraphBuilder, x: Tensor) -> list[int]:
    kept = g.random.choice([{1}, {1}, {x.rank - 1}, set(), set(range(x.rank)), {0, 2}])
    shape = [n if axis in kept else 1 for axis, n in enumerate(x.shape)]
    return shape[g.random.choice([0, 1, g.random.randint(0, x.rank)]) :]


@move(7)
def arithmetic(g: GraphBuilder, x: Tensor, earlier: list[Tensor]) -> Tensor:
    kind = g.random.choice(["Add", "Add", "Add", "Mul", "Mul", "Sub", "Max", "Min", "Div"])
    if kind == "Div":
        return g.add(kind, x, g.weight(broadcastable(g, x), 0.5, 2))
    if g.chance(0.4):
        other = g.random.choice([y for y in earlier if y.shape[:2] == x.shape[:2]])
    elif g.chance(0.8):
        other = g.weight([1] * g.chance(0.1) + broadcastable(g, x))
    else:
        other = scalar(g, 0, 1, -1)
    return g.add(kind, *g.random.sample([x, other], 2))


@move(4)
def product(g: GraphBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    need(x.rank > 0 and x.value.size)
    columns = g.random.choice([1, 5, 16, 33, x.shape[-1]])
    if x.rank == 2 and g.chance():
        flips_x, flips_weight = g.chance(0.3), g.chance()
        weight = g.weight([x.shape[not flips_x], columns][:: -1 if flips_weight else 1])
        bias = g.weight(g.random.choice([[columns], [1], [x.shape[flips_x], 1]]))
        scales = {name: g.random.choice([1.0, 1.0, 0.5]) for name in ("alpha", "beta")}
        return g.add("Gemm", x, weight, bias, transA=flips_x, transB=flips_weight, **scales)
    if x.rank >= 2 and g.chance(0.3):
        order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        return g.add("MatMul", x, g.add("Transpose", x, perm=order))
    batch = x.shape[g.random.randint(0, x.rank) : -2]
    return g.add("MatMul", x, g.weight([*batch, x.shape[-1], columns], -0.5, 0.5))


@move(3)
def reduction(g: GraphBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    need(x.rank > 0 and x.value.size)
    kind = g.random.choice(["Sum", "Mean", "Mean", "Max", "Min", "L1", "L2", "LogSumExp"])
    axes = g.random.sample(range(x.rank), g.random.randint(1, min(x.rank, 2)))
    return g.with_axes(f"Reduce{kind}", 13 if kind == "Sum" else 18, x, axes, keepdims=g.chance())


@move(2)
def softmax(g: GraphBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    need(np.all(np.abs(x.value) < 20))
    if g.chance(0.7):
        return g.add(g.random.choice(["Softmax", "LogSoftmax"]), x, axis=g.axis(x))
    powers = g.add("Exp", x)
    return g.add("Div", powers, g.with_axes("ReduceSum", 13, powers, [g.axis(x)]))


@move(5)
def reshaping(g: GraphBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    axis = g.axis(x) % x.rank
    form = g.random.randrange(7)
    if form < 3:
        return g.add("Transpose", x, perm=g.random.sample(range(x.rank), x.rank), exact=True)
    if form == 3:
        return g.add("Flatten", x, axis=axis, exact=True)
    if form == 4:
        return g.with_axes("Squeeze" if x.shape[axis] == 1 else "Unsqueeze", 13, x, [axis])
    if form == 5:
        return g.add("Reshape", x, g.integers([0] * axis + [2, -1]), exact=True)
    kept = g.add("Slice", g.add("Shape", x), g.integers([0]), g.integers([axis]))
    return g.add("Reshape", x, g.add("Concat", kept, g.integers([-1]), axis=0), exact=True)


@move(5)
def cutting_and_joining(g: GraphBuilder, x: Tensor, earlier: list[Tensor]) -> Tensor:
    axis = g.axis(x)
    size = x.shape[axis]
    form = g.random.randrange(6)
    if form == 0:
        bounds = [g.random.randint(-size - 1, size + 1) for _ in range(2)]
        step = g.random.choice([1, 1, 2, -1, -3])
        lists = [*sorted(bounds, reverse=step < 0), axis, step]
        return g.add("Slice", x, *(g.integers([entry]) for entry in lists), exact=True)
    if form == 1:
        need(size)
        places = g.numbers.integers(-size, size, g.random.choice([(), (3,), (2, 2)]))
        return g.add("Gather", x, g.integers(places), axis=axis, exact=True)
    if form == 2:
        counted: dict[str, Any] = {"num_outputs": 2} if g.opset >= 18 else {}
        return g.random.choice(g.add_several(2, "Split", x, axis=axis, **counted))
    if form == 3:
        return g.add("Tile", x, g.integers(g.random.choices([1, 1, 2], k=x.rank)), exact=True)
    return g.add("Concat", x, g.random.choice(earlier[-3:]), axis=axis)


@move(2)
def padding(g: GraphBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    need(x.value.size)
    first = g.random.choice([0, 2, 2, 2])
    pads = [
        g.random.randrange(min(n, 3)) * (axis >= first) for axis, n in [*enumerate(x.shape)] * 2
    ]
    mode = g.random.choice(["constant", "constant", "constant", "reflect", "edge", "wrap"])
    need(mode != "wrap" or g.opset >= 19)
    return g.add("Pad", x, g.integers(pads), scalar(g, 0, 0, 0.5), mode=mode, exact=True)


@move(2)
def resizing(g: GraphBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    need(x.rank == 4 and x.value.size)
    if g.chance(0.25):
        return g.add(g.random.choice(["DepthToSpace", "SpaceToDepth"]), x, blocksize=2)
    mode = g.random.choice(["nearest", "linear", "cubic"])
    # Other factors put some coordinates within rounding of a tie between two neighbours.
    factors = g.random.choices([2, 4, 1] if mode == "nearest" else [2, 3, 1.5, 0.7], k=2)
    sizes = [
        *x.shape[:2],
        *(int(n * f) + (f < 1) for n, f in zip(x.shape[2:], factors, strict=True)),
    ]
    mappings = ["half_pixel", "asymmetric", "pytorch_half_pixel"]
    mappings += ["align_corners"] * (mode != "nearest")
    nothing = g.constant([], np.float32) if g.opset < 13 else None
    rounding = g.random.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
    attributes = {"coordinate_transformation_mode": g.random.choice(mappings), "mode": mode}
    return g.add(
        "Resize", x, nothing, nothing, g.integers(sizes), nearest_mode=rounding, **attributes
    )


@move(2)
def selection(g: GraphBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    form = g.random.randrange(4)
    if form == 0:
        return g.add("CumSum", x, g.integers(g.axis(x)), reverse=g.chance(), exclusive=g.chance())
    if form == 1:
        count = g.integers([g.random.randint(1, 3)])
        return g.add_several(2, "TopK", x, count, axis=g.axis(x), largest=g.chance())[0]
    need(x.is_exact)
    if form == 2:
        return g.add("Where", g.add("Greater", x, scalar(g, 0, 0.3)), x, scalar(g, 0, -2))
    for element in g.random.sample([TensorProto.INT32, TensorProto.BOOL, TensorProto.DOUBLE], 2):
        x = g.add("Cast", x, to=element, exact=True)
    return g.add("Cast", x, to=TensorProto.FLOAT, exact=True)


@move(2)
def control_flow(g: GraphBuilder, x: Tensor, _: list[Tensor]) -> Tensor:
    """A loop that carries `x` and captures a weight, with a branch in its body."""
    weight = g.weight(broadcastable(g, x))
    number, given, carried, limit, is_early, result = (g.new_name() for _ in range(6))

    def branch(kind: str) -> Any:
        inner, output = g.new_name(), g.new_name()
        nodes = [
            helper.make_node(kind, [carried, weight.name], [inner]),
            helper.make_node(g.random.choice(["Relu", "Tanh", "Identity"]), [inner], [output]),
        ]
        return helper.make_graph(nodes, kind, [], [ValueInfoProto(name=output)])

    branches = {"then_branch": branch("Add"), "else_branch": branch("Mul")}
    nodes = [
        helper.make_node(
            "Constant", [], [limit], value=helper.make_tensor("", TensorProto.INT64, [], [2])
        ),
        helper.make_node("Less", [number, limit], [is_early]),
        helper.make_node("If", [is_early], [result], **branches),
    ]
    ports = [
        helper.make_tensor_value_info(number, TensorProto.INT64, []),
        helper.make_tensor_value_info(given, TensorProto.BOOL, []),
        helper.make_tensor_value_info(carried, TensorProto.FLOAT, None),
    ]
    body = helper.make_graph(nodes, "body", ports, [ports[1], ValueInfoProto(name=result)])
    count = g.integers(g.random.randrange(5))
    return g.add("Loop", count, g.constant(True), x, captures=[weight], body=body)
