"""What is known of a tensor before a graph runs."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import Error, UnsupportedError

if TYPE_CHECKING:
    from ._graph import Var

type Array = NDArray[Any]
type FilePath = str | os.PathLike[str]
# With `Any` in place of None, type checkers pass `x.shape[0]`, and a list in a `TensorType`.
type Shape = tuple[int | Dim, ...] | Any


class Dim:
    """A size that only a run will tell.

    Arithmetic keeps what it can, and `==` is true only of sizes that are equal on every run. One
    that comes from `Var.shape` may stand for a variable, as in `x.reshape(x.shape[0], -1)`.
    """

    __slots__ = ("_build", "_handle")
    _handle: object
    # Adds the nodes that compute it. Unset unless it comes from a variable.
    _build: Callable[[], Var]

    def __init__(self) -> None:
        raise TypeError("a Dim comes from a shape; to declare an open size, give its name or None")

    def __repr__(self) -> str:
        return _native.dim_text(self)

    def __eq__(self, other: object) -> bool:
        return _native.dims_equal(self, other) if isinstance(other, Dim) else NotImplemented

    def __hash__(self) -> int:
        return _native.dim_hash(self)

    def __deepcopy__(self, memo: object) -> Dim:
        return self

    def __add__(self, other: int | Dim) -> int | Dim:
        return _combine(_native.dim_add, operator.add, self, other)

    def __radd__(self, other: int) -> int | Dim:
        return _combine(_native.dim_add, operator.add, other, self)

    def __sub__(self, other: int | Dim) -> int | Dim:
        return _combine(_native.dim_sub, operator.sub, self, other)

    def __rsub__(self, other: int) -> int | Dim:
        return _combine(_native.dim_sub, operator.sub, other, self)

    def __mul__(self, other: int | Dim) -> int | Dim:
        return _combine(_native.dim_mul, operator.mul, self, other)

    def __rmul__(self, other: int) -> int | Dim:
        return _combine(_native.dim_mul, operator.mul, other, self)

    def __floordiv__(self, other: int | Dim) -> int | Dim:
        return _combine(_native.dim_div, operator.floordiv, self, other)

    def __rfloordiv__(self, other: int) -> int | Dim:
        return _combine(_native.dim_div, operator.floordiv, other, self)

    def __neg__(self) -> int | Dim:
        return 0 - self


def computed(size: int | Dim) -> int | Var:
    """A number as it is, or the rank-0 int64 variable that holds a `Dim`."""
    if not isinstance(size, Dim):
        return size
    if not hasattr(size, "_build"):
        raise Error(f"the size {size} does not come from a variable's shape, so no node gives it")
    return size._build()


def _combine(
    symbolic: Callable[[int | Dim, int | Dim], int | Dim],
    on_variables: Callable[[Any, Any], Any],
    a: int | Dim,
    b: int | Dim,
) -> int | Dim:
    if not all(isinstance(side, int | np.integer | Dim) for side in (a, b)):
        return NotImplemented  # type: ignore[no-any-return]
    if on_variables is operator.floordiv and b == 0:
        raise ZeroDivisionError(f"the size {a} is divided by zero")
    result = symbolic(a, b)
    if isinstance(result, Dim):
        result._build = lambda: on_variables(computed(a), computed(b))
    return result


class TensorType(NamedTuple):
    """An element type and a shape, which is None where not even the rank is known."""

    dtype: np.dtype[Any] | Any
    shape: Shape

    @property
    def value(self) -> Array | None:
        """In a relation, the elements of one of the `value_inputs` once they are known, or None."""
        return getattr(self, "_value", None)

    def __repr__(self) -> str:
        sizes = "..." if self.shape is None else ", ".join(map(str, self.shape))
        return f"{self.dtype}[{sizes}]"


class _TypeWithValue(TensorType):
    _value: Array


def with_value(type: TensorType, value: Array | None) -> TensorType:
    """An equal type whose `value` is that."""
    if value is None:
        return type
    result = _TypeWithValue(*type)
    result._value = value
    return result


def bfloat16() -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError as error:
        raise UnsupportedError("NumPy needs the package ml_dtypes for bfloat16") from error
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def is_floating(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype.name == "bfloat16"
