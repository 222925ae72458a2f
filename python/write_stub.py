"""Writes the type stub of `graft.opr`, from the registry of operators."""

import inspect
import sys
from pathlib import Path

from graft import opr

HEAD = """\
from collections.abc import Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike, DTypeLike

from ._graph import Operand, Var
from ._network import Network
"""


class Source(str):
    """Text that a signature shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def as_source(parameter: inspect.Parameter) -> inspect.Parameter:
    default = parameter.default
    if default is not parameter.empty and not isinstance(default, bool | int | str):
        default = Source("...")
    return parameter.replace(annotation=Source(parameter.annotation), default=default)


def declaration(name: str) -> str:
    function = getattr(opr, name)
    signature = inspect.signature(function)
    signature = signature.replace(
        parameters=list(map(as_source, signature.parameters.values())),
        return_annotation=Source(signature.return_annotation),
    )
    return f"def {name}{signature}:\n    {function.__doc__!r}\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("\n".join([HEAD, *map(declaration, dir(opr))]))
