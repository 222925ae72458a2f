"""Graphs with an interface: what a file holds, and what is compiled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Unpack

from . import _model, _native
from ._graph import Drawable, Graph, Node, Unpicklable, Var
from ._operands import listed
from ._options import CompileOptions, ReadOptions
from ._types import FilePath

type Source = FilePath | bytes | bytearray | memoryview


class Network(Drawable, Unpicklable):
    """A graph with its inputs and named outputs. `str` gives a line for each node.

    outputs: a variable, a list of them, which keep their names, or a dict by name.
    inputs: in their order. By default, those that the outputs need, in the order of their making.
    updates: variables that each run computes only for their effect, such as `opr.AddUpdate`'s.
    """

    __slots__ = ("__weakref__", "_handle")

    def __init__(
        self,
        outputs: Var | Sequence[Var] | Mapping[str, Var],
        inputs: Sequence[Var] | None = None,
        *,
        updates: Sequence[Var] = (),
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        if isinstance(outputs, Mapping):
            names, variables = list(outputs), list(outputs.values())
        else:
            variables = listed(outputs, "outputs")
            names = [var.name for var in variables]
        if len(set(names)) < len(names):
            raise ValueError(f"expected outputs with different names, got {names}; pass a dict")
        variables += listed(updates, "updates")
        self._handle = _native.new_network(variables, names, inputs, metadata or {})
        names = [var.name for var in _native.network_inputs(self)]
        if len(set(names)) < len(names):
            raise ValueError(f"expected inputs with different names, got {names}")

    @property
    def inputs(self) -> dict[str, Var]:
        return {var.name: var for var in _native.network_inputs(self)}

    @property
    def outputs(self) -> dict[str, Var]:
        return _native.network_outputs(self)

    @property
    def nodes(self) -> list[Node]:
        """The inputs' nodes and all that the outputs need, each after its inputs."""
        return _native.network_nodes(self)

    @property
    def metadata(self) -> dict[str, str]:
        return _native.network_metadata(self)

    @property
    def graph(self) -> Graph:
        return _native.network_graph(self)

    def __getitem__(self, name: str) -> Var:
        """The output, input, weight or inner tensor of this name."""
        return _native.find(self, name)

    __iter__ = None

    def compile(self, **options: Unpack[CompileOptions]) -> _model.Model:
        """A model that shares the parameters. See `load` for the options."""
        return _model.compile_network(self, options, is_private=False)

    def save(self, path: FilePath, *, external_data: bool = False) -> None:
        """Writes the format that the extension names: ".graft" or ".onnx".

        `external_data` puts the weights of an ONNX model into a second file.
        """
        _native.write(self, path, external_data)

    def __str__(self) -> str:
        return _native.network_text(self)

    def __repr__(self) -> str:
        inputs, outputs = (
            {name: var.type for name, var in side.items()} for side in (self.inputs, self.outputs)
        )
        return f"<graft.Network {inputs} -> {outputs}>"


def read(source: Source, **options: Unpack[ReadOptions]) -> Network:
    """Reads a .graft, ONNX or Paddle model from a file, the folder that holds it, or its bytes.

    shapes, dtypes: by input name, in place of the declared ones.
    inputs: the names of inner tensors to feed instead of computing them.
    outputs: the names of any tensors, in place of the file's outputs.
    opset: for ONNX, in place of the declared one.
    """
    is_buffer = isinstance(source, bytearray | memoryview)
    return _native.read(bytes(source) if is_buffer else source, options)  # type: ignore[arg-type]
