"""Graphs, their nodes, and the variables between those."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _elementwise, _indexing, _native, _numpy_like, _operators
from ._types import Array, Dim, Shape, TensorType

type Operand = Var | Dim | ArrayLike
type Axes = int | Sequence[int] | None


class Unpicklable:
    """Holds something of the native half."""

    __slots__ = ()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"a {type(self).__name__} of graft's cannot be pickled or copied; "
            "Network.save writes a file that any process can load"
        )


class _Handle(Unpicklable):
    """Something of a graph's, which it keeps alive. Two are equal if they refer to the same."""

    __slots__ = ("__weakref__", "_handle")
    _handle: object

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Handle):
            return NotImplemented
        return _native.address(self._handle) == _native.address(other._handle)

    def __hash__(self) -> int:
        return hash(_native.address(self._handle))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


class Drawable:
    """Shows its picture in a notebook."""

    __slots__ = ()

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        from .viz import _notebook_bundle

        return _notebook_bundle(self)


class Graph(_Handle, Drawable):
    """Owns nodes, which are only ever added. One thread at a time may add to it."""

    __slots__ = ()

    def __init__(self) -> None:
        self._handle = _native.new_graph()

    def input(
        self,
        name: str,
        shape: Sequence[int | str | Dim | None] | None,
        dtype: DTypeLike = np.float32,
    ) -> Var:
        """An input. A name or None leaves a size open, and a shape of None even the rank."""
        return _native.add_input(self, (dtype, shape), name)

    def constant(self, value: ArrayLike, name: str = "", *, dtype: DTypeLike | None = None) -> Var:
        """A copy of `value`. Python's floats become float32, and its integers int64."""
        return _native.add_constant(self, _as_array(value, dtype), name)

    def parameter(self, value: ArrayLike, name: str = "", *, dtype: DTypeLike | None = None) -> Var:
        """A tensor that starts as a copy of `value`, and that training and updates change."""
        return _native.add_parameter(self, _as_array(value, dtype), name)


def _as_array(value: ArrayLike, dtype: DTypeLike | None) -> Array:
    if dtype is not None:
        return np.asarray(value, _native.dtype(dtype))
    array = np.asarray(value)
    is_plain = not hasattr(value, "dtype")
    return array.astype(np.float32) if is_plain and array.dtype == np.float64 else array


class Node(_Handle):
    """An operator applied to inputs."""

    __slots__ = ()

    def __init__(self) -> None:
        raise TypeError("a Node comes from Var.node or Network.nodes")

    @property
    def id(self) -> int:
        """Counts the graph's nodes from 0."""
        return _native.node_id(self)

    @property
    def name(self) -> str:
        """As the user or the imported file named it. It may be empty, and need not be unique."""
        return _native.node_name(self)

    @property
    def operator(self) -> str:
        """The operator's name in `graft.opr`, such as "Elemwise"."""
        return _native.node_operator(self)

    @property
    def title(self) -> str:
        """What messages and profiles call the operator, such as "Relu"."""
        return _native.node_title(self)

    @property
    def inputs(self) -> list[Var]:
        return _native.node_inputs(self)

    @property
    def outputs(self) -> list[Var]:
        return _native.node_outputs(self)

    @property
    def attributes(self) -> dict[str, Any]:
        return _native.node_attributes(self)

    @property
    def graph(self) -> Graph:
        return self.outputs[0].graph

    def __repr__(self) -> str:
        return f"<graft.Node {_native.node_text(self)}>"


class Var(_Handle):
    """One output of a node. Arithmetic, indexing and many of NumPy's functions add nodes.

    `==` compares the variables themselves, so they can be keys; `opr.equal` compares elements.
    """

    __slots__ = ()

    def __init__(self) -> None:
        raise TypeError("a Var comes from a Graph's methods or from an operator")

    @property
    def name(self) -> str:
        """It may be set."""
        return _native.var_name(self)

    @name.setter
    def name(self, name: str) -> None:
        _native.rename(self, name)

    @property
    def dtype(self) -> np.dtype[Any]:
        return _native.var_dtype(self)

    @property
    def shape(self) -> Shape:
        """What holds on every run, or None if not even the rank is known."""
        shape = _native.var_shape(self)
        for axis, size in enumerate(shape or ()):
            if isinstance(size, Dim):
                size._build = partial(_numpy_like.size_of_axis, self, axis)
        return shape

    @property
    def ndim(self) -> int | None:
        shape = _native.var_shape(self)
        return None if shape is None else len(shape)

    @property
    def type(self) -> TensorType:
        return TensorType(self.dtype, self.shape)

    @property
    def node(self) -> Node:
        """The one that gives it."""
        return _native.var_node(self)

    @property
    def graph(self) -> Graph:
        return _native.var_graph(self)

    @property
    def value(self) -> Array | None:
        """The present elements of a constant or a parameter, or None.

        A parameter's may be set between runs, for all the models that hold it.
        """
        return _native.var_value(self)

    @value.setter
    def value(self, value: ArrayLike) -> None:
        _native.assign(self, value)

    def astype(self, dtype: DTypeLike) -> Var:
        if _native.dtype(dtype) == self.dtype:
            return self
        return _operators.apply("Cast", self, dtype=_native.dtype(dtype))

    def reshape(self, *shape: Operand | Sequence[int | Dim | Var]) -> Var:
        """One size may be -1, for what is left."""
        return _numpy_like.reshape(self, shape)

    def flatten(self) -> Var:
        """All the elements along one axis."""
        return self.reshape(-1)

    def transpose(self, *order: int | Sequence[int] | None) -> Var:
        """Without an order, it reverses the axes."""
        return _numpy_like.transpose(self, order)

    @property
    def T(self) -> Var:  # noqa: N802
        return self.transpose()

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Var:
        return _numpy_like.reduce("Sum", self, axis, keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Var:
        return _numpy_like.reduce("Mean", self, axis, keepdims)

    def prod(self, axis: Axes = None, *, keepdims: bool = False) -> Var:
        return _numpy_like.reduce("Product", self, axis, keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Var:
        return _numpy_like.reduce("Max", self, axis, keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Var:
        return _numpy_like.reduce("Min", self, axis, keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Var:
        return _numpy_like.arg_reduce(self, axis, keepdims, largest=True)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Var:
        return _numpy_like.arg_reduce(self, axis, keepdims, largest=False)

    def __getitem__(self, key: object) -> Var:
        return _indexing.index(self, key)

    def __iter__(self) -> Iterator[Var]:
        size = (self.shape or (None,))[0]
        if not isinstance(size, int):
            raise TypeError(f"expected a first axis of known size to iterate over, got {self.type}")
        return (self[row] for row in range(size))

    def __neg__(self) -> Var:
        return _elementwise.apply("Negate", self)

    def __pos__(self) -> Var:
        return self

    def __abs__(self) -> Var:
        return _elementwise.apply("Abs", self)

    def __invert__(self) -> Var:
        return _elementwise.apply("Not", self)

    def __add__(self, other: Operand) -> Var:
        return _elementwise.apply("Add", self, other)

    def __radd__(self, other: Operand) -> Var:
        return _elementwise.apply("Add", other, self)

    def __sub__(self, other: Operand) -> Var:
        return _elementwise.apply("Sub", self, other)

    def __rsub__(self, other: Operand) -> Var:
        return _elementwise.apply("Sub", other, self)

    def __mul__(self, other: Operand) -> Var:
        return _elementwise.apply("Mul", self, other)

    def __rmul__(self, other: Operand) -> Var:
        return _elementwise.apply("Mul", other, self)

    def __truediv__(self, other: Operand) -> Var:
        return _numpy_like.divide(self, other)

    def __rtruediv__(self, other: Operand) -> Var:
        return _numpy_like.divide(other, self)

    def __floordiv__(self, other: Operand) -> Var:
        return _numpy_like.floor_divide(self, other)

    def __rfloordiv__(self, other: Operand) -> Var:
        return _numpy_like.floor_divide(other, self)

    def __mod__(self, other: Operand) -> Var:
        return _elementwise.apply("Mod", self, other)

    def __rmod__(self, other: Operand) -> Var:
        return _elementwise.apply("Mod", other, self)

    def __pow__(self, other: Operand) -> Var:
        return _elementwise.apply("Pow", self, other)

    def __rpow__(self, other: Operand) -> Var:
        return _elementwise.apply("Pow", other, self)

    def __matmul__(self, other: Operand) -> Var:
        return _numpy_like.matmul(self, other)

    def __rmatmul__(self, other: Operand) -> Var:
        return _numpy_like.matmul(other, self)

    def __and__(self, other: Operand) -> Var:
        return _elementwise.apply("And", self, other)

    def __rand__(self, other: Operand) -> Var:
        return _elementwise.apply("And", other, self)

    def __or__(self, other: Operand) -> Var:
        return _elementwise.apply("Or", self, other)

    def __ror__(self, other: Operand) -> Var:
        return _elementwise.apply("Or", other, self)

    def __xor__(self, other: Operand) -> Var:
        return _elementwise.apply("Xor", self, other)

    def __rxor__(self, other: Operand) -> Var:
        return _elementwise.apply("Xor", other, self)

    def __lshift__(self, other: Operand) -> Var:
        return _elementwise.apply("ShiftLeft", self, other)

    def __rlshift__(self, other: Operand) -> Var:
        return _elementwise.apply("ShiftLeft", other, self)

    def __rshift__(self, other: Operand) -> Var:
        return _elementwise.apply("ShiftRight", self, other)

    def __rrshift__(self, other: Operand) -> Var:
        return _elementwise.apply("ShiftRight", other, self)

    def __lt__(self, other: Operand) -> Var:
        return _elementwise.apply("Less", self, other)

    def __le__(self, other: Operand) -> Var:
        return _elementwise.apply("LessEqual", self, other)

    def __gt__(self, other: Operand) -> Var:
        return _elementwise.apply("Less", other, self)

    def __ge__(self, other: Operand) -> Var:
        return _elementwise.apply("LessEqual", other, self)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | float | np.generic | np.ndarray):
            raise TypeError("== compares variables themselves; opr.equal compares their elements")
        return super().__eq__(other)

    __hash__ = _Handle.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if method != "__call__" or keywords:
            return NotImplemented
        return _numpy_like.apply_ufunc(ufunc.__name__, inputs)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        own = _numpy_like.FUNCTIONS.get(function.__name__)
        return NotImplemented if own is None else own(*arguments, **keywords)

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError(f"{self!r} has no elements until it is run, as by graft.evaluate")

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self!r} is neither true nor false until it is run; see opr.where")

    def __repr__(self) -> str:
        return f"<graft.Var {self.name!r}: {self.type}>"
