"""Writes the type stub of `graft.opr` from the registry, and the list of the operators it omits.

Arguments: those two files, and the public C++ headers.
"""

import inspect
import re
import sys
from pathlib import Path

from graft import _native, opr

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


def main(stub: Path, internal: Path, *headers: Path) -> None:
    source = "".join(header.read_text() for header in headers)
    public = re.findall(r'Signature signature{\s*"(\w+)"', source)
    internal.write_text("\n".join(name for name in _native.operator_names() if name not in public))
    stub.write_text("\n".join([HEAD, *map(declaration, dir(opr))]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
