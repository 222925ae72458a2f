"""NumPy's operations where they are not just one node."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _elementwise, _graph, _operands, _operators
from ._errors import Error
from ._types import is_floating


def size_of_axis(x: _graph.Var, axis: int) -> _graph.Var:
    return _operators.apply("Gather", _operators.apply("GetVarShape", x), axis)


def _rank(x: _graph.Var, verb: str) -> int:
    if x.ndim is None:
        raise Error(f"expected a known rank to {verb} the axes of {x.name!r}, got {x.type}")
    return x.ndim


def _axes(axis: Any) -> list[int]:
    return [operator.index(each) for each in (axis if np.ndim(axis) else [axis])]


def _unpacked(arguments: Sequence[Any]) -> Any:
    """The one list among `arguments`, or else those: `f(2, 3)` means `f((2, 3))`."""
    if len(arguments) != 1:
        return arguments
    only = arguments[0]
    return only if isinstance(only, list | tuple) or getattr(only, "ndim", 0) != 0 else arguments


def reshape(x: _graph.Var, shape: Sequence[object]) -> _graph.Var:
    return _operators.apply("Reshape", x, _unpacked(shape))


def transpose(x: _graph.Var, order: Sequence[object]) -> _graph.Var:
    if not order or order[0] is None:
        order = range(_rank(x, "reverse"))[::-1]
    return _operators.apply("Transpose", x, order=list(_unpacked(order)))


def reduce(mode: str, x: _graph.Var, axis: _graph.Axes, keepdims: bool) -> _graph.Var:
    if mode == "Mean" and not is_floating(x.dtype):
        x = x.astype(np.float64)
    elif mode in ("Sum", "Product") and not is_floating(x.dtype):
        x = x.astype(np.uint64 if x.dtype.kind == "u" else np.int64)
    axes = [] if axis is None else _axes(axis)
    if axis is not None and not axes:
        return x
    return _operators.apply("Reduce", x, mode=mode, axes=axes, keep_dims=bool(keepdims))


def arg_reduce(x: _graph.Var, axis: int | None, keepdims: bool, *, largest: bool) -> _graph.Var:
    if axis is None:
        place = arg_reduce(x.flatten(), 0, keepdims=False, largest=largest)
        return place.reshape([1] * _rank(x, "keep")) if keepdims else place
    return _operators.apply("ArgReduce", x, axis=axis, largest=largest, keep_dims=bool(keepdims))


def divide(a: object, b: object) -> _graph.Var:
    if not is_floating(_operands.common_dtype((a, b))):
        a, b = (
            side.astype(np.float64) if isinstance(side, _graph.Var) else side for side in (a, b)
        )
    return _elementwise.apply("Div", a, b)


def floor_divide(a: object, b: object) -> _graph.Var:
    a, b = _operands.unified(_operands.graph_of("//", (a, b)), (a, b))
    remainder = _elementwise.apply("Mod", a, b)
    if is_floating(remainder.dtype):
        # Rounding the quotient itself down would be wrong where it has been rounded up.
        multiple = _elementwise.apply("Sub", a, remainder)
        multiple = _elementwise.apply("Where", _elementwise.apply("Equal", b, 0), a, multiple)
        quotient = _elementwise.apply("Round", _elementwise.apply("Div", multiple, b))
        return _elementwise.apply("Where", _elementwise.apply("IsInf", remainder), -1, quotient)
    was_rounded_up = _elementwise.apply("NotEqual", remainder, _elementwise.apply("Fmod", a, b))
    return _elementwise.apply("Div", a, b) - was_rounded_up.astype(remainder.dtype)


def matmul(a: object, b: object) -> _graph.Var:
    left, right = _operands.unified(_operands.graph_of("MatrixMul", (a, b)), (a, b))
    added = []
    if left.ndim == 1:
        left = left[None]
        added.append(-2)
    if right.ndim == 1:
        right = right[:, None]
        added.append(-1)
    product = _operators.apply("MatrixMul", left, right)
    return _operators.apply("Squeeze", product, added) if added else product


def _dot(a: object, b: object) -> _graph.Var:
    left, right = _operands.unified(_operands.graph_of("dot", (a, b)), (a, b))
    if left.ndim == 0 or right.ndim == 0:
        return left * right
    nr_stacked = _rank(right, "pair") - 2
    if nr_stacked <= 0 or _rank(left, "pair") == 1:
        return matmul(left, right)
    # Each row meets each matrix, where `@` would broadcast the two stacks against each other.
    rows = left[(..., *[None] * (nr_stacked + 1), slice(None))]
    return _squeezed(matmul(rows, right), -2)


def _squeezed(a: _graph.Var, axis: _graph.Axes = None) -> _graph.Var:
    if axis is None:
        return _operators.apply("Squeeze", a)
    return _operators.apply("Squeeze", a, _axes(axis)) if _axes(axis) else a


def _truth(value: object) -> object:
    _operands.refuse_bool(value)
    if not isinstance(value, _graph.Var):
        return np.asarray(value, np.bool_)
    return value.astype(np.bool_)


_MODES_OF_UFUNCS = {
    "absolute": "Abs",
    "add": "Add",
    "arccos": "Acos",
    "arccosh": "Acosh",
    "arcsin": "Asin",
    "arcsinh": "Asinh",
    "arctan": "Atan",
    "arctan2": "Atan2",
    "arctanh": "Atanh",
    "bitwise_and": "And",
    "bitwise_or": "Or",
    "bitwise_xor": "Xor",
    "invert": "Not",
    "isinf": "IsInf",
    "isnan": "IsNan",
    "left_shift": "ShiftLeft",
    "multiply": "Mul",
    "negative": "Negate",
    "power": "Pow",
    "remainder": "Mod",
    "right_shift": "ShiftRight",
    "rint": "Round",
    "subtract": "Sub",
}
_OTHER_UFUNCS: dict[str, Callable[..., _graph.Var]] = {
    "divide": divide,
    "floor_divide": floor_divide,
    "greater": lambda a, b: _elementwise.apply("Less", b, a),
    "greater_equal": lambda a, b: _elementwise.apply("LessEqual", b, a),
    "matmul": matmul,
    "square": lambda x: x * x,
}


def apply_ufunc(name: str, inputs: Sequence[object]) -> Any:
    """NumPy's ufunc of this name, or NotImplemented."""
    if name in _OTHER_UFUNCS:
        return _OTHER_UFUNCS[name](*inputs)
    if name.startswith("logical_"):
        return _elementwise.apply(name.removeprefix("logical_").title(), *map(_truth, inputs))
    # The rest, such as exp and less_equal, have NumPy's names.
    mode = _MODES_OF_UFUNCS.get(name) or _elementwise.MODES.get(name)
    return NotImplemented if mode is None else _elementwise.apply(mode, *inputs)


def _joined(
    parts: Sequence[object], axis: int | None = 0, *, adds_axis: bool = False
) -> _graph.Var:
    variables = _operands.unified(_operands.graph_of("Concat", parts), parts)
    if axis is None and not adds_axis:
        variables, axis = [var.flatten() for var in variables], 0
    if adds_axis:
        variables = [_operators.apply("Unsqueeze", var, [axis]) for var in variables]
    return _operators.apply("Concat", *variables, axis=axis)


def _clipped(
    x: object, a_min: object = None, a_max: object = None, *, min: object = None, max: object = None
) -> object:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    raised = x if low is None else _elementwise.apply("Max", x, low)
    return raised if high is None else _elementwise.apply("Min", raised, high)


def _method(name: str) -> Callable[..., Any]:
    return lambda a, *arguments, **keywords: getattr(a, name)(*arguments, **keywords)


# NumPy's other functions that take variables, by name.
FUNCTIONS: dict[str, Callable[..., object]] = {
    **{name: _method(name) for name in ("sum", "mean", "prod", "max", "min", "argmax", "argmin")},
    "clip": _clipped,
    "concatenate": _joined,
    "dot": _dot,
    "expand_dims": lambda a, axis: _operators.apply("Unsqueeze", a, _axes(axis)),
    "ravel": _method("flatten"),
    "reshape": lambda x, shape: x.reshape(shape),
    "squeeze": _squeezed,
    "stack": lambda parts, axis=0: _joined(parts, axis, adds_axis=True),
    "transpose": lambda x, axes=None: x.T if axes is None else x.transpose(axes),
    "where": lambda condition, a, b: _elementwise.apply("Where", _truth(condition), a, b),
}
