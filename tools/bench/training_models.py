"""The networks whose training step is raced."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .sources import trace


@dataclass(frozen=True)
class TrainingModel:
    name: str
    make: Callable[[], Any]
    # Of a batch.
    shape: tuple[int, ...]
    classes: int

    def network(self) -> Any:
        """The untrained module, the same in every process."""
        import torch

        torch.manual_seed(0)
        network = self.make()
        separate_weights(network)
        return network


def small_cnn() -> Any:
    """For grey pictures of 28 by 28 in ten classes."""
    from torch import nn

    def block(inputs: int, outputs: int) -> list[Any]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]

    head = [nn.Flatten(), nn.Linear(64 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)]
    return nn.Sequential(*block(1, 32), *block(32, 64), *head)


def from_torchvision(name: str, **options: Any) -> Any:
    import torchvision

    return torchvision.models.get_model(name, weights=None, **options)


def separate_weights(network: Any) -> None:
    """Perturbs batch normalization's initial values, since the exporter merges equal tensors."""
    import torch

    with torch.no_grad():
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                for tensor in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
                    tensor += torch.empty_like(tensor).uniform_(-0.01, 0.01)


def export(network: Any, example: Any, target: Path) -> None:
    """Keeps batch normalization, and leaves the batch's size open."""
    inputs = {"input": (example, {0: "batch"})}
    trace(network, target, inputs, output_names=["logits"], do_constant_folding=False)


# Of SGD.
LEARNING_RATE = 0.01
MOMENTUM = 0.9

PICTURES = (8, 3, 224, 224)

TRAINING_MODELS = [
    TrainingModel("small-cnn", small_cnn, (64, 1, 28, 28), 10),
    TrainingModel("resnet18", partial(from_torchvision, "resnet18"), PICTURES, 1000),
    # Without dropout, so that the losses can be compared.
    TrainingModel(
        "mobilenetv2", partial(from_torchvision, "mobilenet_v2", dropout=0.0), PICTURES, 1000
    ),
]

# What recomputation is measured on.
DEEP_MODEL = TrainingModel(
    "resnet50", partial(from_torchvision, "resnet50"), (16, 3, 224, 224), 1000
)
