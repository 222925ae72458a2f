"""Turning numbers, lists, arrays and sizes into the variables that operators take."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from . import _graph, _operators
from ._errors import Error
from ._types import Dim, computed, is_floating


def is_symbolic(value: object) -> bool:
    """Whether it is a variable or a `Dim`, or a list that holds one."""
    if isinstance(value, list | tuple):
        return any(isinstance(item, _graph.Var | Dim) for item in value)
    return isinstance(value, _graph.Var | Dim)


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
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" and not is_floating(array.dtype):
        raise TypeError(f"expected a graft.Var, a number or an array of numbers, got {value!r}")
    if dtype is None:
        is_empty_list = array.size == 0 and not hasattr(value, "dtype")
        return graph.constant(array, dtype=np.int64) if is_empty_list else graph.constant(value)
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
    if not is_floating(dtype) and not np.array_equal(converted, array):
        raise Error(f"expected numbers that {dtype} can hold, got {value!r}; see Var.astype")
    return graph.constant(converted)
