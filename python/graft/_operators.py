"""Functions for the operators of the registry, and gradients."""

from __future__ import annotations

import difflib
import inspect
import keyword
import re
from collections.abc import Callable, Iterable, Sequence
from inspect import Parameter
from typing import Any, NamedTuple, overload

import numpy as np

from . import _graph, _native, _operands
from ._types import FilePath, is_floating

NODE_NAME = Parameter("name", Parameter.KEYWORD_ONLY, default="", annotation="str")
# Kernels read these as integers, whatever the type of their other inputs.
_INTEGER_INPUTS = ("count", "indices", "lengths")
# Their shape rules read the inputs' elements, which are nevertheless no counts, sizes or axes.
_OF_ONE_TYPE = ("Range",)


def suggestion(typed: str, names: Iterable[str]) -> str:
    """The end of a message about a name that is not among `names`."""
    by_folded = {name.casefold(): name for name in names}
    close = difflib.get_close_matches(typed.casefold(), by_folded, n=3)
    close.sort(key=lambda name: not name.startswith(typed.casefold()))
    return f"; did you mean {by_folded[close[0]]!r}?" if close else ""


def make_function[Result](
    name: str,
    description: str,
    signature: inspect.Signature,
    build: Callable[[dict[str, Any]], Result],
) -> Callable[..., Result]:
    """A function with this signature, which hands `build` the arguments that it was given."""

    def function(*arguments: object, **keywords: object) -> Result:
        for key in keywords.keys() - signature.parameters.keys():
            hint = suggestion(key, signature.parameters) or f"; it takes {[*signature.parameters]}"
            raise TypeError(f"{name}: there is no argument {key!r}{hint}")
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{name}: {error}") from None
        return build(bound.arguments)

    function.__name__ = function.__qualname__ = name
    function.__module__ = "graft.opr"
    function.__doc__ = description
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def apply(operator: str, *operands: object, **attributes: object) -> _graph.Var:
    """The first output of a node, all of whose constant inputs are integers."""
    graph = _operands.graph_of(operator, operands)
    inputs = [_operands.as_variable(graph, operand) for operand in operands]
    return _native.insert(_native.create_operator(operator, attributes), inputs, "")[0]


class _Attribute(NamedTuple):
    name: str
    annotation: str
    default: object
    choices: list[str]
    is_required: bool

    def parameter(self, spelling: str) -> Parameter:
        annotation = f"Literal{self.choices}" if self.choices else self.annotation
        if "float32" in self.choices:
            annotation = "DTypeLike"
        elif annotation.startswith("Sequence["):
            annotation += f" | {annotation.removeprefix('Sequence[').removesuffix(']')}"
        default = Parameter.empty if self.is_required else self.default
        return Parameter(spelling, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)

    def read(self, value: Any) -> object:
        """One value may stand for a list, and an enumeration's name be in any case."""
        if self.annotation.startswith("Sequence[") and np.isscalar(value):
            return [value]
        if self.choices and isinstance(value, str):
            by_folded = {choice.casefold().replace("_", ""): choice for choice in self.choices}
            return by_folded.get(value.casefold().replace("_", ""), value)
        return value


class _Binding:
    """How the arguments of a Python call become an operator's inputs and attributes."""

    def __init__(self, operator: str) -> None:
        self.operator = operator
        arguments, self.description, attributes = _native.describe_operator(operator)
        self.parameters: dict[str, Parameter] = {}
        self.attributes: dict[str, _Attribute] = {}
        self.inputs: list[Parameter] = []
        for attribute in map(_Attribute._make, attributes):
            spelling = self.free_spelling(attribute.name)
            self.attributes[spelling] = attribute
            self.parameters[spelling] = attribute.parameter(spelling)
        self.parameters.setdefault("name", NODE_NAME)
        for argument in arguments.split(","):
            self.inputs.append(self.input_parameter(argument.strip()))
        # The flags that say which optional inputs there are follow from the call.
        self.flags = {
            f"has_{parameter.name}": parameter.name
            for parameter in self.inputs
            if parameter.default is None and f"has_{parameter.name}" in self.parameters
        }
        for flag in self.flags:
            del self.parameters[flag]
        self.signature = inspect.Signature(
            [*self.inputs, *self.parameters.values()], return_annotation="Var | Any"
        )

    def free_spelling(self, name: str) -> str:
        spelling = re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)
        taken = {*self.parameters, *(parameter.name for parameter in self.inputs)}
        while keyword.iskeyword(spelling) or spelling in taken:
            spelling += "_"
        return spelling

    def input_parameter(self, argument: str) -> Parameter:
        spelling = self.free_spelling(argument.rstrip("?."))
        if argument.endswith("..."):
            annotation = "Operand | Sequence[Operand]"
            return Parameter(spelling, Parameter.VAR_POSITIONAL, annotation=annotation)
        kind = Parameter.POSITIONAL_OR_KEYWORD
        if argument.endswith("?"):
            return Parameter(spelling, kind, default=None, annotation="Operand | None")
        return Parameter(spelling, kind, annotation="Operand")

    def operands(self, given: dict[str, Any]) -> list[tuple[str, object]]:
        operands: list[tuple[str, object]] = []
        missing = None
        for parameter in self.inputs:
            values = given.get(parameter.name)
            if parameter.kind is not Parameter.VAR_POSITIONAL:
                values = [] if values is None and parameter.default is None else [values]
            elif values and len(values) == 1 and _operands.is_symbolic(values[0]):
                values = values[0] if isinstance(values[0], list | tuple) else values
            if values and missing:
                raise TypeError(f"{self.operator}: {parameter.name!r} needs {missing!r} too")
            if not values and parameter.name not in self.flags.values():
                missing = parameter.name
            operands += [(parameter.name, value) for value in values or ()]
        return operands

    def build(self, given: dict[str, Any]) -> _graph.Var | tuple[_graph.Var, ...]:
        attributes = {
            attribute.name: attribute.read(given[spelling])
            for spelling, attribute in self.attributes.items()
            if given.get(spelling) is not None
        }
        attributes |= {flag: given.get(name) is not None for flag, name in self.flags.items()}
        operator = _native.create_operator(self.operator, attributes)
        operands = self.operands(given)
        values = [value for _, value in operands]
        graph = _operands.graph_of(self.operator, values)
        leading = _operands.leading_dtype(values)
        inputs = []
        for place, (name, value) in enumerate(operands):
            is_own = name in _INTEGER_INPUTS or _native.reads_value(operator, place)
            is_data = self.operator in _OF_ONE_TYPE or not is_own
            dtype = _dtype_for(value, leading) if is_data else None
            inputs.append(_operands.as_variable(graph, value, dtype))
        outputs = _native.insert(operator, inputs, given.get("name") or "")
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _dtype_for(value: Any, leading: np.dtype[Any] | None) -> np.dtype[Any] | None:
    """The type that a constant takes beside a variable of `leading`, or None to keep its own."""
    if leading is None or _operands.is_symbolic(value):
        return leading
    own = np.asarray(value).dtype
    if own == np.float64:
        return leading if is_floating(leading) else None
    return None if hasattr(value, "dtype") or own == np.bool_ else leading


def function_for(operator: str) -> Callable[..., Any]:
    """The function that adds a node of a registered operator, and gives its output or outputs."""
    binding = _Binding(operator)
    return make_function(operator, binding.description, binding.signature, binding.build)


@overload
def grad(
    loss: _graph.Var | Sequence[_graph.Var],
    wrt: _graph.Var,
    *,
    seeds: _graph.Operand | Sequence[_graph.Operand] | None = None,
) -> _graph.Var: ...
@overload
def grad(
    loss: _graph.Var | Sequence[_graph.Var],
    wrt: Sequence[_graph.Var],
    *,
    seeds: _graph.Operand | Sequence[_graph.Operand] | None = None,
) -> list[_graph.Var]: ...
def grad(
    loss: _graph.Var | Sequence[_graph.Var],
    wrt: _graph.Var | Sequence[_graph.Var],
    *,
    seeds: Any = None,
) -> _graph.Var | list[_graph.Var]:
    """The gradient of `loss`, which has one element, for any floating-point variable or variables.

    With `seeds`, `loss` may be any variable or a list of them, each with a seed of its shape, and
    the gradient is that of the sum of their products. It is made of ordinary nodes, so it can be
    saved and differentiated again.
    """
    outputs, variables = _operands.listed(loss, "loss"), _operands.listed(wrt, "wrt")
    if seeds is not None and (isinstance(loss, _graph.Var) or not hasattr(seeds, "__len__")):
        seeds = [seeds]
    if len(outputs) != (1 if seeds is None else len(seeds)):
        raise ValueError(f"expected a seed for each of the {len(outputs)} outputs")
    pairs = [] if seeds is None else zip(outputs, seeds, strict=True)
    seeds = [_operands.as_variable(output.graph, seed, output.dtype) for output, seed in pairs]
    gradients = _native.grad(outputs, seeds, variables)
    return gradients[0] if isinstance(wrt, _graph.Var) else gradients


def load_plugin(path: FilePath) -> None:
    """Loads a shared library of operators, ONNX converters and passes for good."""
    _native.load_plugin(path)
