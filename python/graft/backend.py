"""graft as an ONNX backend, for `onnx.backend.test` and the like. This needs the package onnx.

from graft import backend
outputs = backend.prepare(onnx.load("model.onnx")).run([array])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from ._errors import Error, UnsupportedError
from ._model import Model, load
from ._network import read
from ._options import LoadOptions

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]


class BackendRep(base.BackendRep):
    """A prepared model."""

    def __init__(self, model: Model, output_names: Sequence[str]) -> None:
        self._model = model
        self._input_names = list(model.inputs)
        self._output_names = list(output_names)
        self._outputs = base.namedtupledict("Outputs", self._output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list in the model's order or one array. Outputs have places and names."""
        if not isinstance(inputs, Mapping):
            inputs = _by_name(self._input_names, inputs)
        outputs = self._model.run(inputs)
        return self._outputs(*(outputs[name] for name in self._output_names))


def _by_name(names: Sequence[str], inputs: Any) -> dict[str, Any]:
    arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(arrays) != len(names):
        raise Error(f"expected an array for each of the inputs {list(names)}, got {len(arrays)}")
    return dict(zip(names, arrays, strict=True))


class Backend(base.Backend):
    """Keyword arguments that are options of `graft.load` go there, and others are ignored."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether graft has all its operators, types and attribute values."""
        try:
            read(model.SerializeToString())
        except UnsupportedError:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise UnsupportedError(f"expected the device 'CPU', got {device!r}")
        # ONNX's test runner passes its tolerances along.
        options = {name: kwargs[name] for name in kwargs.keys() & LoadOptions.__optional_keys__}
        names = options.get("outputs") or [output.name for output in model.graph.output]
        return BackendRep(load(model.SerializeToString(), **options), names)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, in the `opset_version` that is given or else the newest that onnx has."""
        if not isinstance(inputs, Mapping):
            inputs = _by_name([name for name in node.input if name], inputs)
        arrays = {name: np.asarray(array) for name, array in inputs.items()}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in arrays.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = {node.domain: 1, "": kwargs.get("opset_version", onnx.defs.onnx_opset_version())}
        model = helper.make_model(
            helper.make_graph([node], node.op_type, declared, outputs),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        )
        return cls.run_model(model, arrays, device, **kwargs)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
