"""`x[...]`, by NumPy's rules: integers, slices, None, an ellipsis and one array of integers."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from . import _graph, _operands, _operators
from ._types import Dim

_END = int(np.iinfo(np.int64).max)


def index(x: _graph.Var, key: object) -> _graph.Var:
    items = [_checked(x, item) for item in (key if isinstance(key, tuple) else (key,))]
    _check_arrays(items)
    # Axes after an ellipsis count from the back, so the rank need not be known.
    gaps = [place for place, item in enumerate(items) if item is Ellipsis]
    if len(gaps) > 1:
        raise IndexError("an index can have only one ellipsis")
    front, back = (items[: gaps[0]], items[gaps[0] + 1 :]) if gaps else (items, [])
    by_axis = dict(enumerate(item for item in front if item is not None))
    by_axis |= {~axis: item for axis, item in enumerate(i for i in back[::-1] if i is not None)}
    _check_bounds(x, by_axis)
    x = _sliced(x, {axis: item for axis, item in by_axis.items() if isinstance(item, slice)})
    return _picked(_picked(x, front, 0, 1), back[::-1], -1, -1)


def _checked(x: _graph.Var, item: Any) -> Any:
    """An int or a variable of integers in place of anything that picks."""
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return operator.index(item)
    var = _operands.as_variable(x.graph, item)
    if var.dtype.kind not in "iu" or var.ndim is None:
        raise IndexError(f"expected integers of a known rank as an index, got {var.type}")
    return var.astype(np.int64)


def _check_arrays(items: list[Any]) -> None:
    nr_arrays = sum(isinstance(item, _graph.Var) and item.ndim != 0 for item in items)
    picks = [place for place, item in enumerate(items) if isinstance(item, int | _graph.Var)]
    # NumPy would pair the arrays' elements, or move their axes to the front.
    if nr_arrays > 1 or (nr_arrays == 1 and picks[-1] - picks[0] >= len(picks)):
        raise IndexError(
            "an index can have one array, with any integers next to it; take two steps"
        )


def _check_bounds(x: _graph.Var, by_axis: dict[int, Any]) -> None:
    shape = x.shape
    if shape is None:
        return
    if len(by_axis) > len(shape):
        raise IndexError(f"expected at most {len(shape)} indices for {x.type}, got {len(by_axis)}")
    for axis, item in by_axis.items():
        size = shape[axis]
        if isinstance(item, int) and isinstance(size, int) and not -size <= item < size:
            raise IndexError(f"the index {item} is out of range for axis {axis} of {x.type}")


def _bound(value: Any, default: int) -> Any:
    if value is None:
        return default
    if isinstance(value, _graph.Var):
        return value.astype(np.int64)
    return value if isinstance(value, Dim) else max(-_END, min(operator.index(value), _END - 1))


def _sliced(x: _graph.Var, slices: dict[int, slice]) -> _graph.Var:
    ranges = []
    for axis, part in slices.items():
        step = 1 if part.step is None else _bound(operator.index(part.step), 1)
        if step == 0:
            raise ValueError("a slice's step cannot be zero")
        if step > 0:
            start, stop = _bound(part.start, 0), _bound(part.stop, _END)
        else:
            start, stop = _bound(part.start, -1), _bound(part.stop, -_END - 1)
        if step < 0 and not (isinstance(start, int) and start >= -1):
            # Going backward from before the first element, Slice takes that one and NumPy none.
            x = _operators.apply("Slice", x, [-1], [-_END - 1], [axis], [-1])
            start, stop, step = -1 - start, -1 - stop, -step
        if not (isinstance(start, int) and isinstance(stop, int)) or (start, stop, step) != (
            0,
            _END,
            1,
        ):
            ranges.append((start, stop, axis, step))
    return _operators.apply("Slice", x, *zip(*ranges, strict=True)) if ranges else x


def _picked(x: _graph.Var, items: list[Any], axis: int, direction: int) -> _graph.Var:
    """Applies all but the slices, starting at one end of the axes."""
    for item in items:
        if item is None:
            x = _operators.apply("Unsqueeze", x, [axis])
        elif not isinstance(item, slice):
            x = _operators.apply("Gather", x, item, axis=axis)
        axis += direction * (0 if isinstance(item, int) else getattr(item, "ndim", 1))
    return x
