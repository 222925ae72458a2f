"""The operators, as functions that add a node to their inputs' graph.

Each registered operator is here under its name, those of plug-ins too: `opr.Softmax(x, axis=1)`.
So is each function of Elemwise, in lower case: `opr.relu(x)`.

`dir` and the stub leave out the internal operators, which only passes, importers and gradient rules
make.
"""

from pathlib import Path as _Path
from typing import Any as _Any

from . import _elementwise, _native, _operators


class _Prefix:
    """The operators whose names go on after a dot."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def __getattr__(self, name: str) -> _Any:
        return __getattr__(self._prefix + name)


def __dir__() -> list[str]:
    internal = _Path(__file__).with_name("_internal_operators.txt").read_text().split()
    return sorted({*_native.operator_names(), *_elementwise.MODES}.difference(internal))


def __getattr__(name: str) -> _Any:
    if name == "__all__":
        return [each for each in __dir__() if each.isidentifier()]
    registered = _native.operator_names()
    if name in registered:
        return _operators.function_for(name)
    if name in _elementwise.MODES:
        return _elementwise.function_for(name)
    if any(each.startswith(f"{name}.") for each in registered):
        return _Prefix(f"{name}.")
    raise AttributeError(f"there is no operator {name!r}{_operators.suggestion(name, __dir__())}")
