"""Where ONNX files come from: PyTorch's two exporters, Hugging Face, and the shared data."""

import contextlib
import io
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

# The axes of an input whose sizes may vary, with their names.
Axes = Mapping[int, str]


class ModelUnavailableError(Exception):
    """A model cannot be had on this machine, so it is skipped."""


@contextlib.contextmanager
def downloading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise ModelUnavailableError(f"cannot download {name}: {error}") from error


def from_hub(repository: str, file: str, target: Path, _shared: Path) -> None:
    from huggingface_hub import hf_hub_download

    with downloading(repository):
        source = hf_hub_download(repository, file)
    shutil.copyfile(source, target)


def from_shared(name: str, target: Path, shared: Path) -> None:
    source = shared / "models" / name
    if not source.is_file():
        raise ModelUnavailableError(f"{source} is absent")
    shutil.copyfile(source, target)


def wrap(network: Any, forward: Callable[..., Any]) -> Any:
    """A module that calls `forward(network, *inputs)`."""
    import torch

    def call(module: Any, *inputs: Any) -> Any:
        return forward(module.network, *inputs)

    module = type("Wrapper", (torch.nn.Module,), {"forward": call, "is_wrapper": True})()
    module.network = network
    return module


def trace(network: Any, target: Path, inputs: Mapping[str, tuple[Any, Axes]], **more: Any) -> None:
    """Exports with the TorchScript exporter. `inputs` holds an example of each, by its name."""
    import torch

    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            tuple(example for example, _ in inputs.values()),
            str(target),
            input_names=list(inputs),
            dynamic_axes={name: dict(axes) for name, (_, axes) in inputs.items()},
            opset_version=17,
            dynamo=False,
            **more,
        )


def capture(
    network: Any, target: Path, inputs: Mapping[str, tuple[Any, Axes]], **more: Any
) -> None:
    """The same with the exporter that is built on torch.export."""
    import torch

    varying = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for _, axes in inputs.values())
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(
            network.eval(),
            tuple(example for example, _ in inputs.values()),
            str(target),
            input_names=list(inputs),
            dynamic_shapes=(varying,) if hasattr(network, "is_wrapper") else varying,
            external_data=False,
            dynamo=True,
            **more,
        )


def take_statistics(network: Any, batch: Any) -> None:
    """Makes an untrained network's batch normalizations fit `batch`, or its output would vanish."""
    import torch

    with torch.no_grad():
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                # The exporter would merge the equal initial values of different weights.
                layer.weight.uniform_(0.8, 1.2)
                layer.bias.uniform_(-0.1, 0.1)
                layer.momentum = 1.0
        network.train()(batch)


def free_axes(source: Path, target: Path, axes: Sequence[int]) -> None:
    """Copies a model, and lets those axes of its first input take any size."""
    import onnx

    model = onnx.load(source)
    for axis in axes:
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"size{axis}"
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    onnx.save(model, target)
