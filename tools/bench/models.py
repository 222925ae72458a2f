"""The models that are raced. Another model is another row of MODELS."""

import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

Shape = tuple[int, ...]


class ModelUnavailableError(Exception):
    """A model cannot be had on this machine, so it is skipped."""


@dataclass(frozen=True)
class Model:
    name: str
    shape: Shape
    # Writes the ONNX file, given its path, the input's shape and the folder of shared data.
    write: Callable[[Path, Shape, Path], None]
    # The input is uniform noise in the range that the model was trained on.
    values: tuple[float, float] = (-2.0, 2.0)


def export(network: Any, target: Path, shape: Shape) -> None:
    """Exports with batch normalization kept, so that folding it is part of each runtime's job."""
    import torch

    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(shape),),
            str(target),
            input_names=["image"],
            output_names=["logits"],
            opset_version=17,
            do_constant_folding=False,
            dynamo=False,
        )


def from_timm(name: str, target: Path, shape: Shape, _shared: Path) -> None:
    import timm

    try:
        network = timm.create_model(name, pretrained=True)
    except (OSError, RuntimeError) as error:
        raise ModelUnavailableError(f"cannot download timm/{name}: {error}") from error
    export(network, target, shape)


def untrained_mobilenet(target: Path, shape: Shape, _shared: Path) -> None:
    import torch
    import torchvision

    torch.manual_seed(0)
    network = torchvision.models.mobilenet_v2(weights=None).train()
    with torch.no_grad():
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                # The exporter would merge the equal initial values of different weights.
                layer.weight.uniform_(0.8, 1.2)
                layer.bias.uniform_(-0.1, 0.1)
                layer.momentum = 1.0
        # Without statistics taken from data, the output vanishes.
        network(torch.empty(8, *shape[1:]).uniform_(*Model.values))
    export(network, target, shape)


def from_shared(name: str, target: Path, _shape: Shape, shared: Path) -> None:
    source = shared / "models" / name
    if not source.is_file():
        raise ModelUnavailableError(f"{source} is absent")
    shutil.copyfile(source, target)


MODELS = [
    Model("resnet18", (1, 3, 224, 224), partial(from_timm, "resnet18.a1_in1k")),
    Model("resnet50", (1, 3, 224, 224), partial(from_timm, "resnet50.a1_in1k")),
    Model("mobilenetv2", (1, 3, 224, 224), untrained_mobilenet),
    Model(
        "super-resolution",
        (1, 1, 224, 224),
        partial(from_shared, "onnx-super-resolution-10/model.onnx"),
        values=(0, 1),
    ),
    Model(
        "yunet",
        (1, 3, 320, 320),
        partial(from_shared, "onnx-yunet/yunet_n_dynamic.onnx"),
        values=(0, 255),
    ),
    Model(
        "ultraface",
        (1, 3, 240, 320),
        partial(from_shared, "onnx-ultraface-rfb-320/version-RFB-320.onnx"),
        values=(-1, 1),
    ),
    Model(
        "ppocr-angle",
        (1, 3, 48, 192),
        partial(from_shared, "onnx-ppocr-v2-cls/cls.onnx"),
        values=(-1, 1),
    ),
]
