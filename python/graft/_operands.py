"""Turning numbers, lists, arrays and sizes into the variables that operators take."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from . import _graph, _operators
from ._errors import Error
from ._types import Array, Dim, computed, is_floating


def is_symbolic(value: object) -> bool:
    """Whether it is a variable or a `Dim`, or a list that holds one."""
    if isinstance(value, list | tuple):
        return any(isinstance(item, _graph.Var | Dim) for item in value)
    return isinstance(value, _graph.Var | Dim)


def listed(given: Any, what: str) -> list[_graph.Var]:
    """The variables of an argument that takes one or several."""
    is_several = isinstance(given, Iterable) and not isinstance(given, _graph.Var)
    items: list[Any] = [*given] if is_several else [given]
    if not all(isinstance(item, _graph.Var) for item in items):
        raise TypeError(
            f"expected a graft.Var or a list of them as {what!r}, got {reprlib.repr(given)}"
        )
    return items


def _variables(operands: Iterable[object]) -> Iterator[_graph.Var]:
    for operand in operands:
        for item in operand if isinstance(operand, list | tuple) else [operand]:
            if isinstance(item, _graph.Var):
                yield item
            elif isinstance(item, Dim):
                yield from _variables([computed(item)])


def graph_of(title: str, operands: Iterable[object]) -> _graph.Graph:
    for var in _variables(operands):
        return var.graph
    raise TypeError(f"{title}: expected a graft.Var among the inputs; Graph.constant makes one")


def leading_dtype(operands: Iterable[object]) -> np.dtype[Any] | None:
    """The element type of the first variable that is not of bool."""
    dtypes = (operand.dtype for operand in operands if isinstance(operand, _graph.Var))
    return next((dtype for dtype in dtypes if dtype != np.bool_), None)


def _numbers(value: Any) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" and not is_floating(array.dtype):
        raise TypeError(f"expected a graft.Var, a number or an array of numbers, got {value!r}")
    return array


def _promoting(constant: Any) -> Any:
    """What stands for it in `np.result_type`, where Python's numbers yield to their kind."""
    if is_symbolic(constant):
        return 0
    return constant if type(constant) in (int, float) else _numbers(constant).dtype


def common_dtype(operands: Sequence[object]) -> np.dtype[Any]:
    """That of a floating-point variable, or else what NumPy would compute in."""
    leading = leading_dtype(operands)
    if leading is not None and is_floating(leading):
        return leading
    constants = [each for each in operands if not isinstance(each, _graph.Var)]
    dtype = np.result_type(np.bool_ if leading is None else leading, *map(_promoting, constants))
    # As in `Graph.constant`.
    is_plain = not any(hasattr(operand, "dtype") for operand in operands)
    return np.dtype(np.float32) if is_plain and dtype == np.float64 else dtype


def unified(graph: _graph.Graph, operands: Sequence[object]) -> list[_graph.Var]:
    """Variables of the `common_dtype`. One of a second type stays, for the operator to refuse."""
    dtype, promoted = common_dtype(operands), (np.bool_, leading_dtype(operands) or np.bool_)
    variables = [as_variable(graph, operand, dtype) for operand in operands]
    return [var.astype(dtype) if var.dtype in promoted else var for var in variables]


def refuse_bool(operand: object) -> None:
    """`a == b` gives one, and taking it for their elements' comparison would give wrong numbers."""
    if isinstance(operand, bool):
        raise TypeError(
            f"expected a graft.Var or an array, got {operand}. == and != compare variables "
            f"themselves, and np.equal their elements; for the constant, write np.{operand}_"
        )


def as_variable(graph: _graph.Graph, value: Any, dtype: np.dtype[Any] | None = None) -> _graph.Var:
    """`value` itself if it is a variable, or else one that holds it, as `dtype` if given."""
    if isinstance(value, _graph.Var):
        return value
    if isinstance(value, Dim):
        size = as_variable(graph, computed(value))
        return size if dtype is None else size.astype(dtype)
    if is_symbolic(value):
        parts = [as_variable(graph, item, dtype).reshape(1) for item in value]
        return _operators.apply("Concat", *parts)
    array = _numbers(value)
    if dtype is None:
        is_empty_list = array.size == 0 and not hasattr(value, "dtype")
        return graph.constant(array, dtype=np.int64) if is_empty_list else graph.constant(value)
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
    if not is_floating(dtype) and not np.array_equal(converted, array):
        raise Error(f"expected numbers that {dtype} can hold, got {value!r}; see Var.astype")
    return graph.constant(converted)
