"""Operators that are defined in Python. python/custom_operators.cc is the other half."""

from __future__ import annotations

import dataclasses
import inspect
import typing
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import Error
from ._graph import Node, Var
from ._operators import function_for, suggestion
from ._types import Array, Dim, TensorType, with_value

Function = Callable[..., Any]
Kind = Literal["opaque", "elementwise", "reduction", "movement"]
Attributes = Mapping[str, Any]

# graft's registries outlast the interpreter, so they get weak references and this list owns the
# functions. Otherwise their modules' globals would never be finalized. Nodes keep the definition
# that they were made with, so nothing is ever taken out.
_functions: list[Function] = []


def lasting(function: Function) -> Function:
    """A reference to `function` for a registry, good until Python ends."""
    _functions.append(function)
    return typing.cast(Function, weakref.proxy(function))


def index_in(choices: Sequence[str], choice: str, what: str) -> int:
    if choice not in choices:
        raise ValueError(f"expected {what} to be one of {', '.join(choices)}, got {choice!r}")
    return choices.index(choice)


def check_callable(function: object, what: str) -> None:
    if not callable(function):
        raise TypeError(f"expected {what} to be a function, got {type(function).__name__}")


@dataclasses.dataclass
class Parts:
    """All that the native half needs to know of an operator."""

    name: str
    description: str
    version: int
    onnx_node: Sequence[str]
    kind: int = 0
    stateful: bool = False
    commutative: bool = False
    dynamic: bool = False
    arguments: list[str] = dataclasses.field(default_factory=list)
    # Those of them whose elements the relation reads.
    value_arguments: list[str] = dataclasses.field(default_factory=list)
    attributes: dict[str, Any] = dataclasses.field(default_factory=dict)
    # Values of the kinds that annotations ask for.
    examples: dict[str, Any] = dataclasses.field(default_factory=dict)
    required: list[str] = dataclasses.field(default_factory=list)
    relation: Function | None = None
    compute: Function | None = None
    composition: Function | None = None
    gradient: Function | None = None

    def reads_value(self, place: int) -> bool:
        return self.arguments[min(place, len(self.arguments) - 1)] in self.value_arguments


def _example_of(annotation: object, function: Function) -> object:
    """A value of the kind of attribute that `annotation` names, or None."""
    if isinstance(annotation, str):
        try:
            annotation = eval(annotation, getattr(inspect.unwrap(function), "__globals__", {}))
        except NameError:
            return None
    origin = typing.get_origin(annotation) or annotation
    if origin in (bool, int, float, str):
        return typing.cast(type, origin)()
    if origin in (np.ndarray, NDArray):
        return np.zeros(0, np.float32)
    items = typing.get_args(annotation)
    if origin in (list, tuple, Sequence) and items and items[0] in (int, float, str):
        return [items[0]()]
    return None


def _add_attribute(parts: Parts, parameter: inspect.Parameter, function: Function) -> None:
    name = parameter.name
    example = _example_of(parameter.annotation, function)
    if example is not None:
        parts.examples[name] = example
    if parameter.default is None or (parameter.default is parameter.empty and example is None):
        raise TypeError(
            f"{parts.name}: expected the attribute {name!r} to have a default other than None, or "
            "else an annotation such as int, float, bool, str, list[int] or numpy.ndarray"
        )
    if parameter.default is parameter.empty:
        parts.required.append(name)
        parts.attributes[name] = example
    elif isinstance(example, float) and isinstance(parameter.default, int):
        parts.attributes[name] = float(parameter.default)
    else:
        parts.attributes[name] = parameter.default


def _read_signature(parts: Parts, function: Function) -> None:
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY:
            _add_attribute(parts, parameter, function)
        elif parameter.kind is parameter.VAR_POSITIONAL:
            parts.arguments.append(f"{parameter.name}...")
        elif parameter.kind is parameter.VAR_KEYWORD:
            raise TypeError(f"{parts.name}: expected each attribute by name, got {parameter}")
        elif parameter.default is parameter.empty:
            parts.arguments.append(parameter.name)
        elif parameter.default is None:
            parts.arguments.append(f"{parameter.name}?")
        else:
            raise TypeError(
                f"{parts.name}: expected the optional input {parameter.name!r} to default to None. "
                "To make it an attribute, put * before it"
            )


def _value_arguments(parts: Parts, names: Sequence[str]) -> list[str]:
    if isinstance(names, str):
        raise TypeError(f"{parts.name}: expected value_inputs to be a list of names, got {names!r}")
    by_name = {argument.rstrip("?."): argument for argument in parts.arguments}
    for name in names:
        if name not in by_name:
            hint = suggestion(str(name), by_name) or f"; it has {[*by_name]}"
            raise ValueError(f"{parts.name}: there is no input {name!r}{hint}")
    return [by_name[name] for name in names]


def _caller[T](
    function: Function, kind: type[T] | tuple[type[T], ...], what: str, expected: str
) -> Callable[[Sequence[Any], Attributes], Sequence[T]]:
    """Calls `function` with the attributes that it names, and gives a list of its results."""
    check_callable(function, f"the {what}")
    parameters = inspect.signature(function).parameters
    takes_all = any(one.kind is one.VAR_KEYWORD for one in parameters.values())

    def call(arguments: Sequence[Any], attributes: Attributes) -> Sequence[T]:
        keywords = {k: v for k, v in attributes.items() if takes_all or k in parameters}
        result = function(*arguments, **keywords)
        results = result if isinstance(result, tuple | list) else [result]
        if isinstance(result, kind):
            return [result]
        if not results or not all(isinstance(one, kind) for one in results):
            got = ", ".join(type(one).__name__ for one in results) or "nothing"
            raise TypeError(f"expected the {what} to return {expected}, got {got}")
        return results

    return call


def _gradient_rule(function: Function, nr_arguments: int) -> Function:
    call = _caller(function, (Var, type(None)), "gradient", "a graft.Var or None for each input")

    def rule(node: Node, seeds: list[Var | None], wrt: int) -> object:
        inputs, outputs = node.inputs, node.outputs
        given = (seeds[0], outputs[0]) if len(seeds) == 1 else (tuple(seeds), tuple(outputs))
        gradients = call([*given, *inputs], node.attributes)
        # It may also answer for the optional inputs that this node lacks.
        if len(gradients) not in (len(inputs), max(len(inputs), nr_arguments)):
            raise TypeError(
                f"expected the gradient to return a graft.Var or None for each of the "
                f"{len(inputs)} inputs, got {len(gradients)}"
            )
        return gradients[wrt]

    return rule


def _with_shape_check(parts: Parts, compute: Function, relation: Function) -> Function:
    """A kernel that sizes its outputs must keep to the sizes that its relation does give."""

    def checked(arrays: list[np.ndarray], attributes: Attributes) -> object:
        inputs = [
            with_value(TensorType(x.dtype, x.shape), x.copy() if parts.reads_value(place) else None)
            for place, x in enumerate(arrays)
        ]
        types = relation(inputs, attributes)
        results = compute(arrays, attributes)
        for index, (result, (_, shape)) in enumerate(zip(results, types, strict=False)):
            if shape is not None and (
                len(shape) != result.ndim
                or any(
                    isinstance(size, int | np.integer) and size != actual
                    for size, actual in zip(shape, result.shape, strict=True)
                )
            ):
                raise Error(
                    f"expected its function to return the shape {list(shape)} for output {index}, "
                    f"as its relation says, got {list(result.shape)}"
                )
        return results

    return checked


def _is_known(shape: Sequence[object] | None) -> bool:
    return shape is not None and not any(isinstance(size, Dim | str | None) for size in shape)


def _native_relation(parts: Parts, relation: Function) -> Function:
    def checked(
        types: list[TensorType], values: list[Array | None], attributes: Attributes
    ) -> object:
        inputs = list(map(with_value, types, values))
        outputs = relation(inputs, attributes)
        is_all_known = all(
            _is_known(x.shape) and (x.value is not None or not parts.reads_value(place))
            for place, x in enumerate(inputs)
        )
        # A kernel that does not size its outputs must be told all their sizes.
        if is_all_known and not parts.dynamic and not all(_is_known(y.shape) for y in outputs):
            raise Error(
                f"expected its relation to give all sizes for {inputs}, got {outputs}; "
                "it may read the elements of its value_inputs, and with dynamic=True the function "
                "decides the sizes"
            )
        return outputs

    return checked


def _parts_of(
    function: Function,
    name: str,
    gradient: Function | None,
    onnx: tuple[str, str] | None,
    version: int,
) -> Parts:
    check_callable(function, "the operator")
    if onnx is not None and (isinstance(onnx, str) or len(onnx) != 2):
        raise TypeError(f"{name}: expected onnx to be (domain, type), got {onnx!r}")
    description = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())
    parts = Parts(name, description, version, onnx or ())
    _read_signature(parts, function)
    if gradient is not None:
        parts.gradient = lasting(_gradient_rule(gradient, len(parts.arguments)))
    return parts


def _check_name(name: object, decorator: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f'expected the operator\'s name, as in @graft.{decorator}("my.scale")')


def _composition(function: Function) -> Function:
    return lasting(_caller(function, Var, "composition", "a graft.Var for each output"))


def operator(
    name: str,
    *,
    relation: Callable[..., TensorType | Sequence[TensorType]],
    value_inputs: Sequence[str] = (),
    gradient: Function | None = None,
    composition: Function | None = None,
    onnx: tuple[str, str] | None = None,
    kind: Kind = "opaque",
    dynamic: bool = False,
    stateful: bool = False,
    commutative: bool = False,
    version: int = 1,
) -> Callable[[Function], Function]:
    """A decorator that makes an operator of a function from arrays to arrays.

    The function's positional parameters are the inputs, and its keyword-only ones the attributes.
    The result adds a node, like the functions of `graft.opr`. Defining a name again changes the
    nodes that are made from then on. The other functions get the attributes that they name.

    relation: From the inputs' `TensorType`s to the outputs'. It refuses inputs by raising.
    value_inputs: Names of the inputs whose elements the relation reads, as their types' `value`.
        That is None while the graph is built, unless the input is a constant. They get no gradient.
    gradient: From `(output_gradient, output, *inputs)` to a `Var` or None for each input. With
        several outputs the first two are tuples, with None for a gradient that is zero.
    composition: The same result from graft's operators. Level 0 runs it, ONNX export writes it,
        and it supplies the gradient if there is no rule.
    onnx: The `(domain, type)` of the ONNX nodes that it is imported from and exported as.
    kind: "elementwise" promises that an element depends only on the inputs' elements at its place,
        so that images may come with their channels last. The others only colour pictures.
    dynamic: The function decides the sizes that the relation leaves as None.
    stateful: The result depends on more than the inputs, so nodes are never merged or folded.
    commutative: The first two inputs match and merge in either order.
    version: Files that hold another version are refused.
    """
    _check_name(name, "operator")

    def define(function: Function) -> Function:
        parts = _parts_of(function, name, gradient, onnx, version)
        parts.kind = index_in(typing.get_args(Kind), kind, "the kind")
        parts.dynamic, parts.stateful, parts.commutative = dynamic, stateful, commutative
        parts.value_arguments = _value_arguments(parts, value_inputs)
        infer = _caller(relation, TensorType, "relation", "a graft.TensorType for each output")
        compute = _caller(function, (np.ndarray, np.generic), "function", "NumPy arrays")
        parts.relation = lasting(_native_relation(parts, infer))
        parts.compute = lasting(_with_shape_check(parts, compute, infer) if dynamic else compute)
        if composition is not None:
            parts.composition = _composition(composition)
        _native.define_operator(parts)
        return function_for(name)

    return define


def composite(
    name: str,
    *,
    gradient: Function | None = None,
    onnx: tuple[str, str] | None = None,
    version: int = 1,
) -> Callable[[Function], Function]:
    """A decorator that makes an operator of a function from `Var`s to `Var`s.

    Its types and its gradient follow from the function, and compiling opens it, so no Python runs
    with the model. Otherwise it is like `operator`.
    """
    _check_name(name, "composite")

    def define(function: Function) -> Function:
        parts = _parts_of(function, name, gradient, onnx, version)
        parts.composition = _composition(function)
        _native.define_operator(parts)
        return function_for(name)

    return define
