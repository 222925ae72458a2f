"""The functions of the operator Elemwise, as `opr.relu` and the like."""

from __future__ import annotations

import inspect
import keyword
import re
from collections.abc import Callable
from numbers import Real
from typing import Any

from . import _graph, _native, _operands, _operators
from ._types import is_floating

# What the attributes alpha and beta mean, for the functions that read them.
_CONSTANTS = {
    "Clip": ("low", "high"),
    "Elu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "HardSwish": ("alpha", "beta"),
    "LeakyRelu": ("alpha",),
}
_ARITIES = _native.elementwise_arities()


def _spelling(mode: str) -> str:
    # In NumPy, max(x, 1) reduces along an axis.
    if mode in ("Max", "Min"):
        return f"{mode.lower()}imum"
    name = re.sub("(?<=.)(?=[A-Z])", "_", mode).lower()
    return f"{name}_" if keyword.iskeyword(name) else name


MODES = {_spelling(mode): mode for mode in _ARITIES}


def apply(mode: str, *operands: object, name: str = "", **attributes: float) -> _graph.Var:
    graph = _operands.graph_of(mode, operands)
    conditions, values = (operands[:1], operands[1:]) if mode == "Where" else ((), operands)
    for operand in conditions or values:
        _operands.refuse_bool(operand)
    inputs = [_operands.as_variable(graph, condition) for condition in conditions]
    inputs += _operands.unified(graph, values)
    operator = _native.create_operator("Elemwise", {"mode": mode, **attributes})
    return _native.insert(operator, inputs, name)[0]


def _clip(x: object, low: object, high: object, name: str) -> _graph.Var:
    """The mode Clip holds its bounds as float32, which would round those of a wider type."""
    dtype = _operands.common_dtype([x])
    if (
        is_floating(dtype)
        and dtype.itemsize <= 4
        and isinstance(low, Real)
        and isinstance(high, Real)
    ):
        return apply("Clip", x, name=name, alpha=float(low), beta=float(high))
    return apply("Min", apply("Max", x, low), high, name=name)


def function_for(spelling: str) -> Callable[..., _graph.Var]:
    mode = MODES[spelling]
    arity = _ARITIES[mode]
    operands = (
        ["condition", "a", "b"] if mode == "Where" else list("abc"[:arity] if arity > 1 else "x")
    )
    constants = _CONSTANTS.get(mode, ())
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(name, kind, annotation="Operand") for name in operands]
    parameters += [
        inspect.Parameter(name, kind, annotation="Operand" if mode == "Clip" else "float")
        for name in constants
    ]
    signature = inspect.Signature([*parameters, _operators.NODE_NAME], return_annotation="Var")

    def build(given: dict[str, Any]) -> _graph.Var:
        node_name = given.get("name") or ""
        if mode == "Clip":
            return _clip(given["x"], given["low"], given["high"], node_name)
        attributes = {
            key: given[name] for key, name in zip(("alpha", "beta"), constants, strict=False)
        }
        inputs = [given[name] for name in operands]
        return apply(mode, *inputs, name=node_name, **attributes)

    description = f"The function {mode} of each element, with broadcasting."
    return _operators.make_function(spelling, description, signature, build)
