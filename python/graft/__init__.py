"""A graph runtime for CPUs.

import graft
model = graft.load("model.onnx")
outputs = model.run({"x": array})
"""

from . import _native, opr, pattern, viz
from ._definition import composite, operator
from ._errors import (
    AbortedError,
    CancelledError,
    DeadlineError,
    Error,
    FileError,
    Notice,
    OutOfMemoryError,
    UnsupportedError,
)
from ._gradient_check import check_gradient
from ._graph import Graph, Node, Var
from ._limits import Limits
from ._model import Model, Stream, evaluate, load
from ._network import Network, read
from ._operators import grad, load_plugin
from ._profile import Profile
from ._quantization import QuantizeReport, quantize, realize_quantization
from ._training import Progress, Score, Trainer
from ._types import Dim, TensorType
from .viz import draw

__version__: str = _native.version

__all__ = [
    "AbortedError",
    "CancelledError",
    "DeadlineError",
    "Dim",
    "Error",
    "FileError",
    "Graph",
    "Limits",
    "Model",
    "Network",
    "Node",
    "Notice",
    "OutOfMemoryError",
    "Profile",
    "Progress",
    "QuantizeReport",
    "Score",
    "Stream",
    "TensorType",
    "Trainer",
    "UnsupportedError",
    "Var",
    "check_gradient",
    "composite",
    "draw",
    "evaluate",
    "grad",
    "load",
    "load_plugin",
    "operator",
    "opr",
    "pattern",
    "quantize",
    "read",
    "realize_quantization",
    "viz",
]
