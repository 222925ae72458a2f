"""Models that no kernel or cost rule was tuned on. They show whether the gains are general."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from .models import Model, Shape, noise, tokens
from .sources import downloading, take_statistics, trace, wrap


def untrained(name: str, build: Callable[[], Any], shape: Shape) -> Model:
    def write(target: Path, _shared: Path) -> None:
        import torch

        torch.manual_seed(0)
        network = build()
        take_statistics(network, torch.empty(2, *shape[1:]).uniform_(-2, 2))
        trace(network, target, {"image": (torch.zeros(shape), {})})

    return Model(f"held-{name}", write, noise(), [shape])


def from_torchvision(name: str) -> Any:
    import torchvision

    return torchvision.models.get_model(name, weights=None)


def convnext() -> Any:
    import timm

    # At the usual 1e-6, the blocks would add nothing to the output.
    return timm.create_model("convnext_femto", ls_init_value=0.5)


def odd_unet() -> Any:
    """No count of channels is a multiple of four."""
    import torch
    from torch import nn

    def block(inputs: int, outputs: int) -> Any:
        first, second = (nn.Conv2d(n, outputs, 3, padding=1) for n in (inputs, outputs))
        return nn.Sequential(first, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1), second, nn.ReLU())

    def forward(layers: Any, x: Any) -> Any:
        skipped = []
        for down in layers["down"]:
            skipped.append(down(x))
            x = nn.functional.max_pool2d(skipped[-1], 2)
        x = skipped.pop()
        for enlarge, up in zip(layers["enlarge"], layers["up"], strict=True):
            x = up(torch.cat([enlarge(x), skipped.pop()], 1))
        return layers["head"](x)

    widths = [13, 27, 53, 107]
    rising = list(pairwise(reversed(widths)))
    layers = {
        "down": nn.ModuleList(block(*pair) for pair in pairwise([3, *widths])),
        "enlarge": nn.ModuleList(nn.ConvTranspose2d(*pair, 2, 2) for pair in rising),
        "up": nn.ModuleList(block(2 * narrow, narrow) for _, narrow in rising),
        "head": nn.Conv2d(widths[0], 5, 1),
    }
    return wrap(nn.ModuleDict(layers), forward)


def pretrained(name: str) -> Any:
    from transformers import AutoModel

    with downloading(name):
        return AutoModel.from_pretrained(name)


def distilbert(target: Path, _shared: Path) -> None:
    import torch

    network = pretrained("distilbert/distilbert-base-uncased")
    hidden = wrap(network, lambda model, ids: model(ids).last_hidden_state)
    trace(hidden, target, {"input_ids": (torch.ones(1, 77, dtype=torch.int64), {1: "length"})})


def whisper_encoder(target: Path, _shared: Path) -> None:
    import torch

    network = pretrained("openai/whisper-tiny").encoder
    hidden = wrap(network, lambda model, mel: model(mel).last_hidden_state)
    trace(hidden, target, {"mel": (torch.zeros(1, 80, 3000), {})})


HELD_OUT = [
    untrained("densenet121", partial(from_torchvision, "densenet121"), (1, 3, 224, 224)),
    untrained("efficientnet-b1", partial(from_torchvision, "efficientnet_b1"), (1, 3, 201, 167)),
    untrained("regnet-y", partial(from_torchvision, "regnet_y_800mf"), (1, 3, 192, 256)),
    untrained("convnext", convnext, (1, 3, 224, 224)),
    untrained("odd-unet", odd_unet, (1, 3, 152, 216)),
    Model("held-distilbert", distilbert, tokens(30000), [(1, 77)]),
    Model("held-whisper", whisper_encoder, noise(-1, 1), [(1, 80, 3000)]),
]
